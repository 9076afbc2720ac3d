package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

type sink struct {
	datasource.TableWrite
	env     *datasource.Env
	table   *table
	receipt *datasource.Receipt
}

var _ datasource.ReceiptKeeper = (*sink)(nil)

// Open implements datasource.Catalog. A table that is missing fails only the
// write, since an earlier step may yet create it when its receipts are asked for.
func (w *Warehouse) Open(ctx context.Context, env *datasource.Env, write datasource.TableWrite) (datasource.Sink, error) {
	t, err := w.lookUp(ctx, write.Name)
	if err != nil {
		return nil, err
	}
	return &sink{TableWrite: write, env: env, table: t}, nil
}

func (s *sink) Declared() rows.Schema {
	if !s.table.exists() {
		return nil
	}
	return s.table.schema()
}

func (s *sink) Close() error { return nil }

func (s *sink) Issue(receipt datasource.Receipt) { s.receipt = &receipt }

func (s *sink) Receipts(ctx context.Context, like datasource.Receipt) ([]datasource.Receipt, error) {
	return s.table.folder().Receipts(ctx, like)
}

func (s *sink) Forget(ctx context.Context, series string, from, to time.Time) (int64, error) {
	return s.table.folder().Forget(ctx, series, from, to)
}

func (s *sink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	count, err := s.write(ctx, in)
	if err != nil {
		return 0, fmt.Errorf("writing %s: %w", s.table.name, err)
	}
	return count, nil
}

func (s *sink) write(ctx context.Context, in rows.Stream) (int64, error) {
	// The step's own SQL may have created or altered the table.
	t, err := s.table.warehouse.lookUp(ctx, s.Name)
	if err != nil {
		return 0, err
	}
	w := write{meter: s.env.Meter, receipt: s.receipt, keepsEmpty: !t.exists() || s.Mode == datasource.Overwrite}
	if w.rows, w.define, err = s.fit(t, in); err != nil {
		return 0, err
	}
	if s.Mode == datasource.MergeWrite {
		return s.merge(ctx, t, w)
	}
	if s.Mode == datasource.Overwrite {
		w.obsolete = t.overwrite()
	}
	return t.commit(ctx, w)
}

// fit returns the rows as the table stores them, and its new definition if it needs one.
func (s *sink) fit(t *table, in rows.Stream) (fitted rows.Stream, define *definition, err error) {
	next := t.definition
	switch {
	case t.View != "":
		return nil, nil, fmt.Errorf("%s is a view; name a table", t.name)
	case !t.exists() && !s.Create:
		return nil, nil, fmt.Errorf("%w; create it first, or set createTable=true", t.missing())
	case !t.exists():
		next.PartitionBy, next.KeepsOrder = s.PartitionBy, true
	case s.PartitionBy != nil && !slices.EqualFunc(s.PartitionBy, t.PartitionBy, strings.EqualFold):
		return nil, nil, fmt.Errorf("partitionBy is %q, but the table's partition columns are %q; leave the key out, or drop the table", s.PartitionBy, t.PartitionBy)
	default:
		if in, err = s.matched(in, t.describe()); err != nil || len(in.Schema()) == len(t.Columns) {
			return in, nil, err
		}
	}
	next.Columns = slices.Concat(t.Columns, columnsOf(in.Schema()[len(t.Columns):]))
	fitted, err = conform(in, next.schema(), s.env.Zone)
	return fitted, &next, err
}

// merge replaces, in the partitions that get rows, those for which the condition is true.
func (s *sink) merge(ctx context.Context, t *table, w write) (int64, error) {
	condition, err := s.Replaces()
	if err != nil {
		return 0, err
	}
	kept, err := t.warehouse.newScratch()
	if err != nil {
		return 0, err
	}
	defer kept.close()
	fresh, count, err := kept.store(ctx, w.rows, w.meter)
	if err != nil {
		return 0, err
	}
	if w.define != nil {
		if _, err := t.commit(ctx, write{define: w.define}); err != nil {
			return 0, err
		}
		if t, err = t.warehouse.findTable(ctx, t.name); err != nil {
			return 0, err
		}
	}
	keys, err := t.keysOf(ctx, kept, fresh)
	if err != nil {
		return 0, err
	}
	engine, err := s.env.EngineFor(s.env.Dialect)
	if err != nil {
		return 0, err
	}
	return count, t.edit(ctx, func(now listing) listing { return now.attached().among(keys) }, func(e *edit) error {
		replaced, err := engine.Query(ctx, "select "+byNumbers+" from "+e.old+" as "+s.env.Dialect.QuoteName(t.name.Table)+" where "+condition)
		if err != nil {
			// Its place would be one in a text that the user has not written.
			return fmt.Errorf("mergewrite applies the condition %q to the table's own columns: %s", condition, err.Error())
		}
		deleted, _, err := e.store(ctx, replaced, nil)
		if e.deleted, e.inserted, e.receipt = []string{deleted}, []string{fresh}, s.receipt; e.receipt != nil {
			e.receipt.Rows = count
		}
		return err
	})
}

// keysOf returns the keys of the partitions that the rows of a temp table belong in.
func (t *table) keysOf(ctx context.Context, s *scratch, table string) (map[string]bool, error) {
	if len(t.PartitionBy) == 0 {
		return map[string]bool{"": true}, nil
	}
	found, err := s.cells(ctx, "select distinct "+sql.DuckDB.QuoteNames(t.PartitionBy)+" from "+table)
	keys := map[string]bool{}
	for _, row := range found {
		values := make(datasource.Partition, len(row))
		for i, cell := range row {
			values[i] = datasource.PartitionValue{Column: t.PartitionBy[i], Text: cell.Text, Null: cell.Null || cell.Text == ""}
		}
		keys[files.PartitionFolder(values)] = true
	}
	return keys, err
}
