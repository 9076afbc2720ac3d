package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

// maxReaders keeps one step from using up the server's connections.
const maxReaders = 16

// split cuts a query into ranges of one column.
type split struct {
	relational.PartitionKeys
	column string
	axis   axis
}

// axis is the SQL for dividing the range of one kind of column.
type axis struct {
	// bounds is the type of lo and hi, and cut the expression for the point at the fraction f between them.
	bounds, cut string
	// cuts is the type of that point, by which an index on the column can be searched.
	cuts string
}

func axisOf(kind rows.Kind) (axis, bool) {
	const between = "lo + (hi - lo) * f"
	switch kind {
	case rows.Int16, rows.Int32, rows.Int64, rows.Uint32:
		return axis{bounds: "numeric", cut: "ceil(" + between + ")", cuts: "bigint"}, true
	case rows.Decimal, rows.Numeric:
		return axis{bounds: "numeric", cut: between, cuts: "numeric"}, true
	case rows.Float32, rows.Float64:
		return axis{bounds: "numeric", cut: between, cuts: "float8"}, true
	case rows.Date:
		return axis{bounds: "date", cut: "lo + ceil((hi - lo) * f)::int", cuts: "date"}, true
	case rows.Timestamp, rows.TimestampTZ:
		return axis{bounds: kind.String(), cut: between, cuts: kind.String()}, true
	default:
		return axis{}, false
	}
}

// newSplit returns nil if keys ask for one reader.
func newSplit(keys relational.PartitionKeys, schema rows.Schema) (*split, error) {
	if keys.PartitionColumn == "" {
		return nil, nil
	}
	at := schema.Index(keys.PartitionColumn)
	if at < 0 {
		return nil, fmt.Errorf("partitionColumn %q is not a column of the result%s", keys.PartitionColumn, suggest.Hint(keys.PartitionColumn, schema.Names()))
	}
	axis, ok := axisOf(schema[at].Type.Kind)
	if !ok {
		return nil, fmt.Errorf("partitionColumn %q is of type %s, and has to be a number, date or timestamp", keys.PartitionColumn, schema[at].Type)
	}
	if keys.NumPartitions = min(cmp.Or(keys.NumPartitions, runtime.GOMAXPROCS(0)), maxReaders); keys.NumPartitions == 1 {
		return nil, nil
	}
	column := alias(at)
	if schema[at].Type.Kind == rows.Uint32 {
		column += "::bigint" // an oid has no arithmetic
	}
	return &split{PartitionKeys: keys, column: column, axis: axis}, nil
}

// whyOneReader returns why a query cannot be split, if it cannot. Each part
// runs the whole query, so one that can vary would lose or double rows.
func whyOneReader(p plan, words []string) string {
	if slices.Contains(words, "order") {
		return "it has an ORDER BY"
	}
	if p.unrepeatable != "" {
		return "it might not give each connection the same rows: " + p.unrepeatable
	}
	return ""
}

// conditions returns filters of which each row of from passes exactly one.
// That needs only sorted cuts; the bounds decide no more than the balance.
func (p *split) conditions(ctx context.Context, s *session, from string) ([]string, error) {
	bound := func(given, aggregate string) string {
		if given != "" {
			return sql.Postgres.QuoteString(given) + "::" + p.axis.bounds
		}
		if p.axis.bounds == "numeric" {
			return fmt.Sprintf("(select %s(%s)::numeric from %s)", aggregate, p.column, from)
		}
		return fmt.Sprintf("(select %s(%s) from %s where isfinite(%[2]s))", aggregate, p.column, from)
	}
	// The offset keeps the planner from working a bound out again wherever it is used.
	bounds := "select " + bound(p.LowerBound, "min") + ", " + bound(p.UpperBound, "max") + " offset 0"
	cuts, err := s.ask(ctx, fmt.Sprintf(`select distinct (%s)::%s from (%s) as bounds (lo, hi),
		(select i::numeric / %d from generate_series(1, %[4]d - 1) as i) as fractions (f) where lo < hi order by 1`,
		p.axis.cut, p.axis.cuts, bounds, p.NumPartitions))
	if err != nil {
		return nil, fmt.Errorf("splitting the read between lowerBound and upperBound: %w", err)
	}
	var conditions []string
	above := "true"
	for i, row := range cuts {
		cut := sql.Postgres.QuoteString(row[0]) + "::" + p.axis.cuts
		condition := fmt.Sprintf("%s and %s < %s", above, p.column, cut)
		if i == 0 {
			condition += " or " + p.column + " is null"
		}
		conditions, above = append(conditions, condition), p.column+" >= "+cut
	}
	return append(conditions, above), nil
}

// readParts reads the ranges of query at once, all in the snapshot of the first session.
func (r *reader) readParts(ctx context.Context, query string, newSink func() rowSink) error {
	conditions, err := r.split.conditions(ctx, r.session, r.subquery())
	if err != nil {
		return err
	}
	snapshot, err := r.session.ask(ctx, "select pg_catalog.pg_export_snapshot()")
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.session.copyOut(ctx, query+" where "+conditions[0], len(r.fields), newSink()) })
	for _, condition := range conditions[1:] {
		group.Go(func() error { return r.readPart(ctx, snapshot[0][0], query+" where "+condition, newSink()) })
	}
	return group.Wait()
}

func (r *reader) readPart(ctx context.Context, snapshot, query string, sink rowSink) (err error) {
	s, err := r.server.connect(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	// The first session holds every lock already. If we have to wait, it is behind
	// someone who waits for that session, and the server cannot see the circle.
	if err := s.run(ctx, beginRead+"set transaction snapshot "+sql.Postgres.QuoteString(snapshot)+"; set local lock_timeout = '10s'; "+transactionSettings); err != nil {
		return err
	}
	if err := s.copyOut(ctx, query, len(r.fields), sink); err != nil {
		return err
	}
	return s.run(ctx, "rollback")
}
