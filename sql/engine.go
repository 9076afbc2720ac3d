// Package sql holds what every SQL dialect here shares: a lexer, quoting, and
// the interface of the engine that runs a job's local SQL.
package sql

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// Engine runs local SQL and holds one run's temp tables.
//
// A stream from Query does no work until it is first read. Handed back to the
// same engine unread, it becomes a subquery, so its rows never leave the engine.
type Engine interface {
	// Query runs all statements of script but the last, and returns the last
	// one's rows. Each input is a table of the script, and is closed once the
	// result has ended or been closed, or if Query fails.
	Query(ctx context.Context, script string, inputs ...Input) (rows.Stream, error)
	// Exec runs script and returns the rows that its last statement changed.
	Exec(ctx context.Context, script string) (int64, error)
	// Store creates or replaces a temp table with the rows of in.
	Store(ctx context.Context, table string, in rows.Stream, meter *rows.Meter) (int64, error)
	// Consume runs the statement that build makes around relation, an item of a
	// FROM clause that yields in and may be read once. It returns the rows
	// changed or copied, and fails if in does, even at its very end.
	Consume(ctx context.Context, in rows.Stream, meter *rows.Meter, build func(relation string) string) (int64, error)
	// Register adds a scalar function, whose name has to be new.
	Register(ctx context.Context, function Function) error
	Close() error
}

// Function is a scalar function that works on a vector of rows at a time.
type Function struct {
	Name       string
	Parameters rows.Schema
	Result     rows.Type
	// Call returns a value for each row, also where an argument is NULL. It is called concurrently.
	Call func(arguments arrow.RecordBatch) (arrow.Array, error)
	// BuiltIn vouches that the name is new and that the result depends on the
	// arguments alone, so the engine may fold, share and push down its calls.
	BuiltIn bool
	// Close, if set, is called when the engine closes.
	Close func()
}

// Generated starts a query that no user wrote, so that errors do not quote it.
const Generated = "/* generated */ "

// Input is a stream under the name by which a query reads it.
type Input struct {
	Name string
	Rows rows.Stream
}
