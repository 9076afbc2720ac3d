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

// write stores in and its receipt in one transaction.
func (s *Sink) write(ctx context.Context, in rows.Stream) (count int64, err error) {
	s.sweep(ctx)
	in, cleanUp, err := s.land(ctx, in)
	if err != nil {
		return 0, err
	}
	defer cleanUp()
	var left []string
	if s.table == nil {
		if left, err = s.leftReceipts(ctx); err != nil {
			return 0, err
		}
	}
	err = s.transactOnce(ctx, func() error {
		if err := s.awaitCreator(ctx); err != nil {
			return err
		}
		if s.created = s.table == nil; s.created {
			s.void = left
		}
		if err := s.claim(ctx); err != nil {
			return err
		}
		if count, err = s.store(ctx, in); err != nil {
			return err
		}
		if err := s.record(ctx, count); err != nil || s.hidden == "" {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		// The rename commits the rows and only then shows the table.
		return s.commit(ctx, fmt.Sprintf("alter table %s rename to %s", s.quotedTable(), s.name.Quote(s.dialect.SQL)))
	})
	return count, err
}

// awaitCreator lets one write at a time find the table missing.
func (s *Sink) awaitCreator(ctx context.Context) (err error) {
	if s.table != nil {
		return nil
	}
	if err := s.lock(ctx, LockOn("create", s.shelf.name.Schema, strings.ToLower(s.name.Table))); err != nil {
		return err
	}
	s.table, err = s.conn.Describe(ctx, s.name)
	return err
}

func (s *Sink) store(ctx context.Context, in rows.Stream) (int64, error) {
	l, err := s.match(in.Schema())
	if err == nil && s.created {
		err = s.create(ctx, l, in.Schema())
	}
	if err == nil && s.mode == datasource.SCD2 {
		l.history, err = s.findHistory(l, in.Schema())
	}
	if err != nil {
		return 0, err
	}
	if in = rows.Select(in, l.sources()); s.needsStage(l) {
		return s.writeStaged(ctx, l, in)
	}
	return s.writeDirect(ctx, l, in)
}

// create makes the missing table; under a hidden name where a rollback would not remove it.
func (s *Sink) create(ctx context.Context, l *layout, result rows.Schema) (err error) {
	name, columns, key := s.name, l.stored(), l.keyNames()
	if s.mode == datasource.SCD2 {
		own, err := s.historyColumns(result)
		if err != nil {
			return err
		}
		columns, key = append(columns, own...), append(key, s.keys.ValidFrom)
	}
	if s.dialect.CommitsDDL {
		s.hidden = scratchName(HiddenPrefix)
		name = Name{Schema: s.shelf.name.Schema, Table: s.hidden}
		if err := s.lock(ctx, HiddenLock(name)); err != nil {
			return err
		}
	}
	if s.table, err = s.createTable(ctx, name, columns, key); err != nil {
		return err
	}
	for i := range l.columns {
		l.columns[i].column, l.columns[i].role = s.table.Columns[i], existing
	}
	return nil
}

// createTable returns the new table as the database understood it.
func (s *Sink) createTable(ctx context.Context, name Name, columns rows.Schema, key []string, indexes ...string) (*Table, error) {
	var parts []string
	for _, column := range columns {
		parts = append(parts, s.declaration(column))
	}
	if len(key) > 0 {
		parts = append(parts, "primary key ("+s.dialect.SQL.QuoteNames(key)+")")
	}
	parts = append(parts, indexes...)
	quoted := name.Quote(s.dialect.SQL)
	kind := "table"
	if name.Temporary {
		kind = "temporary table"
	}
	if err := s.define(ctx, fmt.Sprintf("create %s %s (%s)", kind, quoted, strings.Join(parts, ", ")), ""); err != nil {
		return nil, err
	}
	table, err := s.conn.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	if table != nil {
		// MySQL may add a hidden key.
		table.Columns = slices.DeleteFunc(table.Columns, func(c rows.Column) bool { return columns.Index(c.Name) < 0 })
	}
	if table == nil || !slices.Equal(table.Columns.Names(), columns.Names()) {
		return nil, errors.New("the database did not keep the table's or a column's name as given; it may be too long")
	}
	return table, nil
}

func (s *Sink) declaration(column rows.Column) string {
	return s.dialect.SQL.QuoteName(column.Name) + " " + column.Native.Type
}

func scratchName(prefix string) string {
	return prefix + strings.ToLower(rand.Text()[:12])
}

func (s *Sink) quotedTable() string { return s.table.Name.Quote(s.dialect.SQL) }

// needsStage reports whether the rows must all have arrived before the table
// is touched: to join on them, to look for duplicates that no constraint would
// catch, or because altering a table waits for a source that is reading it.
func (s *Sink) needsStage(l *layout) bool {
	return s.joinsOnKey() || l.sort >= 0 ||
		len(l.key) > 0 && !slices.Equal(l.keyNames(), s.table.PrimaryKey) ||
		len(l.schema(added)) > 0
}

func (s *Sink) joinsOnKey() bool {
	return s.mode == datasource.Upsert || s.mode == datasource.Delete || s.mode == datasource.SCD2
}

func (s *Sink) writeDirect(ctx context.Context, l *layout, in rows.Stream) (int64, error) {
	into := &Table{Name: s.table.Name, Columns: l.stored(), PrimaryKey: s.table.PrimaryKey}
	in, err := s.fit(l, in, into.Columns)
	if err != nil {
		return 0, err
	}
	if query, ok := s.landedAs(l); ok && s.mode == datasource.Overwrite {
		return s.loadLanded(ctx, into, query, true)
	}
	if overwriter, ok := s.conn.(Overwriter); ok && s.mode == datasource.Overwrite {
		return overwriter.Overwrite(ctx, into, in, s.env.Meter)
	}
	if err := s.deleteOld(ctx, l); err != nil {
		return 0, err
	}
	return s.load(ctx, l, into, in)
}

// deleteOld removes the rows that an overwrite or a replace supersedes.
func (s *Sink) deleteOld(ctx context.Context, l *layout) error {
	if s.created || s.mode != datasource.Overwrite && s.mode != datasource.Replace {
		return nil
	}
	old := Superseded{Table: s.table.Name}
	if s.mode == datasource.Replace {
		old.Condition, old.Column = s.inWindow(l.columns[l.window].column), l.columns[l.window].column.Name
		old.Window = datasource.Window{Start: s.env.Window.Start.In(s.env.Zone), End: s.env.Window.End.In(s.env.Zone)}
	}
	return s.conn.Clear(ctx, old)
}

// fit converts in to the types of columns, and checks its window.
func (s *Sink) fit(l *layout, in rows.Stream, columns rows.Schema) (rows.Stream, error) {
	types := make([]rows.Type, len(columns))
	for i, column := range columns {
		types[i] = column.Type
		l.columns[i].column.Type = column.Type
	}
	in, err := rows.Convert(in, types, s.env.Zone)
	if err != nil {
		return nil, err
	}
	if l.window >= 0 {
		return keepToWindow(in, l.window, s.env.Window, s.env.Zone)
	}
	return in, nil
}

// refuseNulls stands in for the constraints that a staging table lacks.
func refuseNulls(in rows.Stream, columns []int, why string) rows.Stream {
	if len(columns) == 0 {
		return in
	}
	return rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
		for _, column := range columns {
			values := batch.Column(column)
			for row := 0; values.NullN() > 0 && row < values.Len(); row++ {
				if values.IsNull(row) {
					return nil, &rows.ValueError{Row: first + int64(row), Column: in.Schema()[column].Name, Err: errors.New(why)}
				}
			}
		}
		return batch, nil
	})
}
