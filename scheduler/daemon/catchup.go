package daemon

import (
	"context"
	"slices"
	"time"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/scheduler/folder"
)

// checkTimeout bounds how long a run log that does not answer holds up the schedules.
const checkTimeout = 10 * time.Second

// catchUp queues the newly loaded jobs that have fallen behind.
func (d *Daemon) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	now := wallTime()
	for _, e := range d.entries {
		if !reached(e.check, now) {
			continue
		}
		e.check = time.Time{}
		if behind, err := d.isBehind(ctx, e); behind {
			e.queue(now)
		} else if err != nil {
			e.check = now.Add(retryAfter)
			d.Log.Error("cannot tell yet whether a run was missed", "job", e.job.Name, "error", err)
		}
	}
}

func (d *Daemon) isBehind(ctx context.Context, e *entry) (bool, error) {
	latest, err := d.Runner.Latest(ctx, e.job)
	if err != nil {
		return false, err
	}
	if latest != nil && latest.Status == runlog.Success {
		d.Monitor.succeeded(e, latest.EndedAt)
	}
	if !scheduler.IsSingle(e.job.Parsed) || isCutShort(latest) && e.running.IsZero() {
		return true, nil
	}
	return d.isOwed(ctx, e.job, latest)
}

func isCutShort(run *runlog.Run) bool { return run != nil && run.Status != runlog.Success }

// isOwed reports whether job's schedule, or for want of one a dependency, has called for it since its last run began.
func (d *Daemon) isOwed(ctx context.Context, job *folder.Job, last *runlog.Run) (bool, error) {
	if job.Parsed.Schedule != "" {
		return last != nil && reached(scheduler.NextFiring(job.Parsed, last.StartedAt), wallTime()), nil
	}
	for _, need := range job.Needs {
		if need.Err != nil {
			continue
		}
		run, err := d.Runner.Latest(ctx, need)
		if err != nil || run != nil && run.Status == runlog.Success && (last == nil || run.EndedAt.After(last.StartedAt)) {
			return err == nil, err
		}
	}
	return false, nil
}

// invoke runs a job. Nobody is there to choose between --resume and --new, so a
// run that may have appended before it failed is finished first.
func (d *Daemon) invoke(ctx context.Context, e *entry, job *folder.Job) ending {
	var (
		last *runlog.Run
		owed bool
		err  error
	)
	if scheduler.IsSingle(job.Parsed) && slices.ContainsFunc(job.Parsed.Steps, jobs.Appends) {
		if last, err = d.Runner.Latest(ctx, job); isCutShort(last) {
			owed, err = d.isOwed(ctx, job, last)
		}
	}
	if err != nil {
		return ending{entry: e, result: folder.Result{Outcome: folder.Failed, Err: err}}
	}
	result, runs := d.Runner.Run(ctx, job, isCutShort(last))
	return ending{e, result, runs, owed && result.Outcome == folder.Done && skippedAnAppend(job.Parsed, runs)}
}

// skippedAnAppend tells a resumed run that kept the rows of an earlier firing from one that appended those of this.
func skippedAnAppend(job *parser.Job, runs []*runlog.Run) bool {
	if len(runs) == 0 {
		return false
	}
	return slices.ContainsFunc(runs[len(runs)-1].Steps, func(record *runlog.Step) bool {
		return record.Status == runlog.Skipped &&
			slices.ContainsFunc(job.Steps, func(step *parser.Step) bool { return step.ID == record.ID && jobs.Appends(step) })
	})
}
