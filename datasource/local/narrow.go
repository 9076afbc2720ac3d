package local

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// keptColumns always has the first, for the number of rows. Where the engine has to settle a type, it has all.
func keptColumns(schema rows.Schema, mayRead func(string) bool) (kept []int) {
	all := mayRead == nil || slices.ContainsFunc(schema, func(c rows.Column) bool { return c.Untyped || c.Type.Contains(rows.Numeric) })
	for i, column := range schema {
		if all || i == 0 || mayRead(column.Name) {
			kept = append(kept, i)
		}
	}
	return kept
}

// storeNarrow stores only some columns. The table is a view that has the others too,
// as errors, so that a wrong guess at what the job reads cannot give a wrong result.
func storeNarrow(ctx context.Context, env *datasource.Env, table string, in rows.Stream, kept []int) (int64, error) {
	engine, err := env.Engine()
	if err != nil {
		return 0, err
	}
	// Outside main, errors do not offer it as one of the job's tables.
	if _, err := engine.Exec(ctx, "create schema if not exists memory.etl_narrow"); err != nil {
		return 0, err
	}
	quote := sql.DuckDB.QuoteName
	stored, columns := "memory.etl_narrow."+quote(table), make([]string, len(in.Schema()))
	for i, column := range in.Schema() {
		value := quote(column.Name)
		if !slices.Contains(kept, i) {
			message := fmt.Sprintf("internal error: column %q of %s was not stored; name it in this step's SQL", column.Name, table)
			value = fmt.Sprintf("cast(error(%s) as %s)", sql.DuckDB.QuoteString(message), column.Type)
		}
		columns[i] = value + " as " + quote(column.Name)
	}
	names := sql.DuckDB.QuoteNames(in.Schema().Select(kept).Names())
	if again, ok := in.(rows.Rescanner); ok {
		if in, err = again.Rescan(kept); err != nil {
			return 0, err
		}
		defer in.Close()
	}
	count, err := engine.Consume(ctx, in, env.Meter, func(relation string) string {
		return fmt.Sprintf("create table %s as select %s from %s", stored, names, relation)
	})
	if err != nil {
		return 0, err
	}
	_, err = engine.Exec(ctx, fmt.Sprintf("create view memory.main.%s as select %s from %s", quote(table), strings.Join(columns, ", "), stored))
	return count, err
}
