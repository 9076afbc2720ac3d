package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

var dialect = &relational.Dialect{
	SQL:        sql.DuckDB,
	System:     system,
	Begin:      "begin",
	ColumnType: func(t rows.Type, _ bool) (string, error) { return t.String(), nil },
}

// ticks are the microseconds in one step of the coarse timestamp types, which round silently.
var ticks = map[string]int64{"TIMESTAMP_S": 1_000_000, "TIMESTAMP_MS": 1000}

type conn struct {
	*embedded.Engine
	env *datasource.Env
	// unusedFile is the database file while it is new and nothing has been written to it.
	unusedFile string
}

func (c *conn) Close() error {
	err := c.Engine.Close()
	if c.unusedFile != "" {
		err = errors.Join(err, os.Remove(c.unusedFile))
		c.unusedFile = ""
	}
	return err
}

func (c *conn) Query(ctx context.Context, query string) (rows.Stream, error) {
	return c.Engine.Query(ctx, query)
}

func (c *conn) Load(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (int64, error) {
	return c.Consume(ctx, in, meter, func(relation string) string {
		return fmt.Sprintf("insert into %s (%s) select * from %s", into.Name.Quote(sql.DuckDB), sql.DuckDB.QuoteNames(into.Columns.Names()), relation)
	})
}

// describeColumns takes the database, schema and table as SQL expressions.
const describeColumns = `
select c.column_name, c.data_type, coalesce(list_position(k.constraint_column_names, c.column_name), 0) > 0
from duckdb_columns() c
left join duckdb_constraints() k on k.table_oid = c.table_oid and k.constraint_type = 'PRIMARY KEY'
where c.database_name = %s and lower(c.schema_name) = lower(%s) and lower(c.table_name) = lower(%s) and not c.is_generated
order by c.column_index`

func (c *conn) Describe(ctx context.Context, name relational.Name) (*relational.Table, error) {
	database, schema := "current_database()", "current_schema()"
	if name.Temporary {
		database = "'temp'"
	}
	if name.Schema != "" {
		schema = sql.DuckDB.QuoteString(name.Schema)
	}
	table := &relational.Table{Name: name}
	err := relational.EachRow(ctx, c, c.env.Zone, fmt.Sprintf(describeColumns, database, schema, sql.DuckDB.QuoteString(name.Table)), func(row []rows.TextCell) error {
		table.Columns = append(table.Columns, rows.Column{Name: row[0].Text, Native: rows.Native{System: system, Type: row[1].Text}})
		if row[2].Text == "true" {
			table.PrimaryKey = append(table.PrimaryKey, row[0].Text)
		}
		return nil
	})
	if err != nil || table.Columns == nil {
		return nil, err
	}
	typed, err := c.Query(ctx, "select "+sql.DuckDB.QuoteNames(table.Columns.Names())+" from "+name.Quote(sql.DuckDB))
	if err != nil {
		return nil, err
	}
	for i, column := range typed.Schema() {
		table.Columns[i].Type = column.Type
		table.Columns[i].Type.Tick = ticks[table.Columns[i].Native.Type]
	}
	return table, typed.Close()
}
