package flow

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

// counter is a source of the numbers below total, as text. It then ends, unless it waits.
type counter struct {
	total, batch    int64
	waits           bool
	read, committed atomic.Int64
	start           chan event.Start
}

type count int64

func (c count) State() []byte { return strconv.AppendInt(nil, int64(c), 10) }

func (c *counter) OpenSource(_ context.Context, _ *datasource.Env, start event.Start) (event.Source, error) {
	from, _ := strconv.ParseInt(string(start.State), 10, 64)
	c.read.Store(from)
	if c.start != nil {
		c.start <- start
	}
	return c, nil
}

func (c *counter) Read(ctx context.Context) (events []event.Event, _ event.Position, _ error) {
	from := c.read.Load()
	if from == c.total && c.waits {
		<-ctx.Done()
		return nil, nil, ctx.Err()
	} else if from == c.total {
		return nil, nil, io.EOF
	}
	for n := from; n < min(from+c.batch, c.total); n++ {
		events = append(events, event.Event{Body: count(n).State(), Offset: n})
	}
	return events, count(c.read.Add(int64(len(events)))), nil
}

func (c *counter) Commit(_ context.Context, position event.Position) error {
	c.committed.Store(int64(position.(count)))
	return nil
}
func (c *counter) Lag() int64   { return c.total - c.read.Load() }
func (c *counter) Close() error { return nil }

// bucket is a sink that keeps what its answer, if it has one, does not refuse.
type bucket struct {
	answer func(context.Context, []event.Event) ([]event.Failure, error)
	limit  int
	wait   time.Duration

	mu     sync.Mutex
	events []event.Event
	sizes  []int
}

func (b *bucket) OpenSink(context.Context, *datasource.Env, []byte) (event.Sink, error) {
	return b, nil
}
func (b *bucket) Batch() (int, int, time.Duration) { return b.limit, 0, b.wait }
func (b *bucket) Close() error                     { return nil }

func (b *bucket) Write(ctx context.Context, events []event.Event) (failures []event.Failure, err error) {
	if b.answer != nil {
		if failures, err = b.answer(ctx, events); err != nil {
			return nil, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sizes = append(b.sizes, len(events))
	for i, e := range events {
		if !slices.ContainsFunc(failures, func(f event.Failure) bool { return f.Index == i }) {
			b.events = append(b.events, e)
		}
	}
	return failures, nil
}

func (b *bucket) bodies() (bodies []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.events {
		bodies = append(bodies, string(e.Body))
	}
	return bodies
}

// each is a stage that forks. It passes an event to the next node that it returns, or to none for -1.
type each func(e *event.Event) (next int, err error)

func (f each) Fork() stage.Stage { return f }
func (f each) Close() error      { return nil }

func (f each) Process(_ context.Context, events []event.Event, out *stage.Output) error {
	for _, in := range events {
		e := in
		if next, err := f(&e); err != nil {
			out.Rejected = append(out.Rejected, stage.Rejection{Event: in, Err: err})
		} else if next >= 0 {
			out.Next[next] = append(out.Next[next], e)
		}
	}
	return nil
}

// tally counts events, and passes on their number when the input ends.
type tally struct{ seen int64 }

func (t *tally) Close() error              { return nil }
func (t *tally) Snapshot() ([]byte, error) { return count(t.seen).State(), nil }

func (t *tally) Restore(state []byte) (err error) {
	t.seen, err = strconv.ParseInt(string(state), 10, 64)
	return err
}

func (t *tally) Process(_ context.Context, events []event.Event, _ *stage.Output) error {
	t.seen += int64(len(events))
	return nil
}

func (t *tally) Tick(_ context.Context, _ time.Time, ended bool, out *stage.Output) error {
	if ended {
		out.Next[0] = append(out.Next[0], event.Event{Body: count(t.seen).State()})
	}
	return nil
}

// bench builds a flow from its last node to its first, and runs it.
type bench struct {
	flowfile.Flow
	Options
	env    *datasource.Env
	stages map[string]stage.Stage
}

func newBench(t *testing.T) *bench {
	b := &bench{env: &datasource.Env{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)}, stages: map[string]stage.Stage{}}
	b.Options = Options{Dir: t.TempDir(), Interval: 10 * time.Second, Drain: 20 * time.Second}
	b.newStage = func(_ context.Context, _ *datasource.Env, node *flowfile.Node) (stage.Stage, error) {
		return b.stages[node.Name], nil
	}
	return b
}

func (b *bench) add(name string, work flowfile.Work, next ...*flowfile.Node) *flowfile.Node {
	b.Nodes = slices.Insert(b.Nodes, 0, &flowfile.Node{Name: name, Work: work, Next: next})
	return b.Nodes[0]
}

func (b *bench) sink(name string, config event.SinkConfig) *flowfile.Node {
	return b.add(name, &flowfile.Sink{Config: config})
}

func (b *bench) stage(name string, s stage.Stage, next ...*flowfile.Node) *flowfile.Node {
	b.stages[name] = s
	return b.add(name, &flowfile.Transform{}, next...)
}

func (b *bench) source(name string, config event.SourceConfig, next ...*flowfile.Node) *flowfile.Node {
	return b.add(name, &flowfile.Source{Config: config}, next...)
}

func (b *bench) run() (Counts, error) { return Run(context.Background(), b.env, &b.Flow, b.Options) }

// start runs the flow until stop, which returns its error.
func (b *bench) start() (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() {
		_, err := Run(ctx, b.env, &b.Flow, b.Options)
		ended <- err
	}()
	return func() error {
		cancel()
		return <-ended
	}
}

func numbers(from, to, step int64) (texts []string) {
	for n := from; n < to; n += step {
		texts = append(texts, strconv.FormatInt(n, 10))
	}
	return texts
}

func same[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %d, starting %v; want %d, starting %v", what, len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
