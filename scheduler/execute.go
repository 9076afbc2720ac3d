package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// Run runs the plan's slots, starting them in order, and starts no more once
// one has failed. It returns the last attempt at each slot that started.
// Finished is called after each slot that succeeds.
func (p *Plan) Run(ctx context.Context, finished func()) ([]*runlog.Run, error) {
	if len(p.reopened) > 0 {
		if err := p.runner.RunLog.Assign(ctx, p.base.Series, p.reopened...); err != nil {
			return nil, err
		}
	}
	runs, err := p.runSlots(ctx, p.Slots, finished)
	for err == nil && len(runs) > 0 {
		var next []jobs.Slot
		if slot := p.Slots[len(p.Slots)-1]; slot.Offsets != nil {
			next = followingOffsets(slot)
		} else {
			next, err = p.following(ctx, runs[len(runs)-1])
		}
		if err != nil || next == nil {
			break
		}
		var more []*runlog.Run
		more, err = p.runSlots(ctx, next, func() {})
		p.Slots, runs = append(p.Slots, next...), append(runs, more...)
	}
	return runs, err
}

func (p *Plan) runSlots(ctx context.Context, slots []jobs.Slot, finished func()) ([]*runlog.Run, error) {
	turns := &turns{} // One window at a time waits for nothing.
	if p.parallel > 1 {
		turns = newTurns(p.base)
	}
	runs, failures := make([]*runlog.Run, len(slots)), make([]error, len(slots))
	places := make(chan struct{}, p.parallel)
	var running sync.WaitGroup
	var failed atomic.Bool
	for i, slot := range slots {
		if places <- struct{}{}; failed.Load() {
			break
		}
		if failures[i] = context.Cause(ctx); failures[i] != nil {
			break
		}
		request := p.Request(slot)
		request.Followed = i < len(slots)-p.parallel
		gate, end := turns.next()
		if p.parallel > 1 {
			request.Gate = gate
		}
		running.Go(func() {
			if runs[i], failures[i] = p.runner.Run(ctx, request); failures[i] != nil {
				failed.Store(true)
			} else {
				finished()
			}
			end(failures[i] == nil)
			<-places
		})
	}
	running.Wait()
	failures = slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, jobs.ErrOvertaken) })
	return slices.DeleteFunc(runs, func(run *runlog.Run) bool { return run == nil }), cmp.Or(failures...)
}

// turns coordinates the windows that run at once.
type turns struct {
	// serial is the first step that a window may start only when the one before it has ended.
	serial   *parser.Step
	steps    []*parser.Step
	previous *ending
	// creating holds a token until a step's first write, which may create its table, has succeeded.
	creating map[*parser.Step]chan struct{}
}

// ending is how a window ended. It has succeeded only if all before it have, where their order matters.
type ending struct {
	done chan struct{}
	ok   bool
}

func newTurns(request jobs.Request) *turns {
	t := &turns{steps: request.Steps(), creating: map[*parser.Step]chan struct{}{}}
	for i, step := range slices.Backward(t.steps) {
		// A step that reads what a later one writes has to see the window before it.
		if jobs.IsOrdered(request.Job, step) || jobs.Executes(step) ||
			slices.ContainsFunc(t.steps[i:], func(writer *parser.Step) bool { return jobs.Reads(step, writer) }) {
			t.serial = step
		}
		if jobs.Writes(step) {
			t.creating[step] = make(chan struct{}, 1)
			t.creating[step] <- struct{}{}
		}
	}
	return t
}

// next returns the gate of the next window, and what to call when that window has ended.
func (t *turns) next() (gate func(context.Context, *parser.Step) (func(bool), error), end func(ok bool)) {
	previous, own := t.previous, &ending{done: make(chan struct{})}
	t.previous = own
	if t.serial == nil {
		previous = nil
	}
	gate = func(ctx context.Context, step *parser.Step) (func(bool), error) {
		if previous != nil && slices.Index(t.steps, step) >= slices.Index(t.steps, t.serial) {
			if <-previous.done; !previous.ok {
				return nil, cmp.Or(context.Cause(ctx), jobs.ErrOvertaken)
			}
		}
		return t.firstAlone(step), nil
	}
	end = func(ok bool) {
		if previous != nil {
			<-previous.done // A window that found no rows has not waited at its gate.
			ok = ok && previous.ok
		}
		own.ok = ok
		close(own.done)
	}
	return gate, end
}

// firstAlone lets one window at a time into a step, until one has written.
func (t *turns) firstAlone(step *parser.Step) (leave func(ok bool)) {
	token := t.creating[step]
	if token == nil {
		return func(bool) {}
	}
	_, held := <-token
	return func(ok bool) {
		if held && ok {
			close(token)
		} else if held {
			token <- struct{}{}
		}
	}
}
