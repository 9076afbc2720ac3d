package spark

import (
	"context"
	"errors"
	"fmt"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// TranslateView returns, in DuckDB's dialect, the query of a view that a Catalog
// keeps. It sees nothing of any session, and its names start in database.
func TranslateView(ctx context.Context, embedded sql.Engine, config Config, text, database string) (translated string, err error) {
	statements, err := syntax.Parse(text)
	if err != nil || len(statements) != 1 {
		return "", fmt.Errorf("%q is not one query", text)
	}
	query, ok := statements[0].(*syntax.Query)
	if !ok {
		return "", fmt.Errorf("%q is not a query", text)
	}
	err = (&script{engine: New(embedded, config)}).translate(ctx, query, func(t *translator) {
		t.database = database
		translated = t.statement(query, nil)
		for _, table := range t.tables {
			if name := table.qualifier[len(table.qualifier)-1]; table.sql == tempTable(name) {
				t.fail(query, "%s is a temp table, which a stored view cannot read; put a database before the name", name)
			}
		}
	})
	if err != nil {
		return "", errors.New(err.Error()) // Its place is in no text that the caller has.
	}
	return translated, nil
}
