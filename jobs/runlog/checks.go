package runlog

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

// Check is the outcome of one check of a step.
type Check struct {
	Kind, Name, Rule, Columns string
	// OnFail is fail, reject or warn.
	OnFail string
	// Status is Success if the check was met, and Skipped if the step ended before that was known.
	Status Status
	// Count is the rows that broke it, and IDs is a comma list of the first of them.
	Count int64
	IDs   string
}

const (
	insertChecks = `insert into quality_check_log (id, job_id, job_name, step_id, "column", data_check_type, check_name, rule, on_fail,
		status, ids, error_type, warn_count, error_count, create_time, last_update_time)
		values (:id, :job_id, :job_name, :step_id, :column, :data_check_type, :check_name, :rule, :on_fail,
		:status, :ids, :error_type, :warn_count, :error_count, :create_time, :create_time)`
	selectChecks = `select job_id, step_id, "column", data_check_type, check_name, rule, on_fail, status, ids, warn_count, error_count
		from quality_check_log where job_id in (?) order by id`
)

type checkRow struct {
	Position  int    `db:"id"`
	RunID     string `db:"job_id"`
	RunName   string `db:"job_name"`
	StepID    string `db:"step_id"`
	Columns   prose  `db:"column"`
	Kind      string `db:"data_check_type"`
	Name      prose  `db:"check_name"`
	Rule      prose  `db:"rule"`
	OnFail    string `db:"on_fail"`
	Status    Status `db:"status"`
	IDs       prose  `db:"ids"`
	Level     string `db:"error_type"`
	Warnings  int64  `db:"warn_count"`
	Errors    int64  `db:"error_count"`
	CreatedAt moment `db:"create_time"`
}

// quoted turns the quotes around the names in statement into the server's.
func (l *Log) quoted(statement string) string {
	if l.dialect == goose.DialectMySQL {
		return strings.ReplaceAll(statement, `"`, "`")
	}
	return statement
}

func (l *Log) recordChecks(ctx context.Context, run *Run, step *Step) error {
	records, runName := make([]checkRow, len(step.Checks)), rowOfRun(run).Name
	for i, c := range step.Checks {
		records[i] = checkRow{
			Position: i + 1, RunID: run.ID, RunName: runName, StepID: step.ID, CreatedAt: moment(time.Now()),
			Columns: prose(c.Columns), Kind: c.Kind, Name: prose(c.Name), Rule: prose(c.Rule), OnFail: c.OnFail,
			Status: c.Status, IDs: prose(c.IDs), Level: "error", Errors: c.Count,
		}
		if c.OnFail == "warn" {
			records[i].Level, records[i].Warnings, records[i].Errors = "warn", c.Count, 0
		}
	}
	// Servers limit a statement's size and parameters.
	for chunk := range slices.Chunk(records, 20) {
		if _, err := l.exec(ctx, l.quoted(insertChecks), chunk); err != nil {
			return err
		}
	}
	return nil
}

// AddChecks fills in the checks of the steps of runs, which no other method reads.
func (l *Log) AddChecks(ctx context.Context, runs []*Run) error {
	for chunk := range slices.Chunk(runs, 200) {
		ids, steps := indexSteps(chunk)
		var records []checkRow
		query, arguments, err := sqlx.In(l.quoted(selectChecks), ids)
		if err == nil {
			err = l.db.SelectContext(ctx, &records, l.db.Rebind(query), arguments...)
		}
		if err != nil {
			return l.wrap(err)
		}
		for _, c := range records {
			if step := steps[[2]string{c.RunID, c.StepID}]; step != nil {
				step.Checks = append(step.Checks, Check{
					Kind: c.Kind, Name: string(c.Name), Rule: string(c.Rule), Columns: string(c.Columns), OnFail: c.OnFail,
					Status: c.Status, Count: c.Warnings + c.Errors, IDs: string(c.IDs),
				})
			}
		}
	}
	return nil
}
