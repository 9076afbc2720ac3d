package runlog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jmoiron/sqlx"

	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/digest"
)

// InheritedSlot is the slot of a run that SharpETL made.
const InheritedSlot = "sharpetl"

// SharpETL is that program's run log in MySQL. It is only read.
type SharpETL struct{ db *sqlx.DB }

// SharpETLRun is a row of its job_log. Times are yyyyMMddHHmmss, in no zone.
type SharpETLRun struct {
	ID        string `db:"job_id"`
	Status    Status `db:"status"`
	Period    int    `db:"period"`
	Driver    string `db:"driver"`
	From      string `db:"range_start"`
	To        string `db:"range_end"`
	StartedAt string `db:"started"`
	EndedAt   string `db:"ended"`
}

// OpenSharpETL connects on first use. Relative paths in the URL start at dir.
func OpenSharpETL(connection config.Connection, dir string) (*SharpETL, error) {
	settings, err := mysql.Config(connection, nil, dir)
	if err != nil {
		return nil, err
	}
	if settings.ReadTimeout == 0 {
		settings.ReadTimeout = time.Minute
	}
	connector, err := mysqldriver.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	return &SharpETL{sqlx.NewDb(sql.OpenDB(connector), "mysql")}, nil
}

// Close disconnects.
func (s *SharpETL) Close() error { return s.db.Close() }

// Runs returns a workflow's runs that have succeeded or are running, in the order in which they started.
func (s *SharpETL) Runs(ctx context.Context, workflow string) (runs []SharpETLRun, err error) {
	err = s.db.SelectContext(ctx, &runs, "select job_id, status, `period`, "+`coalesce(log_driven_type, '') as driver,
		coalesce(data_range_start, '') as range_start, coalesce(data_range_end, '') as range_end,
		date_format(coalesce(job_start_time, create_time), '%Y%m%d%H%i%s') as started,
		date_format(coalesce(job_end_time, last_update_time), '%Y%m%d%H%i%s') as ended
		from job_log where workflow_name = ? and status in ('SUCCESS', 'RUNNING') order by started, data_range_start`, workflow)
	return runs, err
}

// Inherit records a finished run of SharpETL's with its spans, unless the series has it already.
func (l *Log) Inherit(ctx context.Context, run Run, spans ...Span) error {
	run.Slot, run.Status, run.Finished = InheritedSlot, Success, true
	// Only the first of several series that inherit one run can have its ID.
	for _, run.ID = range []string{run.ID, digest.Of(run.ID, run.Series.ID())} {
		owner, err := l.seriesOf(ctx, run.ID)
		if errors.Is(err, sql.ErrNoRows) {
			err = l.durably(ctx, func(tx *sqlx.Tx) error {
				if _, err := tx.NamedExecContext(ctx, insertRun, rowOfRun(&run)); err != nil {
					return err
				}
				return finish(ctx, tx, &run, spans)
			})
			// A job that waits for this one may have been faster.
			if owner, _ = l.seriesOf(ctx, run.ID); owner != "" {
				err = nil
			}
		}
		if err != nil || owner == run.Series.ID() {
			return l.wrap(err)
		}
	}
	return l.wrap(fmt.Errorf("the run %s belongs to another job", run.ID))
}

func (l *Log) seriesOf(ctx context.Context, runID string) (series string, err error) {
	err = l.db.GetContext(ctx, &series, l.db.Rebind("select series from job_log where job_id = ?"), runID)
	return series, err
}

// Consume counts runs of an upstream job as done by series. The caller holds the job's lock.
func (l *Log) Consume(ctx context.Context, series Series, runIDs []string) error {
	return l.wrap(l.durably(ctx, func(tx *sqlx.Tx) error {
		for _, id := range runIDs {
			if err := markConsumed(ctx, tx, series, UpstreamSlot+id, true); err != nil {
				return err
			}
		}
		return nil
	}))
}
