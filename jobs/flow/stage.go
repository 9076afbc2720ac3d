package flow

import (
	goruntime "runtime"
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

// stageNode gives each batch to an idle fork of its stage, and passes on the results in the order of the batches.
type stageNode struct {
	*node
	stage stage.Stage
	idle  chan *worker
	tasks chan *task
}

type worker struct {
	stage stage.Stage
	// shares are the parts of its last batch that went to each next node.
	shares []float64
}

// task is a message in the works. Done is closed once out and err are set.
type task struct {
	message
	out  stage.Output
	err  error
	done chan struct{}
}

func (r *runtime) openStage(n *node) error {
	s := &stageNode{node: n}
	err := n.retry(r.reading, func() (err error) {
		s.stage, err = r.newStage(r.ctx, n.env, n.Node)
		return err
	})
	if err != nil {
		return err
	}
	n.opened = s.stage
	if stateful, ok := s.stage.(stage.Stateful); ok && r.store.state(n.Node) != nil {
		if err := stateful.Restore(r.store.state(n.Node)); err != nil {
			return err
		}
	} else if r.store.state(n.Node) != nil {
		n.env.Log.Warn("the step no longer keeps state; what it had stays in the checkpoint, unused")
	}
	forks := []stage.Stage{s.stage}
	for parallel, ok := s.stage.(stage.Parallel); ok && len(forks) < goruntime.GOMAXPROCS(0); {
		fork := parallel.Fork()
		if ok = fork != nil; ok {
			forks = append(forks, fork)
		}
	}
	s.idle, s.tasks = make(chan *worker, len(forks)), make(chan *task, len(forks))
	for _, fork := range forks {
		s.idle <- &worker{fork, make([]float64, len(n.Next))}
	}
	r.stages = append(r.stages, s)
	r.start(s.deal)
	r.start(func() error { return n.wrap(s.collect()) })
	return nil
}

func (s *stageNode) deal() error {
	ctx := s.r.ctx
	for {
		m, err := receive(ctx, s.inbox)
		if err != nil {
			return err
		}
		t := &task{message: m, done: make(chan struct{})}
		t.out.Next = make([][]event.Event, len(s.Next))
		switch {
		case m.finished != nil:
			close(t.done)
		case m.tick:
			err = s.tick(t)
		default:
			err = s.process(t)
		}
		if err == nil {
			err = send(ctx, s.tasks, t)
		}
		if err != nil {
			return err
		}
	}
}

func (s *stageNode) process(t *task) error {
	w, err := receive(s.r.ctx, s.idle)
	if err != nil {
		return err
	}
	s.r.working.Go(func() {
		size := len(t.events)
		for i, share := range w.shares {
			t.out.Next[i] = make([]event.Event, 0, int(share*float64(size))+size/16)
		}
		t.err = w.stage.Process(s.r.ctx, t.events, &t.out)
		for i, events := range t.out.Next {
			w.shares[i] = min(float64(len(events))/float64(size), 2)
		}
		s.idle <- w
		close(t.done)
	})
	return nil
}

// tick waits for all workers, so that it comes after the events before it.
func (s *stageNode) tick(t *task) (err error) {
	workers := make([]*worker, cap(s.idle))
	for i := range workers {
		if workers[i], err = receive(s.r.ctx, s.idle); err != nil {
			return err
		}
	}
	t.err = s.stage.(stage.Timed).Tick(s.r.ctx, time.Now(), t.ended, &t.out)
	for _, w := range workers {
		s.idle <- w
	}
	close(t.done)
	return nil
}

func (s *stageNode) collect() error {
	_, folds := s.Work.(*flowfile.Aggregation)
	for {
		t, err := receive(s.r.ctx, s.tasks)
		if err == nil {
			_, err = receive(s.r.ctx, t.done)
		}
		if err != nil {
			return err
		}
		if t.err != nil {
			return t.err
		}
		dropped := len(t.events) - len(t.out.Rejected)
		for i, events := range t.out.Next {
			dropped -= len(events)
			if err := s.r.pass(s.Next[i], events); err != nil {
				return err
			}
		}
		if dropped > 0 && !folds {
			s.r.dropped.Add(int64(dropped))
		}
		if err := s.reject(t.events, t.out.Rejected); err != nil {
			return err
		}
		if t.finished != nil {
			close(t.finished)
		}
	}
}
