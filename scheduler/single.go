package scheduler

import (
	"context"
	"errors"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
)

// planSingle plans a job without a period: one new run, unless it repeats or resumes one.
func (p *planner) planSingle(ctx context.Context) error {
	from, to, err := p.timeRange(p.job.Zone)
	if err != nil {
		return err
	}
	slot := jobs.Slot{Key: "run:" + jobs.NewRunID(), Window: datasource.Window{Start: from, End: to}}
	if p.RunID != "" {
		slot.Key = "run:" + digest.Of(p.RunID, windowKey(from, to))
		attempts, err := p.log.Attempts(ctx, p.base.Series, slot.Key)
		if err != nil {
			return logFailure(err)
		}
		if len(attempts) > 0 {
			return p.repeat(slot, attempts)
		}
	}

	latest, err := p.log.Latest(ctx, p.base.Series)
	if err != nil {
		return logFailure(err)
	}
	unfinished := latest != nil && !latest.Finished && latest.Series == p.base.Series
	switch {
	case p.Resume && !unfinished:
		return errors.New("--resume: the job's last run is finished, or there is none, so there is nothing to resume")
	case p.Resume:
		return p.resume(latest, slot.Window)
	case unfinished && latest.Status != runlog.Success && !p.New:
		step, err := p.runner.HasAppended(ctx, p.Request(jobs.Slot{Key: latest.Slot}))
		if err != nil {
			return logFailure(err)
		}
		if step != "" {
			return fmt.Errorf("the last run, %s, failed after step %s had appended its rows, and a new run would append them again; "+
				"pass --resume to finish that run, or --new to start another", latest.ID, step)
		}
	}
	p.Slots = []jobs.Slot{slot}
	return nil
}

// repeat plans a run whose ID has been used before.
func (p *planner) repeat(slot jobs.Slot, attempts []*runlog.Run) error {
	last := attempts[len(attempts)-1]
	switch slot.Pass = last.Pass; {
	case p.Refresh:
		slot.Pass = p.refreshPass("", attempts)
	case last.Finished:
		return p.requireOrigin("the run "+p.RunID, last.Origin)
	}
	p.Slots = []jobs.Slot{slot}
	return nil
}

func (p *planner) resume(last *runlog.Run, asked datasource.Window) error {
	window := inZone(last, p.job.Zone)
	if !asked.IsZero() && asked.String() != window.String() {
		return errors.New("--resume finishes the last run with its own range, which is not this one; leave out --from and --to")
	}
	p.Slots = []jobs.Slot{{Key: last.Slot, Window: window, Pass: last.Pass}}
	return nil
}
