package jobs

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

// Starting the local engine takes longer than a small window's work, so a backfill passes it on.

func (r *run) engineKey() string { return "engine " + r.Job.Name + " " + r.Job.Zone.String() }

// adoptEngine takes over the engine that an earlier window has left, if any.
func (r *run) adoptEngine(ctx context.Context) {
	engine, left := r.idle.Take(r.engineKey()).(*duckdb.Engine)
	if !left {
		return
	}
	dir, err := r.workspace.scratch()
	if err != nil || engine.SpillTo(ctx, filepath.Join(dir, "spill")) != nil {
		_ = engine.Close() // The run starts its own.
		return
	}
	r.workspace.engine = engine
}

// leaveEngine empties the engine for the next window, unless the job may have changed more than its tables.
func (r *run) leaveEngine(ctx context.Context) {
	engine, started := r.workspace.engine.(*duckdb.Engine)
	if !started || r.workspace.spark != nil || r.Rehearsal != nil || slices.ContainsFunc(r.Job.Steps, mayAlterEngine) {
		return
	}
	if engine.Reset(ctx) == nil {
		r.workspace.engine = nil
		_ = r.idle.Put(r.engineKey(), engine) // It fails only for a nil Idle.
	}
}

func mayAlterEngine(step *parser.Step) bool {
	if !onlyMovesRows(step) || len(step.Conf) > 0 {
		return true
	}
	if step.Source.Connector.Dialect != 0 || Executes(step) {
		return false
	}
	statements, err := sql.DuckDB.Split(step.SQL)
	return err != nil || len(statements) > 1 || len(statements) == 1 && (!sql.DuckDB.OnlyReads(step.SQL) || strings.Contains(step.SQL, "${raw:"))
}
