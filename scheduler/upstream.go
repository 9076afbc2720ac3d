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
		// A series that never runs has consumed nothing.
		consumer.Job, pass = "", newPass(jobs.RefreshPass)
	}
	runs, err := p.log.Unconsumed(ctx, consumer, p.job.Upstream)
	if err != nil {
		return logFailure(err)
	}
	for _, run := range runs {
		if p.base.Shares(run.Series) && (from.IsZero() || run.Start.Before(to) && run.End.After(from)) {
			window := inZone(run, p.job.Zone)
			window.Periodic = run.Period != "" && !window.IsZero()
			p.Slots = append(p.Slots, jobs.Slot{Key: runlog.UpstreamSlot + run.ID, Window: window, Pass: pass, Upstream: run.ID})
		}
	}
	if p.narrow(); len(p.Slots) > 0 {
		return nil
	}
	latest, err := p.log.Latest(ctx, p.base.Series)
	if err != nil || latest == nil || !latest.Finished {
		return logFailure(err)
	}
	return p.requireOrigin("the last run of "+p.job.Upstream, latest.Origin)
}

func inZone(run *runlog.Run, zone *time.Location) datasource.Window {
	if run.End.IsZero() {
		return datasource.Window{}
	}
	return datasource.Window{Start: run.Start.In(zone), End: run.End.In(zone)}
}

// awaitDependencies cuts the plan short at the first slot that a job in dependsOn is not ready for.
func (p *planner) awaitDependencies(ctx context.Context) error {
	for _, name := range p.job.DependsOn {
		if len(p.Slots) == 0 {
			return nil
		}
		progress, err := p.base.ProgressOf(ctx, p.log, name)
		if err != nil {
			return logFailure(err)
		}
		if i := slices.IndexFunc(p.Slots, func(slot jobs.Slot) bool { return progress.Lacks(slot.Window) != "" }); i >= 0 {
			p.Waiting = fmt.Errorf("the job depends on %s, which %s; %w", name, progress.Lacks(p.Slots[i].Window), ErrNotReady)
			p.Slots = p.Slots[:i]
		}
	}
	return nil
}
