package spark

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// oneRow stands for a missing FROM clause.
const oneRow = "(select 1)"

// from translates an item of a FROM clause, which may be nil. The columns of s are those that LATERAL sees.
func (t *translator) from(r syntax.Relation, s scope) relation {
	lateral, s := s, s.over(nil)
	switch r := r.(type) {
	case *syntax.Table:
		table := t.table(r.TableName, s)
		return relation{table.sql, t.rename(r, table.columns, r.Alias)}
	case *syntax.Derived:
		if r.Lateral {
			s = lateral.nested()
		}
		body := t.query(r.Query, s)
		for _, c := range body.columns {
			c.qualifier = nil
		}
		return relation{"(" + body.sql + ")", t.rename(r, body.columns, r.Alias)}
	case *syntax.Values:
		return t.inlineTable(r, s)
	case *syntax.TableFunction:
		return t.numbers(r, s)
	case *syntax.Join:
		return t.join(r, s)
	case *syntax.LateralView:
		input := t.from(r.Input, s)
		generator := t.generate(r.Call, r.Outer, r.Alias, s.over(input.columns).in("LATERAL VIEW"))
		return relation{generator.applyTo(input.sql), slices.Concat(input.columns, generator.columns)}
	case *syntax.Pivot:
		return t.pivot(r, s)
	}
	return relation{}
}

// rename returns the columns as they are known under alias.
func (t *translator) rename(at syntax.Node, columns []*column, alias syntax.Alias) []*column {
	if alias.Columns != nil && len(alias.Columns) != len(columns) {
		t.fail(at, "there are %d names for %d columns", len(alias.Columns), len(columns))
	}
	renamed := make([]*column, len(columns))
	for i, c := range columns {
		renamed[i] = new(*c)
		if alias.Name != "" {
			renamed[i].qualifier = []string{alias.Name}
		}
		if alias.Columns != nil {
			renamed[i].name, renamed[i].source = alias.Columns[i], nil
		}
	}
	return renamed
}

// storedTable is an item of a FROM clause whose columns have their own names.
type storedTable struct {
	sql       string
	schema    rows.Schema
	qualifier []string
	// local marks a table of the embedded engine, whose columns can be renamed by position.
	local bool
}

func (t *translator) table(name syntax.TableName, s scope) relation {
	defined := s.ctes
	for defined != nil && (name.Database != "" || !strings.EqualFold(defined.name, name.Name)) {
		defined = defined.previous
	}
	_, isInput := t.script.input(name.Name)
	if key := viewKey(name); defined == nil && !isInput && (t.views[key] != nil || slices.Contains(t.openViews, key)) {
		defined = t.view(name, t.views[key])
	}
	var source relation
	var local bool
	if defined != nil {
		source = relation{defined.id, t.rename(name, defined.columns, syntax.Alias{Name: name.Name})}
	} else {
		key := t.database + "\x00" + viewKey(name)
		table, known := t.tables[key]
		if !known {
			table = t.findTable(name)
			t.tables[key] = table
		}
		source.sql, local = table.sql, table.local
		for _, stored := range table.schema {
			source.columns = append(source.columns, &column{name: stored.Name, qualifier: table.qualifier, sql: sql.DuckDB.QuoteName(stored.Name), stored: &stored})
		}
	}
	items, columns := t.project(source.columns)
	if local {
		return relation{fmt.Sprintf("%s %s(%s)", source.sql, t.Fresh(), list(sqlOf(columns))), columns}
	}
	return relation{"(" + selectFrom(items, source.sql) + ")", columns}
}

