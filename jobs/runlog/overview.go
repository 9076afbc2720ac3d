package runlog

import (
	"context"
	"time"
)

// Find is History without its writing.
func (l *Log) Find(ctx context.Context, filter Filter) ([]*Run, error) {
	runs, err := l.find(ctx, filter)
	if err != nil {
		return nil, err
	}
	return runs, l.spotDead(ctx, runs)
}

// Newest returns the last run of each job in an environment, with its steps.
func (l *Log) Newest(ctx context.Context, env string) ([]*Run, error) {
	runs, err := l.selectRuns(ctx, selectRuns+` join (select workflow_name as job, env as its_env, max(job_start_time) as started
		from job_log group by workflow_name, env) newest on workflow_name = job and env = its_env and job_start_time = started where its_env = ?`, env)
	if err != nil {
		return nil, err
	}
	return runs, l.spotDead(ctx, runs)
}

// spotDead shows as failed the runs whose owner has died.
func (l *Log) spotDead(ctx context.Context, runs []*Run) error {
	for _, run := range runs {
		if run.Status != Running {
			continue
		}
		abandoned, err := l.store.abandoned(ctx, run.Job)
		if err == nil && abandoned { // It may have ended well just now.
			err = l.db.GetContext(ctx, &run.Status, l.db.Rebind("select status from job_log where job_id = ?"), run.ID)
		}
		if err != nil {
			return l.wrap(err)
		} else if abandoned && run.Status == Running {
			asDead(run)
		}
	}
	return nil
}

// Progress is how the windows of a series stand.
type Progress struct {
	Spans []Span
	// Open are the failed and running attempts at windows that no run has finished since. They have only their ID, status and window.
	Open []*Run
}

// Progress returns that of each series of job, or of every job if that is empty.
func (l *Log) Progress(ctx context.Context, env, job string) (map[Series]*Progress, error) {
	type series struct {
		Job  string `db:"workflow_name"`
		Env  string `db:"env"`
		Vars string `db:"key_vars"`
	}
	var spans []struct {
		series
		Span
	}
	var open []runRow
	var where conditions
	where.equal("env", env)
	where.equal("workflow_name", job)
	err := l.db.SelectContext(ctx, &spans, l.db.Rebind("select workflow_name, env, key_vars, span_start, span_end, pass, origin from window_ledger"+
		where.sql+" and axis = '"+string(TimeAxis)+"' order by span_start"), where.arguments...)
	if err == nil {
		err = l.db.SelectContext(ctx, &open, l.db.Rebind("select job_id, workflow_name, env, key_vars, status, data_range_start, data_range_end from job_log"+
			where.sql+" and status in ('FAILURE', 'RUNNING') and pending = 1"), where.arguments...)
	}
	if err != nil {
		return nil, l.wrap(err)
	}
	all := map[Series]*Progress{}
	of := func(s Series) *Progress {
		if all[s] == nil {
			all[s] = &Progress{}
		}
		return all[s]
	}
	for _, row := range spans {
		of(Series(row.series)).Spans = append(of(Series(row.series)).Spans, row.Span)
	}
	var runs []*Run
	for _, row := range open {
		if run := row.run(); !time.Time(row.End.at).IsZero() {
			of(run.Series).Open, runs = append(of(run.Series).Open, run), append(runs, run)
		}
	}
	return all, l.spotDead(ctx, runs)
}
