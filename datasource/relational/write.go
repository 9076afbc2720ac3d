package relational

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// write stores in, which has the columns of l, in one transaction.
func (s *sink) write(ctx context.Context, l *layout, in rows.Stream) (count int64, err error) {
	creating := s.table == nil
	err = s.transact(ctx, func() error {
		if creating {
			if err := s.create(ctx, l); err != nil {
				return err
			}
		}
		if s.needsStage(l) {
			count, err = s.writeStaged(ctx, l, in)
		} else {
			count, err = s.writeDirect(ctx, l, in)
		}
		if err != nil || !creating || !s.dialect.CommitsDDL {
			return err
		}
		// The rename commits the rows and only then shows the table.
		return s.exec(context.WithoutCancel(ctx), fmt.Sprintf("alter table %s rename to %s", s.quotedTable(), s.name.Quote(s.dialect.SQL)))
	})
	return count, err
}

// create makes the missing table; under a hidden name where a rollback would not remove it.
func (s *sink) create(ctx context.Context, l *layout) (err error) {
	name := s.name
	if s.dialect.CommitsDDL {
		name.Table = scratchName("new")
	}
	if s.table, err = s.createTable(ctx, name, l.stored(), l.keyNames()); err != nil {
		return err
	}
	for i := range l.columns {
		l.columns[i].column, l.columns[i].role = s.table.Columns[i], existing
	}
	return nil
}

// createTable returns the new table as the database understood it.
func (s *sink) createTable(ctx context.Context, name Name, columns rows.Schema, key []string) (*Table, error) {
	var parts []string
	for _, column := range columns {
		parts = append(parts, s.declaration(column))
	}
	if len(key) > 0 {
		parts = append(parts, "primary key ("+s.dialect.SQL.QuoteNames(key)+")")
	}
	quoted := name.Quote(s.dialect.SQL)
	kind, undo := "table", "drop table "+quoted
	if name.Temporary {
		kind, undo = "temporary table", ""
	}
	if err := s.define(ctx, fmt.Sprintf("create %s %s (%s)", kind, quoted, strings.Join(parts, ", ")), undo); err != nil {
		return nil, err
	}
	table, err := s.conn.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	if table == nil || !slices.Equal(table.Columns.Names(), columns.Names()) {
		return nil, errors.New("the database did not keep the table's or a column's name as given; it may be too long")
	}
	return table, nil
}

func (s *sink) declaration(column rows.Column) string {
	return s.dialect.SQL.QuoteName(column.Name) + " " + column.Native.Type
}

func scratchName(purpose string) string {
	return "_etl_" + purpose + "_" + strings.ToLower(rand.Text()[:12])
}

func (s *sink) quotedTable() string { return s.table.Name.Quote(s.dialect.SQL) }

// needsStage reports whether the rows must all have arrived before the table
// is touched: to join on them, to look for duplicates that no constraint would
// catch, or because altering a table waits for a source that is reading it.
func (s *sink) needsStage(l *layout) bool {
	return s.mode == datasource.Upsert || s.mode == datasource.Delete || l.sort >= 0 ||
		len(l.key) > 0 && !slices.Equal(l.keyNames(), s.table.PrimaryKey) ||
		len(l.schema(added)) > 0
}

func (s *sink) writeDirect(ctx context.Context, l *layout, in rows.Stream) (int64, error) {
	into := &Table{Name: s.table.Name, Columns: l.stored(), PrimaryKey: s.table.PrimaryKey}
	in, err := s.fit(l, in, into.Columns)
	if err != nil {
		return 0, err
	}
	if overwriter, ok := s.conn.(Overwriter); ok && s.mode == datasource.Overwrite {
		return overwriter.Overwrite(ctx, into, in, s.env.Meter)
	}
	if err := s.deleteOld(ctx, l); err != nil {
		return 0, err
	}
	return s.conn.Load(ctx, into, in, s.env.Meter)
}

// deleteOld removes the rows that an overwrite or a replace supersedes.
func (s *sink) deleteOld(ctx context.Context, l *layout) error {
	switch s.mode {
	case datasource.Overwrite:
		return s.exec(ctx, "delete from "+s.quotedTable())
	case datasource.Replace:
		return s.exec(ctx, "delete from "+s.quotedTable()+" where "+s.inWindow(l.columns[l.window].column))
	default:
		return nil
	}
}

// fit converts in to the types of columns, and checks its keys and its window.
func (s *sink) fit(l *layout, in rows.Stream, columns rows.Schema) (rows.Stream, error) {
	types := make([]rows.Type, len(columns))
	for i, column := range columns {
		types[i] = column.Type
		l.columns[i].column.Type = column.Type
	}
	in, err := rows.Convert(in, types, s.env.Zone)
	if err != nil {
		return nil, err
	}
	if len(l.key) > 0 {
		in = refuseNullKeys(in, l.key)
	}
	if l.window >= 0 {
		return keepToWindow(in, l.window, s.env.Window, s.env.Zone)
	}
	return in, nil
}

func refuseNullKeys(in rows.Stream, key []int) rows.Stream {
	return rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
		for _, column := range key {
			values := batch.Column(column)
			for row := 0; values.NullN() > 0 && row < values.Len(); row++ {
				if values.IsNull(row) {
					return nil, &rows.ValueError{Row: first + int64(row), Column: in.Schema()[column].Name, Err: errors.New("a key cannot be NULL")}
				}
			}
		}
		return batch, nil
	})
}
