package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

func (c *conn) Clear(ctx context.Context, old relational.Superseded) error {
	schema, table := asStrings(old.Table)
	found, err := c.Lookup(ctx, fmt.Sprintf(`select t.name from pragma_table_list as t, pragma_foreign_key_list(t.name, t.schema) as k
		where t.schema = %s collate nocase and k."table" = %s collate nocase and (%t or t.name <> %[2]s collate nocase)
		and k.on_delete not in ('NO ACTION', 'RESTRICT')`, schema, table, old.Condition != ""))
	if err != nil {
		return err
	}
	if len(found) > 0 {
		return relational.CascadeError(found[0][0])
	}
	if old.Condition, err = c.narrowed(ctx, old); err != nil {
		return err
	}
	_, err = c.Exec(ctx, old.Delete(old.Table.Quote(sql.SQLite)))
	return err
}

func asStrings(name relational.Name) (schema, table string) {
	return sql.SQLite.QuoteString(cmp.Or(name.Schema, "main")), sql.SQLite.QuoteString(name.Table)
}

// oddDay takes a table and an indexed column. It hops through the index from
// one day to the next, and finds a value that does not start with YYYY-MM-DD.
const oddDay = `with recursive etl_days (value) as (
	select min(%[2]s) from %[1]s
	union all
	select (select min(%[2]s) from %[1]s where %[2]s > max(etl_days.value, substr(etl_days.value, 1, 10) || char(1114111))) from etl_days where value is not null
) select 1 from etl_days where value is not null and (typeof(value) <> 'text' or date(substr(value, 1, 10)) is not substr(value, 1, 10)) limit 1`

// narrowed adds to the window's condition, which no index can serve, the range of text
// that holds the window in any offset. It adds none without an index, or if some value would be out of place there.
func (c *conn) narrowed(ctx context.Context, old relational.Superseded) (string, error) {
	from, to := old.Window.Start.AddDate(0, 0, -2), old.Window.End.AddDate(0, 0, 3)
	if old.Condition == "" || from.Year() < 1 || to.Year() > 9999 {
		return old.Condition, nil
	}
	schema, table := asStrings(old.Table)
	indexes, err := c.Lookup(ctx, fmt.Sprintf(`select 1 from pragma_index_list(%s, %s) as l, pragma_index_xinfo(l.name, %[2]s) as i
		where not l.partial and i.seqno = 0 and i.name = %s and i.coll = 'BINARY' collate nocase`, table, schema, sql.SQLite.QuoteString(old.Column)))
	if err != nil || len(indexes) == 0 {
		return old.Condition, err
	}
	column := sql.SQLite.QuoteName(old.Column) + " collate binary"
	odd, err := c.Lookup(ctx, fmt.Sprintf(oddDay, old.Table.Quote(sql.SQLite), column))
	if err != nil || len(odd) > 0 {
		return old.Condition, err
	}
	return fmt.Sprintf("%s >= '%s' and %[1]s < '%[3]s' and %s", column, from.Format(time.DateOnly), to.Format(time.DateOnly), old.Condition), nil
}
