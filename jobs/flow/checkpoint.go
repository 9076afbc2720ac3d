package flow

import (
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/stage"
)

// tick lets the timed stages act. At the end of the input, each does so after all that is before it.
func (r *runtime) tick(ended bool) error {
	for _, s := range r.stages {
		if _, timed := s.stage.(stage.Timed); !timed {
			continue
		}
		if ended {
			if err := r.settle(); err != nil {
				return err
			}
		}
		if err := send(r.ctx, s.inbox, message{tick: true, ended: ended}); err != nil {
			return err
		}
	}
	return nil
}

// settle returns when no event is under way. Each node then waits, so the caller may use its stage or sink.
func (r *runtime) settle() error {
	for _, spec := range r.flow.Nodes {
		if kindOf(spec) == sourceKind {
			continue
		}
		finished := make(chan struct{})
		if err := send(r.ctx, r.nodes[spec].inbox, message{finished: finished}); err != nil {
			return err
		}
		if _, err := receive(r.ctx, finished); err != nil {
			return err
		}
	}
	return nil
}

// checkpoint commits all that has been read. Final says that nothing follows.
func (r *runtime) checkpoint(final bool) error {
	for range len(r.arrivals) {
		if err := r.admit(<-r.arrivals); err != nil {
			return err
		}
	}
	if err := r.settle(); err != nil {
		return err
	}
	if err := r.save(final); err != nil {
		return err
	}
	r.counts = Counts{Read: r.read, Written: r.written.Load(), Dropped: r.dropped.Load(), Rejected: r.rejected.Load(), Lag: -1}
	for _, s := range r.readers {
		if err := s.commit(final); err != nil {
			return s.wrap(err)
		}
		if lag := s.source.Lag(); lag >= 0 {
			r.counts.Lag = max(r.counts.Lag, 0) + lag
		}
	}
	if r.Report != nil {
		r.Report(r.counts)
	}
	return nil
}

// save stores the state of a flow that stands still, and then publishes what waited for that.
func (r *runtime) save(final bool) (err error) {
	for _, s := range r.readers {
		if s.position != nil {
			s.keep(s.position.State())
		}
	}
	for _, s := range r.stages {
		if stateful, ok := s.stage.(stage.Stateful); ok {
			state, err := stateful.Snapshot()
			if err != nil {
				return s.wrap(err)
			}
			r.store.set(s.Node, state)
		}
	}
	for _, s := range r.sinks {
		var state []byte
		if staging, ok := s.sink.(event.Staging); ok {
			if state, err = staging.Prepare(r.ctx, final); err != nil {
				return s.wrap(err)
			}
		}
		r.store.set(s.Node, state)
	}
	if r.store.Letters, err = r.letters.prepare(); err != nil {
		return err
	}
	if err := r.store.save(); err != nil {
		return err
	}
	for _, s := range r.sinks {
		if staging, ok := s.sink.(event.Staging); ok {
			if err := staging.Publish(r.ctx); err != nil {
				return s.wrap(err)
			}
		}
	}
	return r.letters.publish(r.store.Letters)
}
