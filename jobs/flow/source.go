package flow

import (
	"context"
	"errors"
	"io"

	"github.com/etl-run/etl/datasource/event"
)

// readAhead is how many batches of a source may wait to be let in.
const readAhead = 2

// reader reads one source.
type reader struct {
	*node
	source event.Source
	// route passes events to the nodes that take them, and keep puts a position's state into the checkpoint.
	route func([]event.Event) error
	keep  func(state []byte)
	// places has a token for each batch that waits. One is taken before a Read,
	// so what a Read returns is never held where a checkpoint cannot see it.
	places chan struct{}

	// The rest is the coordinator's. Position is nil once it is committed.
	position         event.Position
	ended, exhausted bool
}

// arrival is the result of a Read, or the news that there will be no more.
type arrival struct {
	from             *reader
	events           []event.Event
	position         event.Position
	ended, exhausted bool
}

func (r *runtime) openSource(n *node, config event.SourceConfig) error {
	s, err := r.openReader(n, config, r.store.state(n.Node))
	if err != nil {
		return err
	}
	s.keep = func(state []byte) { r.store.set(n.Node, state) }
	s.route = func(events []event.Event) error {
		if len(n.Next) == 0 {
			r.dropped.Add(int64(len(events)))
		}
		for _, next := range n.Next {
			if err := r.pass(next, events); err != nil {
				return err
			}
		}
		return nil
	}
	return nil
}

func (r *runtime) openReader(n *node, config event.SourceConfig, state []byte) (*reader, error) {
	s := &reader{node: n, places: make(chan struct{}, readAhead)}
	err := n.retry(r.reading, func() (err error) {
		s.source, err = config.OpenSource(r.ctx, n.env, event.Start{Group: r.flow.Name, State: state, Checkpoint: r.requestCheckpoint})
		return err
	})
	if err == nil {
		n.opened, r.readers = s.source, append(r.readers, s)
	}
	return s, err
}

func (s *reader) run() error {
	r := s.r
	for r.reading.Err() == nil && send(r.reading, s.places, struct{}{}) == nil {
		events, position, err := s.source.Read(r.reading)
		// A connection that breaks may wrap io.EOF, and is no end of input.
		exhausted := err == io.EOF //nolint:errorlint // See above.
		if err == nil || exhausted {
			r.arrivals <- arrival{s, events, position, exhausted, exhausted}
		}
		if exhausted {
			return nil
		} else if err != nil && r.reading.Err() == nil {
			return s.wrap(err)
		}
	}
	return send(r.ctx, r.arrivals, arrival{from: s, ended: true})
}

func (r *runtime) admit(a arrival) error {
	s := a.from
	if s.ended, s.exhausted = a.ended, a.exhausted; !a.ended {
		<-s.places
	}
	if a.position != nil {
		s.position = a.position
	}
	r.read += int64(len(a.events))
	return s.route(a.events)
}

// commit leaves a retryable failure to the next checkpoint, since its cause may be a rebalance that waits for this one.
func (s *reader) commit(final bool) error {
	if s.position == nil {
		return nil
	}
	return s.retry(s.r.ctx, func() error {
		err := s.source.Commit(s.r.ctx, s.position)
		if err == nil {
			s.position = nil
		} else if event.IsRetryable(err) && !final {
			s.env.Log.Warn("could not commit; the next checkpoint tries again", "error", err)
			return nil
		}
		return err
	})
}

// requestCheckpoint implements event.Start's Checkpoint.
func (r *runtime) requestCheckpoint(ctx context.Context) error {
	done := make(chan struct{})
	for requests := r.requests; ; requests = nil {
		select {
		case requests <- done:
		case <-done:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-r.ctx.Done():
			if cause := context.Cause(r.ctx); !errors.Is(cause, errEnded) {
				return cause
			}
			return nil
		}
	}
}
