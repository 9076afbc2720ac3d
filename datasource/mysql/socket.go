package mysql

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/stall"
)

// socket is watched, and spares the system call that the driver makes for every 4 kB.
type socket struct {
	net.Conn
	watch  stall.Watch
	reader io.Reader
	// greeting is the start of the server's first packet.
	greeting []byte
}

func (s *socket) dial(ctx context.Context, network, address string) (_ net.Conn, err error) {
	if s.Conn, err = new(net.Dialer).DialContext(ctx, network, address); err != nil {
		return nil, err
	}
	s.reader = bufio.NewReaderSize(s.watch.Reader(s.Conn), 256<<10)
	return s, nil
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.reader.Read(p)
	if s.greeting == nil {
		s.greeting = bytes.Clone(p[:n])
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) { return s.watch.Write(s.Conn, p) }

// announcedID is the connection's ID in the greeting, where it follows the header and the server's version.
func (s *socket) announcedID() string {
	const header = 4
	if _, rest, _ := bytes.Cut(s.greeting[min(header, len(s.greeting)):], []byte{0}); len(rest) >= 4 {
		return fmt.Sprint(binary.LittleEndian.Uint32(rest))
	}
	return ""
}

// serverName tells apart the servers behind one address.
const serverName = "hex(concat(@@hostname, ':', @@port))"

// isStuck finds a session that has finished, or waits for the network, in MySQL's words and in MariaDB's.
// One that is not listed may be running another user's routine.
const isStuck = `select 1 from information_schema.processlist where id = %s and ` + serverName + ` = '%s' and (command = 'Sleep'
	or lower(state) in ('receiving from client', 'sending to client', 'reading from net', 'writing to net'))`

// probe returns how to ask after the session id on the server of that name.
func (s *settings) probe(id, name string, direct bool) stall.Probe {
	patient := s.driver.Clone()
	patient.Timeout = 0
	return func(ctx context.Context) bool {
		other, err := dial(ctx, patient, &socket{})
		if err != nil {
			return ctx.Err() == nil // A server that is full or draining refuses newcomers.
		}
		defer other.Close()
		if !direct { // A proxy may have moved us to another session.
			return true
		}
		found, _ := relational.Lookup(ctx, other, fmt.Sprintf(isStuck, id, name)) // An error says nothing about the session.
		return len(found) == 0
	}
}
