package duckdb

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/internal/rows"
)

func scratchTable() string { return fmt.Sprintf("_etl_scratch_%d", lastID.Add(1)) }

func hasNumeric(schema rows.Schema) bool { return rows.StructOf(schema).Contains(rows.Numeric) }

// spool stores in as table and returns a FROM item for it. DuckDB has no
// number of unlimited size, so each Numeric becomes the decimal that holds all
// of its values, which is known only once they have been seen.
func (e *Engine) spool(ctx context.Context, table string, in rows.Stream) (string, error) {
	measured, decimals := rows.MeasureNumerics(in)
	_, err := e.consumeAsIs(ctx, measured, func(relation string) string {
		return "create table " + table + " as select * from " + relation
	})
	if err != nil || !hasNumeric(in.Schema()) {
		return table, err
	}
	return subquery(castTo(decimals(), table)), nil
}
