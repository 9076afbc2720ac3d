package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// load is one stream on its way into one table.
type load struct {
	session *session
	// table and columns are quoted; oid is an expression.
	table, columns, oid string
	fields              []field
	in                  rows.Stream
	// passthrough is in, if its rows can be forwarded without being decoded.
	passthrough *stream
	// staged says that COPY cannot fill the table itself.
	staged bool
	meter  *rows.Meter
}

// Load implements relational.Conn.
func (s *session) Load(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (int64, error) {
	l, err := s.prepareLoad(ctx, into, in, meter)
	if err != nil {
		return 0, err
	}
	return l.append(ctx)
}

func (s *session) prepareLoad(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (l *load, err error) {
	l = &load{
		session: s, in: in, meter: meter, oid: tableOID(into.Name),
		table: into.Name.Quote(sql.Postgres), columns: sql.Postgres.QuoteNames(into.Columns.Names()),
	}
	// Binary values carry no type, so the types are read again under a lock.
	if l.fields, err = s.fields(ctx, "select "+l.columns+" from "+l.table); err != nil {
		return nil, err
	}
	for i, f := range l.fields {
		if given := in.Schema()[i].Type; !f.rows.Equal(given) {
			return nil, fmt.Errorf("column %q changed from %s to %s while the step was starting; run it again", f.name, given, f.rows)
		}
	}
	// COPY would pass by a rule on inserts, whose ev_type is 3.
	facts, err := s.ask(ctx, `select relkind = 'v' or pg_catalog.row_security_active(oid)
		or exists (select from pg_catalog.pg_rewrite where ev_class = c.oid and ev_type = '3') from pg_catalog.pg_class c where oid = `+l.oid)
	if err != nil {
		return nil, err
	}
	if own, ok := in.(*stream); ok && own.forwardsTo(l.fields) {
		l.passthrough = own
	}
	l.staged = facts[0][0] == "t" || slices.ContainsFunc(l.fields, l.needsCast)
	return l, nil
}

func (l *load) needsCast(f field) bool { return f.asText && l.passthrough == nil }

func (l *load) append(ctx context.Context) (int64, error) {
	if l.staged {
		return l.throughStage(ctx, "", "")
	}
	return l.copyInto(ctx, l.table, "")
}

// copyInto sends every row to table. It counts those sent, not those that the
// server kept there, because a trigger may divert a row to another table.
func (l *load) copyInto(ctx context.Context, table, options string) (count int64, err error) {
	statement := fmt.Sprintf("copy %s (%s) from stdin (format binary%s)", table, l.columns, options)
	err = l.session.copyIn(ctx, statement, func(out *feed) (err error) {
		if l.passthrough != nil {
			count, err = l.passthrough.forward(out, l.meter)
		} else {
			count, err = encodeAll(l.in, l.fields, out, l.meter)
		}
		return err
	})
	return count, err
}
