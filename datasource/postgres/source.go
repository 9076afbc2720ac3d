package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const beginRead = "begin isolation level repeatable read, read only; "

type source struct {
	relational.ServerKeys
	relational.ReadKeys
	relational.PartitionKeys
}

func (s *source) Validate(datasource.WriteMode) error { return s.Check() }

func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	query, err := s.Query(read, sql.Postgres, "")
	if err != nil {
		return nil, err
	}
	server, err := findServer(env, s.ServerKeys)
	if err != nil {
		return nil, err
	}
	session, err := server.connect(ctx)
	if err != nil {
		return nil, err
	}
	r := &reader{env: env, server: server, session: session, query: query}
	opened, err := r.open(ctx, env, s.PartitionKeys)
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return opened, nil
}

// reader is one query in a read-only transaction.
type reader struct {
	env     *datasource.Env
	server  server
	session *session
	query   string
	fields  []field
	// split is nil where one connection reads everything.
	split *split
}

func (r *reader) open(ctx context.Context, env *datasource.Env, keys relational.PartitionKeys) (_ rows.Stream, err error) {
	if err := r.session.run(ctx, beginRead+transactionSettings); err != nil {
		return nil, err
	}
	if r.fields, err = r.session.fields(ctx, r.query); err != nil {
		return nil, err
	}
	words := keywords(r.query)
	if len(r.fields) == 0 || len(words) == 0 {
		return nil, relational.ErrChangesData
	}
	schema, err := r.session.schema(ctx, r.fields)
	if err != nil {
		return nil, err
	}
	switch words[0] {
	case "select", "with", "values", "table":
	case "show", "explain": // which COPY cannot wrap
		return rows.Generate(ctx, schema, func(ctx context.Context, emit rows.Emit) error {
			return r.finish(ctx, r.session.fetch(ctx, r.query, r.fields, newBatcher(r.fields, schema, emit, new(atomic.Int64))))
		}, r.session.Close), nil
	default:
		return nil, relational.ErrChangesData
	}
	plan, err := r.session.plan(ctx, r.query)
	if err != nil {
		return nil, err
	}
	if r.split, err = newSplit(keys, schema); err != nil {
		return nil, err
	}
	if why := whyOneReader(plan, words); r.split != nil && why != "" {
		env.Log.Warn("reading the query on one connection in spite of partitionColumn, because " + why)
		r.split = nil
	}
	return newStream(ctx, r, schema), nil
}

// finish lets go of the transaction's locks after a read that ended in err.
func (r *reader) finish(ctx context.Context, err error) error {
	switch {
	case hasCode(err, codeReadOnly):
		return fmt.Errorf("%w: %w", relational.ErrChangesData, err)
	case err != nil:
		return err
	}
	return r.session.run(ctx, "rollback")
}

// read passes every row to a sink, of which it makes one for each connection.
// With asText, the types that have no codec come as their text.
func (r *reader) read(ctx context.Context, asText bool, newSink func() rowSink) error {
	query := r.query
	if r.split != nil || asText && slices.ContainsFunc(r.fields, func(f field) bool { return f.asText }) {
		query = "select " + r.selectList(asText) + " from " + r.subquery()
	}
	if r.split == nil {
		return r.finish(ctx, r.session.copyOut(ctx, query, len(r.fields), newSink()))
	}
	return r.finish(ctx, r.readParts(ctx, query, newSink))
}

// alias names a column of subquery by its position, since a result's own names may repeat.
func alias(column int) string { return fmt.Sprint("c", column) }

func (r *reader) subquery() string {
	names := make([]string, len(r.fields))
	for i := range names {
		names[i] = alias(i)
	}
	return "(\n" + r.query + "\n) as q (" + strings.Join(names, ", ") + ")"
}

func (r *reader) selectList(asText bool) string {
	items := make([]string, len(r.fields))
	for i, f := range r.fields {
		switch items[i] = alias(i); {
		case !asText || !f.asText:
		case f.oid == pgtype.InetOID: // whose cast adds /32 to a host's address
			items[i] = "pg_catalog.abbrev(" + items[i] + ")"
		default:
			items[i] += "::text"
		}
	}
	return strings.Join(items, ", ")
}
