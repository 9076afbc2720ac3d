package daemon

import (
	"time"

	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/scheduler/folder"
)

// retryAfter is the wait before another try at a job that said to try later, or at a run log.
const retryAfter = time.Minute

// entry is a job's state, which outlasts edits to its file. A zero time is none.
type entry struct {
	job   *folder.Job
	needs []*entry
	// retired says that the job is not to run again.
	retired bool

	// fired is when the schedule or a dependency last called for the job, or else when it was loaded.
	fired time.Time
	// The alarms: the next firing, the end of a window's delay, and another try after "try later".
	firing, closing, retry time.Time
	// check is when to ask the run log whether a run was missed.
	check time.Time
	// queued and running are when the waiting run and the present one fell due.
	queued, running time.Time
}

func (e *entry) alarms() []time.Time { return []time.Time{e.firing, e.closing, e.retry} }

func reached(alarm, now time.Time) bool { return !alarm.IsZero() && !alarm.After(now) }

// advance reports whether an alarm has gone off, and then sets the next ones.
func (e *entry) advance(now time.Time) bool {
	if reached(e.firing, now) {
		e.fired = now
	} else if !reached(e.closing, now) && !reached(e.retry, now) {
		return false
	}
	e.retry = time.Time{}
	e.setAlarms(now)
	return true
}

func (e *entry) setAlarms(now time.Time) {
	e.firing = scheduler.NextFiring(e.job.Parsed, now)
	e.closing = scheduler.NextClosing(e.job.Parsed, e.fired, now)
}

func (e *entry) queue(due time.Time) { e.queued = earliest(e.queued, due) }

func (e *entry) begin() {
	e.running, e.queued, e.retry, e.check = e.queued, time.Time{}, time.Time{}, time.Time{}
}

// follow takes the news that a dependency has finished the work that fell due at cause.
func (e *entry) follow(cause, now time.Time) {
	switch {
	case e.job.Parsed.Schedule == "":
		e.fired = now
		e.closing = earliest(e.closing, scheduler.NextClosing(e.job.Parsed, now, now))
		e.queue(cause)
	case !e.retry.IsZero():
		e.queue(cause)
	}
}

func (e *entry) retire() { *e = entry{job: e.job, running: e.running, retired: true} }
