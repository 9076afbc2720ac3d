package runlog

import (
	"crypto/rand"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"
)

func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "20", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// cell is one position in the model of a ledger. Mark is set at the end of a span as it was assigned.
type cell struct {
	finished           bool
	pass, origin, mark string
}

func spansOf(cells []cell) (spans []Span) {
	for i, c := range cells {
		last := len(spans) - 1
		switch {
		case !c.finished:
		case last >= 0 && spans[last].End == int64(i) && spans[last].Pass == c.pass && spans[last].Origin == c.origin:
			spans[last].End, spans[last].Mark = int64(i+1), c.mark
		default:
			spans = append(spans, Span{Axis: TimeAxis, Start: int64(i), End: int64(i + 1), Mark: c.mark, Pass: c.pass, Origin: c.origin})
		}
	}
	return spans
}

func TestLedgerMatchesAModel(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		ctx, log := t.Context(), mustOpen(t, at)
		rapid.Check(t, func(t *rapid.T) {
			series, cells := Series{Job: rand.Text()}, make([]cell, 12)
			for range 15 {
				start := rapid.IntRange(0, len(cells)-1).Draw(t, "start")
				end := rapid.IntRange(start+1, len(cells)).Draw(t, "end")
				c := rapid.SampledFrom([]cell{{}, {finished: true}, {finished: true}, {finished: true, pass: "again"}, {finished: true, origin: "o"}}).Draw(t, "kind")
				span := Span{Axis: TimeAxis, Start: int64(start), End: int64(end), Mark: fmt.Sprint(end), Pass: c.pass, Origin: c.origin}
				if c.finished {
					must(t, log.Assign(ctx, series, span))
				} else {
					must(t, log.Forget(ctx, series, span))
				}
				copy(cells[start:], slices.Repeat([]cell{c}, end-start))
				cells[end-1].mark = span.Mark
				want := spansOf(cells)
				// The marks inside a span are not kept.
				for _, span := range want {
					for i := span.Start; i < span.End-1; i++ {
						cells[i].mark = ""
					}
				}
				got, err := log.Ledger(ctx, series, TimeAxis)
				must(t, err)
				equal(t, "ledger", fmt.Sprint(got), fmt.Sprint(want))
			}
		})
	})
}

func day(n int) time.Time { return time.Date(2024, 3, n, 0, 0, 0, 0, time.UTC) }

func days(from, to int) Span {
	return Span{Axis: TimeAxis, Start: day(from).UnixMicro(), End: day(to).UnixMicro()}
}

// attempt records a run of the window of day n, which writes to a table named after it.
func attempt(t *testing.T, log *Log, series Series, id, slot string, n int, finished bool) error {
	run := &Run{ID: id, Job: series.Job, Series: series, Slot: slot, Start: day(n), End: day(n + 1)}
	step := &Step{ID: "1", Target: "csv"}
	if err := log.StartRun(t.Context(), run); err != nil {
		return err
	}
	if err := log.StartStep(t.Context(), run, step); err != nil {
		return err
	}
	step.Place = fmt.Sprint("day", n)
	if err := log.NoteWrite(t.Context(), run, step); err != nil {
		return err
	}
	if run.Status = Failure; !finished {
		return log.FinishRun(t.Context(), run)
	}
	run.Status, run.Finished = Success, true
	return log.FinishRun(t.Context(), run, days(n, n+1))
}

func TestParallelWindowsMerge(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		var group errgroup.Group
		jobs := []string{"a", "b", "c"}
		for _, job := range jobs {
			log := mustOpen(t, at)
			for n := range 12 {
				group.Go(func() error { return attempt(t, log, Series{Job: job}, rand.Text(), fmt.Sprint(n), n+1, true) })
			}
		}
		must(t, group.Wait())
		for _, job := range jobs {
			got, err := mustOpen(t, at).Ledger(t.Context(), Series{Job: job}, TimeAxis)
			equal(t, job, fmt.Sprint(got, err), fmt.Sprint([]Span{days(1, 13)}, nil))
		}
	})
}

