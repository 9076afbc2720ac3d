package spark

import (
	"context"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// Describe resolves a query on tables of which only the schemas count, and returns its columns. It reads no row.
func (e *Engine) Describe(ctx context.Context, query *syntax.Query, tables ...sql.Input) (schema rows.Schema, err error) {
	s := &script{engine: e, inputs: tables}
	err = s.translate(ctx, query, func(t *translator) {
		for _, c := range t.query(query, scope{}).columns {
			schema = append(schema, rows.Column{Name: c.name, Type: c.value.Type.Rows(), Untyped: c.value.Type.Kind == expr.Null})
		}
	})
	return schema, err
}
