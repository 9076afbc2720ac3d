package relational

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// upsert is an update and an insert, or a merge. ON CONFLICT and its like match on
// any unique index, or demand every NOT NULL column even of a row that exists.
func (s *Sink) upsert(ctx context.Context, l *layout, in *staged) error {
	table, match := s.quotedTable(), s.sameKey(l, "t")
	if s.rules.DeleteMissing {
		if err := s.guardSnapshot(ctx, in, "1 = 1"); err != nil {
			return err
		}
		if err := s.exec(ctx, "delete from "+table+" where "+s.lacks(l, in.table, table)); err != nil {
			return err
		}
	}
	switch set := s.copies(l.stored(), l.keyNames()...); {
	case s.rules.OnlyNew != "":
		match += " and " + s.isSet(l.stored()[l.stored().Index(s.rules.OnlyNew)])
	case len(set) > 0:
		if merger, ok := s.conn.(Merger); ok {
			if can, err := merger.CanMerge(ctx, s.table.Name); err != nil {
				return err
			} else if can {
				return s.exec(ctx, fmt.Sprintf("merge into %s as t using %s as s on %s when matched %s then update set %s when not matched then insert (%s) %s values (%s)",
					table, in.rows, match, s.onlyChanges(l), s.setList(set), s.dialect.SQL.QuoteNames(l.stored().Names()), s.dialect.InsertOption, s.qualified("s", l.stored())))
			}
		}
		changed, err := s.conn.Exec(ctx, s.update(in.rows, match+s.onlyChanges(l), set))
		// If each key is unique in the table and was found there, none is new.
		if err != nil || changed == in.count && slices.Equal(l.keyNames(), s.table.PrimaryKey) {
			return err
		}
	}
	return s.exec(ctx, s.insert(in.rows, fmt.Sprintf("not exists (select 1 from %s as t where %s)", table, match), s.copies(l.stored())))
}

// onlyChanges is what Rules.OnlyChanges adds to the condition of an update.
func (s *Sink) onlyChanges(l *layout) string {
	if !s.rules.OnlyChanges {
		return ""
	}
	tracked, _ := s.trackedColumns(l) // An upsert has no lists of names to be wrong.
	return fmt.Sprintf(" and not (%s) and (t.%s > s.%[2]s) is not true", s.unchanged(tracked, inTable), s.quoted(l.columns[l.sort].column))
}

// guardSnapshot refuses an empty result while the table has a row that meets condition.
func (s *Sink) guardSnapshot(ctx context.Context, in *staged, condition string) error {
	if in.count > 0 || s.keys.AllowEmpty {
		return nil
	}
	found, err := s.conn.Lookup(ctx, fmt.Sprintf("select 1 from %s as t where %s limit 1", s.quotedTable(), condition))
	if len(found) > 0 {
		return errors.New("the result is meant to be a full snapshot and is empty, which would remove every key; check the source, or set allowEmptySnapshot=true")
	}
	return err
}
