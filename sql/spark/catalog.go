package spark

import (
	"context"
	"errors"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// ErrNoTable is a Catalog's answer for a table that it does not have.
var ErrNoTable = errors.New("there is no such table")

// DefaultDatabase is the database until USE chooses another.
const DefaultDatabase = "default"

// Catalog holds the tables that outlive a run.
type Catalog interface {
	// Relation returns an item of a DuckDB FROM clause, to which an alias can be
	// added, or an error wrapping ErrNoTable.
	Relation(ctx context.Context, database, table string) (string, rows.Schema, error)
	// Run carries out DDL, DML, SHOW and DESCRIBE. database is the one in USE.
	// The stream is nil where the statement has no result.
	Run(ctx context.Context, statement syntax.Statement, database string, queries Queries) (rows.Stream, error)
}

// Queries is what a Catalog may ask of the translator.
type Queries interface {
	// Select returns the rows of query. If set, as casts the columns by position.
	Select(ctx context.Context, query *syntax.Query, as []expr.Type) (rows.Stream, error)
}
