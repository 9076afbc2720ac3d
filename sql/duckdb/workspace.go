package duckdb

import (
	"context"
	"errors"
	"fmt"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Workspace is one table in a private schema of a job's engine, with a session
// of its own for transactions on it. The table's rows come and go without leaving the engine.
type Workspace struct {
	*Engine
	// Table is the full name by which the job's engine finds the table. The session needs only its last part.
	Table  string
	owner  *Engine
	schema string
}

// NewWorkspace stores the result of a query, which has to be unread, as the table name.
func NewWorkspace(ctx context.Context, name string, result rows.Stream) (*Workspace, error) {
	q, ok := result.(*query)
	if !ok || q.started {
		return nil, errors.New("internal error: a workspace starts from a query of the local engine")
	}
	db := q.engine.db
	main, err := db.connect()
	if err != nil {
		return nil, err
	}
	db.retain()
	w := &Workspace{Engine: &Engine{db: db, main: main, oneSession: true}, owner: q.engine, schema: "memory." + scratchTable()}
	w.Table = w.schema + "." + sql.DuckDB.QuoteName(name)
	if _, err = w.Exec(ctx, fmt.Sprintf("create schema %s; use %[1]s", w.schema)); err == nil {
		_, err = runAround(ctx, q, q.exact, &rows.Meter{}, func(relation string) string { return "create table " + w.Table + " as from " + relation })
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Result runs a select in the job's engine. If it succeeds, the workspace ends with its rows and needs no Close.
func (w *Workspace) Result(ctx context.Context, statement string) (rows.Stream, error) {
	result, err := w.owner.Query(ctx, statement)
	if err != nil {
		return nil, err
	}
	result.(*query).lease.dropOnRelease("schema " + w.schema + " cascade")
	return result, w.Engine.Close()
}

// Close drops the table.
func (w *Workspace) Close() error {
	err := w.Engine.Close()
	_, dropErr := w.owner.Exec(context.Background(), "drop schema if exists "+w.schema+" cascade")
	return errors.Join(err, dropErr)
}
