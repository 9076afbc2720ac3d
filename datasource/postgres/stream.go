package postgres

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// stream is a source's rows. Until it is first read, a load may forward them undecoded instead.
type stream struct {
	rows.Stream
	ctx     context.Context // that of Open
	reader  *reader
	started bool
}

func newStream(ctx context.Context, r *reader, schema rows.Schema) *stream {
	s := &stream{ctx: ctx, reader: r}
	s.Stream = rows.Generate(ctx, schema, func(ctx context.Context, emit rows.Emit) error {
		var emitted atomic.Int64
		return r.read(ctx, true, func() rowSink { return newBatcher(r.fields, schema, emit, &emitted) })
	}, r.session.Close)
	return s
}

func (s *stream) Next() (arrow.RecordBatch, error) {
	s.started = true
	return s.Stream.Next()
}

func (s *stream) Close() error {
	s.started = true
	return s.Stream.Close()
}

func (s *stream) forwardsTo(columns []field) bool {
	return !s.started && slices.EqualFunc(s.reader.fields, columns, func(from, to field) bool { return from.forwardsTo(to.pgType) })
}

// forward sends every row to out as the server wrote it, and leaves the stream at its end.
func (s *stream) forward(out *feed, meter *rows.Meter) (int64, error) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	defer context.AfterFunc(out.ctx, func() { cancel(context.Cause(out.ctx)) })()
	var total rows.Meter
	err := s.reader.read(ctx, false, func() rowSink { return &forwarder{out: out, meters: [2]*rows.Meter{meter, &total}} })
	_ = s.Close()
	s.Stream = rows.Generate(s.ctx, s.Schema(), func(context.Context, rows.Emit) error { return err }, nil)
	return total.Count(), err
}

// forwarder gathers the rows of one connection into chunks.
type forwarder struct {
	out    *feed
	meters [2]*rows.Meter
	chunk  []byte
	count  int64
}

func (f *forwarder) add(row []byte) error {
	f.count++
	if f.chunk = append(f.chunk, row...); len(f.chunk) >= chunkBytes {
		return f.flush()
	}
	return nil
}

func (f *forwarder) flush() (err error) {
	for _, meter := range f.meters {
		meter.Add(f.count)
	}
	f.count = 0
	f.chunk, err = f.out.send(f.chunk)
	return err
}
