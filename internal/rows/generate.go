package rows

import (
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
)

// Emit hands a batch to a stream's reader, dropping an empty one. It is safe
// for concurrent use, and fails once the stream is closed or cancelled.
type Emit func(arrow.RecordBatch) error

// readAhead is the number of batches that a producer may be ahead of its reader.
const readAhead = 4

// Generate makes a stream of what produce emits. Produce starts at the first
// Next, on its own goroutine, so that reading overlaps with writing. Close
// cancels it, waits for it and then runs cleanup, which may be nil.
func Generate(ctx context.Context, schema Schema, produce func(context.Context, Emit) error, cleanup func() error) Stream {
	ctx, cancel := context.WithCancel(ctx)
	g := &generated{schema: schema, batches: make(chan arrow.RecordBatch, readAhead)}
	var started sync.Once
	g.start = func() { started.Do(func() { go g.run(ctx, produce) }) }
	g.stop = sync.OnceValue(func() error {
		cancel()
		started.Do(func() {
			g.err = context.Canceled
			close(g.batches)
		})
		for range g.batches { //nolint:revive // The channel closes when produce has returned.
		}
		if cleanup == nil {
			return nil
		}
		return cleanup()
	})
	return g
}

type generated struct {
	schema  Schema
	batches chan arrow.RecordBatch
	err     error // set before batches is closed
	start   func()
	stop    func() error
}

func (g *generated) run(ctx context.Context, produce func(context.Context, Emit) error) {
	defer close(g.batches)
	defer func() {
		if cause := recover(); cause != nil {
			g.err = fmt.Errorf("internal error while reading: %v\n%s", cause, debug.Stack())
		}
	}()
	g.err = produce(ctx, func(batch arrow.RecordBatch) error {
		if batch.NumRows() > 0 && ctx.Err() == nil {
			select {
			case g.batches <- batch:
			case <-ctx.Done():
			}
		}
		return context.Cause(ctx)
	})
}

func (g *generated) Schema() Schema { return g.schema }

func (g *generated) Next() (arrow.RecordBatch, error) {
	g.start()
	batch, ok := <-g.batches
	switch {
	case ok:
		return batch, nil
	case g.err == nil:
		return nil, io.EOF
	case Ended(g.err):
		return nil, io.ErrUnexpectedEOF
	default:
		return nil, g.err
	}
}

func (g *generated) Close() error { return g.stop() }
