// Package stage is the contract between the flow runtime and the nodes between a source and a sink.
package stage

import (
	"context"
	"time"

	"github.com/etl-run/etl/datasource/event"
)

// Stage does one node's work. One goroutine at a time uses it.
type Stage interface {
	// Process adds the results for events to out, in their order, and changes
	// none of them. A fault of one event is a Rejection; an error stops the flow
	// uncommitted. What may pass by itself, it retries until ctx ends.
	Process(ctx context.Context, events []event.Event, out *Output) error
	Close() error
}

// Output collects what a stage makes.
type Output struct {
	// Next has the events for each of the node's Next.
	Next     [][]event.Event
	Rejected []Rejection
}

// Rejection is an event, as it came in, that a stage could not handle. Err quotes none of its content at length.
type Rejection struct {
	Event event.Event
	Err   error
}

// Parallel is a Stage without memory of earlier events.
type Parallel interface {
	// Fork returns a stage for another goroutine, or nil if this one does keep state.
	// Closing the original closes its forks.
	Fork() Stage
}

// Stateful is a Stage whose memory is kept in checkpoints.
type Stateful interface {
	// Snapshot returns the state, with its format's version, or nil if there is none.
	Snapshot() ([]byte, error)
	// Restore comes before the first Process.
	Restore(state []byte) error
}

// Timed is a Stage that also acts when no event comes.
type Timed interface {
	// Tick is called several times a second. Ended says that all input has ended for good, which a stop does not.
	Tick(ctx context.Context, now time.Time, ended bool, out *Output) error
}
