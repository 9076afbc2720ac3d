package postgres

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/internal/stall"
)

const (
	socketBuffer = 512 << 10
	// A read shorter than trickle, more than bulkAfter into a reply, is followed by a pause.
	trickle   = 32 << 10
	bulkAfter = 1 << 20
	pause     = 2 * time.Millisecond
)

// bulkSocket reads a long reply in few system calls. The server sends 8 kB at a
// time, and waking a faster reader for each piece costs both sides more than
// decoding it does. It sits below TLS, which would otherwise read by the record.
type bulkSocket struct {
	net.Conn
	buffer *bufio.Reader
	watch  *stall.Watch
	// received counts the bytes since the last write.
	received atomic.Int64
	caughtUp bool
}

func dialBulk(dial pgconn.DialFunc, watch *stall.Watch) pgconn.DialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &bulkSocket{Conn: conn, watch: watch, buffer: bufio.NewReaderSize(conn, socketBuffer)}, nil
	}
}

func (s *bulkSocket) Read(p []byte) (int, error) {
	if s.buffer.Buffered() > 0 {
		return s.buffer.Read(p)
	}
	if s.caughtUp && s.received.Load() > bulkAfter {
		s.letDataGather()
	}
	n, err := s.buffer.Read(p)
	arrived := n + s.buffer.Buffered()
	s.received.Add(int64(arrived))
	s.caughtUp = arrived < trickle
	return n, err
}

// letDataGather pauses. The low-water mark keeps the kernel from waking the
// runtime's poller meanwhile. A Unix socket's small buffer would fill instead.
func (s *bulkSocket) letDataGather() {
	tcp, ok := s.Conn.(*net.TCPConn)
	if !ok {
		return
	}
	// Any fault of the socket shows in the read that follows.
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, socketBuffer)
			time.Sleep(pause)
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, 1)
		})
	}
}

func (s *bulkSocket) Write(p []byte) (int, error) {
	s.received.Store(0)
	return s.watch.Write(s.Conn, p)
}

// socketOf returns what is below TLS, whose own Close would wait to say goodbye.
func socketOf(pg *pgconn.PgConn) net.Conn {
	if secure, ok := pg.Conn().(*tls.Conn); ok {
		return secure.NetConn()
	}
	return pg.Conn()
}
