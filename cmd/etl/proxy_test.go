package main

import (
	"database/sql"
	"net"
	"net/url"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/etl-run/etl/internal/testserver"
)

// proxy stands between etl and a new database, to break connections on cue.
type proxy struct {
	// system is the connector's type, and url leads through the proxy.
	system, url string
	// direct does not.
	direct *sql.DB
	cue    atomic.Pointer[cue]
	// down refuses connections, as a server does that is restarting.
	down atomic.Bool
}

// cue breaks the next connection that sends a statement.
type cue struct {
	statement *regexp.Regexp
	stage     stage
	// then is called just before, if set.
	then func()
}

// stage is how far a statement gets.
type stage int

const (
	unsent   stage = iota
	sent           // The server may still be working on it.
	answered       // The server has done it, and the client does not hear so.
)

var commitStatement = regexp.MustCompile(`(?i)\bcommit\b`)

func newProxy(t *testing.T, server string) *proxy {
	t.Helper()
	address, err := url.Parse(servers[server].open(t))
	must(t, err)
	p := &proxy{system: servers[server].system}
	p.direct, err = testserver.Open(address)
	must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), p.direct.Close() })

	behind := address.Host
	address.Host = listener.Addr().String()
	address.RawQuery = map[string]string{"postgres": "sslmode=disable", "mysql": "sslMode=DISABLED"}[p.system]
	p.url = address.String()
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := new(net.Dialer).DialContext(t.Context(), "tcp", behind); err == nil {
				go p.relay(client, server)
			}
		}
	}()
	return p
}

func (p *proxy) relay(client, server net.Conn) {
	hangUp := sync.OnceFunc(func() { _, _ = client.Close(), server.Close() })
	defer hangUp()
	if p.down.Load() {
		return
	}
	var awaited atomic.Pointer[cue]
	go func() {
		defer hangUp()
		eachPacket(server, func(packet []byte) bool {
			if c := awaited.Load(); c != nil {
				return c.strike()
			}
			_, err := client.Write(packet)
			return err == nil
		})
	}()
	eachPacket(client, func(packet []byte) bool {
		c := p.cue.Load()
		cued := c != nil && c.statement.Match(packet) && p.cue.CompareAndSwap(c, nil)
		if cued && c.stage == unsent {
			return c.strike()
		} else if cued {
			awaited.Store(c)
		}
		_, err := server.Write(packet)
		if cued && c.stage == sent {
			return c.strike()
		}
		return err == nil
	})
}

func (c *cue) strike() (goOn bool) {
	if c.then != nil {
		c.then()
	}
	return false
}

func eachPacket(from net.Conn, handle func([]byte) (goOn bool)) {
	for buffer := make([]byte, 64<<10); ; {
		if n, err := from.Read(buffer); err != nil || !handle(buffer[:n]) {
			return
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
