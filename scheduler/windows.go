package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// maxWindows is two years of windows of a minute. More is a mistyped date.
const maxWindows = 1_100_000

// windowPlanner plans a job that has a period.
type windowPlanner struct {
	*planner
	grid   grid
	ledger ledger
	// asked is the range of --from and --to, or else from defaultStart to the last window that has closed.
	asked    stretch
	explicit bool
}

func (p *planner) planWindows(ctx context.Context) error {
	from, to, err := p.timeRange(p.job.Zone)
	if err != nil {
		return err
	}
	w := &windowPlanner{planner: p, grid: grid{period: p.job.Period}, explicit: !from.IsZero()}
	if w.ledger, err = p.log.Ledger(ctx, p.base.Series, runlog.TimeAxis); err != nil {
		return logFailure(err)
	}
	w.grid.anchor = startOf(p.job, w.ledger)
	if err := w.ask(from, to); err != nil {
		return err
	}
	if p.Refresh {
		w.refresh()
	}
	due, err := w.due()
	if err != nil {
		return err
	}
	if err := w.requireSameOrigin(len(due) == 0); err != nil {
		return err
	}
	if due, err = w.lookBack(due); err != nil {
		return err
	}
	if due, err = w.keepOrder(ctx, due); err != nil {
		return err
	}
	for _, s := range due {
		p.Slots = append(p.Slots, windowSlot(w.time(s.start), w.time(s.end), w.passOf(s)))
	}
	return nil
}

func windowSlot(start, end time.Time, pass string) jobs.Slot {
	return jobs.Slot{Key: jobs.WindowSlot + windowKey(start, end), Window: datasource.Window{Start: start, End: end, Periodic: true}, Pass: pass}
}

func windowKey(start, end time.Time) string { return show(start.UTC()) + "/" + show(end.UTC()) }

func (w *windowPlanner) time(position int64) time.Time {
	return time.UnixMicro(position).In(w.job.Zone)
}

func (w *windowPlanner) describe(s stretch) string {
	return datasource.Window{Start: w.time(s.start), End: w.time(s.end)}.String()
}

// closed returns the end of the last window that may run at now.
func closed(g grid, job *parser.Job, now time.Time) time.Time {
	return g.bound(g.index(now.Add(-job.Delay)))
}

// Missing returns the stretches of time in which a job has windows that are due.
func Missing(job *parser.Job, spans []runlog.Span, now time.Time) (missing []datasource.Window) {
	start := startOf(job, spans)
	if job.Period.IsZero() || start.IsZero() || isDrivenByUpstream(job) {
		return nil
	}
	end := closed(grid{anchor: start, period: job.Period}, job, now)
	for _, gap := range ledger(spans).finished().gaps(stretch{start.UnixMicro(), end.UnixMicro()}) {
		missing = append(missing, datasource.Window{Start: time.UnixMicro(gap.start).In(job.Zone), End: time.UnixMicro(gap.end).In(job.Zone)})
	}
	return missing
}

// startOf returns a bound of the job's windows before which none is due. They go
// on from SharpETL's last, and those of a workflow that states no start from its first.
func startOf(job *parser.Job, spans ledger) time.Time {
	switch {
	case len(spans) > 0 && spans[0].Origin == inheritedOrigin:
		return time.UnixMicro(spans[0].End).In(job.Zone)
	case len(spans) > 0 && job.Start == "" && !job.ImpliedStart.IsZero():
		return time.UnixMicro(spans[0].Start).In(job.Zone)
	}
	return job.DefaultStart
}

// ask settles the range to look at.
func (w *windowPlanner) ask(from, to time.Time) error {
	switch {
	case !w.explicit && w.Refresh:
		return errRefreshNeedsRange
	case !w.explicit && w.grid.anchor.IsZero():
		return errors.New("the job has a period but no start; set defaultStart in its header, or pass --from and --to")
	case w.grid.anchor.IsZero():
		w.grid.anchor = from
	}
	end := closed(w.grid, w.job, w.Now)
	if !w.explicit {
		w.asked = stretch{w.grid.anchor.UnixMicro(), end.UnixMicro()}
		if w.LatestOnly && !w.Once {
			w.asked.start = max(w.asked.start, w.grid.bound(w.grid.index(end.Add(-time.Nanosecond))).UnixMicro())
		}
		return nil
	}
	if err := errors.Join(w.requireBound("--from", from), w.requireBound("--to", to)); err != nil {
		return err
	}
	if w.LatestOnly && !w.Once && !w.Refresh {
		from = maxTime(from, w.grid.bound(w.grid.index(to.Add(-time.Nanosecond))))
	}
	if to.After(w.Now.Add(-w.job.Delay)) {
		open := w.grid.window(w.grid.index(maxTime(from, end)))
		w.Waiting = fmt.Errorf("the window %s can run from %s; %w", open, show(open.End.Add(w.job.Delay)), ErrNotReady)
		to = end
	}
	w.asked = stretch{from.UnixMicro(), to.UnixMicro()}
	return nil
}

func (w *windowPlanner) isBound(t time.Time) bool { return w.grid.bound(w.grid.index(t)).Equal(t) }

