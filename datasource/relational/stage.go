package relational

import (
	"context"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// staged is a result that has arrived in a temporary table.
type staged struct {
	// table is quoted, and rows is a FROM item with its rows but for duplicates.
	table, rows string
	count       int64
	// repeatsKey says that some key has more than one row.
	repeatsKey bool
	// temporary are the quoted tables that have been made from it.
	temporary []string
}

// writeStaged loads in into a temporary table and applies it from there.
func (s *Sink) writeStaged(ctx context.Context, l *layout, in rows.Stream) (int64, error) {
	table, err := s.createTable(ctx, Name{Table: scratchName("_etl_stage_"), Temporary: true}, l.all(), nil, s.indexes(l)...)
	if err != nil {
		return 0, err
	}
	if in, err = s.fit(l, in, table.Columns); err != nil {
		return 0, err
	}
	in = refuseNulls(in, l.key, "a key cannot be NULL")
	if l.history != nil && l.history.timed() {
		in = refuseNulls(in, []int{l.sort}, "it says when the version starts, so it cannot be NULL")
	}
	stage := &staged{table: table.Name.Quote(s.dialect.SQL)}
	if stage.count, err = s.load(ctx, l, table, in); err != nil {
		return 0, err
	}
	if err := s.prepare(ctx, l, stage.table); err != nil {
		return 0, err
	}
	if stage.rows, err = s.onePerKey(ctx, l, stage); err != nil {
		return 0, err
	}
	if err := s.addColumns(ctx, l.schema(added)); err != nil {
		return 0, err
	}
	if err := s.deleteOld(ctx, l); err != nil {
		return 0, err
	}
	if s.joinsOnKey() {
		// Two at once could each find a key missing, or lock rows in opposite orders.
		if err := s.lock(ctx, LockOn("keys", s.table.Name.Schema, s.table.Name.Table)); err != nil {
			return 0, err
		}
	}
	if err := s.refuseProtected(ctx, l, stage); err != nil {
		return 0, err
	}
	if err := s.applyStaged(ctx, l, stage); err != nil {
		return 0, err
	}
	return stage.count, s.dropStaged(ctx, stage)
}

// refuseProtected fails if the database would keep a row that the write is to change.
func (s *Sink) refuseProtected(ctx context.Context, l *layout, in *staged) error {
	protector, ok := s.conn.(Protector)
	if !ok || !s.joinsOnKey() {
		return nil
	}
	missing := s.lacks(l, in.table, s.quotedTable())
	verb, condition := "update", "not "+missing
	switch {
	case s.mode == datasource.Delete:
		verb = "delete"
	case s.keys.CloseMissing:
		condition = ""
	case s.rules.DeleteMissing:
		if err := protector.RefuseProtected(ctx, s.table.Name, "delete", missing); err != nil {
			return err
		}
	}
	if s.mode == datasource.Upsert && (s.rules.OnlyNew != "" || len(l.stored()) == len(l.key)) {
		return nil // It updates nothing.
	}
	return protector.RefuseProtected(ctx, s.table.Name, verb, condition)
}

// dropStaged leaves nothing in a session that is used again, by us or through a pooler.
func (s *Sink) dropStaged(ctx context.Context, in *staged) error {
	drop, tables := "drop table ", append(slices.Clone(in.temporary), in.table)
	if s.dialect.CommitsDDL {
		// This form does not commit. The connection drops the table that it has described.
		drop, tables = "drop temporary table ", in.temporary
	}
	for _, table := range tables {
		if err := s.exec(ctx, drop+table); err != nil {
			return err
		}
	}
	return nil
}

// indexes returns what a temporary table's definition needs for joins on the key.
func (s *Sink) indexes(l *layout) (parts []string) {
	if s.dialect.TemporaryKey != "" {
		parts = append(parts, s.dialect.TemporaryKey)
	}
	if s.dialect.Index != nil && len(l.key) > 0 {
		parts = append(parts, s.dialect.Index(l.keyColumns()))
	}
	return parts
}

func (s *Sink) prepare(ctx context.Context, l *layout, stage string) error {
	if s.dialect.Prepare == nil || len(l.key) == 0 {
		return nil
	}
	for _, statement := range s.dialect.Prepare(stage, s.dialect.SQL.QuoteNames(l.keyNames())) {
		if err := s.define(ctx, statement, ""); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sink) addColumns(ctx context.Context, columns rows.Schema) error {
	alter := "alter table " + s.quotedTable()
	for _, column := range columns {
		undo := alter + " drop column " + s.dialect.SQL.QuoteName(column.Name)
		if err := s.define(ctx, alter+" add column "+s.declaration(column), undo); err != nil {
			return err
		}
		s.env.Log.Info("adding a column", "table", s.name.String(), "column", column.Name, "type", column.Native.Type)
	}
	return nil
}

// applyStaged moves the rows into the table.
func (s *Sink) applyStaged(ctx context.Context, l *layout, in *staged) error {
	table, columns := s.quotedTable(), s.dialect.SQL.QuoteNames(l.stored().Names())
	switch {
	case s.mode == datasource.SCD2:
		return l.history.write(ctx, in)
	case s.mode == datasource.Upsert:
		return s.upsert(ctx, l, in)
	case s.mode != datasource.Delete:
		return s.exec(ctx, s.insert(in.rows, "", s.copies(l.stored())))
	case s.dialect.UpdateJoins:
		// MySQL resolves the alias of a joined delete in the default database, which there may not be.
		return s.exec(ctx, fmt.Sprintf("delete %s from %s join %s as s using (%s)", table, table, in.rows, columns))
	default:
		return s.exec(ctx, fmt.Sprintf("delete from %s where (%s) in (select %s from %s as s)", table, columns, columns, in.rows))
	}
}
