// Package cqlfake stands in for one Cassandra node. It speaks version 4 of the
// native protocol, and knows only the statements of the driver and the tests.
package cqlfake

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
)

// The opcodes.
const (
	opError, opStartup, opReady, opAuthenticate = 0x00, 0x01, 0x02, 0x03
	opOptions, opSupported, opQuery, opResult   = 0x05, 0x06, 0x07, 0x08
	opPrepare, opExecute, opRegister            = 0x09, 0x0A, 0x0B
	opAuthResponse, opAuthSuccess               = 0x0F, 0x10
)

// The error codes that tests meet.
const (
	badCredentials = 0x0100
	Overloaded     = 0x1001
	WriteTimeout   = 0x1100
	syntaxError    = 0x2000
	Unauthorized   = 0x2100
	Invalid        = 0x2200
)

// Server listens on loopback.
type Server struct {
	listener net.Listener
	login    string

	mutex  sync.Mutex
	conns  []net.Conn
	down   bool
	refuse func(row string) int
	tables map[string]*table
}

// Start runs a server that insists on this login.
func Start(user, password string) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, login: "\x00" + user + "\x00" + password, tables: map[string]*table{}}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn)
		}
	}()
	return s, nil
}

// Address is the host and port.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Refuse sets a function that gives the error code for an inserted row, or 0 to store it.
func (s *Server) Refuse(code func(row string) int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.refuse = code
}

// SetDown cuts all connections, and while down is true, each new one too.
func (s *Server) SetDown(down bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, conn := range s.conns {
		_ = conn.Close()
	}
	s.conns, s.down = nil, down
}

// Close stops the server.
func (s *Server) Close() {
	_ = s.listener.Close()
	s.SetDown(true)
}

// serve answers each request on its own goroutine, so that they overtake each other as on a real node.
func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	s.mutex.Lock()
	s.conns = append(s.conns, conn)
	down := s.down
	s.mutex.Unlock()
	for !down {
		var header [9]byte
		if _, err := io.ReadFull(conn, header[:]); err != nil {
			return
		}
		body := make(reader, binary.BigEndian.Uint32(header[5:]))
		if _, err := io.ReadFull(conn, body); err != nil {
			return
		}
		go func() {
			opcode, answer := s.answer(header[4], &body)
			_, _ = conn.Write(frame{0x84, 0, header[2], header[3], opcode}.bytes(answer))
		}()
	}
}

func (s *Server) answer(opcode byte, in *reader) (byte, frame) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch opcode {
	case opOptions:
		return opSupported, frame{}.short(0)
	case opStartup:
		return opAuthenticate, frame{}.text("org.apache.cassandra.auth.PasswordAuthenticator")
	case opAuthResponse:
		if in.long() != s.login {
			return failure(badCredentials, "the user or password is wrong")
		}
		return opAuthSuccess, frame{}.int(-1)
	case opRegister:
		return opReady, nil
	case opPrepare:
		// The statement is its own ID. Every marker is text, and rows bring their own metadata.
		statement := in.long()
		markers := strings.Count(statement, "?")
		out := frame{}.int(4).text(statement).int(1).int(markers).int(0).text("").text("")
		for range markers {
			out = append(out.text("marker"), typeText...)
		}
		return opResult, out.metadata(resultColumns(statement))
	case opQuery:
		return s.run(in.long(), in.parameters())
	case opExecute:
		return s.run(in.take(in.short()), in.parameters())
	}
	return failure(syntaxError, "unknown opcode")
}

func failure(code int, message string) (byte, frame) {
	out := frame{}.int(code).text(message)
	if code == WriteTimeout {
		out = out.short(4).int(0).int(1).text("SIMPLE")
	}
	return opError, out
}

type frame []byte

func (f frame) short(n int) frame    { return binary.BigEndian.AppendUint16(f, uint16(n)) }
func (f frame) int(n int) frame      { return binary.BigEndian.AppendUint32(f, uint32(n)) }
func (f frame) text(s string) frame  { return append(f.short(len(s)), s...) }
func (f frame) bytes(b []byte) frame { return append(f.int(len(b)), b...) }

// The types of result columns, as they are encoded.
const typeText, typeUUID, typeInet, typeInt, typeTextSet = "\x00\x0D", "\x00\x0C", "\x00\x10", "\x00\x09", "\x00\x22\x00\x0D"

type resultColumn struct{ name, encodedType string }

func (f frame) metadata(columns []resultColumn) frame {
	f = f.int(1).int(len(columns)).text("").text("")
	for _, c := range columns {
		f = append(f.text(c.name), c.encodedType...)
	}
	return f
}

func result(columns []resultColumn, cells ...string) (byte, frame) {
	out := frame{}.int(2).metadata(columns).int(len(cells) / len(columns))
	for _, cell := range cells {
		out = out.bytes([]byte(cell))
	}
	return opResult, out
}

type reader []byte

func (r *reader) take(n int) (taken string) {
	taken, *r = string((*r)[:n]), (*r)[n:]
	return taken
}

func (r *reader) short() int { return int(binary.BigEndian.Uint16([]byte(r.take(2)))) }
func (r *reader) long() string {
	return r.take(max(0, int(int32(binary.BigEndian.Uint32([]byte(r.take(4)))))))
}

type parameters struct {
	values    []string
	timestamp uint64
}

func (r *reader) parameters() (p parameters) {
	const hasValues, hasTimestamp = 0x01, 0x20
	flags := r.take(3)[2] // after the consistency
	if flags&hasValues != 0 {
		for range r.short() {
			p.values = append(p.values, r.long())
		}
	}
	if flags&hasTimestamp != 0 {
		p.timestamp = binary.BigEndian.Uint64((*r)[len(*r)-8:])
	}
	return p
}
