// Package daemon starts the jobs of a folder when their schedules fire.
package daemon

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/scheduler/folder"
)

// Runner is the daemon's way to the jobs.
type Runner interface {
	// Run does what is due of a job, or resumes its last run, and returns the runs that this took.
	Run(ctx context.Context, job *folder.Job, resume bool) (folder.Result, []*runlog.Run)
	// Latest returns the newest run of a job in the run log, or nil.
	Latest(ctx context.Context, job *folder.Job) (*runlog.Run, error)
}

// Daemon runs the jobs below Paths that have a schedule, or depend on one that has.
type Daemon struct {
	Paths      []string
	Connectors []*datasource.Connector
	Runner     Runner
	// Limit is how many jobs run at once.
	Limit int
	// Grace is how long running jobs may go on once the daemon is to stop.
	Grace time.Duration
	// Rescan is how often the files are looked at for changes. Reload reads them at once, changed or not.
	Rescan  time.Duration
	Reload  <-chan os.Signal
	Log     *slog.Logger
	Monitor *Monitor

	files []folder.File
	// entries holds the jobs to run, each after those that it needs, and then those that only have to end.
	entries []*entry
	running int
	endings chan ending
	keepers keepers
}

type ending struct {
	entry  *entry
	result folder.Result
	runs   []*runlog.Run
	// again says that it only finished an earlier run, and its own is still to come.
	again bool
}

// wallTime has no monotonic reading, which stands still while the machine sleeps.
func wallTime() time.Time { return time.Now().Round(0) }

// Run works until ctx ends and the running jobs have stopped. It fails only if Paths cannot be read at the start.
func (d *Daemon) Run(ctx context.Context) error {
	jobCtx, stopJobs := context.WithCancel(context.WithoutCancel(ctx))
	defer stopJobs()
	d.endings, d.keepers.ctx = make(chan ending), ctx
	defer d.keepers.running.Wait()
	if err := d.scan(true); err != nil {
		return err
	}
	for rescans := time.Tick(d.Rescan); ; {
		d.catchUp(ctx)
		if ctx.Err() != nil {
			d.drain(stopJobs)
			return nil
		}
		now := wallTime()
		d.fire(now)
		d.start(jobCtx)
		select {
		case <-ctx.Done():
		case <-time.After(d.untilNext(now)):
		case e := <-d.endings:
			d.end(e)
		case <-rescans:
			d.rescan(false)
		case <-d.Reload:
			d.rescan(true)
		}
	}
}

// fire queues the jobs whose time has come. Firings that have piled up count as one.
func (d *Daemon) fire(now time.Time) {
	for _, e := range d.entries {
		if e.advance(now) {
			e.queue(now)
			d.Monitor.expect(e)
		}
	}
}

func (d *Daemon) untilNext(now time.Time) time.Duration {
	wait := time.Minute // The clock may be set meanwhile.
	for _, e := range d.entries {
		for _, alarm := range e.alarms() {
			if !alarm.IsZero() {
				wait = min(wait, alarm.Sub(now))
			}
		}
	}
	return wait
}

// start runs the queued jobs that nothing holds back, those that have waited longest first.
func (d *Daemon) start(ctx context.Context) {
	var ready []*entry
	busy := map[*entry]time.Time{} // since when it, or something that it depends on, has had work
	for _, e := range d.entries {
		var needsBusy time.Time
		for _, need := range e.needs {
			needsBusy = earliest(needsBusy, busy[need])
		}
		busy[e] = earliest(needsBusy, earliest(e.queued, e.running))
		// Only work that was due no later holds it back, or a dependency that is always busy would starve it.
		if !e.queued.IsZero() && e.running.IsZero() && (needsBusy.IsZero() || needsBusy.After(e.queued)) {
			ready = append(ready, e)
		}
	}
	slices.SortStableFunc(ready, func(a, b *entry) int { return a.queued.Compare(b.queued) })
	for _, e := range ready[:min(len(ready), d.Limit-d.running)] {
		e.begin()
		d.running++
		d.Monitor.begin(e)
		job := e.job
		d.Log.Info("job started", "job", job.Name)
		go func() { d.endings <- d.invoke(ctx, e, job) }()
	}
}

func (d *Daemon) end(ended ending) {
	e, outcome, now := ended.entry, ended.result.Outcome, wallTime()
	cause := e.running
	e.running = time.Time{}
	d.running--
	d.Monitor.end(ended, now)
	log := d.Log.With("job", e.job.Name, "status", outcome.String(), "runs", len(ended.runs), "took", ended.result.Took.Round(time.Millisecond))
	switch outcome {
	case folder.Done:
		log.Info("job ended")
	case folder.TryLater:
		log.Info("job ended", "why", ended.result.Err)
	default:
		log.Error("job ended", "error", ended.result.Err)
	}
	if e.retired {
		d.dismiss()
		return
	}
	if outcome == folder.TryLater {
		e.retry = now.Add(retryAfter)
	}
	if ended.again {
		e.queue(cause)
	}
	// A dependency that had nothing due has nothing new for its dependents.
	progressed := outcome <= folder.TryLater && slices.ContainsFunc(ended.runs, func(run *runlog.Run) bool { return run.Status == runlog.Success })
	for _, dependent := range d.entries {
		if progressed && slices.Contains(dependent.needs, e) {
			dependent.follow(cause, now)
		}
	}
}

// drain waits for the running jobs, and stops them when the grace is over.
func (d *Daemon) drain(stopJobs func()) {
	d.Monitor.stopping.Store(true)
	d.Log.Info("stopping", "running", d.running, "grace", d.Grace)
	for graceOver := time.After(d.Grace); d.running > 0; {
		select {
		case e := <-d.endings:
			d.end(e)
		case <-graceOver:
			d.Log.Warn("cancelling the jobs that are still running", "running", d.running)
			stopJobs()
		}
	}
}

// earliest takes the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
