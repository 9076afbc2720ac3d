package duckdb

import (
	"cmp"
	"context"
	"fmt"
	"strings"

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
	found, err := c.Lookup(ctx, tables(relational.Name{Schema: schema, Table: name.Table}, "1"))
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

// tables selects from the catalogue's row for a table, if there is one.
func tables(name relational.Name, columns string) string {
	database, schema := "current_database()", "current_schema()"
	if name.Temporary {
		database, schema = "'temp'", "'main'"
	}
	if name.Schema != "" {
		schema = sql.DuckDB.QuoteString(name.Schema)
	}
	return fmt.Sprintf("select %s from duckdb_tables() where database_name = %s and lower(schema_name) = lower(%s) and lower(table_name) = lower(%s)",
		columns, database, schema, sql.DuckDB.QuoteString(name.Table))
}

// Describe asks duckdb_columns only about generated columns, because that binds every built-in view.
func (c *conn) Describe(ctx context.Context, name relational.Name) (*relational.Table, error) {
	if exists, err := c.find(ctx); !exists || err != nil {
		return nil, err
	}
	found, err := c.Lookup(ctx, tables(name, "database_name, schema_name, table_name, table_oid, sql"))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	quote := sql.DuckDB.QuoteName
	path, oid, definition := quote(found[0][0])+"."+quote(found[0][1])+"."+quote(found[0][2]), found[0][3], found[0][4]
	describe := "select name, type, pk from pragma_table_info(" + sql.DuckDB.QuoteString(path) + ")"
	if strings.Contains(definition, "GENERATED") {
		describe += " where name in (select column_name from duckdb_columns() where not is_generated and table_oid = " + oid + ")"
	}
	columns, err := c.Lookup(ctx, describe)
	if err != nil {
		return nil, err
	}
	table := &relational.Table{Name: name}
	for _, column := range columns {
		table.Columns = append(table.Columns, rows.Column{Name: column[0], Native: rows.Native{System: system, Type: column[1]}})
		if column[2] == "true" {
			table.PrimaryKey = append(table.PrimaryKey, column[0])
		}
	}
	typed, err := c.Query(ctx, "from "+path)
	if err != nil {
		return nil, err
	}
	for i, column := range table.Columns {
		table.Columns[i].Type = typed.Schema()[typed.Schema().Index(column.Name)].Type
		table.Columns[i].Type.Tick = ticks[column.Native.Type]
	}
	return table, typed.Close()
}
