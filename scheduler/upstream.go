package scheduler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
)

// planUpstream plans a run for each finished run of the upstream job that has not been consumed.
func (p *planner) planUpstream(ctx context.Context) error {
	from, to, err := p.timeRange(p.job.Zone)
	if err != nil {
		return err
	}
	consumer, pass := p.base.Series, ""
	if p.Refresh {
		consumer, pass = p.stranger(), newPass(jobs.RefreshPass)
	}
	if p.Slots, err = p.upstreamSlots(ctx, consumer, pass); err != nil {
		return err
	}
	p.Slots = slices.DeleteFunc(p.Slots, func(slot jobs.Slot) bool {
		return !from.IsZero() && (!slot.Window.Start.Before(to) || !slot.Window.End.After(from))
	})
	latest, err := p.log.Latest(ctx, p.base.Series)
	if err != nil {
		return logFailure(err)
	}
	if err := p.keepUpstreamOrder(ctx, latest); err != nil {
		return err
	}
	if p.narrow(); len(p.Slots) > 0 || latest == nil || !latest.Finished {
		return nil
	}
	return p.requireOrigin("the last run of "+p.job.Upstream, latest.Origin)
}

// stranger is a series that never runs, and so has consumed nothing.
func (p *planner) stranger() runlog.Series {
	series := p.base.Series
	series.Job = ""
	return series
}

func (p *planner) upstreamSlots(ctx context.Context, consumer runlog.Series, pass string) (slots []jobs.Slot, err error) {
	runs, err := p.log.Unconsumed(ctx, consumer, p.job.Upstream)
	for _, run := range runs {
		if p.base.Shares(run.Series) {
			window := inZone(run, p.job.Zone)
			window.Periodic = run.Period != "" && !window.IsZero()
			slots = append(slots, jobs.Slot{Key: runlog.UpstreamSlot + run.ID, Window: window, Pass: pass, Upstream: run.ID})
		}
	}
	return slots, logFailure(err)
}

// keepUpstreamOrder has a job whose order matters take upstream windows by
// their time, and replay those after the earliest that is due or ran last.
// The last run shows how far an interrupted replay came.
func (p *planner) keepUpstreamOrder(ctx context.Context, latest *runlog.Run) error {
	ordered := p.orderedSteps()
	if len(ordered) == 0 || slices.ContainsFunc(p.Slots, func(slot jobs.Slot) bool { return !slot.Window.Periodic }) {
		return nil
	}
	byWindow := func(a, b jobs.Slot) int { return a.Window.Start.Compare(b.Window.Start) }
	slices.SortStableFunc(p.Slots, byWindow)
	if latest == nil || latest.End.IsZero() {
		return nil
	}
	// What is not due has to be replayed from here on.
	floor := latest.End
	if !latest.Finished {
		floor = latest.Start
	}
	if len(p.Slots) > 0 && p.Slots[0].Window.End.Before(floor) {
		floor = p.Slots[0].Window.End
	}
	if behind, err := p.upstreamPasses(ctx, floor); err != nil || !behind {
		return err
	}

	all, err := p.upstreamSlots(ctx, p.stranger(), newPass(jobs.ReplayPass))
	if err != nil {
		return err
	}
	unconsumed, err := p.upstreamSlots(ctx, p.base.Series, "")
	if err != nil {
		return err
	}
	taken := map[int64]bool{} // by the start of the window
	for _, slot := range slices.Concat(p.Slots, unconsumed) {
		taken[slot.Window.Start.UnixMicro()] = true
	}
	for _, slot := range slices.Backward(all) { // A window's newest run stands for it.
		if start := slot.Window.Start; slot.Window.Periodic && !start.Before(floor) && !taken[start.UnixMicro()] {
			if reason := p.cannotReplay(ordered); reason != "" {
				return fmt.Errorf("%s has run a window behind %s, which this job has already written, and step %s depends on the order of windows; "+
					"it cannot be replayed, because %s. Take all windows again in order with etl forget, after removing any rows that they appended",
					p.job.Upstream, slot.Window, ordered[0].ID, reason)
			}
			taken[start.UnixMicro()], p.Slots = true, append(p.Slots, slot)
		}
	}
	slices.SortStableFunc(p.Slots, byWindow)
	return nil
}

// upstreamPasses reports whether the upstream job has windows after floor
// besides those that are due, which saves reading all its runs when it has not.
func (p *planner) upstreamPasses(ctx context.Context, floor time.Time) (bool, error) {
	var due ledger
	for _, slot := range p.Slots {
		if span := (runlog.Span{Start: slot.Window.Start.UnixMicro(), End: slot.Window.End.UnixMicro()}); len(due) == 0 || span.Start >= due[len(due)-1].End {
			due = append(due, span)
		}
	}
	all, err := p.log.Ledgers(ctx, p.job.Upstream)
	for _, series := range slices.DeleteFunc(all, func(series runlog.Series) bool { return !p.base.Shares(series) }) {
		spans, err := p.log.Ledger(ctx, series, runlog.TimeAxis)
		if err != nil || slices.ContainsFunc(spans, func(span runlog.Span) bool {
			return len(due.gaps(stretch{max(span.Start, floor.UnixMicro()), span.End})) > 0
		}) {
			return true, logFailure(err)
		}
	}
	return false, logFailure(err)
}

func inZone(run *runlog.Run, zone *time.Location) datasource.Window {
	if run.End.IsZero() {
		return datasource.Window{}
	}
	return datasource.Window{Start: run.Start.In(zone), End: run.End.In(zone)}
}
