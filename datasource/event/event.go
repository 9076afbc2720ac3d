// Package event is the contract between a streaming flow and the systems that
// it reads and writes. Events are bytes with an envelope, not rows: a flow
// decodes only the fields that it uses.
package event

import (
	"context"
	"errors"
	"time"

	"github.com/etl-run/etl/datasource"
)

// Event is one message. What its slices point to is never changed once it has been passed on.
type Event struct {
	Key     []byte // nil if there is none
	Body    []byte
	Headers []Header
	// Topic, Partition and Offset say where it was read: for a file, its name and the line's number.
	Topic     string
	Partition int32
	Offset    int64
	// Target, if set, takes the place of the sink's own topic, queue, index or file.
	Target string
	// Fields are the values of a mapped record, for a sink that binds them.
	Fields []Field
	// Original is the event that a mapping made this one from. It is what goes to an error edge.
	Original *Event
}

// Header is one header of an event.
type Header struct {
	Name  string
	Value []byte
}

// Field is a value in the canonical text of its column's type (see rows.NewParser). Nil is NULL.
type Field []byte

// SourceConfig is a source as a flow file describes it.
type SourceConfig interface {
	OpenSource(ctx context.Context, env *datasource.Env, start Start) (Source, error)
}

// Start is what a source is opened with.
type Start struct {
	// Group names the flow, for a source whose file gives no consumer group.
	Group string
	// State is the Position's of the last checkpoint, or nil.
	State []byte
	// Checkpoint asks for a checkpoint of all that Read has returned, and waits
	// until it is committed. A source calls it before it gives up partitions;
	// not from inside Read or Commit, which the checkpoint may need. A Read that
	// is returning at that very moment may be left out, which Commit's position shows.
	Checkpoint func(ctx context.Context) error
}

// Source delivers events, in order within a partition. Read is called from one
// goroutine, and Commit and Lag from others. It reconnects by itself, so an
// error ends the flow.
type Source interface {
	// Read waits for events, and returns those that are at hand: a few thousand,
	// or a few megabytes, at most. A finite source ends with io.EOF itself.
	Read(ctx context.Context) ([]Event, Position, error)
	// Commit says that every sink holds all events up to and including the
	// Read that returned position. Positions come in order, and most are passed over.
	Commit(ctx context.Context, position Position) error
	// Lag returns how many events, or for files bytes, are still to be read; -1 if that is unknown.
	Lag() int64
	Close() error
}

// Position is a source's own token for all that it has returned so far.
type Position interface {
	// State is what a checkpoint keeps for the next Start; nil where the server keeps it.
	State() []byte
}

// SinkConfig is a sink as a flow file describes it.
type SinkConfig interface {
	// OpenSink is given what a Staging sink returned at the last checkpoint, or nil.
	OpenSink(ctx context.Context, env *datasource.Env, state []byte) (Sink, error)
}

// Sink stores events. One goroutine uses it.
type Sink interface {
	// Write returns when the system holds every event, in order, but those that
	// it reports. An error is about none in particular: if it is Retryable, all
	// are written again or diverted, and any other stops the flow uncommitted.
	Write(ctx context.Context, events []Event) ([]Failure, error)
	Close() error
}

// Failure is an event that a sink did not store. If Err is Retryable, the sink
// also reports, as Retryable, each later event whose order to it matters.
type Failure struct {
	Index int
	Err   error
}

// Staging is a Sink whose writes become visible only with a checkpoint, and so exactly once.
type Staging interface {
	// Prepare makes what was written durable, and returns the state from which
	// OpenSink would publish just that and discard anything later. Final says
	// that nothing more will be written.
	Prepare(ctx context.Context, final bool) (state []byte, err error)
	// Publish follows once the checkpoint with that state is stored.
	Publish(ctx context.Context) error
}

// Batching is a Sink that says how many events it wants in one Write, and how long they may wait for more.
type Batching interface {
	Batch() (events, bytes int, wait time.Duration)
}

type retryable struct{ error }

func (r retryable) Unwrap() error { return r.error }

// Retryable marks err as one that may pass by itself, such as a timeout or a lost connection.
func Retryable(err error) error { return retryable{err} }

// IsRetryable reports whether err is marked so.
func IsRetryable(err error) bool { return errors.As(err, &retryable{}) }