// findTable looks among the inputs, then the temp tables, then in the catalogue.
func (t *translator) findTable(name syntax.TableName) storedTable {
	if schema, ok := t.script.input(name.Name); ok && name.Database == "" {
		if t.script.inputsTaken {
			t.fail(name, "%s can be read by only one statement; store it in a temp table first", name)
		}
		t.readsInputs = true
		return storedTable{"temp.main." + sql.DuckDB.QuoteName(name.Name), schema, []string{name.Name}, true}
	}
	schema, err := t.script.engine.tempSchema(t.ctx, name)
	if t.check(name, err); schema != nil {
		return storedTable{tempTable(name.Name), schema, []string{name.Name}, true}
	}
	if catalog := t.script.engine.config.Catalog; catalog != nil {
		database := name.Database
		if database == "" {
			database = t.database
		}
		item, schema, err := catalog.Relation(t.ctx, database, name.Name)
		if !errors.Is(err, ErrNoTable) {
			t.check(name, err)
			return storedTable{item, schema, []string{database, name.Name}, false}
		}
	}
	t.fail(name, "there is no table or view named %s%s", name, hint(name.Name, t.tempNames()))
	return storedTable{}
}

// tempNames lists the inputs, temp views and temp tables, as far as it can.
func (t *translator) tempNames() []string {
	names := mapped(t.script.inputs, func(in sql.Input) string { return in.Name })
	for key, v := range t.views {
		if name, local := strings.CutPrefix(key, "\x00"); local && v != nil {
			names = append(names, name)
		}
	}
	if tables, err := t.script.engine.embedded.Query(t.ctx, "select table_name from duckdb_tables() where database_name = 'memory' and schema_name = 'main'"); err == nil {
		defer tables.Close()
		for batch, err := range rows.Batches(tables) {
			for i := 0; err == nil && i < int(batch.NumRows()); i++ {
				names = append(names, string(rows.StringsOf(batch.Column(0)).At(i)))
			}
		}
	}
	slices.Sort(names)
	return names
}

func (t *translator) inlineTable(values *syntax.Values, s scope) relation {
	s = s.over(nil).in("VALUES")
	width := len(values.Rows[0])
	cells := mapped(values.Rows, func(row []syntax.Expr) []expr.Value {
		if len(row) != width {
			t.fail(row[0], "this row has %d values, and the first has %d", len(row), width)
		}
		return t.values(row, s)
	})
	columns := make([]*column, width)
	for i := range columns {
		var common expr.Type
		for row := range cells {
			own := cells[row][i].Type
			wider, ok := expr.Wider(common, own)
			// Unlike UNION, VALUES turns nothing into text.
			if !ok || own.Kind != expr.Null && common.Kind != expr.Null && (own.Kind == expr.String) != (common.Kind == expr.String) {
				t.fail(values.Rows[row][i], "this value is %s, and those above it are %s", own, common)
			}
			common = wider
		}
		for row := range cells {
			cells[row][i] = t.cast(values.Rows[row][i], cells[row][i], common)
		}
		columns[i] = computed(fmt.Sprint("col", i+1), expr.Value{SQL: t.Fresh(), Type: common})
	}
	tuples := mapped(cells, func(row []expr.Value) string { return "(" + expr.Join(row) + ")" })
	return relation{fmt.Sprintf("(values %s) %s(%s)", list(tuples), t.Fresh(), list(sqlOf(columns))), t.rename(values, columns, values.Alias)}
}

// numbers translates range, the one table function of Spark 3.3.
func (t *translator) numbers(f *syntax.TableFunction, s scope) relation {
	if f.Call.Name != "range" {
		t.fail(f, "%s is no table function; for a generator, write LATERAL VIEW, or put it in the select list", f.Call.Name)
	}
	bounds := mapped(f.Call.Args, func(e syntax.Expr) string {
		return fmt.Sprint(t.wholeNumber(&syntax.Cast{At: syntax.At(e.Offset()), Value: e, Type: expr.Long.Type()}, s, "range"))
	})
	if len(bounds) < 1 || len(bounds) > 4 || len(bounds) > 2 && bounds[2] == "0" {
		t.fail(f, "range takes an end, or a start, an end and perhaps a step other than 0")
	}
	id := computed("id", expr.Value{SQL: t.Fresh(), Type: expr.Long.Type()})
	return relation{fmt.Sprintf("range(%s) %s(%s)", list(bounds[:min(len(bounds), 3)]), t.Fresh(), id.sql), t.rename(f, []*column{id}, f.Alias)}
}