func TestAttempts(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		ctx, log := t.Context(), mustOpen(t, at)
		plain, north, dev := Series{"j", "prod", ""}, Series{"j", "prod", "r=north"}, Series{"j", "dev", ""}
		for _, run := range []struct {
			series   Series
			id       string
			day      int
			finished bool
		}{
			{north, "n1", 1, true}, {plain, "1a", 1, false}, {plain, "1b", 1, true}, {plain, "1c", 1, false},
			{plain, "2a", 2, false}, {plain, "3a", 3, true}, {plain, "2b", 2, false}, {dev, "d2", 2, true},
		} {
			must(t, attempt(t, log, run.series, run.id, fmt.Sprint(run.day), run.day, run.finished))
		}
		idle := &Run{ID: "idle", Job: "j", Series: dev, Slot: "after 7"}
		must(t, log.StartRun(ctx, idle))
		equal(t, "running", ids(log.Unfinished(ctx, dev)), "idle")
		idle.Slot, idle.Status = IdleSlot, Success
		must(t, log.FinishRun(ctx, idle))
		equal(t, "idle", ids(log.Unfinished(ctx, dev))+ids(log.Attempts(ctx, dev, "after 7")), "")

		latest := func(series Series) string {
			run, err := log.Latest(ctx, series)
			return ids(slices.DeleteFunc([]*Run{run}, func(run *Run) bool { return run == nil }), err)
		}
		places := func(from, to time.Time) string {
			found, err := log.Places(ctx, plain, from, to)
			must(t, err)
			slices.SortFunc(found, func(a, b Place) int { return strings.Compare(a.Keys, b.Keys) })
			return fmt.Sprint(found)
		}
		equal(t, "attempts", ids(log.Attempts(ctx, plain, "1")), "1a 1b 1c")
		equal(t, "unfinished", ids(log.Unfinished(ctx, plain)), "2a 2b")
		equal(t, "latest", latest(plain)+latest(north)+latest(Series{Job: "j"}), "2bn1")
		equal(t, "places", places(time.Time{}, time.Time{}), "[{csv day1} {csv day2} {csv day3}]")
		equal(t, "places of a range", places(day(2), day(3)), "[{csv day2}]")
		equal(t, "ledgers", fmt.Sprint(log.Ledgers(ctx, "j")), fmt.Sprint([]Series{dev, plain, north}, nil))
		equal(t, "ledgers of another job", fmt.Sprint(log.Ledgers(ctx, "k")), "[] <nil>")
		equal(t, "filter", ids(log.History(ctx, Filter{Job: "j", Env: "prod", Failed: true, Limit: 3})), "2b 2a 1c")

		must(t, log.Forget(ctx, plain, days(2, 3)))
		equal(t, "unfinished after forgetting", ids(log.Unfinished(ctx, plain)), "")
		equal(t, "latest after forgetting", latest(plain), "3a")
		must(t, log.Forget(ctx, plain, Span{}))
		equal(t, "attempts after forgetting", ids(log.Attempts(ctx, plain, "1")), "")
		equal(t, "latest of any variables", latest(plain), "n1")
		equal(t, "ledgers after forgetting", fmt.Sprint(log.Ledgers(ctx, "")), fmt.Sprint([]Series{dev, north}, nil))
	})
}

func TestUnconsumed(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		ctx, log := t.Context(), mustOpen(t, at)
		up, down := Series{Job: "up"}, Series{Job: "down"}
		for _, n := range []int{1, 2, 4, 3, 5} {
			must(t, attempt(t, log, up, fmt.Sprint(n), fmt.Sprint(n), n, n != 5))
		}
		must(t, attempt(t, log, Series{Job: "up", Env: "dev"}, "dev", "1", 1, true))
		must(t, attempt(t, log, Series{Job: "side"}, "side", "1", 1, true))
		expect := func(want string) {
			t.Helper()
			equal(t, "unconsumed", ids(log.Unconsumed(ctx, down, "up")), want)
		}
		expect("1 2 4 3")
		for _, n := range []int{1, 2, 4} {
			must(t, attempt(t, log, down, rand.Text(), fmt.Sprint(UpstreamSlot, n), n, n != 2))
		}
		expect("2 3")
		equal(t, "another upstream", ids(log.Unconsumed(ctx, down, "side")), "side")
		equal(t, "another consumer", ids(log.Unconsumed(ctx, Series{Job: "other"}, "up")), "1 2 4 3")
		must(t, log.Forget(ctx, up, days(3, 4)))
		must(t, attempt(t, log, up, "3b", "3", 3, true))
		expect("2 3b")
		must(t, log.Forget(ctx, down, days(4, 5)))
		expect("2 4 3b")
		must(t, log.Forget(ctx, down, Span{}))
		expect("1 2 4 3b")

		must(t, log.Forget(ctx, up, Span{}))
		for _, vars := range []string{"r=north", "r=south", "", "kind=x&r=north"} {
			must(t, attempt(t, log, Series{Job: "up", Vars: vars}, "<"+vars+">", "1", 1, true))
		}
		expect("<r=north> <r=south> <> <kind=x&r=north>")
		down.Vars = "r=north"
		expect("<r=north> <> <kind=x&r=north>")
	})
}
