// Package metastore is the catalogue of a Spark cluster, as a datasource.Catalog.
package metastore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/sql"
)

// Catalog works through one session.
type Catalog struct{ cluster sql.Cluster }

var _ datasource.Catalog = Catalog{}

// New asks the cluster nothing.
func New(cluster sql.Cluster) Catalog { return Catalog{cluster} }

// ownPrefix starts the names of the tables that we keep beside the user's.
const ownPrefix = "etl_"

var quote = sql.Spark.QuoteString

func quoted(name datasource.TableName) string {
	return sql.Spark.QuoteName(name.Database) + "." + sql.Spark.QuoteName(name.Table)
}

func (c Catalog) lookup(ctx context.Context, format string, args ...any) ([][]string, error) {
	return offload.Lookup(ctx, c.cluster, fmt.Sprintf(format, args...))
}

func (c Catalog) exec(ctx context.Context, format string, args ...any) error {
	return offload.Exec(ctx, c.cluster, fmt.Sprintf(format, args...))
}

// isClass reports whether err is one of Spark's with this class.
func isClass(err error, class string) bool {
	return err != nil && strings.Contains(err.Error(), "["+class)
}

func isMissing(err error) bool {
	return isClass(err, "TABLE_OR_VIEW_NOT_FOUND") || isClass(err, "SCHEMA_NOT_FOUND")
}

