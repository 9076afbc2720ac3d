package mysql

import (
	"context"
	"slices"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// describeQuery returns no rows, and closes c. The driver hides the columns of a prepared statement, and
// MySQL may run a subquery even under LIMIT 0. So a query that has one is only prepared, and gives no columns.
func (c *conn) describeQuery(ctx context.Context, query string) (rows.Stream, error) {
	statement, err := c.link.PrepareContext(ctx, query)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	_ = statement.Close() // The connection takes it along.
	tokens := sql.MySQL.Code(query)
	if !tokens[0].Is("select") || slices.ContainsFunc(tokens[1:], func(t sql.Token) bool { return t.Is("select") || t.Is("limit") || t.Is("for") }) {
		return rows.FromBatches(nil), c.Close()
	}
	none, err := c.query(ctx, "("+query+"\n) limit 0", false)
	if err != nil {
		return nil, err
	}
	_ = none.Close() // It has no rows to fail on.
	return rows.FromBatches(none.Schema()), c.Close()
}
