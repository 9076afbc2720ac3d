package statement

import (
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/etl-run/etl/datasource/event"
)

// relay stands between a sink and its test server, and can fail.
type relay struct {
	mutex sync.Mutex
	down  bool
	conns []net.Conn
}

func newRelay(d *database) *relay {
	r, address, listener := &relay{}, must(url.Parse(d.url)), must(net.Listen("tcp", "127.0.0.1:0"))
	server := address.Host
	address.Host = listener.Addr().String()
	d.url = address.String()
	d.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			r.mutex.Lock()
			if r.down {
				_ = client.Close()
			} else {
				upstream := must(net.Dial("tcp", server))
				r.conns = append(r.conns, client, upstream)
				go pipe(client, upstream)
				go pipe(upstream, client)
			}
			r.mutex.Unlock()
		}
	}()
	return r
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

func (r *relay) setDown(down bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.down = down
	for _, conn := range r.conns {
		_ = conn.Close()
	}
}

func TestOutage(t *testing.T) {
	on(t, "postgres mysql mariadb", func(d *database) {
		d.run("create table t (id int)")
		line := newRelay(d)
		line.setDown(true)
		sink := d.open("id int", "insert into t values (%{id})")
		for _, id := range []string{"1", "2"} {
			line.setDown(true)
			if _, err := sink.Write(d.Context(), records(id)); !event.IsRetryable(err) {
				d.Fatalf("not retryable: %v", err)
			}
			line.setDown(false)
			d.write(sink, records(id))
		}
		d.expect("select id from t order by 1", "1; 2")
	})
}

func TestDeadlockIsRetryable(t *testing.T) {
	on(t, "postgres mysql mariadb", func(d *database) {
		if d.system == "postgres" {
			d.run("create procedure clash(id int) language plpgsql as $$ begin raise deadlock_detected; end $$")
		} else {
			d.run("create procedure clash(id int) signal sqlstate '40001' set mysql_errno = 1213")
		}
		if _, err := d.open("id int", "call clash(%{id})").Write(d.Context(), records("1", "2")); !event.IsRetryable(err) {
			d.Errorf("not retryable: %v", err)
		}
	})
}

func TestSQLiteFileIsMovedAway(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		sink := d.open("id int", "create table if not exists t (id int); insert into t values (%{id})")
		d.write(sink, records("1"))
		if err := os.Rename(filepath.Join(d.dir, "shop.db"), filepath.Join(d.dir, "old.db")); err != nil {
			d.Fatal(err)
		}
		d.write(sink, records("2"))
		d.expect("select id from t", "2")
	})
}
