package runlog

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// A job's runs are in order by clock_epoch, and then by their start. The epoch
// grows whenever a run starts before the last one did: the clock has been set
// back, or this host's is behind another's.
const (
	oldestFirst = "clock_epoch, job_start_time"
	newestFirst = "clock_epoch desc, job_start_time desc"
)

// lastStart is when a job's newest run began.
type lastStart struct {
	Epoch int    `db:"clock_epoch"`
	At    moment `db:"job_start_time"`
}

func (l *Log) lastStart(ctx context.Context, job string) (last lastStart, err error) {
	err = l.db.GetContext(ctx, &last, l.db.Rebind("select "+oldestFirst+" from job_log where workflow_name = ? order by "+newestFirst+" limit 1"), job)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return last, err
}

// stampStart gives run its start, unless it has one, and its place in the order.
func (l *Log) stampStart(ctx context.Context, run *Run) error {
	last, err := l.lastStart(ctx, run.Job)
	if run.epoch = last.Epoch; run.StartedAt.IsZero() {
		if run.StartedAt = time.Now(); run.StartedAt.Before(time.Time(last.At)) {
			run.epoch++
		}
	}
	return err
}

// stampEnd sets end to now, unless it is set. If the clock has been set back
// past start, it goes by the time that has elapsed.
func stampEnd(end *time.Time, start time.Time) {
	if !end.IsZero() {
		return
	}
	if *end = time.Now(); end.Round(0).Before(start) {
		*end = start.Add(max(time.Since(start), 0))
	}
}
