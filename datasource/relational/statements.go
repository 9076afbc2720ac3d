package relational

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// In the statements written here, t is a row of the table and s one that has arrived.

// assignment gives a column, named unquoted, the value of an expression.
type assignment struct{ column, value string }

func (s *Sink) quoted(column rows.Column) string { return s.dialect.SQL.QuoteName(column.Name) }

// copies gives each of columns, but those named in except, its value in s.
func (s *Sink) copies(columns rows.Schema, except ...string) (all []assignment) {
	for _, column := range columns {
		if !slices.Contains(except, column.Name) {
			all = append(all, assignment{column.Name, "s." + s.quoted(column)})
		}
	}
	return all
}

// qualified lists columns of the row that has this alias.
func (s *Sink) qualified(alias string, columns rows.Schema) string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = alias + "." + s.quoted(column)
	}
	return strings.Join(names, ", ")
}

// sameKey is the condition that s and the row that has this alias share their key.
func (s *Sink) sameKey(l *layout, alias string) string {
	var matches []string
	for _, column := range l.keyColumns() {
		matches = append(matches, fmt.Sprintf("%s.%s = s.%[2]s", alias, s.quoted(column)))
	}
	return strings.Join(matches, " and ")
}

// lacks is the condition that source has no row with the key of the one that has this alias.
func (s *Sink) lacks(l *layout, source, alias string) string {
	return fmt.Sprintf("not exists (select 1 from %s as s where %s)", source, s.sameKey(l, alias))
}

// unchanged is the condition that s equals another row in all of columns: NULL
// for NULL, and text byte for byte. Other writes a value of that row from its quoted name.
func (s *Sink) unchanged(columns rows.Schema, other func(name string) string) string {
	equals := "is not distinct from"
	if s.dialect.SQL == sql.MySQL {
		equals = "<=>"
	}
	tests := []string{"1 = 1"}
	for _, column := range columns {
		name := s.quoted(column)
		tests = append(tests, fmt.Sprintf("(%s %s %s)", s.dialect.Exact(column.Type, "s."+name), equals, s.dialect.Exact(column.Type, other(name))))
	}
	return strings.Join(tests, " and ")
}

func inTable(name string) string { return "t." + name }

// comparable writes what orders value, which is of the column's type, if that is a date or timestamp.
func (s *Sink) comparable(column rows.Column, value string) string {
	if s.dialect.Moment == nil {
		return value
	}
	return s.dialect.Moment(column.Type.Kind, value)
}

// flag writes yes or no for a column of any type.
func (s *Sink) flag(column rows.Column, on bool) string {
	values := s.keys.CurrentValues
	switch {
	case column.Type.Kind == rows.Bool:
		values = []string{"true", "false"}
	case column.Type.Kind != rows.Text:
		values = []string{"1", "0"}
	default:
		values = []string{s.quote(values[0]), s.quote(values[1])}
	}
	if on {
		return values[0]
	}
	return values[1]
}

func (s *Sink) isSet(flag rows.Column) string {
	return "t." + s.quoted(flag) + " = " + s.flag(flag, true)
}

func (s *Sink) setList(assignments []assignment) string {
	var parts []string
	for _, a := range assignments {
		column := s.dialect.SQL.QuoteName(a.column)
		if s.dialect.UpdateJoins {
			column = inTable(column)
		}
		parts = append(parts, column+" = "+a.value)
	}
	return strings.Join(parts, ", ")
}

// update changes the rows that meet condition beside a row of source, which may be empty.
func (s *Sink) update(source, condition string, assignments []assignment) string {
	table, set := s.quotedTable(), s.setList(assignments)
	switch {
	case source == "":
		return fmt.Sprintf("update %s as t set %s where %s", table, set, condition)
	case s.dialect.UpdateJoins:
		return fmt.Sprintf("update %s as t join %s as s on %s set %s", table, source, condition, set)
	default:
		return fmt.Sprintf("update %s as t set %s from %s as s where %s", table, set, source, condition)
	}
}

// insert adds a row for each of source that meets condition, which may be empty.
func (s *Sink) insert(source, condition string, assignments []assignment) string {
	var columns, values []string
	for _, a := range assignments {
		columns, values = append(columns, a.column), append(values, a.value)
	}
	if condition != "" {
		condition = " where " + condition
	}
	return fmt.Sprintf("insert into %s (%s) %s select %s from %s as s%s",
		s.quotedTable(), s.dialect.SQL.QuoteNames(columns), s.dialect.InsertOption, strings.Join(values, ", "), source, condition)
}
