// Package stall ends connections to servers that have stopped answering, so that no job waits for ever.
package stall

import (
	"fmt"
	"net"
	"time"
)

// Variable is the environment variable that sets Limit.
const Variable = "ETL_STALL_LIMIT"

// Limit is how long a server may be silent. Only SetLimit changes it.
var Limit = 2 * time.Minute

// SetLimit takes the value of Variable, before any connection is made. An empty one keeps the default.
func SetLimit(text string) error {
	if text == "" {
		return nil
	}
	limit, err := time.ParseDuration(text)
	if err != nil || limit < time.Second {
		return fmt.Errorf("%s has to be a length of time of at least a second, such as 90s or 10m", Variable)
	}
	Limit = limit
	return nil
}

// Error says that a server has stopped answering.
type Error struct{}

func (Error) Error() string {
	return fmt.Sprintf("the server has stopped answering; %s sets how long etl waits, now %s", Variable, Limit)
}

// Unwrap says what has become of the connection.
func (Error) Unwrap() error { return net.ErrClosed }

// Timeout lets clients retry as after any other timeout.
func (Error) Timeout() bool { return true }

// Guard returns a connection that fails once it has waited for Limit with nothing
// moving in either direction. It suits protocols in which every answer is prompt.
func Guard(conn net.Conn) net.Conn {
	g := &guarded{Conn: conn}
	g.watch.Start(conn)
	return g
}

type guarded struct {
	net.Conn
	watch Watch
}

func (g *guarded) Read(p []byte) (int, error) {
	n, err := g.watch.Reader(g.Conn).Read(p)
	return n, g.watch.Explain(err)
}

func (g *guarded) Write(p []byte) (int, error) {
	n, err := g.watch.Write(g.Conn, p)
	return n, g.watch.Explain(err)
}

func (g *guarded) Close() error {
	g.watch.Stop()
	return g.Conn.Close()
}
