package conformance

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
)

// relay stands between a connector and its server.
type relay struct {
	net.Listener
	// left counts down the client's messages. The last is delivered, and never answered.
	left   atomic.Int64
	logins atomic.Int64
}

// through returns the same place behind a relay, with connections of its own.
func (p *place) through() (*place, *relay) {
	address, err := url.Parse(p.URL)
	p.must(err)
	server, r := address.Host, &relay{}
	r.Listener, err = new(net.ListenConfig).Listen(p.ctx, "tcp", "127.0.0.1:0")
	p.must(err)
	go func() {
		for client, err := r.Accept(); err == nil; client, err = r.Accept() {
			r.logins.Add(1)
			go p.pass(r, client, server)
		}
	}()
	address.Host = r.Addr().String()
	other := p.during(1, 0, 24)
	idle := &datasource.Idle{}
	other.env.Idle = idle
	other.env.Connection = func(name, _ string) (config.Connection, error) {
		return config.Connection{Name: name, URL: secret.New(address.String())}, nil
	}
	p.t.Cleanup(func() { _, _ = r.Close(), idle.Close() })
	return other, r
}

// pass needs to report no error, since the client sees each as an outage.
func (p *place) pass(r *relay, client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(p.ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for message := make([]byte, 1<<16); ; {
		n, err := client.Read(message)
		if err != nil {
			return
		}
		if r.left.Add(-1) == 0 {
			_ = client.Close()
		}
		_, _ = server.Write(message[:n])
	}
}

// outages cut the connection, which is all that a server sees of kill -9.
func (s *suite) outages(t *testing.T) {
	for _, exists := range []bool{false, true} {
		s.test(t, fmt.Sprint("at every point, table exists=", exists), pair, func(p *place) {
			relayed, relay := p.through()
			relayed.env.Idle = nil
			unknown := 0
			for try, point := 1, 1; try < 100 && (relay.left.Load() <= 0 || unknown == 0); try, point = try+1, point+1 {
				if relay.left.Load() > 0 {
					point -= 5 // Messages can merge, so the count may have passed over the commit.
				}
				receipt := p.receipt(fmt.Sprint(try), 1, 1)
				if p.execute("drop table if exists TABLE"); exists {
					p.write(datasource.Append, nil)
				}
				relay.left.Store(int64(point))
				err := relayed.issue(receipt, datasource.Append, p.stream(table("1|gold")))
				if err != nil && !p.Connector.Transient(err) {
					p.t.Errorf("cut at %d: not transient: %v", point, err)
				}
				again := p.issue(receipt, datasource.Append, p.stream(table("1|gold")))
				switch {
				case err == nil:
					p.expectTwin(again)
				case errors.Is(err, relational.ErrCommitUnknown) && again != nil:
					unknown++
					p.expectTwin(again)
				default:
					p.must(again)
				}
				p.expect(table("1|gold"))
			}
			if unknown == 0 {
				p.t.Error("no cut came between a commit and its answer")
			}
			if left := p.inventory(); slices.ContainsFunc(left, func(item string) bool { return strings.Contains(item, relational.HiddenPrefix) }) {
				p.t.Errorf("a hidden table is left among %q", left)
			}
		})
	}
	s.test(t, "kept connections", pair, func(p *place) {
		relayed, relay := p.through()
		use := func(logins int64) {
			p.t.Helper()
			relayed.write(datasource.Upsert, table("1|gold"), "primaryKeys=id")
			relayed.expect(table("1|gold"))
			if got := relay.logins.Swap(0); got > logins && !p.Pooled || got == 0 && logins > 0 {
				p.t.Errorf("logged in %d times, want up to %d", got, logins)
			}
		}
		use(2)
		use(0)
		relay.left.Store(1)
		use(2) // One may be to cancel the statement that went unanswered.
		_, err := relayed.try(datasource.Upsert, p.stream(table("1|gold", "1|tin")), "primaryKeys=id")
		if p.expectError(err); p.Connector.Transient(err) {
			p.t.Errorf("transient: %v", err)
		}
		p.must(errors.Join(relay.Close(), relayed.env.Idle.Close()))
		if _, err := relayed.try(datasource.Append, p.stream(nil)); !p.Connector.Transient(err) {
			p.t.Errorf("not transient: %v", err)
		}
	})
	s.test(t, "what will not pass", pair, func(p *place) {
		broken := &faultyStream{Stream: p.stream(table("9|lead")), fault: fault{after: 1, err: io.ErrUnexpectedEOF}}
		_, truncated := p.try(datasource.Append, broken)
		_, password := p.try(datasource.Append, p.stream(nil), "options=password=wrong")
		_, syntax := p.harness.Execute(p.ctx, "selekt", p.targetKeys()...)
		for _, err := range []error{truncated, password, syntax} {
			if p.expectError(err); p.Connector.Transient(err) {
				p.t.Errorf("transient: %v", err)
			}
		}
	})
}
