package steps

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

// transform is a dsl step.
type transform struct {
	*worker
	seen *seen // nil without deduplication
	// pool runs events at once, for an async step that keeps no state.
	pool []*transform
	now  time.Time
}

func newTransform(ctx context.Context, env *datasource.Env, node *flowfile.Node, spec *flowfile.Transform) (_ stage.Stage, err error) {
	p, err := compile(ctx, env, node, &spec.Rules, max(spec.Workers, runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, err
	}
	t := &transform{}
	if t.worker, err = p.newWorker(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	if spec.Deduplicate > 0 {
		t.seen = &seen{period: spec.Deduplicate, keys: map[string]struct{}{}}
	}
	for i := 0; spec.Workers > 1 && !t.keepsState() && i < spec.Workers; i++ {
		t.pool = append(t.pool, t.sibling())
	}
	return t, nil
}

func (t *transform) keepsState() bool { return t.usesCache || t.seen != nil }

func (t *transform) sibling() *transform {
	w, _ := t.newWorker() // It succeeded for t.
	return &transform{worker: w}
}

// Fork implements stage.Parallel.
func (t *transform) Fork() stage.Stage {
	if t.keepsState() || t.pool != nil {
		return nil
	}
	return t.sibling()
}

// Process implements stage.Stage.
func (t *transform) Process(ctx context.Context, events []event.Event, out *stage.Output) error {
	if t.pool != nil {
		return t.processAtOnce(ctx, events, out)
	}
	if t.seen != nil {
		t.now = time.Now()
		t.seen.expire(t.now)
	}
	for i := range events {
		one := events[i : i+1]
		if err := t.try(ctx, one, out); err != nil {
			if err = t.settle(ctx, err, one, out, func() error { return t.try(ctx, one, out) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *transform) try(ctx context.Context, one []event.Event, out *stage.Output) error {
	if err := t.load(one); err != nil {
		return err
	}
	if t.seen == nil {
		return t.run(ctx, &one[0], out)
	}
	key, found, err := t.key(ctx)
	if err != nil || found && t.seen.has(key) {
		return err
	}
	if err := t.seen.checkRoom(); err != nil {
		return err
	}
	// A failed event is not remembered, so that a corrected one passes.
	if err = t.run(ctx, &one[0], out); err == nil && found {
		t.seen.add(sighting{Key: string(key), At: t.now.UnixMicro()})
	}
	return err
}

// processAtOnce has the pool take short runs of events in turn, and joins their results in order.
func (t *transform) processAtOnce(ctx context.Context, events []event.Event, out *stage.Output) error {
	length := max(1, len(events)/(4*len(t.pool)))
	parts := make([]stage.Output, (len(events)+length-1)/length)
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for _, member := range t.pool[:min(len(t.pool), len(parts))] {
		group.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < len(parts); i = int(taken.Add(1)) - 1 {
				parts[i].Next = make([][]event.Event, len(out.Next))
				if err := member.Process(ctx, events[i*length:min((i+1)*length, len(events))], &parts[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, part := range parts {
		for next := range part.Next {
			out.Next[next] = append(out.Next[next], part.Next[next]...)
		}
		out.Rejected = append(out.Rejected, part.Rejected...)
	}
	return nil
}

// Snapshot implements stage.Stateful.
func (t *transform) Snapshot() ([]byte, error) {
	var s state
	if t.seen != nil {
		t.seen.expire(time.Now())
		s.Seen = t.seen.order
	}
	return t.snapshot(s)
}

// Restore implements stage.Stateful.
func (t *transform) Restore(encoded []byte) error {
	s, err := t.restore(encoded)
	if len(s.Groups) > 0 {
		return errors.New("the step was an aggregation that still holds events; change it back until it has fired, or run etl forget to drop them")
	}
	for i := 0; t.seen != nil && i < len(s.Seen); i++ {
		t.seen.add(s.Seen[i])
	}
	return err
}
