package jobs

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

// Starting the local engine takes longer than a small window's work, so it starts early, and a backfill passes it on.

func (p *Project) engineSettings(job *parser.Job) duckdb.Config {
	return duckdb.Config{Zone: job.Zone, MemoryLimit: p.memoryLimit, Threads: p.threads}
}

func spillFolder(scratch string) string { return filepath.Join(scratch, "spill") }

// earlyEngine waits for one that began to start before any step asked for it.
type earlyEngine func() (*duckdb.Engine, error)

// StartEngine starts the local engine in the background, if job will need it. Until discard, the project is to run only that job, and not as a test.
func (p *Project) StartEngine(job *parser.Job) (discard func()) {
	if !p.onCluster && slices.ContainsFunc(job.Steps, usesEngine) {
		await := sync.OnceValues(func() (*duckdb.Engine, error) { return duckdb.Open(p.engineSettings(job)) })
		go await() //nolint:errcheck // The step that needs the engine reports it.
		p.early = make(chan earlyEngine, 1)
		p.early <- await
	}
	return func() {
		if await := p.takeEarly(); await != nil {
			go func() { // A run with nothing due does not wait for it.
				if engine, err := await(); err == nil {
					_ = engine.Close()
				}
			}()
		}
	}
}

func (p *Project) takeEarly() earlyEngine {
	select {
	case await := <-p.early:
		return await
	default:
		return nil
	}
}

func usesEngine(step *parser.Step) bool {
	source, target := step.Source.Connector, step.Target.Connector
	return target == local.Temp || source == parquet.Connector || target == parquet.Connector || source.InCatalog || target.InCatalog ||
		step.SQL != "" && source.Dialect == 0 && !source.TakesSQL && !Executes(step)
}

func (p *Project) openEngine(settings duckdb.Config) (*duckdb.Engine, error) {
	await := p.takeEarly()
	if await == nil {
		return duckdb.Open(settings)
	}
	engine, err := await()
	if err != nil {
		return nil, err
	}
	if err := engine.SpillTo(context.Background(), settings.TempDir); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return engine, nil
}

func (r *run) engineKey() string { return "engine " + r.Job.Name + " " + r.Job.Zone.String() }

// adoptEngine takes over the engine that an earlier window has left, if any.
func (r *run) adoptEngine(ctx context.Context) {
	engine, left := r.idle.Take(r.engineKey()).(*duckdb.Engine)
	if !left {
		return
	}
	dir, err := r.workspace.scratch()
	if err != nil || engine.SpillTo(ctx, spillFolder(dir)) != nil {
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
