package duckdb

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Checker is an engine that reaches no file, for finding the mistakes in SQL without running it.
type Checker struct{ *Engine }

// OpenChecker starts a Checker.
func OpenChecker() (*Checker, error) {
	engine, err := Open(Config{Zone: time.UTC, Threads: 1, Confine: os.DevNull})
	if err != nil {
		return nil, err
	}
	if _, err := engine.Exec(context.Background(), "set errors_as_json = true; pragma disable_optimizer"); err != nil {
		return nil, errors.Join(err, engine.Close())
	}
	return &Checker{engine}, nil
}

// Parse returns the first mistake in the grammar of script, as a *sql.SyntaxError.
func (c *Checker) Parse(script string) error {
	var parts duck.ExtractedStatements
	defer duck.DestroyExtracted(&parts)
	if duck.ExtractStatements(c.main.handle, script, &parts) > 0 {
		return nil
	}
	if message := duck.ExtractStatementsError(parts); message != "" {
		return placed(errors.New(message), 0)
	}
	return nil
}

// Describe binds a query on tables of which only the schemas count, and returns
// its columns. The query has no PIVOT, which would have to run. Its error is a *sql.SyntaxError.
func (c *Checker) Describe(ctx context.Context, query string, tables ...sql.Input) (rows.Schema, error) {
	head, tail := "", ""
	if len(tables) > 0 {
		definitions := make([]string, len(tables))
		for i, table := range tables {
			definitions[i] = sql.DuckDB.QuoteName(table.Name) + " as not materialized (" + SelectNulls(table.Rows.Schema()) + ")"
		}
		head, tail = "with "+strings.Join(definitions, ", ")+" from (", "\n)"
	}
	prepared, err := c.main.prepare(ctx, head+query+tail)
	if err != nil {
		return nil, placed(err, len(head))
	}
	defer duck.DestroyPrepare(&prepared)
	var types typeMapper
	schema := make(rows.Schema, duck.PreparedStatementColumnCount(prepared))
	for i := range schema {
		logical := duck.PreparedStatementColumnLogicalType(prepared, duck.IdxT(i))
		schema[i].Name, schema[i].Untyped = duck.PreparedStatementColumnName(prepared, duck.IdxT(i)), duck.GetTypeId(logical) == duck.TypeSQLNull
		schema[i].Type = types.rowType(logical)
	}
	return schema, nil
}

// SelectNulls returns a query that has the columns of schema.
func SelectNulls(schema rows.Schema) string {
	items := make([]string, len(schema))
	for i, column := range schema {
		if items[i] = "null"; !column.Untyped && column.Type.Kind != rows.Numeric {
			items[i] += "::" + column.Type.String()
		}
		items[i] += " as " + sql.DuckDB.QuoteName(column.Name)
	}
	return "select " + strings.Join(items, ", ")
}

// placed reads an error in JSON, for a statement that has the user's text at start.
func placed(err error, start int) error {
	var fault struct {
		Message  string `json:"exception_message"`
		Position string `json:"position"`
	}
	if _, object, _ := strings.Cut(err.Error(), "Error: "); json.Unmarshal([]byte(object), &fault) != nil {
		fault.Message = err.Error()
	}
	offset, _ := strconv.Atoi(fault.Position) // Without one, it is about the whole statement.
	return &sql.SyntaxError{Offset: max(0, offset-start), Message: strings.Join(strings.Fields(plainWords.Replace(fault.Message)), " ")}
}

// plainWords take DuckDB's inner terms out of a message.
var plainWords = strings.NewReplacer("!\nCandidate bindings:", "; did you mean", "\nCandidate bindings:", "; did you mean", "!\nCandidate tables:", "; the tables are",
	"!\nDid you mean", "; did you mean", "Values list ", "table ")
