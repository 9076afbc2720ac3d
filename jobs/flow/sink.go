package flow

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

// The most that one Write gets, unless the sink says otherwise.
const writeEvents, writeBytes = 16384, 8 << 20

// sinkNode gathers the batches that have queued up during a Write for the next one.
type sinkNode struct {
	*node
	sink                event.Sink
	maxEvents, maxBytes int
	wait                time.Duration

	// held are the batches for the next Write, and due fires when they have waited long enough.
	held          [][]event.Event
	events, bytes int
	due           <-chan time.Time
}

func (r *runtime) openSink(n *node) error {
	s := &sinkNode{node: n, sink: logSink{n.env.Log}, maxEvents: writeEvents, maxBytes: writeBytes}
	if config := n.Work.(*flowfile.Sink).Config; config != nil {
		err := n.retry(r.reading, func() (err error) {
			s.sink, err = config.OpenSink(r.ctx, n.env, r.store.state(n.Node))
			return err
		})
		if err != nil {
			return err
		}
	}
	if batching, ok := s.sink.(event.Batching); ok {
		events, bytes, wait := batching.Batch()
		s.maxEvents, s.maxBytes, s.wait = cmp.Or(max(events, 0), writeEvents), cmp.Or(max(bytes, 0), writeBytes), wait
	}
	n.opened, r.sinks = s.sink, append(r.sinks, s)
	r.start(func() error { return n.wrap(s.run()) })
	return nil
}

func (s *sinkNode) run() (err error) {
	for err == nil {
		select {
		case m := <-s.inbox:
			err = s.hold(m.events)
			if err == nil && (m.finished != nil || s.wait <= 0 && len(s.inbox) == 0) {
				err = s.flush()
			}
			if err == nil && m.finished != nil {
				close(m.finished)
			}
		case <-s.due:
			err = s.flush()
		case <-s.r.ctx.Done():
			err = context.Cause(s.r.ctx)
		}
	}
	return err
}

// hold adds events to the next Write, and makes each Write that is full.
func (s *sinkNode) hold(events []event.Event) error {
	for len(events) > 0 {
		if s.events == 0 && s.wait > 0 {
			s.due = time.After(s.wait)
		}
		n := 0
		for n < len(events) && s.events < s.maxEvents && (s.events == 0 || s.bytes+len(events[n].Body) <= s.maxBytes) {
			s.events, s.bytes = s.events+1, s.bytes+len(events[n].Body)
			n++
		}
		s.held, events = append(s.held, events[:n:n]), events[n:]
		if len(events) > 0 || s.events == s.maxEvents || s.bytes >= s.maxBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sinkNode) flush() error {
	held := s.held
	s.held, s.events, s.bytes, s.due = nil, 0, 0, nil
	// A sink that stages waits for no answer, so it gains nothing from the copy.
	if _, stages := s.sink.(event.Staging); len(held) > 1 && (!stages || s.wait > 0) {
		held = [][]event.Event{slices.Concat(held...)}
	}
	for _, events := range held {
		if len(events) == 0 {
			continue
		}
		err := s.retry(s.r.ctx, func() (err error) {
			events, err = s.write(events)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// write makes one try. With a retryable error it returns the events to try again.
func (s *sinkNode) write(events []event.Event) (again []event.Event, _ error) {
	failures, err := s.sink.Write(s.r.ctx, events)
	if err != nil {
		if !event.IsRetryable(err) || s.OnRetry == nil {
			return events, err
		}
		failures = make([]event.Failure, len(events))
		for i := range failures {
			failures[i] = event.Failure{Index: i, Err: err}
		}
	}
	slices.SortFunc(failures, func(a, b event.Failure) int { return a.Index - b.Index })
	var rejected, delayed []stage.Rejection
	for _, failure := range failures {
		if rejection := (stage.Rejection{Event: events[failure.Index], Err: failure.Err}); event.IsRetryable(failure.Err) {
			delayed, again = append(delayed, rejection), append(again, rejection.Event)
		} else {
			rejected = append(rejected, rejection)
		}
	}
	stored := int64(len(events) - len(failures))
	s.r.written.Add(stored)
	s.r.env.Meter.Add(stored)
	if err := s.reject(events, rejected); err != nil || delayed == nil {
		return nil, err
	}
	if s.OnRetry != nil {
		return nil, s.divert(s.OnRetry, delayed)
	}
	return again, delayed[0].Err
}

// logSink writes events to the log.
type logSink struct{ log *slog.Logger }

func (l logSink) Write(ctx context.Context, events []event.Event) ([]event.Failure, error) {
	for _, e := range events {
		attributes := []slog.Attr{slog.String("from", origin(e))}
		for _, header := range e.Headers {
			if header.Name == stepHeader || header.Name == messageHeader {
				attributes = append(attributes, slog.String(header.Name, string(header.Value)))
			}
		}
		l.log.LogAttrs(ctx, slog.LevelWarn, "event", append(attributes, slog.String("body", string(e.Body)))...)
	}
	return nil, nil
}

func (logSink) Close() error { return nil }
