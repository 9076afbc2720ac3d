package runlog

import (
	"context"
	"time"
)

// overlapsWindow takes the end and then the start of a range.
const overlapsWindow = " and data_range_start < ? and data_range_end > ?"

func microsecond(position int64) moment { return moment(time.UnixMicro(position)) }

// Attempts returns the runs of one slot, oldest first.
func (l *Log) Attempts(ctx context.Context, series Series, slot string) ([]*Run, error) {
	return l.selectRuns(ctx, selectRuns+" where series = ? and slot = ? order by job_start_time", series.ID(), slot)
}

// Latest returns the newest run of a job in an environment, or nil. With a
// series that has Vars, only its own runs count. Forgotten runs do not.
func (l *Log) Latest(ctx context.Context, series Series) (*Run, error) {
	runs, err := l.selectRuns(ctx, selectRuns+` where workflow_name = ? and env = ? and (series = ? or ? = '') and slot <> ''
		order by job_start_time desc limit 1`, series.Job, series.Env, series.ID(), series.Vars)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return runs[0], nil
}

// Unfinished returns the runs of a series whose slots no run has finished, oldest first.
func (l *Log) Unfinished(ctx context.Context, series Series) ([]*Run, error) {
	return l.selectRuns(ctx, selectRuns+` where series = ? and finished = 0 and slot <> '' and not exists
		(select 1 from job_log later where later.series = job_log.series and later.slot = job_log.slot and later.finished = 1)
		order by job_start_time`, series.ID())
}

// UpstreamSlot starts the slot of a run that consumes another job's; that run's ID follows.
const UpstreamSlot = "upstream:"

// Unconsumed returns the finished runs of the job upstream, in the environment
// of series, that series has not finished a run for. They are in the order in
// which they ended, and without their steps.
func (l *Log) Unconsumed(ctx context.Context, series Series, upstream string) ([]*Run, error) {
	var found []runRow
	err := l.db.SelectContext(ctx, &found, l.db.Rebind(selectRuns+` where workflow_name = ? and env = ? and finished = 1 and not exists
		(select 1 from job_log ours where ours.series = ? and ours.slot = concat('`+UpstreamSlot+`', job_log.job_id) and ours.finished = 1)
		order by job_end_time`), upstream, series.Env, series.ID())
	runs := make([]*Run, len(found))
	for i, row := range found {
		runs[i] = row.run()
	}
	return runs, l.wrap(err)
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
