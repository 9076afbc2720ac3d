// Package sqlite reads and writes SQLite files.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const system = "sqlite"

// Connector is source=sqlite and target=sqlite.
var Connector = &datasource.Connector{
	Name:      system,
	Summary:   "A SQLite database file.",
	NewSource: func() datasource.Source { return &source{} },
	NewTarget: func() datasource.Target { return &target{} },
	Dialect:   sql.SQLite,
	Modes:     relational.Modes,
	Transient: busy,
}

var dialect = &relational.Dialect{
	SQL:         sql.SQLite,
	System:      system,
	Begin:       begin,
	ColumnType:  columnType,
	KeepsPlaces: true,
	Denied:      func(error) bool { return false },
	RunsAlone: func(statement string, _ error) bool {
		return relational.Starts(sql.SQLite, statement, "vacuum", "pragma")
	},
	Compare: compare,
	Order:   order,
	Moment:  moment,
	Literal: literal,
	Exact:   exact,
	Prepare: func(stage, key string) []string {
		return []string{fmt.Sprintf(`create index %s_key" on %s (%s)`, strings.TrimSuffix(stage, `"`), stage, key)}
	},
}

type source struct {
	relational.FileKeys
	relational.ReadKeys
}

func (s *source) Validate(datasource.WriteMode) error { return s.Check() }

func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	query, err := s.Query(read, sql.SQLite, "")
	if err != nil {
		return nil, err
	}
	path, err := s.Path(env, system)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("no database to read: %w", err)
	}
	c := &conn{env: env, path: path}
	// Not mode=ro, which could not roll back what a crashed writer left.
	if err := c.open(ctx, "mode=rw&_query_only=1"); err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Query(ctx, query)
}

type target struct {
	relational.FileKeys
	relational.WriteKeys
}

func (t *target) Validate(mode datasource.WriteMode) error {
	return errors.Join(t.FileKeys.Check(), t.WriteKeys.Check(mode))
}

func (t *target) Open(ctx context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	path, err := t.Path(env, system)
	if err != nil {
		return nil, err
	}
	c := &conn{env: env, path: path, mode: mode}
	opened, err := relational.OpenSink(ctx, env, c, dialect, t.WriteKeys, "", mode)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{t.ValidFrom, t.ValidTo} {
		columns := opened.Declared() // the table's own, not a copy
		if i := columns.Index(name); mode == datasource.SCD2 && i >= 0 && columns[i].Type.Kind == rows.Text {
			columns[i].Type, columns[i].Native.Type = rows.Of(rows.TimestampTZ), "timestamptz"
		}
	}
	return &sink{Sink: opened, windowColumn: t.WindowColumn}, nil
}

// sink gives a type to the columns whose declaration leaves it open.
type sink struct {
	*relational.Sink
	windowColumn string
}

func isUntyped(column rows.Column) bool { return column.Native.Type == "" }

func (s *sink) isTextWindow(columns rows.Schema, i int) bool {
	return columns[i].Type.Kind == rows.Text && columns.Index(s.windowColumn) == i
}

func (s *sink) Declared() rows.Schema {
	declared := slices.Clone(s.Sink.Declared())
	if i := declared.Index(s.windowColumn); i >= 0 && s.isTextWindow(declared, i) {
		declared = slices.Delete(declared, i, i+1)
	}
	return slices.DeleteFunc(declared, isUntyped)
}

// Write has a column without a type take that of the result, and likewise a
// text column that holds the window's dates.
func (s *sink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	columns := s.Sink.Declared() // the table's own, not a copy
	for i, column := range columns {
		if at := in.Schema().Index(column.Name); at >= 0 && (isUntyped(column) || s.isTextWindow(columns, i)) {
			native, err := columnType(in.Schema()[at].Type, false)
			if err != nil {
				return 0, err
			}
			columns[i].Type, columns[i].Native.Type = typeOf(native), native
		}
	}
	return s.Sink.Write(ctx, in)
}
