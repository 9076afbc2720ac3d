package flow

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/stall"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

const (
	// queueLength is how many batches may wait for a node.
	queueLength = 4
	// maxRejects dead letters in a row point to a fault of the flow, not of its events.
	maxRejects = 1000
	// The wait before another try doubles from the first to the longest.
	firstBackoff, longestBackoff = 50 * time.Millisecond, 10 * time.Second
	// warnEvery is how often a node logs a trouble that lasts.
	warnEvery = 30 * time.Second
)

// The headers of an event on an error edge.
const (
	stepHeader    = "error.step"
	messageHeader = "error.message"
)

// message is events, or else a tick, or else a call to finish all earlier messages.
type message struct {
	events      []event.Event
	tick, ended bool
	finished    chan struct{}
}

// node is what sources, stages and sinks share.
type node struct {
	*flowfile.Node
	r     *runtime
	env   *datasource.Env
	inbox chan message
	// opened is nil until there is something to close.
	opened io.Closer

	// streak counts the dead letters since the last event that passed.
	streak                      int
	warnedOutage, warnedRejects time.Time
}

func (r *runtime) newNode(spec *flowfile.Node) *node {
	env := *r.env
	env.Log = env.Log.With("node", spec.Name)
	env.Meter = nil // The runtime does the counting.
	return &node{Node: spec, r: r, env: &env, inbox: make(chan message, queueLength)}
}

func (n *node) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %q: %w", n.Pos, n.Name, err)
}

func (n *node) close() {
	if n == nil || n.opened == nil {
		return
	}
	if err := n.opened.Close(); err != nil {
		n.env.Log.Warn("could not close", "error", err)
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// pass queues events for a node, and waits while its queue is full.
func (r *runtime) pass(to *flowfile.Node, events []event.Event) error {
	if len(events) == 0 {
		return nil
	}
	return send(r.ctx, r.nodes[to].inbox, message{events: events})
}

// outageStalls is how many times stall.Limit a flow that ends by itself waits for a server.
const outageStalls = 5

// retry calls try until its error is not retryable, or ctx ends.
func (n *node) retry(ctx context.Context, try func() error) error {
	started, warned := time.Now(), false
	for tries, backoff := 1, firstBackoff; ; tries, backoff = tries+1, min(2*backoff, longestBackoff) {
		err := try()
		if !event.IsRetryable(err) {
			if err == nil && tries > 1 {
				n.r.outage.Store(nil)
			}
			if err == nil && warned {
				n.env.Log.Info("working again", "after", time.Since(started).Round(time.Millisecond))
			}
			return err
		}
		if limit := outageStalls * stall.Limit; time.Since(started) > limit && !NeverEnds(n.r.flow) {
			return fmt.Errorf("gave up after %s: %s", limit, err.Error()) // Not wrapped, as it is no longer retryable.
		}
		n.r.outage.Store(new(n.wrap(err)))
		if time.Since(n.warnedOutage) >= warnEvery {
			n.warnedOutage, warned = time.Now(), true
			n.env.Log.Warn("failed for now; the flow waits and tries again", "tries", tries, "error", err)
		}
		if _, ended := receive(ctx, time.After(backoff+rand.N(backoff/4))); ended != nil {
			return fmt.Errorf("%w while it was trying again: %w", ErrStopped, err)
		}
	}
}

// reject passes on the events of batch that the node could not handle.
func (n *node) reject(batch []event.Event, rejected []stage.Rejection) error {
	if len(rejected) == 0 {
		if len(batch) > 0 {
			n.streak = 0
		}
		return nil
	}
	if n.OnError != nil {
		return n.divert(n.OnError, rejected)
	}
	first := rejected[0]
	if n.longestStreak(batch, rejected) >= maxRejects && !n.r.Replay {
		last := rejected[len(rejected)-1]
		return fmt.Errorf("%d events in a row were rejected, so the flow stops without committing; correct it, or give the step an error edge. The last was %s: %w",
			maxRejects, origin(last.Event), last.Err)
	}
	if time.Since(n.warnedRejects) >= warnEvery {
		n.warnedRejects = time.Now()
		n.env.Log.Warn("rejected events go to the dead-letter file", "file", n.r.letters.path, "first", origin(first.Event), "error", first.Err)
	}
	n.r.rejected.Add(int64(len(rejected)))
	return n.r.letters.add(n, rejected)
}

func origin(e event.Event) string {
	return fmt.Sprintf("%s (partition %d, offset or line %d)", e.Topic, e.Partition, e.Offset)
}

// longestStreak carries the count of rejects in a row through batch, and returns its highest value.
func (n *node) longestStreak(batch []event.Event, rejected []stage.Rejection) (longest int) {
	if len(rejected) >= len(batch) {
		n.streak += len(rejected)
		return n.streak
	}
	for i := range batch {
		e := &batch[i]
		if len(rejected) == 0 || rejected[0].Event.Offset != e.Offset || rejected[0].Event.Partition != e.Partition || rejected[0].Event.Topic != e.Topic {
			n.streak = 0
			continue
		}
		n.streak, rejected = n.streak+1, rejected[1:]
		longest = max(longest, n.streak)
	}
	return longest
}

// divert sends events down an error or retry edge.
func (n *node) divert(to *flowfile.Node, rejected []stage.Rejection) error {
	events, name := make([]event.Event, len(rejected)), []byte(n.Name)
	for i, rejection := range rejected {
		e := rejection.Event
		if e.Original != nil {
			e = *e.Original
		}
		e.Target = "" // It would lead the event past the edge's own topic, to where it has failed.
		e.Headers = slices.DeleteFunc(slices.Clone(e.Headers), func(h event.Header) bool { return h.Name == stepHeader || h.Name == messageHeader })
		e.Headers = append(e.Headers, event.Header{Name: stepHeader, Value: name}, event.Header{Name: messageHeader, Value: []byte(rejection.Err.Error())})
		events[i] = e
	}
	n.r.rejected.Add(int64(len(events)))
	return n.r.pass(to, events)
}