// Tables implements datasource.Catalog.
func (c Catalog) Tables(ctx context.Context, database string) (names []string, err error) {
	all, err := c.lookup(ctx, "show tables in %s", sql.Spark.QuoteName(database))
	if err != nil {
		return nil, err
	}
	views, err := c.lookup(ctx, "show views in %s", sql.Spark.QuoteName(database))
	for _, row := range all {
		isView := slices.ContainsFunc(views, func(view []string) bool { return slices.Equal(view[:2], row[:2]) })
		if name := row[1]; !isView && name != receiptsTable && !strings.HasPrefix(name, copyPrefix) && !strings.HasPrefix(name, trialPrefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// table is a table or view that exists.
type table struct {
	datasource.Table
	name datasource.TableName
	// details are the rows of "describe extended" that follow the columns, by their label.
	details map[string]string
	// declared has the type of each column as its DDL spells it, such as varchar(3).
	declared map[string]string
}

func (c Catalog) find(ctx context.Context, name datasource.TableName) (*table, error) {
	described, err := c.lookup(ctx, "describe table extended %s", quoted(name))
	if isMissing(err) {
		return nil, fmt.Errorf("%w %s in the cluster's catalogue", datasource.ErrNoTable, name)
	} else if err != nil {
		return nil, err
	}
	t, section := &table{name: name, details: map[string]string{}, declared: map[string]string{}}, ""
	for _, row := range described {
		switch label := row[0]; {
		case label == "" || label == "# col_name":
		case strings.HasPrefix(label, "# ") && row[1] == "":
			section = label
		case section == "":
			t.declared[label] = row[1]
		case section == "# Partition Information":
			t.PartitionBy = append(t.PartitionBy, label)
		case section == "# Detailed Table Information":
			t.details[label] = row[1]
		}
	}
	all, err := offload.Query(ctx, c.cluster, "select * from "+quoted(name))
	if err != nil {
		return nil, err
	}
	t.Columns = all.Schema()
	return t, all.Close()
}

// isPlain reports whether the table is files in a folder, with no log that makes a statement atomic.
func (t *table) isPlain() bool {
	return slices.Contains([]string{"hive", "parquet", "orc", "avro", "csv", "json", "text"}, strings.ToLower(t.details["Provider"]))
}

// identity tells a table from an earlier one of its name, whose receipts are void.
func (c Catalog) identity(ctx context.Context, t *table) (string, error) {
	var birth struct {
		Time string `json:"created_time"`
	}
	switch {
	case t.isPlain(): // Only this form is independent of the driver's time zone.
		described, err := c.lookup(ctx, "describe table extended %s as json", quoted(t.name))
		if err == nil {
			err = json.Unmarshal([]byte(described[0][0]), &birth)
		}
		if err != nil {
			return "", err
		}
	case strings.EqualFold(t.details["Provider"], deltaFormat):
		detail, err := c.lookup(ctx, "describe detail %s", quoted(t.name))
		if err != nil {
			return "", err
		}
		birth.Time = detail[0][1] // its ID
	}
	return digest.Of(strings.ToLower(t.name.Table), birth.Time), nil
}

// Describe implements datasource.Catalog.
func (c Catalog) Describe(ctx context.Context, name datasource.TableName) (datasource.Table, error) {
	t, err := c.find(ctx, name)
	if err != nil {
		return datasource.Table{}, err
	}
	return t.Table, nil
}

// Partitions implements datasource.Catalog.
func (c Catalog) Partitions(ctx context.Context, name datasource.TableName) ([]datasource.Partition, error) {
	t, err := c.find(ctx, name)
	if err != nil || len(t.PartitionBy) == 0 {
		return nil, err
	}
	if t.isPlain() {
		return c.listed(ctx, name, nil)
	}
	found, err := c.lookup(ctx, "select distinct %s from %s", sql.Spark.QuoteNames(t.PartitionBy), quoted(name))
	partitions := make([]datasource.Partition, len(found))
	for i, row := range found {
		for at, text := range row {
			partitions[i] = append(partitions[i], datasource.PartitionValue{Column: t.PartitionBy[at], Text: text, Null: text == ""})
		}
	}
	return partitions, err
}

// listed returns the partitions that the metastore has with the values of spec, which may be empty.
func (c Catalog) listed(ctx context.Context, name datasource.TableName, spec datasource.Partition) ([]datasource.Partition, error) {
	found, err := c.lookup(ctx, "show partitions %s %s", quoted(name), clause(spec))
	partitions := make([]datasource.Partition, len(found))
	for i, row := range found {
		for folder := range strings.SplitSeq(row[0], "/") {
			column, text, _ := strings.Cut(folder, "=")
			value := datasource.PartitionValue{Column: files.UnescapeName(column), Null: text == hiveNull}
			if !value.Null {
				value.Text = files.UnescapeName(text)
			}
			partitions[i] = append(partitions[i], value)
		}
	}
	return partitions, err
}

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

func clause(spec datasource.Partition) string {
	if len(spec) == 0 {
		return ""
	}
	values := make([]string, len(spec))
	for i, value := range spec {
		if values[i] = sql.Spark.QuoteName(value.Column) + " = " + quote(value.Text); value.Null {
			values[i] = sql.Spark.QuoteName(value.Column) + " = null"
		}
	}
	return "partition (" + strings.Join(values, ", ") + ")"
}

// DropPartitions implements datasource.Catalog.
func (c Catalog) DropPartitions(ctx context.Context, name datasource.TableName, spec datasource.Partition) ([]datasource.Partition, error) {
	t, err := c.find(ctx, name)
	if err != nil {
		return nil, err
	}
	all, err := c.Partitions(ctx, name)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(all, func(p datasource.Partition) bool { return !t.matches(p, spec) })
	for _, partition := range chosen {
		if err := c.drop(ctx, t, partition); err != nil {
			return nil, err
		}
	}
	return chosen, nil
}

// matches compares values as the column's type does, so that month=03 finds the number 3.
func (t *table) matches(partition, spec datasource.Partition) bool {
	return !slices.ContainsFunc(spec, func(want datasource.PartitionValue) bool {
		return !slices.ContainsFunc(partition, func(have datasource.PartitionValue) bool {
			if !strings.EqualFold(have.Column, want.Column) || have.Null != want.Null {
				return false
			}
			if t.Columns[t.Columns.Index(have.Column)].Type.Kind.IsInteger() {
				return strings.TrimLeft(have.Text, "0") == strings.TrimLeft(want.Text, "0")
			}
			return have.Text == want.Text
		})
	})
}

func (c Catalog) drop(ctx context.Context, t *table, partition datasource.Partition) error {
	if !t.isPlain() {
		equal := make([]string, len(partition))
		for i, value := range partition {
			if equal[i] = sql.Spark.QuoteName(value.Column) + " = " + quote(value.Text); value.Null {
				equal[i] = sql.Spark.QuoteName(value.Column) + " is null"
			}
		}
		return c.exec(ctx, "delete from %s where %s", quoted(t.name), strings.Join(equal, " and "))
	}
	if t.details["Type"] == "EXTERNAL" {
		// Spark neither truncates an external table nor removes its files. Overwriting with no rows does.
		data := slices.DeleteFunc(t.Columns.Names(), func(name string) bool { return slices.Contains(t.PartitionBy, name) })
		err := c.exec(ctx, "insert overwrite %s %s select %s from (select 1) where false", quoted(t.name), clause(partition), strings.Repeat(", null", len(data))[2:])
		if err != nil {
			return err
		}
	}
	return c.exec(ctx, "alter table %s drop if exists %s", quoted(t.name), clause(partition))
}
