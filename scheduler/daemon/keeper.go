package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/etl-run/etl/scheduler/folder"
)

// The wait before a restart doubles from the first to the longest. A run that lasts longer than that starts it over.
const firstRestart, longestRestart = time.Second, time.Minute

// keeper keeps a job that never ends running.
type keeper struct {
	job  *folder.Job
	stop context.CancelFunc
	done chan struct{}
}

// keepers are the jobs that never end. They are outside the limit on jobs.
type keepers struct {
	// ctx ends when the daemon is to stop, which they do at once.
	ctx     context.Context
	current []*keeper
	running sync.WaitGroup
}

// keep starts the new jobs of set that never end, restarts those that were edited, and stops those that are gone.
func (d *Daemon) keep(set *folder.Set) {
	old := d.keepers.current
	d.keepers.current = nil
	for _, job := range slices.Concat(set.Endless, set.Jobs) {
		var k *keeper
		i := slices.IndexFunc(old, func(k *keeper) bool { return k.job.Name == job.Name && k.job.Project == job.Project })
		switch {
		case i >= 0 && (job.Err != nil || slices.Equal(old[i].job.Files, job.Files)): // A faulty edit does not stop what works.
			k = old[i]
		case job.Err != nil || !job.NeverEnds:
			continue
		case i >= 0:
			k = d.startKeeper(job, old[i])
		default:
			k = d.startKeeper(job, nil)
		}
		if d.keepers.current = append(d.keepers.current, k); i >= 0 {
			old = slices.Delete(old, i, i+1)
		}
	}
	for _, k := range old {
		k.stop()
	}
}

// startKeeper starts job once the keeper of its former version, if any, has drained.
func (d *Daemon) startKeeper(job *folder.Job, former *keeper) *keeper {
	ctx, stop := context.WithCancel(d.keepers.ctx)
	k := &keeper{job: job, stop: stop, done: make(chan struct{})}
	d.keepers.running.Go(func() {
		defer close(k.done)
		if former != nil {
			former.stop()
			<-former.done
		}
		d.restartUntilStopped(ctx, &entry{job: job})
	})
	return k
}

func (d *Daemon) restartUntilStopped(ctx context.Context, e *entry) {
	d.Monitor.expect(e)
	defer d.Monitor.forget(e)
	for wait := firstRestart; ctx.Err() == nil; wait = min(2*wait, longestRestart) {
		d.Monitor.begin(e)
		d.Log.Info("job started", "job", e.job.Name)
		ended := d.invokeWatched(ctx, e)
		d.Monitor.end(ended, wallTime())
		log := d.Log.With("job", e.job.Name, "status", ended.result.Outcome.String(), "took", ended.result.Took.Round(time.Millisecond))
		if ended.result.Err != nil {
			log = log.With("error", ended.result.Err)
		}
		if ctx.Err() != nil {
			log.Info("job ended")
			return
		}
		if ended.result.Took > longestRestart {
			wait = firstRestart
		}
		log.Error("job ended, and will be restarted", "in", wait)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// invokeWatched runs a job, and meanwhile copies its counts from the run log to the metrics.
func (d *Daemon) invokeWatched(ctx context.Context, e *entry) ending {
	started, seen := time.Now(), streamCounts{}
	look := func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
		defer cancel()
		// The job itself reports a run log that cannot be reached.
		if run, err := d.Runner.Latest(ctx, e.job); err == nil && run != nil && run.StartedAt.After(started) {
			d.Monitor.streamed(e, run, seen)
		}
	}
	ended := make(chan ending)
	go func() { ended <- d.invoke(ctx, e, e.job) }()
	for looks := time.Tick(d.Rescan); ; {
		select {
		case result := <-ended:
			look()
			return result
		case <-looks:
			look()
		}
	}
}
