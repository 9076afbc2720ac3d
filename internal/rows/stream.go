package rows

import (
	"context"
	"io"
	"iter"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Stream is rows on their way from a source to a target. One goroutine at a
// time uses it. It stops when the context that it was opened with is cancelled.
type Stream interface {
	// Schema is known before any row is read. It is empty where there is no
	// result at all: a statement that returns none, a source without files.
	Schema() Schema
	// Next returns a batch of at least one row, which may be a slice of a
	// larger one. It returns io.EOF itself, never wrapped, only once the source
	// has confirmed that every row was delivered and has let go of its locks.
	Next() (arrow.RecordBatch, error)
	// Close stops the read. Closing twice is harmless.
	Close() error
}

// Rescanner is a stream, such as a file's, that can be read again from its
// start. The engine queries it in place, where it would store any other first.
type Rescanner interface {
	Stream
	// Rescan returns an independent stream of the columns at these positions:
	// at least one, none twice, in any order. It may be called concurrently.
	Rescan(columns []int) (Stream, error)
}

// Batches ranges over what is left of in. An error is the last item.
func Batches(in Stream) iter.Seq2[arrow.RecordBatch, error] {
	return func(yield func(arrow.RecordBatch, error) bool) {
		for {
			batch, err := in.Next()
			if Ended(err) {
				return
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// Drain reads in to its end and counts the rows.
func Drain(in Stream) (int64, error) {
	var count int64
	for batch, err := range Batches(in) {
		if err != nil {
			return count, err
		}
		count += batch.NumRows()
	}
	return count, nil
}

// Ended reports whether err, from Next, is the clean end of the stream. An
// error that only wraps io.EOF is a broken connection or a cut file.
func Ended(err error) bool {
	return err == io.EOF //nolint:errorlint // See above.
}

// FromBatches returns a stream of batches that are already in memory.
func FromBatches(schema Schema, batches ...arrow.RecordBatch) Stream {
	return Generate(context.Background(), schema, func(_ context.Context, emit Emit) error {
		for _, batch := range batches {
			if err := emit(batch); err != nil {
				return err
			}
		}
		return nil
	}, nil)
}

// Transform returns in with each batch passed through change, whose results have the
// given schema. First is the 1-based number of the batch's first row in the stream.
func Transform(in Stream, schema Schema, change func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error)) Stream {
	return &mapped{Stream: in, schema: schema, change: change}
}

type mapped struct {
	Stream
	schema Schema
	change func(arrow.RecordBatch, int64) (arrow.RecordBatch, error)
	seen   int64
}

func (m *mapped) Schema() Schema { return m.schema }

func (m *mapped) Next() (arrow.RecordBatch, error) {
	batch, err := m.Stream.Next()
	if err != nil {
		return nil, err
	}
	first := m.seen + 1
	m.seen += batch.NumRows()
	return m.change(batch, first)
}

// Select returns the columns of in at these positions; in itself if that is all of them in order.
func Select(in Stream, columns []int) Stream {
	unchanged := len(columns) == len(in.Schema())
	for i, column := range columns {
		unchanged = unchanged && i == column
	}
	if unchanged {
		return in
	}
	schema := in.Schema().Select(columns)
	layout := schema.Arrow()
	return Transform(in, schema, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		arrays := make([]arrow.Array, len(columns))
		for i, column := range columns {
			arrays[i] = batch.Column(column)
		}
		return array.NewRecordBatch(layout, arrays, batch.NumRows()), nil
	})
}

// Peek reads ahead to learn whether in has any row. Use the returned stream in its place.
func Peek(in Stream) (whole Stream, empty bool, err error) {
	batch, err := in.Next()
	if err != nil && !Ended(err) {
		return in, false, err
	}
	return &peeked{Stream: in, first: batch, empty: err != nil}, err != nil, nil
}

type peeked struct {
	Stream
	first arrow.RecordBatch
	empty bool
}

func (p *peeked) Next() (arrow.RecordBatch, error) {
	if p.empty {
		return nil, io.EOF
	}
	if first := p.first; first != nil {
		p.first = nil
		return first, nil
	}
	return p.Stream.Next()
}

// Meter counts the rows that a step has moved so far. A nil Meter counts nothing.
type Meter struct {
	count atomic.Int64
	note  atomic.Value
}

// SetNote sets what is shown beside the count.
func (m *Meter) SetNote(note string) { m.note.Store(note) }

// Note returns what SetNote has set.
func (m *Meter) Note() string {
	note, _ := m.note.Load().(string)
	return note
}

// Add counts n more rows.
func (m *Meter) Add(n int64) {
	if m != nil {
		m.count.Add(n)
	}
}

// Count returns the rows counted.
func (m *Meter) Count() int64 {
	if m == nil {
		return 0
	}
	return m.count.Load()
}

// Watch returns in, counting its rows as they pass. The result hides what else
// in can do, so wrap only at the point of reading.
func (m *Meter) Watch(in Stream) Stream {
	return Transform(in, in.Schema(), func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		m.Add(batch.NumRows())
		return batch, nil
	})
}
