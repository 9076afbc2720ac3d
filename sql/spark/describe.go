package spark

import (
	"context"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// Describe resolves a script that is one query, on tables of which only the schemas
// count, and returns its columns. It reads no row. Any other script has no columns.
func (e *Engine) Describe(ctx context.Context, text string, tables ...sql.Input) (schema rows.Schema, err error) {
	statements, err := syntax.Parse(text)
	if err != nil || len(statements) != 1 {
		return nil, err
	}
	query, ok := statements[0].(*syntax.Query)
	if !ok {
		return nil, nil
	}
	s := &script{engine: e, inputs: tables, regexColumns: strings.Contains(text, allBut)}
	err = s.translate(ctx, query, func(t *translator) {
		for _, c := range t.query(query, scope{}).columns {
			schema = append(schema, rows.Column{Name: c.name, Type: c.value.Type.Rows(), Untyped: c.value.Type.Kind == expr.Null})
		}
	})
	return schema, err
}
