package jobs

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

// workspace is a run's private folder and engine. Each is made on first use,
// so a plain copy pays for neither.
type workspace struct {
	project *Project
	zone    *time.Location

	mu     sync.Mutex
	dir    string
	engine sql.Engine
}

func (w *workspace) scratch() (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dir != "" {
		return w.dir, nil
	}
	err := os.MkdirAll(w.project.tempDir, 0o700)
	if err == nil {
		w.dir, err = os.MkdirTemp(w.project.tempDir, "etl-")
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
		engine, err := duckdb.Open(duckdb.Config{
			Zone: w.zone, TempDir: filepath.Join(dir, "spill"),
			MemoryLimit: w.project.memoryLimit, Threads: w.project.threads,
		})
		if err != nil {
			return nil, err
		}
		w.engine = engine
	}
	return w.engine, nil
}

func (w *workspace) close() (err error) {
	if w.engine != nil {
		err = w.engine.Close()
	}
	if w.dir != "" {
		err = errors.Join(err, os.RemoveAll(w.dir))
	}
	return err
}
