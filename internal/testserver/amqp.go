package testserver

import (
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// Broker is an AMQP 1.0 broker that creates a queue when it is first used.
type Broker struct{ Address, User, Password string }

// AMQP returns the broker that ETL_TEST_AMQP names: RabbitMQ, or Artemis.
func AMQP(t testing.TB) Broker {
	t.Helper()
	address := serverURL(t, "ETL_TEST_AMQP")
	password, _ := address.User.Password()
	return Broker{address.Host, address.User.Username(), password}
}

// Queue returns a name that no other test uses.
func (Broker) Queue() string { return "test_" + rand.Text()[:12] }

// Relay stands before a broker, to end TLS or to cut connections.
type Relay struct {
	Address  string
	mu       sync.Mutex
	conns    []net.Conn
	refusals int
}

// Relay listens until the test ends, with TLS if settings is not nil.
func (b Broker) Relay(t testing.TB, settings *tls.Config) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	r := &Relay{Address: listener.Addr().String()}
	t.Cleanup(func() { _ = listener.Close(); r.Cut(0) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", b.Address)
			if err != nil {
				_ = client.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, client, server)
			if r.refusals > 0 {
				r.refusals--
				_ = client.Close()
			}
			r.mu.Unlock()
			if settings != nil {
				client = tls.Server(client, settings)
			}
			go func() { _, _ = io.Copy(client, server) }()
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
		}
	}()
	return r
}

// Cut drops the open connections, and as many new ones as refusals says.
func (r *Relay) Cut(refusals int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns, r.refusals = nil, refusals
}

func serverURL(t testing.TB, variable string) *url.URL {
	t.Helper()
	address, err := url.Parse(setting(t, variable))
	if err != nil {
		t.Fatalf("%s is not a URL", variable)
	}
	return address
}
