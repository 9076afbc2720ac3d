package scheduler

import (
	"math/bits"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// NextFiring returns when job's schedule first fires after a time, or zero if it has none.
//
// A schedule that names hours fires once for each time on the clock: at the
// change if the zone skips it, and the first time round if the zone repeats it.
// One for every hour keeps its pace through both.
func NextFiring(job *parser.Job, after time.Time) time.Time {
	schedule, _ := parser.ParseSchedule(job.Schedule) // The parser has refused all errors but its absence.
	after = after.In(job.Zone)
	switch schedule := schedule.(type) {
	case cron.ConstantDelaySchedule:
		// Counted from a fixed point, so that a restart does not move the firings.
		return after.Truncate(schedule.Delay).Add(schedule.Delay)
	case *cron.SpecSchedule:
		if bits.OnesCount32(uint32(schedule.Hour)) == 24 {
			return schedule.Next(after)
		}
		for wall := schedule.Next(wallClock(after)); !wall.IsZero(); wall = schedule.Next(wall) {
			if firing := firstAt(wall, job.Zone); firing.After(after) {
				return firing
			}
		}
	}
	return time.Time{}
}

// NextClosing returns the first time after now at which the delay of a window
// that had ended by fired is over. It is zero if no such window is left.
func NextClosing(job *parser.Job, fired, now time.Time) time.Time {
	if job.Period.IsZero() || job.DefaultStart.IsZero() {
		return time.Time{}
	}
	g := grid{anchor: job.DefaultStart, period: job.Period}
	if end := g.bound(max(g.index(now.Add(-job.Delay)), 0) + 1); !end.After(fired) {
		return end.Add(job.Delay)
	}
	return time.Time{}
}

// IsSingle reports whether each invocation of job is a new run. Any other job does only what is due.
func IsSingle(job *parser.Job) bool {
	return job.Period.IsZero() && job.LogDrivenType != parser.AutoIncID && !isDrivenByUpstream(job) && !jobs.IsDrivenByOffsets(job)
}

// SeriesOf returns the series to which an invocation of job adds its runs.
func SeriesOf(job *parser.Job, options Options) (runlog.Series, error) {
	request, err := options.request(job)
	return request.Series, err
}
