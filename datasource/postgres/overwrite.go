package postgres

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// foreignKeys are those that refer to a table or its children, or to the tables under a view.
const foreignKeys = `with recursive tree (oid) as (
		select %[1]s::oid union select child from tree, lateral (
			select inhrelid from pg_catalog.pg_inherits where inhparent = tree.oid
			union all select refobjid from pg_catalog.pg_rewrite r join pg_catalog.pg_depend d on d.classid = r.tableoid and d.objid = r.oid
			where ev_class = tree.oid and ev_type = '1' and refclassid = 'pg_catalog.pg_class'::regclass) as below (child)),
	keys as (select conrelid, conrelid in (table tree) as within, confdeltype in ('c', 'n', 'd') as acts
		from pg_catalog.pg_constraint where confrelid in (table tree)) `

// windowQuery finds a table that deleting some rows would change, if only in its other rows.
const windowQuery = foreignKeys + `select (select conrelid::regclass from keys where acts limit 1)`

// overwriteQuery finds another table that a delete would change, whether TRUNCATE
// is allowed and means the same as DELETE (8 in tgtype is "on delete", which
// foreign keys use too), and whether other tables refer to this one. A foreign key
// within the table that acts on a delete rules out deleting and inserting at once.
const overwriteQuery = foreignKeys + `select (select conrelid::regclass from keys where acts and not within limit 1),
	relkind = 'r' and not relhassubclass and not relhasrules and pg_catalog.has_table_privilege(c.oid, 'truncate')
		and not exists (select from pg_catalog.pg_trigger where tgrelid = c.oid and tgtype & 8 <> 0)
		and not exists (select from pg_catalog.pg_locks where locktype = 'advisory' and classid = %[2]d and objid = %[3]d),
	exists (select from keys where not within) and not exists (select from keys where acts)
	from pg_catalog.pg_class c where oid = %[1]s`

// removal is what matters about removing all rows of a table.
type removal struct{ truncatable, referenced bool }

// reserve precedes every removal of old rows. It holds off the writers whose
// rows would escape it, and refuses one that would reach other rows.
func (s *session) reserve(ctx context.Context, old relational.Superseded) (removal, error) {
	oid := tableOID(old.Table)
	var query string
	if old.Condition != "" {
		query = lockStatement(old.Locks()) + "; " + fmt.Sprintf(windowQuery, oid)
	} else {
		kind, err := s.ask(ctx, "select relkind = 'f' from pg_catalog.pg_class where oid = "+oid)
		if err != nil {
			return removal{}, err
		}
		// A foreign table has no lock to take.
		if query = fmt.Sprintf(overwriteQuery, oid, hiddenReadsClass, hiddenReadsID); len(kind) == 0 || kind[0][0] != "t" {
			query = "lock table " + old.Table.Quote(sql.Postgres) + " in share row exclusive mode; " + query
		}
	}
	found, err := s.ask(ctx, query)
	if err != nil {
		return removal{}, err
	}
	if child := found[0][0]; child != "" {
		return removal{}, relational.CascadeError(child)
	}
	if err := s.RefuseProtected(ctx, old.Table, "delete", old.Condition); err != nil || old.Condition != "" {
		return removal{}, err
	}
	return removal{truncatable: found[0][1] == "t", referenced: found[0][2] == "t"}, nil
}

// Clear implements relational.Conn.
func (s *session) Clear(ctx context.Context, old relational.Superseded) error {
	if _, err := s.reserve(ctx, old); err != nil {
		return err
	}
	return s.run(ctx, old.Delete(old.Table.Quote(sql.Postgres)))
}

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
	facts, err := s.reserve(ctx, relational.Superseded{Table: into.Name})
	switch {
	case err != nil:
		return 0, err
	case facts.referenced:
		// Foreign keys are checked when a statement ends, by when the new rows are in.
		// Counting the deleted rows first makes room for their keys.
		return l.throughStage(ctx, "with gone as (delete from "+l.table+" returning 1)", "where (select count(*) from gone) >= 0")
	case facts.truncatable && !l.staged:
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
