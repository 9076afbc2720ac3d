package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/parser/flowfile"
)

const (
	tickEvery = 100 * time.Millisecond
	// closeLimit bounds the wait for a node that does not heed cancellation, as one that prints to a full pipe.
	closeLimit = 5 * time.Second
)

// errEnded cancels the work of a flow that has committed all of it.
var errEnded = errors.New("the flow has ended")

// runtime is one run of a flow.
type runtime struct {
	Options
	env  *datasource.Env
	flow *flowfile.Flow

	// stop ends when the flow is to drain, and ctx when its work is over or has failed.
	stop, ctx context.Context
	cancel    context.CancelCauseFunc
	// reading ends with either.
	reading context.Context
	working sync.WaitGroup

	nodes    map[*flowfile.Node]*node
	readers  []*reader
	stages   []*stageNode
	sinks    []*sinkNode
	arrivals chan arrival
	// requests takes a channel to close after the next checkpoint.
	requests chan chan struct{}

	store   *store
	letters *deadLetters

	read                       int64
	written, dropped, rejected atomic.Int64
	counts                     Counts
	// outage is what a node is waiting to get past, or nil.
	outage atomic.Pointer[error]
}

func newRuntime(stop context.Context, env *datasource.Env, flow *flowfile.Flow, options Options) *runtime {
	r := &runtime{Options: options, env: env, flow: flow, stop: stop, nodes: map[*flowfile.Node]*node{}, requests: make(chan chan struct{})}
	if r.newStage == nil {
		r.newStage = newStage
	}
	r.arrivals = make(chan arrival, (readAhead+1)*len(flow.Nodes))
	r.ctx, r.cancel = context.WithCancelCause(context.WithoutCancel(stop))
	reading, stopReading := context.WithCancel(r.ctx)
	r.reading = reading
	go func() {
		select {
		case <-stop.Done():
		case <-r.ctx.Done():
		}
		stopReading()
		select {
		case <-time.After(r.Drain):
			r.cancel(r.gaveUp())
		case <-r.ctx.Done():
		}
	}()
	return r
}

func (r *runtime) gaveUp() error {
	err := fmt.Errorf("%w, and could not finish its events within %s; those since the last checkpoint are read again at the next start", ErrStopped, r.Drain)
	if outage := r.outage.Load(); outage != nil {
		return fmt.Errorf("%w: %w", err, *outage)
	}
	return err
}

// start runs work, whose error ends the flow.
func (r *runtime) start(work func() error) {
	r.working.Go(func() {
		if err := work(); err != nil {
			r.cancel(err)
		}
	})
}

// open starts with the sinks, so that no source joins its group for a flow that cannot run.
func (r *runtime) open() (err error) {
	if r.store, err = openStore(r.Dir); err != nil {
		return err
	}
	if err := r.store.reconcile(r.env, r.flow); err != nil {
		return err
	}
	if r.letters, err = openDeadLetters(r.Dir, r.store.Letters); err != nil {
		return err
	}
	for _, spec := range r.flow.Nodes {
		r.nodes[spec] = r.newNode(spec)
	}
	for _, spec := range r.flow.Nodes {
		switch n := r.nodes[spec]; kindOf(spec) {
		case stageKind:
			err = n.wrap(r.openStage(n))
		case sinkKind:
			err = n.wrap(r.openSink(n))
		}
		if err != nil {
			return err
		}
	}
	// A staging sink can clear up after a crash only if its state was stored before it wrote.
	if err := r.save(false); err != nil {
		return err
	}
	if r.Replay {
		return r.openReplay()
	}
	for _, spec := range r.flow.Nodes {
		if source, ok := spec.Work.(*flowfile.Source); ok {
			if err := r.openSource(r.nodes[spec], source.Config); err != nil {
				return r.nodes[spec].wrap(err)
			}
		}
	}
	return nil
}

// coordinate lets events and ticks in, and takes checkpoints, until all sources have ended.
func (r *runtime) coordinate() (err error) {
	for _, reader := range r.readers {
		r.start(reader.run)
	}
	r.env.Log.Info("flow started", "flow", r.flow.Name)
	ticks, due := time.Tick(tickEvery), time.NewTimer(r.Interval)
	for err == nil && !r.allReaders(func(s *reader) bool { return s.ended }) {
		select {
		case a := <-r.arrivals:
			err = r.admit(a)
		case <-ticks:
			err = r.tick(false)
		case <-due.C:
			err = r.checkpoint(false)
			due.Reset(r.Interval)
		case done := <-r.requests:
			if err = r.checkpoint(false); err == nil {
				close(done)
			}
		case <-r.ctx.Done():
			err = context.Cause(r.ctx)
		}
	}
	exhausted, finite := r.allReaders(func(s *reader) bool { return s.exhausted }), !NeverEnds(r.flow)
	if err == nil && exhausted && (finite || !r.Replay) {
		err = r.tick(true)
	}
	if err == nil {
		err = r.checkpoint(true)
	}
	switch {
	case err != nil:
		return err
	case !exhausted && (finite || r.Replay):
		return fmt.Errorf("%w before the end of its input; what it had read is written, and the next run goes on from there", ErrStopped)
	case r.Replay:
		return r.letters.endReplay()
	case exhausted && r.read == 0:
		r.env.Log.Info("the input has nothing that is new; to read it all again, run etl forget first")
	}
	return nil
}

func (r *runtime) allReaders(are func(*reader) bool) bool {
	for _, reader := range r.readers {
		if !are(reader) {
			return false
		}
	}
	return true
}

// shutDown returns the first thing that went wrong.
func (r *runtime) shutDown(err error) error {
	// This also answers a source that asks for a checkpoint as it closes.
	r.cancel(cmp.Or(err, errEnded))
	if err != nil {
		err = context.Cause(r.ctx)
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		r.working.Wait()
		for _, spec := range r.flow.Nodes {
			r.nodes[spec].close()
		}
		r.letters.close()
		r.store.close()
	}()
	select {
	case <-closed:
	case <-time.After(closeLimit):
		r.env.Log.Warn("not waiting any longer for the flow's steps to close")
	}
	return err
}