// requireBound accepts the bound of a window, and the edge of what is finished, which a changed period leaves inside one.
func (w *windowPlanner) requireBound(flag string, t time.Time) error {
	finished := w.ledger.finished()
	at := t.UnixMicro()
	if w.isBound(t) || len(finished.within(stretch{at - 1, at})) != len(finished.within(stretch{at, at + 1})) {
		return nil
	}
	window := w.grid.window(w.grid.index(t))
	return fmt.Errorf("%s %s is inside a window of %s; the nearest bounds are %s and %s", flag, show(t), w.job.Period, show(window.Start), show(window.End))
}

// reopen makes a stretch due, under a pass in which its committed steps run again.
func (w *windowPlanner) reopen(s stretch, pass string) {
	if s.start < s.end {
		span := runlog.Span{Axis: runlog.TimeAxis, Start: s.start, End: s.end, Pass: pass}
		w.reopened, w.ledger = append(w.reopened, span), w.ledger.overlaid(span)
	}
}

func (w *windowPlanner) passOf(s stretch) string {
	if spans := w.ledger.within(s); len(spans) > 0 {
		return spans[0].Pass
	}
	return ""
}

// refresh reopens the range, unless this same refresh was interrupted: then it goes on.
func (w *windowPlanner) refresh() {
	kind := w.refreshKind(w.describe(w.asked))
	if slices.ContainsFunc(w.ledger.within(w.asked), func(span runlog.Span) bool { return strings.HasPrefix(span.Pass, kind) }) {
		w.runner.Log.Info("going on with the unfinished refresh of this range", "job", w.job.Name)
		return
	}
	w.reopen(w.asked, newPass(kind))
}

// due returns the windows that are asked for and not finished, and those that an earlier invocation left reopened.
func (w *windowPlanner) due() ([]stretch, error) {
	wanted := []stretch{w.asked}
	for _, span := range w.ledger {
		if span.Pass != "" && (!w.explicit && !w.LatestOnly || strings.HasPrefix(span.Pass, jobs.ReplayPass)) {
			wanted = append(wanted, stretch{span.Start, span.End})
		}
	}
	var gaps []stretch
	for _, s := range union(wanted) {
		gaps = append(gaps, w.ledger.finished().gaps(s)...)
	}
	return w.cut(gaps, w.Once && !w.Refresh)
}

// cut splits stretches into windows; with first, it stops after one.
func (w *windowPlanner) cut(stretches []stretch, first bool) (windows []stretch, err error) {
	for _, s := range stretches {
		i := w.grid.index(w.time(s.start))
		if count := len(windows) + w.grid.index(w.time(s.end)) - i; count > maxWindows && !first {
			return nil, fmt.Errorf("%d windows are due, and the limit is %d; check the dates, or run a part with --from and --to", count, maxWindows)
		}
		for whole := (stretch{end: w.grid.bound(i).UnixMicro()}); whole.end < s.end; i++ {
			whole = stretch{whole.end, w.grid.bound(i + 1).UnixMicro()}
			part := stretch{max(whole.start, s.start), min(whole.end, s.end)}
			if part.start >= part.end {
				continue
			}
			named := w.explicit && (part.start == whole.start || part.start == w.asked.start) && (part.end == whole.end || part.end == w.asked.end)
			if part != whole && !named {
				return nil, fmt.Errorf("the window %s is partly finished, so the period, timezone or defaultStart has changed; "+
					"run the rest as a short window with --from %s --to %s, or all of it again with its bounds and --refresh",
					w.describe(whole), show(w.time(part.start)), show(w.time(part.end)))
			}
			if windows = append(windows, part); first {
				return windows, nil
			}
		}
	}
	return windows, nil
}

// requireSameOrigin looks at all that is passed over in a range, and when catching up with nothing to do, at the newest window.
func (w *windowPlanner) requireSameOrigin(nothingDue bool) error {
	passedOver := w.ledger.finished().within(w.asked)
	if !w.explicit {
		if !nothingDue || len(passedOver) == 0 {
			return nil
		}
		passedOver = passedOver[len(passedOver)-1:]
	}
	for _, span := range passedOver {
		part := stretch{max(span.Start, w.asked.start), min(span.End, w.asked.end)}
		if err := w.requireOrigin("the time "+w.describe(part), span.Origin); err != nil {
			return err
		}
	}
	return nil
}

// lookBack adds the windows that precede each new one.
func (w *windowPlanner) lookBack(due []stretch) ([]stretch, error) {
	if w.job.Lookback == 0 {
		return due, nil
	}
	var again []stretch
	for i, s := range due {
		if w.passOf(s) != "" || i > 0 && due[i-1].end == s.start && w.passOf(due[i-1]) == "" {
			continue
		}
		start := w.grid.bound(w.grid.index(w.time(s.start)) - w.job.Lookback)
		again = append(again, stretch{maxTime(start, w.job.DefaultStart).UnixMicro(), s.start})
	}
	again = union(again)
	for _, s := range again {
		// New windows stay new, or their own lookback would be lost in an interruption.
		for _, span := range w.ledger.within(s) {
			if !strings.HasPrefix(span.Pass, jobs.ReplayPass) {
				w.reopen(stretch{max(span.Start, s.start), min(span.End, s.end)}, newPass(jobs.AgainPass))
			}
		}
	}
	return w.cut(union(append(again, due...)), false)
}
