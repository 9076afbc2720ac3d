package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// Binary COPY data is a header, rows, and a trailer. A row is a 16-bit count
// of fields, each a 32-bit length and that many bytes.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

// rowSink takes the rows of one connection, each in COPY's binary form and valid only during the call.
type rowSink interface {
	add(row []byte) error
	flush() error
}

// manyColumns make a row outgrow the 128 KB that glibc keeps between frees, as the server takes 1 KB for each binary value.
const manyColumns = 100

// copyOut passes the rows of query to sink.
func (s *session) copyOut(ctx context.Context, query string, columns int, sink rowSink) error {
	if columns > manyColumns {
		// Having freed one large block, glibc keeps twice as much. The server would else fault its memory in anew for each row.
		if err := s.run(ctx, fmt.Sprintf("select pg_catalog.repeat(pg_catalog.repeat('x', 2048), %d) is null", columns)); err != nil {
			return err
		}
	}
	_, err := s.pg.CopyTo(ctx, &rowSplitter{sink: sink}, "copy (\n"+query+"\n) to stdout (format binary)")
	if err := s.outcome(ctx, "", err); err != nil {
		return err
	}
	return sink.flush()
}

// rowSplitter relies on the protocol's promise of one message, so one Write, for each row.
type rowSplitter struct {
	sink    rowSink
	started bool
}

func (r *rowSplitter) Write(message []byte) (int, error) {
	row := message
	if !r.started {
		if row, r.started = bytes.CutPrefix(row, []byte(copyHeader)); !r.started {
			return 0, errors.New("the server's binary COPY data has an unknown header")
		}
	}
	if len(row) == 0 || string(row) == copyTrailer {
		return len(message), nil
	}
	return len(message), r.sink.add(row)
}

const (
	chunkBytes  = 256 << 10
	chunksAhead = 2
)

// feed carries chunks of whole rows from their producers to a COPY, which sends one while the next are made.
type feed struct {
	ctx          context.Context // cancelled when either side fails
	full, empty  chan []byte
	chunk        []byte
	chunkWritten int
}

// buffer returns an empty chunk, used before if there is one.
func (f *feed) buffer() []byte {
	select {
	case chunk := <-f.empty:
		return chunk[:0]
	default:
		return nil
	}
}

// send trades chunk for an empty one. It is safe for concurrent use.
func (f *feed) send(chunk []byte) ([]byte, error) {
	select {
	case f.full <- chunk:
		return f.buffer(), nil
	case <-f.ctx.Done():
		return nil, context.Cause(f.ctx)
	}
}

func (f *feed) Read(p []byte) (int, error) {
	for f.chunkWritten == len(f.chunk) {
		if cap(f.chunk) > 0 {
			select {
			case f.empty <- f.chunk:
			default:
			}
		}
		var open bool
		f.chunk, f.chunkWritten = nil, 0
		select {
		case f.chunk, open = <-f.full:
			if !open {
				return 0, io.EOF
			}
		case <-f.ctx.Done():
			// The server logs this text, so it is not the cause, which may quote a value.
			return 0, errors.New("the load was abandoned")
		}
	}
	n := copy(p, f.chunk[f.chunkWritten:])
	f.chunkWritten += n
	return n, nil
}

// copyIn runs a COPY FROM STDIN of what produce sends, on the caller's goroutine.
func (s *session) copyIn(ctx context.Context, statement string, produce func(*feed) error) error {
	feeding, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	f := &feed{ctx: feeding, full: make(chan []byte, chunksAhead), empty: make(chan []byte, chunksAhead+maxReaders)}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, err := s.pg.CopyFrom(ctx, io.MultiReader(strings.NewReader(copyHeader), s.watch.Supply(f), strings.NewReader(copyTrailer)), statement)
		if err := s.outcome(ctx, "", err); err != nil {
			stop(locateInCopy(err))
		}
	}()
	if err := produce(f); err != nil {
		stop(err)
	} else {
		close(f.full)
	}
	<-copied
	return context.Cause(feeding)
}
