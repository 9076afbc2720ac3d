package flow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

var (
	errDown = event.Retryable(errors.New("connection refused"))
	errBad  = errors.New("bad event")
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}

func TestRoutesKeepOrder(t *testing.T) {
	b := newBench(t)
	b.Interval = time.Millisecond
	all, thirds, merged := &bucket{}, &bucket{}, &bucket{}
	merge := b.sink("merged", merged)
	route := b.stage("route", each(func(e *event.Event) (int, error) { return int(e.Offset%3) - 1, nil }), b.sink("thirds", thirds), merge)
	b.source("a", &counter{total: 30_000, batch: 7}, route, b.sink("all", all))
	b.source("b", &counter{total: 2, batch: 1}, merge)
	counts, err := b.run()
	must(t, err)
	same(t, "all", all.bodies(), numbers(0, 30_000, 1))
	same(t, "thirds", thirds.bodies(), numbers(1, 30_000, 3))
	same(t, "merged", slices.DeleteFunc(merged.bodies(), func(n string) bool { return n == "0" || n == "1" }), numbers(2, 30_000, 3))
	same(t, "counts", []Counts{counts}, []Counts{{Read: 30_002, Written: 50_002, Dropped: 10_000}})
}

func TestNothingIsCommittedAheadOfABlockedSink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, open := newBench(t), make(chan struct{})
		source := &counter{total: 100, batch: 100, waits: true, start: make(chan event.Start, 1)}
		sink := &bucket{answer: func(context.Context, []event.Event) ([]event.Failure, error) { <-open; return nil, nil }}
		b.source("in", source, b.sink("out", sink))
		stop, start, rebalanced := b.start(), <-source.start, make(chan error, 1)
		synctest.Wait()
		go func() { rebalanced <- start.Checkpoint(t.Context()) }()
		impatient, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := start.Checkpoint(impatient); !errors.Is(err, context.DeadlineExceeded) || len(rebalanced) > 0 || source.committed.Load() != 0 {
			t.Fatalf("with a blocked sink: %v, committed %d", err, source.committed.Load())
		}
		close(open)
		must(t, <-rebalanced)
		same(t, "committed", []int64{source.committed.Load()}, []int64{100})
		same(t, "events", sink.bodies(), numbers(0, 100, 1))
		must(t, stop())
		must(t, start.Checkpoint(t.Context()))
	})
}

func TestUnreachableSink(t *testing.T) {
	for _, returns := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			b, log := newBench(t), &bytes.Buffer{}
			b.env.Log = slog.New(slog.NewTextHandler(log, nil))
			var up atomic.Bool
			source := &counter{total: 5000, batch: 10, waits: true}
			sink := &bucket{limit: 100, answer: func(context.Context, []event.Event) ([]event.Failure, error) {
				if !up.Load() {
					return nil, errDown
				}
				return nil, nil
			}}
			b.source("in", source, b.sink("out", sink))
			stop := b.start()
			time.Sleep(5 * time.Minute)
			if source.committed.Load() != 0 || source.read.Load() > 200 {
				t.Fatalf("read %d, committed %d", source.read.Load(), source.committed.Load())
			}
			if !returns {
				wantError(t, stop(), "could not finish its events within 20s", "connection refused")
				same(t, "committed", []int64{source.committed.Load()}, []int64{0})
				return
			}
			up.Store(true)
			time.Sleep(time.Minute)
			must(t, stop())
			same(t, "events", sink.bodies(), numbers(0, 5000, 1))
			same(t, "committed", []int64{source.committed.Load()}, []int64{5000})
			if lines := strings.Count(log.String(), "connection refused"); lines < 1 || lines > 11 {
				t.Errorf("the outage was logged %d times", lines)
			}
		})
	}
}

