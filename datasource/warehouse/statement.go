package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark"
	"github.com/etl-run/etl/sql/spark/syntax"
)

var _ spark.Catalog = (*Warehouse)(nil)

// session is what a statement runs in.
type session struct {
	*Warehouse
	database string
	queries  spark.Queries
}

// Run implements spark.Catalog. Each statement is one commit, but for a database's drop.
func (w *Warehouse) Run(ctx context.Context, statement syntax.Statement, database string, queries spark.Queries) (rows.Stream, error) {
	s := session{w, database, queries}
	switch statement := statement.(type) {
	case *syntax.Show:
		return s.show(ctx, statement)
	case *syntax.Describe:
		return s.describe(ctx, statement)
	default:
		return nil, s.change(ctx, statement)
	}
}

func (s session) change(ctx context.Context, statement syntax.Statement) error {
	switch st := statement.(type) {
	case *syntax.Use:
		return s.requireDatabase(st.Database)
	case *syntax.Maintenance:
		return nil
	case *syntax.CreateDatabase:
		return s.createDatabase(st)
	case *syntax.DropDatabase:
		return s.dropDatabase(ctx, st)
	case *syntax.CreateTable:
		return s.createTable(ctx, st)
	case *syntax.CreateView:
		return s.createView(ctx, st)
	case *syntax.Drop:
		return s.drop(ctx, st)
	case *syntax.Truncate:
		return s.on(ctx, st.Table, func(t *table) error { return t.truncate(ctx, st) })
	case *syntax.AddPartitions:
		return s.on(ctx, st.Table, func(t *table) error { return t.addPartitions(ctx, st) })
	case *syntax.DropPartitions:
		return s.on(ctx, st.Table, func(t *table) error { return t.alterDropPartitions(ctx, st) })
	case *syntax.AddColumns:
		return s.on(ctx, st.Table, func(t *table) error { return t.addColumns(ctx, st) })
	case *syntax.SetProperties:
		return s.on(ctx, st.Table, func(*table) error { return checkProperties(st.Set) })
	case *syntax.Repair:
		return s.on(ctx, st.Table, func(t *table) error { return t.repair(ctx, st) })
	case *syntax.Insert:
		return s.on(ctx, st.Table, func(t *table) error { return s.insert(ctx, t, st) })
	case *syntax.Update:
		return s.on(ctx, st.Table.TableName, func(t *table) error { return s.update(ctx, t, st) })
	case *syntax.Delete:
		return s.on(ctx, st.Table.TableName, func(t *table) error { return s.delete(ctx, t, st) })
	case *syntax.Merge:
		return s.on(ctx, st.Table.TableName, func(t *table) error { return s.merge(ctx, t, st) })
	case *syntax.Rename:
		return errors.New("RENAME TO is not supported; use create table … as select, and drop the old table")
	default:
		return errors.New("this statement is not supported on the warehouse's tables")
	}
}

func (s session) nameOf(name syntax.TableName) datasource.TableName {
	return datasource.TableName{Database: cmp.Or(name.Database, s.database), Table: name.Name}
}

// on runs work on a table that exists.
func (s session) on(ctx context.Context, name syntax.TableName, work func(*table) error) error {
	t, err := s.findTable(ctx, s.nameOf(name))
	if err != nil {
		return err
	}
	if err := work(t); err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	return nil
}

// specOf resolves the values of a PARTITION clause. It leaves out the columns that have none, if that is allowed.
func (t *table) specOf(values []syntax.PartitionValue, mayBeDynamic bool) (datasource.Partition, error) {
	var spec datasource.Partition
	for _, v := range values {
		switch {
		case v.Value != nil:
			// Spark takes empty text for NULL.
			value := datasource.PartitionValue{Column: v.Column, Null: v.Value.Kind == syntax.Null || v.Value.Text == ""}
			if !value.Null {
				value.Text = v.Value.Text
			}
			if v.Value.Kind == syntax.Number && strings.Trim(value.Text, "0123456789") == "" {
				value.Text = cmp.Or(strings.TrimLeft(value.Text, "0"), "0") // also for a column of text
			}
			spec = append(spec, value)
		case !mayBeDynamic:
			return nil, fmt.Errorf("the partition column %q needs a value", v.Column)
		case t.partitionColumns().Index(v.Column) < 0:
			return nil, fmt.Errorf("%q is not among the partition columns, which are %q", v.Column, t.PartitionBy)
		}
	}
	return t.resolve(spec)
}
