package runlog

import (
	"context"
	"time"

	"github.com/jmoiron/sqlx"
)

// overlapsWindow takes the end and then the start of a range.
const overlapsWindow = " and data_range_start < ? and data_range_end > ?"

func microsecond(position int64) moment { return moment(time.UnixMicro(position)) }

// Attempts returns the runs of one slot, oldest first.
func (l *Log) Attempts(ctx context.Context, series Series, slot string) ([]*Run, error) {
	return l.selectRuns(ctx, selectRuns+" where series = ? and slot = ? order by "+oldestFirst, series.ID(), slot)
}

// Latest returns the newest run of a job in an environment, or nil. With a
// series that has Vars, only its own runs count. Forgotten runs do not.
func (l *Log) Latest(ctx context.Context, series Series) (*Run, error) {
	where, arguments := " where workflow_name = ? and env = ?", []any{series.Job, series.Env}
	if series.Vars != "" {
		where, arguments = " where series = ?", []any{series.ID()}
	}
	last, err := l.lastStart(ctx, series.Job)
	if err != nil {
		return nil, l.wrap(err)
	}
	order := "job_start_time desc" // It has the better indexes.
	if last.Epoch > 0 {
		where, arguments, order = where+" and workflow_name = ?", append(arguments, series.Job), newestFirst
	}
	runs, err := l.selectRuns(ctx, selectRuns+where+" and slot <> '' order by "+order+" limit 1", arguments...)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return runs[0], nil
}

// IdleSlot is for runs that found nothing to do. They are never unfinished.
const IdleSlot = "idle"

// Unfinished returns the runs of a series whose slots no run has finished, oldest first.
func (l *Log) Unfinished(ctx context.Context, series Series) ([]*Run, error) {
	return l.selectRuns(ctx, selectRuns+` where series = ? and pending = 1 and not exists
		(select 1 from job_log later where later.series = job_log.series and later.slot = job_log.slot and later.finished = 1)
		order by `+oldestFirst, series.ID())
}

// settle notes that run has finished its slot, so that neither Unfinished nor
// Unconsumed has to look through the runs that are over and done with.
func settle(ctx context.Context, tx *sqlx.Tx, run *Run) error {
	_, err := tx.ExecContext(ctx, tx.Rebind("update job_log set pending = 0 where series = ? and pending = 1 and slot = ?"), run.Series.ID(), run.Slot)
	if err == nil {
		err = countFinish(ctx, tx, run.Series)
	}
	if err != nil {
		return err
	}
	return markConsumed(ctx, tx, run.Series, run.Slot, true)
}

// Place is a target that a step has written to.
type Place struct {
	Type string `db:"target_type"`
	Keys string `db:"place"`
}

// Places returns where the runs of a series have written: all of them if from
// is zero, else those whose windows overlap the half-open range.
func (l *Log) Places(ctx context.Context, series Series, from, to time.Time) (places []Place, err error) {
	query, arguments := "select distinct target_type, place from job_log join step_log using (job_id) where series = ? and place <> ''", []any{series.ID()}
	if !from.IsZero() {
		query, arguments = query+overlapsWindow, append(arguments, moment(to), moment(from))
	}
	err = l.db.SelectContext(ctx, &places, l.db.Rebind(query), arguments...)
	return places, l.wrap(err)
}
