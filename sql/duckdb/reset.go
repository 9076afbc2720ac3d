package duckdb

import (
	"context"
	"errors"

	"github.com/etl-run/etl/sql"
)

// Reset empties an engine in memory, in a tenth of the time that a new one takes to start.
// Global settings and attached databases stay, so it is for one that has only run queries and stored
// their rows. After an error the engine can only be closed.
func (e *Engine) Reset(ctx context.Context) error {
	extended := false
	for range e.functions.Range {
		extended = true
	}
	if e.db.path != "" || extended || e.mainBusy.Load() {
		return errors.New("the engine holds more than tables")
	}
	fresh, err := e.db.connect()
	if err != nil {
		return err
	}
	e.main.close()
	e.main = fresh
	if _, err := e.Exec(ctx, "attach ':memory:' as _etl_aside; use _etl_aside; detach memory; attach ':memory:' as memory; use memory; detach _etl_aside"); err != nil {
		return err
	}
	return e.SpillTo(ctx, "")
}

// SpillTo changes Config.TempDir. It fails once the engine has spilled.
func (e *Engine) SpillTo(ctx context.Context, dir string) error {
	_, err := e.Exec(ctx, "set temp_directory = "+sql.DuckDB.QuoteString(dir))
	return err
}
