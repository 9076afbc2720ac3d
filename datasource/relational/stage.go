package relational

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// writeStaged loads in into a temporary table and applies it from there.
func (s *Sink) writeStaged(ctx context.Context, l *layout, in rows.Stream) (int64, error) {
	table, err := s.createTable(ctx, Name{Table: scratchName("_etl_stage_"), Temporary: true}, l.all(), nil)
	if err != nil {
		return 0, err
	}
	if in, err = s.fit(l, in, table.Columns); err != nil {
		return 0, err
	}
	count, err := s.conn.Load(ctx, table, refuseNullKeys(in, l.key), s.env.Meter)
	if err != nil {
		return 0, err
	}
	stage := table.Name.Quote(s.dialect.SQL)
	if err := s.prepare(ctx, l, stage); err != nil {
		return 0, err
	}
	winners, err := s.onePerKey(ctx, l, stage)
	if err != nil {
		return 0, err
	}
	if err := s.addColumns(ctx, l.schema(added)); err != nil {
		return 0, err
	}
	if err := s.deleteOld(ctx, l); err != nil {
		return 0, err
	}
	if s.mode == datasource.Upsert || s.mode == datasource.Delete {
		// Two at once could each find a key missing, or lock rows in opposite orders.
		if err := s.lock(ctx, LockOn("keys", s.table.Name.Schema, s.table.Name.Table)); err != nil {
			return 0, err
		}
	}
	statements := s.applyStatements(l, winners)
	if !s.dialect.CommitsDDL {
		// A pooler may hand this session to someone else after the commit.
		statements = append(statements, "drop table "+stage)
	}
	for _, statement := range statements {
		if err := s.exec(ctx, statement); err != nil {
			return 0, err
		}
	}
	return count, nil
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

// applyStatements move the rows of source, a FROM item, into the table.
//
// An upsert is an update and an insert, not the database's own: those match on
// any unique index, or demand every NOT NULL column even of a row that exists.
func (s *Sink) applyStatements(l *layout, source string) []string {
	dialect, table := s.dialect.SQL, s.quotedTable()
	key := l.keyNames()
	var matches, assignments []string
	for _, name := range l.stored().Names() {
		column := dialect.QuoteName(name)
		switch {
		case slices.Contains(key, name):
			matches = append(matches, "t."+column+" = s."+column)
		case s.dialect.UpdateJoins:
			assignments = append(assignments, "t."+column+" = s."+column)
		default:
			assignments = append(assignments, column+" = s."+column)
		}
	}
	match, set := strings.Join(matches, " and "), strings.Join(assignments, ", ")
	columns := dialect.QuoteNames(l.stored().Names())
	insert := fmt.Sprintf("insert into %s (%s) %s select %s from %s as s", table, columns, s.dialect.InsertOption, columns, source)
	insertNew := fmt.Sprintf("%s where not exists (select 1 from %s as t where %s)", insert, table, match)

	switch {
	case s.mode == datasource.Delete && s.dialect.UpdateJoins:
		// MySQL resolves the alias of a joined delete in the default database, which there may not be.
		return []string{fmt.Sprintf("delete %s from %s join %s as s using (%s)", table, table, source, columns)}
	case s.mode == datasource.Delete:
		return []string{fmt.Sprintf("delete from %s where (%s) in (select %s from %s as s)", table, columns, columns, source)}
	case s.mode != datasource.Upsert:
		return []string{insert}
	case set == "":
		return []string{insertNew}
	case s.dialect.UpdateJoins:
		return []string{fmt.Sprintf("update %s as t join %s as s on %s set %s", table, source, match, set), insertNew}
	default:
		return []string{fmt.Sprintf("update %s as t set %s from %s as s where %s", table, set, source, match), insertNew}
	}
}
