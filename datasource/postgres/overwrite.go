package postgres

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

// overwriteQuery finds whether TRUNCATE is allowed and means the same as DELETE
// (8 in tgtype is "on delete", which foreign keys use too), whether other tables
// refer to this one, and one of them that a delete would change. A foreign key
// within the table that acts on a delete rules out deleting and inserting at once.
const overwriteQuery = `with recursive tree (oid) as (
		select %[1]s::oid union select inhrelid from pg_catalog.pg_inherits join tree on inhparent = tree.oid),
	keys as (select conrelid, conrelid in (table tree) as within, confdeltype in ('c', 'n', 'd') as acts
		from pg_catalog.pg_constraint where confrelid in (table tree))
	select relkind = 'r' and not relhassubclass and not relhasrules and pg_catalog.has_table_privilege(c.oid, 'truncate')
		and not exists (select from pg_catalog.pg_trigger where tgrelid = c.oid and tgtype & 8 <> 0)
		and not exists (select from pg_catalog.pg_locks where locktype = 'advisory' and classid = %[2]d and objid = %[3]d),
	exists (select from keys where not within) and not exists (select from keys where acts),
	(select conrelid::regclass from keys where acts and not within limit 1)
	from pg_catalog.pg_class c where oid = %[1]s`

// Overwrite implements relational.Overwriter.
//
// The quick way is TRUNCATE and COPY FREEZE. Readers wait for it, and even one
// with an older snapshot then sees the frozen rows, never an empty table.
// Otherwise the rows are deleted, and readers go on seeing the old ones.
func (s *session) Overwrite(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (int64, error) {
	l, err := s.prepareLoad(ctx, into, in, meter)
	if err != nil {
		return 0, err
	}
	// If the source reads this table, it has to hold its lock before we try for
	// ours. Our own stream does from the moment it is opened.
	if l.passthrough == nil {
		if l.in, _, err = rows.Peek(in); err != nil {
			return 0, err
		}
	}
	// Another writer's rows would escape the delete. A foreign table has no lock to take.
	lock := ""
	if l.kind != "f" {
		lock = "lock table " + l.table + " in share row exclusive mode; "
	}
	facts, err := s.ask(ctx, lock+fmt.Sprintf(overwriteQuery, l.oid, hiddenReadsClass, hiddenReadsID))
	if err != nil {
		return 0, err
	}
	switch truncatable, referenced, cascade := facts[0][0] == "t", facts[0][1] == "t", facts[0][2]; {
	case cascade != "":
		return 0, fmt.Errorf("overwriting it would delete or change rows of %s, through the ON DELETE action of a foreign key; use writeMode=upsert", cascade)
	case referenced:
		// Foreign keys are checked when a statement ends, by when the new rows are in.
		// Counting the deleted rows first makes room for their keys.
		return l.throughStage(ctx, "with gone as (delete from "+l.table+" returning 1)", "where (select count(*) from gone) >= 0")
	case truncatable && !l.staged:
		err := s.run(ctx, "savepoint etl; lock table "+l.table+" in access exclusive mode nowait; release etl; truncate "+l.table)
		if err == nil {
			return l.copyInto(ctx, l.table, ", freeze")
		}
		if !hasCode(err, codeLockNotAvailable) {
			return 0, err
		}
		if err := s.run(ctx, "rollback to etl; release etl"); err != nil {
			return 0, err
		}
	}
	if err := s.run(ctx, "delete from "+l.table); err != nil {
		return 0, err
	}
	return l.append(ctx)
}
