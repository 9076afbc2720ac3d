package metastore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

const deltaFormat = "delta"

type sink struct {
	Catalog
	datasource.TableWrite
	env *datasource.Env
	// table is nil while there is none.
	table   *table
	receipt *datasource.Receipt
}

var _ datasource.ReceiptKeeper = (*sink)(nil)

// Open implements datasource.Catalog. A table that is missing fails only the
// write, since an earlier step may yet create it when its receipts are asked for.
func (c Catalog) Open(ctx context.Context, env *datasource.Env, write datasource.TableWrite) (datasource.Sink, error) {
	s := &sink{Catalog: c, TableWrite: write, env: env}
	return s, s.inTurn(ctx, func() error { return s.refresh(ctx) })
}

// turns has a channel for each table, by its name in lower case. Spark's writers of one folder remove each other's files.
var turns sync.Map

// inTurn runs work while no other window of this process writes the table.
func (s *sink) inTurn(ctx context.Context, work func() error) error {
	found, _ := turns.LoadOrStore(strings.ToLower(s.Name.String()), make(chan struct{}, 1))
	turn := found.(chan struct{})
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
		return work()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *sink) refresh(ctx context.Context) (err error) {
	if s.table, err = s.find(ctx, s.Name); errors.Is(err, datasource.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	return s.repair(ctx, s.table)
}

func (s *sink) Declared() rows.Schema {
	if s.table == nil {
		return nil
	}
	return s.table.Columns
}

func (s *sink) Close() error { return nil }

func (s *sink) Issue(receipt datasource.Receipt) { s.receipt = &receipt }

func (s *sink) Receipts(ctx context.Context, like datasource.Receipt) ([]datasource.Receipt, error) {
	if s.table == nil {
		return nil, nil
	}
	shelf, err := s.shelfOf(ctx, s.table)
	if err != nil {
		return nil, err
	}
	return shelf.find(ctx, like)
}

func (s *sink) Forget(ctx context.Context, series string, from, to time.Time) (int64, error) {
	if s.table == nil {
		return 0, nil
	}
	shelf, err := s.shelfOf(ctx, s.table)
	if err != nil {
		return 0, err
	}
	return shelf.forget(ctx, series, from, to)
}

func (s *sink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	count, err := s.write(ctx, in)
	if err != nil {
		return 0, fmt.Errorf("writing %s: %w", s.Name, err)
	}
	s.env.Meter.Add(count)
	return count, nil
}

// write computes the rows before it touches the table, which they may come from.
func (s *sink) write(ctx context.Context, in rows.Stream) (int64, error) {
	// The step's own SQL may have created or altered the table.
	if err := s.inTurn(ctx, func() error { return s.refresh(ctx) }); err != nil {
		return 0, err
	}
	fresh, err := s.fit(ctx, in)
	if err != nil {
		return 0, err
	}
	defer fresh.Close(ctx)
	return fresh.Count, s.inTurn(ctx, func() error {
		created, err := s.define(ctx, fresh.columns)
		if err != nil {
			return err
		}
		if err = s.store(ctx, fresh, created); err != nil && created {
			s.undefine(ctx)
		}
		return err
	})
}

// undefine drops the table that a failed write has created, unless it has got rows.
func (s *sink) undefine(ctx context.Context) {
	ctx, cancel := offload.Lasting(ctx)
	defer cancel()
	if found, err := s.lookup(ctx, "select 1 from %s limit 1", quoted(s.Name)); err == nil && len(found) == 0 {
		_ = s.exec(ctx, "drop table %s purge", quoted(s.Name)) // An empty one is in no write's way.
	}
}

// define gives the table the columns that it lacks, and reports whether it had to create it.
func (s *sink) define(ctx context.Context, columns rows.Schema) (created bool, err error) {
	var declarations []string
	for _, column := range columns[len(s.Declared()):] {
		declarations = append(declarations, sql.Spark.QuoteName(column.Name)+" "+cluster.TypeName(column.Type))
	}
	switch list := strings.Join(declarations, ", "); {
	case list == "":
		return false, nil
	case s.table != nil:
		err = s.exec(ctx, "alter table %s add columns (%s)", quoted(s.Name), list)
	default:
		err = s.create(ctx, list)
		created = err == nil
	}
	if err == nil || isClass(err, "TABLE_OR_VIEW_ALREADY_EXISTS") || isClass(err, "COLUMN_ALREADY_EXISTS") { // by another window
		s.table, err = s.find(ctx, s.Name)
	}
	if err == nil && (len(columns) != len(s.table.Columns) || slices.ContainsFunc(columns, func(column rows.Column) bool {
		at := s.table.Columns.Index(column.Name)
		return at < 0 || !s.table.Columns[at].Type.Equal(column.Type)
	})) {
		err = errors.New("another write has meanwhile given the table other columns; run the job again")
	}
	return created, err
}

func (s *sink) create(ctx context.Context, columns string) error {
	format, partitions := "parquet", ""
	if s.Delta {
		format = deltaFormat
	}
	if len(s.PartitionBy) > 0 {
		partitions = "partitioned by (" + sql.Spark.QuoteNames(s.PartitionBy) + ")"
	}
	create := func() error {
		return s.exec(ctx, "create table %s (%s) using %s %s", quoted(s.Name), columns, format, partitions)
	}
	err := create()
	if isClass(err, "SCHEMA_NOT_FOUND") {
		if err = s.exec(ctx, "create database if not exists %s", sql.Spark.QuoteName(s.Name.Database)); err == nil {
			err = create()
		}
	}
	if isClass(err, "DATA_SOURCE_NOT_FOUND") {
		return errors.New("the cluster does not have Delta Lake; install it there, or use target=hive")
	}
	return err
}

func (s *sink) store(ctx context.Context, fresh *fitted, created bool) error {
	query, stored := fresh.query(s.table.Columns), fresh.Count
	if err := s.ensureExact(ctx, s.table, query); err != nil {
		return err
	}
	if s.Mode == datasource.MergeWrite {
		merged, err := s.merge(ctx, query)
		if err != nil {
			return err
		}
		defer merged.Close(ctx)
		query, stored = "table "+merged.View, merged.Count
	}
	ticket := s.cluster.NewTicket()
	if s.receipt == nil {
		return s.publish(ctx, ticket, stored, query, created)
	}
	shelf, err := s.shelfOf(ctx, s.table)
	if err != nil {
		return err
	}
	s.receipt.Rows = fresh.Count
	record, err := shelf.begin(ctx, ticket, attempt{Receipt: *s.receipt, Stored: stored})
	if err != nil {
		return err
	}
	// After a failure the record stays, and the next attempt finds out what has happened.
	if err := s.publish(ctx, ticket, stored, query, created); err != nil {
		return err
	}
	ctx, cancel := offload.Lasting(ctx)
	defer cancel()
	if err := shelf.finish(ctx, record); err != nil {
		s.env.Log.Warn("the rows are written, but their receipt is not marked as done; a retry looks at the table's files", "error", err)
	}
	return nil
}

func (s *sink) publish(ctx context.Context, ticket sql.Ticket, count int64, query string, created bool) error {
	overwrites := s.Mode != datasource.Append
	switch {
	case count == 0 && (!overwrites || len(s.table.PartitionBy) > 0):
		return nil
	case overwrites && !created && s.table.needsCopy():
		return s.overwriteWhole(ctx, s.table, ticket, count, query)
	}
	if err := s.insert(ctx, s.table, ticket, ticket, overwrites, query); err != nil || overwrites {
		return err
	}
	// Hadoop does not notice when another program's append removes our files before they are committed.
	found, err := s.trace(context.WithoutCancel(ctx), s.table, ticket, count, 0)
	if found == someFiles || found == noFiles {
		return fmt.Errorf("%s; another program has written the table at the same time", found)
	}
	return err
}

// merge returns the rows of fresh, a query, with those that stay in their partitions.
func (s *sink) merge(ctx context.Context, fresh string) (*offload.Pinned, error) {
	condition, err := s.Replaces()
	if err != nil {
		return nil, err
	}
	kept := fmt.Sprintf("select * from %s as %s where not coalesce(%s, false)", quoted(s.Name), sql.Spark.QuoteName(s.Name.Table), condition)
	var equal []string
	for _, name := range s.table.PartitionBy {
		value := "fresh." + sql.Spark.QuoteName(name)
		if s.table.Columns[s.table.Columns.Index(name)].Type.Kind == rows.Text {
			value = "nullif(" + value + ", '')" // which is its partition
		}
		equal = append(equal, "kept."+sql.Spark.QuoteName(name)+" <=> "+value)
	}
	if equal != nil {
		kept = fmt.Sprintf("select * from (%s) as kept left semi join (select distinct %s from (%s)) as fresh on %s",
			kept, sql.Spark.QuoteNames(s.table.PartitionBy), fresh, strings.Join(equal, " and "))
	}
	all, err := offload.Query(ctx, s.cluster, kept+" union all "+fresh)
	if err != nil {
		return nil, fmt.Errorf("mergewrite applies the condition %q to the table's own columns: %w", condition, err)
	}
	defer all.Close()
	return offload.Pin(ctx, s.cluster, all)
}
