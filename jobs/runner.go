// Package jobs runs one job for one window.
package jobs

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql/cluster"
)

// Runner runs the jobs of one project. Its caller holds the lock of the job.
type Runner struct {
	Project    *Project
	RunLog     *runlog.Log
	Connectors []*datasource.Connector
	Log        *slog.Logger
	Stdout     io.Writer
	// Watch, if set, is told of each step that starts, and stopped when it ends.
	Watch func(label string, meter *rows.Meter) (stop func())
	// Report, if set, is given each run when it has started and when it has ended.
	Report func(*runlog.Run)
	// Rehearsal is set for a test or a preview.
	Rehearsal *Rehearsal

	idle datasource.Idle
	// claims holds the slot that has chosen each file that is loaded only once.
	claims sync.Map
}

// Close ends the connections and files that were kept between runs.
func (r *Runner) Close() error { return errors.Join(r.idle.Close(), duckdb.CloseIdle()) }

// Run makes attempts at a slot until one succeeds, one fails for good, or the
// job's retries are used up. It returns the record of the last, which is nil
// only if none could start.
func (r *Runner) Run(ctx context.Context, request Request) (*runlog.Run, error) {
	log := r.Log.With("job", request.Job.Name)
	if slot := request.Slot.String(); slot != "" {
		log = log.With("window", slot)
	}
	var adopted pins
	// Each restart adopts the pins of one more receipt.
	restarts := len(request.Job.Steps)
	for retries := (Retries{Left: request.Job.Retries}); ; {
		attempt := r.newRun(request, log)
		record, err := attempt.attempt(ctx, adopted)
		switch {
		case errors.Is(err, errOverruled) && restarts > 0:
			log.Info(errOverruled.Error())
			adopted = attempt.pins
			restarts--
		case err == nil || !r.isTransient(err) || !retries.Await(ctx, log, err):
			return record, err
		}
	}
}

// isTransient leaves an outage of the run log to the caller, who has to take the lock again.
func (r *Runner) isTransient(err error) bool {
	if errors.Is(err, runlog.ErrOutage) || errors.Is(err, datasource.ErrLeftBehind) {
		return false
	}
	return errors.Is(err, errTimeout) || errors.Is(err, cluster.ErrUnavailable) || errors.Is(err, datasource.ErrReceiptExists) ||
		remote.Transient(err) ||
		slices.ContainsFunc(r.Connectors, func(c *datasource.Connector) bool { return c.Transient != nil && c.Transient(err) })
}

// newEnv returns what connectors need outside of any step.
func (r *Runner) newEnv(job *parser.Job, space *workspace) *datasource.Env {
	return &datasource.Env{
		Dir:         r.Project.Dir,
		Scratch:     space.scratch,
		Zone:        job.Zone,
		Connection:  r.Project.Config.Connection,
		Engine:      space.duckDBEngine,
		Catalog:     space.catalog,
		Spark:       space.sparkEngine,
		Cluster:     space.clusterOpener(),
		Dialect:     job.Dialect,
		JavaValues:  job.JavaValues,
		Log:         r.Log,
		Meter:       &rows.Meter{},
		MemoryLimit: r.Project.memoryLimit,
		Idle:        &r.idle,
		Stdout:      r.Stdout,
		Settings:    r.Project.Config,
		Rehearsal:   r.Rehearsal.forConnectors(),
	}
}
