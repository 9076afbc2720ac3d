package duckdb

import (
	"cmp"
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var dialect = &relational.Dialect{
	SQL:        sql.DuckDB,
	System:     system,
	Begin:      "begin",
	ColumnType: func(t rows.Type, _ bool) (string, error) { return t.String(), nil },
	Denied:     func(error) bool { return false },
	RunsAlone: func(statement string, _ error) bool {
		return relational.Starts(sql.DuckDB, statement, "checkpoint", "force checkpoint", "vacuum", "detach")
	},
	Exact: exact,
}

// exact compares bytes where a collation, or that a day has 24 hours, could hide a change.
func exact(t rows.Type, value string) string {
	if t.Kind == rows.Text || t.Kind == rows.JSON || t.Kind == rows.Interval {
		return "encode(cast(" + value + " as varchar))"
	}
	return value
}

// ticks are the microseconds in one step of the coarse timestamp types, which round silently.
var ticks = map[string]int64{"TIMESTAMP_S": 1_000_000, "TIMESTAMP_MS": 1000}

// conn is a target's session. A missing file is not opened until it is written.
type conn struct {
	*handle
	env  *datasource.Env
	path string
}

func (c *conn) open(ctx context.Context) (err error) {
	if c.handle == nil {
		c.handle, err = acquire(ctx, c.env, c.path, true)
	}
	return err
}

// find opens the file if it exists.
func (c *conn) find(ctx context.Context) (exists bool, err error) {
	if c.handle == nil && missing(c.path) {
		return false, nil
	}
	return true, c.open(ctx)
}

func (c *conn) Close() error {
	if c.handle == nil {
		return nil
	}
	return c.handle.Close()
}

func (c *conn) Query(ctx context.Context, query string) (rows.Stream, error) {
	return c.Engine.Query(ctx, query)
}

func (c *conn) Lookup(ctx context.Context, query string) (table [][]string, err error) {
	err = relational.EachRow(ctx, c, c.env.Zone, query, func(cells []rows.TextCell) error {
		row := make([]string, len(cells))
		for i, cell := range cells {
			if !cell.Null {
				row[i] = cell.Text
			}
		}
		table = append(table, row)
		return nil
	})
	return table, err
}

func (c *conn) Locate(ctx context.Context, name relational.Name) (schema string, exists bool, err error) {
	schema = cmp.Or(name.Schema, "main")
	if exists, err := c.find(ctx); !exists || err != nil {
		return schema, false, err
	}
	found, err := c.Lookup(ctx, fmt.Sprintf("select 1 from duckdb_tables() where database_name = current_database() and lower(schema_name) = lower(%s) and lower(table_name) = lower(%s)",
		sql.DuckDB.QuoteString(schema), sql.DuckDB.QuoteString(name.Table)))
	return schema, len(found) > 0, err
}

// Clear has nothing to refuse: DuckDB's foreign keys have no actions.
func (c *conn) Clear(ctx context.Context, old relational.Superseded) error {
	_, err := c.Exec(ctx, old.Delete(old.Table.Quote(sql.DuckDB)))
	return err
}

func (c *conn) Load(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (int64, error) {
	if in.Schema().DistinctIgnoringCase() != nil {
		// One column of the result goes to two of the table, and the engine tells them apart by name.
		layout := into.Columns.Arrow()
		in = rows.Transform(in, into.Columns, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
			return array.NewRecordBatch(layout, batch.Columns(), batch.NumRows()), nil
		})
	}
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
	if exists, err := c.find(ctx); !exists || err != nil {
		return nil, err
	}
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
