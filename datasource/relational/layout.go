package relational

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
)

// layout says where the columns of a result go.
type layout struct {
	columns []placed
	// key, sort and window are positions in columns; the last two may be -1.
	key          []int
	sort, window int
	// history is set for scd2.
	history *history
}

// placed is a result column that the write uses.
type placed struct {
	source int
	// column is the table's, or the declaration of one that it lacks.
	column rows.Column
	role   role
}

type role uint8

const (
	existing role = iota
	added         // to be created
	sortOnly      // orders the rows of one key, and is not stored
)

func (l *layout) sources() []int {
	sources := make([]int, len(l.columns))
	for i, c := range l.columns {
		sources[i] = c.source
	}
	return sources
}

// schema returns the columns in any of these roles.
func (l *layout) schema(roles ...role) rows.Schema {
	var schema rows.Schema
	for _, c := range l.columns {
		if slices.Contains(roles, c.role) {
			schema = append(schema, c.column)
		}
	}
	return schema
}

func (l *layout) all() rows.Schema        { return l.schema(existing, added, sortOnly) }
func (l *layout) stored() rows.Schema     { return l.schema(existing, added) }
func (l *layout) keyColumns() rows.Schema { return l.all().Select(l.key) }
func (l *layout) keyNames() []string      { return l.keyColumns().Names() }

// match pairs the result's columns with the table's by name.
func (s *Sink) match(result rows.Schema) (*layout, error) {
	distinct := result.DistinctIgnoringCase
	if s.dialect.CaseSensitive {
		distinct = result.Distinct
	}
	if err := distinct(); err != nil {
		return nil, err
	}
	key, err := s.key()
	if err != nil {
		return nil, err
	}
	l := &layout{sort: -1, window: -1}
	var unknown []string
	for i, column := range result {
		isKey := slices.ContainsFunc(key, func(name string) bool { return result.Index(name) == i })
		versions := s.mode == datasource.SCD2
		timesVersions := versions && (result.Index(s.keys.SortColumn) == i || result.Index(s.rules.FirstStart) == i)
		place := placed{source: i}
		switch at := s.Declared().Index(column.Name); {
		case s.mode == datasource.Delete && !isKey:
			continue
		case timesVersions && (s.isOwn(column.Name) || s.table != nil && at < 0 && s.keys.OnNewColumn != "add"):
			continue
		case versions && s.isOwn(column.Name):
			return nil, fmt.Errorf("scd2 fills in %q itself; leave it out of the result, or name another in validFromColumn, validToColumn or currentColumn", column.Name)
		case at >= 0 && result.Index(s.table.Columns[at].Name) == i:
			place.column = s.table.Columns[at]
		case s.table == nil || s.keys.OnNewColumn == "add" && s.mode != datasource.Delete:
			place.role = added
		case result.Index(s.keys.SortColumn) == i:
			place.role = sortOnly
		default:
			unknown = append(unknown, column.Name)
			continue
		}
		if place.role != existing {
			if place.column, err = s.declare(column, isKey); err != nil {
				return nil, err
			}
		}
		l.columns = append(l.columns, place)
	}
	if err := s.judgeUnknown(unknown, result); err != nil {
		return nil, err
	}
	return l, s.locateKeys(l, key)
}

// key returns the columns that identify a row, if the write has to know them.
func (s *Sink) key() ([]string, error) {
	needed := s.mode == datasource.Upsert || s.mode == datasource.Delete || s.keys.SortColumn != ""
	switch {
	case len(s.keys.PrimaryKeys) > 0:
		return s.keys.PrimaryKeys, nil
	case s.mode == datasource.SCD2:
		return s.businessKey()
	case !needed:
		return nil, nil
	case s.table != nil && len(s.table.PrimaryKey) > 0:
		return s.table.PrimaryKey, nil
	}
	return nil, errors.New("there is no primary key to tell rows apart by; name its columns in primaryKeys")
}

// declare returns column with its type in this database.
func (s *Sink) declare(column rows.Column, isKey bool) (rows.Column, error) {
	if column.Native.System == s.dialect.System && column.Native.Type != "" {
		return column, nil
	}
	created := column.Roomy()
	// In a key, 12.5 and 12.50 have to be spelled alike.
	if s.dialect.KeepsPlaces && column.Inferred && created.Kind == rows.Decimal && !isKey {
		created = rows.Of(rows.Numeric)
	}
	native, err := s.dialect.ColumnType(created, isKey)
	if err != nil {
		return column, fmt.Errorf("column %q: %w", column.Name, err)
	}
	column.Native = rows.Native{System: s.dialect.System, Type: native}
	return column, nil
}

func (s *Sink) judgeUnknown(unknown []string, result rows.Schema) error {
	if len(unknown) == 0 {
		return nil
	}
	if s.keys.OnNewColumn == "ignore" && len(unknown) < len(result) {
		s.env.Log.Warn("the table lacks these result columns, so they are left out", "table", s.name.String(), "columns", strings.Join(unknown, ","))
		return nil
	}
	names := s.table.Columns.Names()
	if at := s.table.Columns.Index(unknown[0]); at >= 0 {
		twin := slices.IndexFunc(result, func(c rows.Column) bool { return c.Name != unknown[0] && strings.EqualFold(c.Name, unknown[0]) })
		return fmt.Errorf("result columns %q and %q both match its column %q; rename one", unknown[0], result[twin].Name, names[at])
	}
	return fmt.Errorf("it has no column %q that can be written (it has %s); leave the column out, or set onNewColumn=add or ignore%s",
		unknown[0], strings.Join(names, ", "), suggest.Hint(unknown[0], names))
}

func (s *Sink) locateKeys(l *layout, key []string) (err error) {
	columns := l.all()
	locate := func(what, name string) (int, error) {
		at := columns.Index(name)
		if at < 0 {
			return at, fmt.Errorf("%s %q is not among the columns to write%s", what, name, suggest.Hint(name, columns.Names()))
		}
		return at, nil
	}
	for _, name := range key {
		at, err := locate("key column", name)
		if err != nil {
			return err
		}
		l.key = append(l.key, at)
	}
	if s.keys.SortColumn != "" && s.mode != datasource.Delete && s.mode != datasource.SCD2 {
		if l.sort, err = locate("sortColumn", s.keys.SortColumn); err != nil {
			return err
		}
	}
	if s.mode == datasource.Replace {
		l.window, err = locate("windowColumn", s.keys.WindowColumn)
	}
	return err
}
