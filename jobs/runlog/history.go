package runlog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
)

// Filter chooses runs. An empty field chooses all.
type Filter struct {
	Job, Env, ID string
	Failed       bool
	Limit        int
	// StartedFrom and StartedBefore bound the time at which a run started, half-open. Both or neither are set.
	StartedFrom, StartedBefore time.Time
	// WindowFrom and WindowBefore do the same for a range that the run's window overlaps.
	WindowFrom, WindowBefore time.Time
}

// Runs returns the latest runs of job with their steps, newest first. An empty
// job means every job, and a limit of 0 means every run.
func (l *Log) Runs(ctx context.Context, job string, limit int) ([]*Run, error) {
	return l.find(ctx, Filter{Job: job, Limit: limit})
}

// History returns the runs that filter chooses with their steps, newest first.
// A run whose owner has died is returned as failed, and recorded so if the log is writable.
func (l *Log) History(ctx context.Context, filter Filter) ([]*Run, error) {
	dead, err := l.deadRuns(ctx, filter.Job)
	if err != nil {
		return nil, l.wrap(err)
	}
	if l.bury(ctx, dead) == nil {
		return l.find(ctx, filter)
	}
	runs, err := l.find(ctx, filter)
	if err != nil {
		return nil, err
	}
	for _, run := range dead {
		if filter.ID != "" && filter.ID != run.ID {
			continue
		}
		found, err := l.find(ctx, Filter{Env: filter.Env, ID: run.ID, StartedFrom: filter.StartedFrom, StartedBefore: filter.StartedBefore})
		if err != nil {
			return nil, err
		}
		if len(found) == 1 && found[0].Status == Running {
			runs = append(slices.DeleteFunc(runs, func(r *Run) bool { return r.ID == run.ID }), asDead(found[0]))
		}
	}
	slices.SortStableFunc(runs, func(a, b *Run) int { return b.StartedAt.Compare(a.StartedAt) })
	return runs[:min(len(runs), cmp.Or(filter.Limit, len(runs)))], nil
}

// deadRuns reads the runs before it looks at their locks, so none has started since.
func (l *Log) deadRuns(ctx context.Context, job string) (dead []openRun, err error) {
	runs, err := l.running(ctx, job)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		abandoned, err := l.store.abandoned(ctx, run.Job)
		if err != nil {
			return nil, err
		}
		if abandoned {
			dead = append(dead, run)
		}
	}
	return dead, nil
}

func asDead(run *Run) *Run {
	run.Status, run.Error = Failure, diedError
	for _, step := range run.Steps {
		if step.Status == Running {
			step.Status, step.Error = Failure, diedError
		}
	}
	return run
}

func (l *Log) find(ctx context.Context, filter Filter) ([]*Run, error) {
	var where conditions
	where.equal("workflow_name", filter.Job)
	where.equal("env", filter.Env)
	where.equal("job_id", filter.ID)
	if filter.Failed {
		where.equal("status", string(Failure))
	}
	if !filter.StartedBefore.IsZero() {
		where.add("job_start_time >= ? and job_start_time < ?", moment(filter.StartedFrom), moment(filter.StartedBefore))
	}
	if !filter.WindowBefore.IsZero() {
		where.add(strings.TrimPrefix(overlapsWindow, " and "), moment(filter.WindowBefore), moment(filter.WindowFrom))
	}
	query, arguments := selectRuns+where.sql+" order by job_start_time desc", where.arguments
	if filter.Limit > 0 {
		query, arguments = query+" limit ?", append(arguments, filter.Limit)
	}
	return l.selectRuns(ctx, query, arguments...)
}

// conditions is a where clause.
type conditions struct {
	sql       string
	arguments []any
}

// equal adds a condition, unless value is empty.
func (c *conditions) equal(column, value string) {
	if value != "" {
		c.add(column+" = ?", value)
	}
}

func (c *conditions) add(condition string, arguments ...any) {
	word := " and "
	if c.sql == "" {
		word = " where "
	}
	c.sql, c.arguments = c.sql+word+condition, append(c.arguments, arguments...)
}

// selectRuns returns the runs that query finds, with their steps.
func (l *Log) selectRuns(ctx context.Context, query string, arguments ...any) ([]*Run, error) {
	runs, err := l.selectBareRuns(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	// Postgres stops using an index for long lists.
	for chunk := range slices.Chunk(runs, 200) {
		if err := l.addSteps(ctx, chunk); err != nil {
			return nil, l.wrap(err)
		}
	}
	return runs, nil
}

func (l *Log) selectBareRuns(ctx context.Context, query string, arguments ...any) ([]*Run, error) {
	var found []runRow
	if err := l.db.SelectContext(ctx, &found, l.db.Rebind(query), arguments...); err != nil {
		return nil, l.wrap(err)
	}
	runs := make([]*Run, len(found))
	for i, row := range found {
		runs[i] = row.run()
	}
	return runs, nil
}

func (l *Log) addSteps(ctx context.Context, runs []*Run) error {
	ids, byID := make([]string, len(runs)), make(map[string]*Run, len(runs))
	for i, run := range runs {
		ids[i], byID[run.ID] = run.ID, run
	}
	query, arguments, err := sqlx.In(selectSteps, ids)
	if err != nil {
		return err
	}
	var steps []stepRow
	if err := l.db.SelectContext(ctx, &steps, l.db.Rebind(query), arguments...); err != nil {
		return err
	}
	slices.SortStableFunc(steps, func(a, b stepRow) int { return a.Position - b.Position })
	for _, step := range steps {
		byID[step.RunID].Steps = append(byID[step.RunID].Steps, step.step())
	}
	return nil
}