func TestFailuresOfSingleEvents(t *testing.T) {
	for _, diverts := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			b, failed, delayed := newBench(t), &bucket{}, &bucket{}
			sink := &bucket{answer: func(_ context.Context, events []event.Event) ([]event.Failure, error) {
				if len(events) == 1 {
					return nil, nil
				}
				return []event.Failure{{Index: 1, Err: errDown}, {Index: 2, Err: errBad}}, nil
			}}
			onError, onRetry := b.sink("failed", failed), b.sink("delayed", delayed)
			out := b.sink("out", sink)
			want, wantDelayed := []string{"m0", "m1"}, []string(nil)
			if out.OnError = onError; diverts {
				out.OnRetry, want, wantDelayed = onRetry, want[:1], []string{"1"}
			}
			b.source("in", &counter{total: 3, batch: 3}, b.stage("map", each(func(e *event.Event) (int, error) {
				e.Target = "elsewhere"
				*e = event.Event{Body: append([]byte("m"), e.Body...), Original: new(*e)}
				return 0, nil
			}), out))
			_, err := b.run()
			must(t, err)
			same(t, "stored", sink.bodies(), want)
			same(t, "delayed", delayed.bodies(), wantDelayed)
			e := failed.events[0]
			same(t, "failed", []string{fmt.Sprintf("%s %q %s", e.Body, e.Target, e.Headers)}, []string{`2 "" [{error.step out} {error.message bad event}]`})
		})
	}
}

func TestFaultsStopTheFlowUncommitted(t *testing.T) {
	for rejects, want := range map[int64]string{999: "", 1000: "1000 events in a row"} {
		b, source := newBench(t), &counter{total: 3000, batch: 700}
		b.source("in", source, b.stage("check", each(func(e *event.Event) (int, error) {
			if e.Offset%1500 > 0 && e.Offset%1500 <= rejects {
				return 0, errBad
			}
			return 0, nil
		}), b.sink("out", &bucket{})))
		counts, err := b.run()
		if want == "" {
			must(t, err)
			same(t, "rejected", []int64{counts.Rejected, int64(len(readLetters(t, b)))}, []int64{1998, 1998})
			continue
		}
		wantError(t, err, want, `"check"`, "bad event")
		same(t, "committed", []int64{source.committed.Load(), int64(len(readLetters(t, b)))}, []int64{0, 0})
	}

	b, source := newBench(t), &counter{total: 10, batch: 1}
	b.source("in", source, b.sink("out", &bucket{answer: func(context.Context, []event.Event) ([]event.Failure, error) { return nil, errBad }}))
	_, err := b.run()
	wantError(t, err, `"out": bad event`)
	same(t, "committed", []int64{source.committed.Load()}, []int64{0})
}

func TestBatchesWaitOnlyIfTheSinkAsks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, eager, patient := newBench(t), &bucket{}, &bucket{limit: 4, wait: time.Second}
		pass := b.stage("pass", each(func(*event.Event) (int, error) { return 0, nil }), b.sink("eager", eager))
		b.source("in", &counter{total: 10, batch: 3, waits: true}, pass, b.sink("patient", patient))
		stop := b.start()
		synctest.Wait() // No time passes.
		same(t, "eager", eager.bodies(), numbers(0, 10, 1))
		same(t, "patient", patient.bodies(), numbers(0, 8, 1))
		time.Sleep(time.Second + time.Millisecond)
		same(t, "patient", patient.bodies(), numbers(0, 10, 1))
		must(t, stop())
		same(t, "sizes", patient.sizes, []int{4, 4, 2})
	})
}

func TestStateOutlastsAStopAndOnlyTheEndOfInputFires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, sink, source := newBench(t), &bucket{}, &counter{total: 10, batch: 3, waits: true}
		b.source("in", source, b.stage("tally", &tally{}, b.sink("out", sink)))
		stop := b.start()
		synctest.Wait()
		must(t, stop())
		same(t, "after a stop", sink.bodies(), nil)
		source.total, source.waits, b.stages["tally"] = 15, false, &tally{}
		_, err := b.run()
		must(t, err)
		same(t, "at the end", sink.bodies(), []string{"15"})
	})
}

// away is a source that waits for its server without end.
type away struct{}

func (away) OpenSource(ctx context.Context, _ *datasource.Env, _ event.Start) (event.Source, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestStopWhileASourceIsAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		b.source("in", away{}, b.sink("out", &bucket{}))
		stop, began := b.start(), time.Now()
		synctest.Wait()
		must(t, stop())
		if waited := time.Since(began); waited > 0 {
			t.Fatalf("stopping took %s", waited)
		}
	})
}
