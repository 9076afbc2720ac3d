package jobs

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/metastore"
	"github.com/etl-run/etl/datasource/warehouse"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark"
)

// workspace is a run's private folder and engine. Each is made on first use,
// so a plain copy pays for neither.
type workspace struct {
	project *Project
	job     *parser.Job
	log     *slog.Logger
	// ctx ends the wait for a cluster.
	ctx context.Context
	// sandbox is set in a test.
	sandbox datasource.Sandbox

	mu     sync.Mutex
	dir    string
	engine sql.Engine
	spark  sql.Engine
	tables *warehouse.Warehouse
}

func (r *Runner) newWorkspace(job *parser.Job) *workspace {
	w := &workspace{project: r.Project, job: job, log: r.Log, ctx: context.Background()}
	if r.Rehearsal != nil {
		w.sandbox = r.Rehearsal.Sandbox
	}
	return w
}

// scratchPrefix starts the names of one job's folders, among all that may share the temporary folder.
func (p *Project) scratchPrefix(job *parser.Job) string {
	return "etl-" + digest.Of(p.Config.StateDir(), job.Name)[:shortDigest] + "-"
}

// Sweep removes the folders of the job's runs that were killed. The caller holds the job's lock.
func (p *Project) Sweep(job *parser.Job) (err error) {
	entries, _ := os.ReadDir(p.tempDir) // There may be no such folder yet.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), p.scratchPrefix(job)) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(p.tempDir, entry.Name())))
		}
	}
	return err
}

func (w *workspace) scratch() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dir != "" {
		return w.dir, nil
	}
	err := os.MkdirAll(w.project.tempDir, 0o700)
	if err == nil {
		w.dir, err = os.MkdirTemp(w.project.tempDir, w.project.scratchPrefix(w.job))
	}
	return w.dir, err
}

func (w *workspace) localEngine() (sql.Engine, error) {
	dir, err := w.scratch()
	if err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.engine == nil {
		settings := w.project.engineSettings(w.job)
		settings.TempDir = spillFolder(dir)
		if w.sandbox != nil {
			settings.Confine = w.sandbox.Root()
		}
		engine, err := w.project.openEngine(settings)
		if err != nil {
			return nil, err
		}
		w.engine = engine
	}
	return w.engine, nil
}

func (w *workspace) warehouse() *warehouse.Warehouse {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tables == nil {
		w.tables = warehouse.New(warehouse.Config{
			Root: w.project.warehouseDir, Project: w.project.Dir, Zone: w.job.Zone, Dialect: w.job.Dialect, Engine: w.localEngine, Log: w.log,
			Sandbox: w.sandbox, Scratch: w.scratch,
		})
	}
	return w.tables
}

func (w *workspace) catalog() (datasource.Catalog, error) {
	if !w.onCluster() {
		return w.warehouse(), nil
	}
	engine, err := w.clusterEngine()
	return metastore.New(engine), err
}

// duckDBEngine is the local engine with the warehouse's tables.
func (w *workspace) duckDBEngine() (sql.Engine, error) {
	embedded, err := w.localEngine()
	if err != nil {
		return nil, err
	}
	return w.warehouse().Mount(embedded), nil
}

func (w *workspace) sparkEngine() (sql.Engine, error) {
	if w.onCluster() {
		return w.clusterEngine()
	}
	embedded, err := w.localEngine()
	if err != nil {
		return nil, err
	}
	tables := w.warehouse()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.spark == nil {
		engine := spark.New(embedded, spark.Config{Zone: w.job.Zone, Catalog: tables, Warn: func(message string) { w.log.Warn(message) }})
		if err := w.project.adaptSpark(w.ctx, engine, w.job); err != nil {
			return nil, err
		}
		w.spark = engine
	}
	return w.spark, nil
}

func (w *workspace) close() (err error) {
	if w.spark != nil {
		err = w.spark.Close()
	}
	if w.engine != nil {
		err = errors.Join(err, w.engine.Close())
	}
	if w.tables != nil {
		err = errors.Join(err, w.tables.Close())
	}
	if w.dir != "" {
		err = errors.Join(err, os.RemoveAll(w.dir))
	}
	w.engine, w.dir = nil, ""
	return err
}
