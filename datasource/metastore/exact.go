package metastore

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// A value that has its column's type may still not survive in the table. Spark changes
// it without a word, or fails when it has already emptied the table.

// trialPrefix starts the name of a table that shows what becomes of a write's rows.
const trialPrefix = ownPrefix + "trial_"

var boundedText = lazy.Regexp(`^(var)?char\((\d+)\)$`)

// ensureExact fails unless t would give back the rows of query, which has its columns.
func (c Catalog) ensureExact(ctx context.Context, t *table, query string) error {
	var refusals []string
	for _, column := range t.Columns {
		for _, l := range t.limits(column) {
			refusals = append(refusals, fmt.Sprintf("when %s then struct(%s as name, string(%s) as value, %s as why)",
				l.exceeded, quote(column.Name), sql.Spark.QuoteName(column.Name), quote(l.why)))
		}
	}
	if refusals != nil {
		found, err := c.lookup(ctx, "select refusal.* from (select case %s end as refusal from (%s)) where refusal is not null limit 1", strings.Join(refusals, " "), query)
		if err != nil {
			return err
		} else if len(found) > 0 {
			return fmt.Errorf("column %q: %s %s", found[0][0], rows.Quote(found[0][1]), found[0][2])
		}
	}
	doubts := t.doubts()
	if doubts == nil {
		return nil
	}
	found, err := c.lookup(ctx, "select 1 from (%s) where %s limit 1", query, strings.Join(doubts, " or "))
	if err != nil || len(found) == 0 {
		return err
	}
	return c.try(ctx, t, query)
}

// limit is the condition for a value that a column cannot hold.
type limit struct{ exceeded, why string }

func (t *table) limits(column rows.Column) (limits []limit) {
	name, declared := sql.Spark.QuoteName(column.Name), t.declared[column.Name]
	if bound := boundedText().FindStringSubmatch(declared); bound != nil {
		limits = append(limits, limit{"length(" + name + ") > " + bound[2], "is too long for " + declared})
	}
	if t.isPlain() && slices.Contains(t.PartitionBy, column.Name) {
		lost := fmt.Sprintf("not (try_cast(string(%s) as %s) <=> %[1]s)", name, cluster.TypeName(column.Type))
		if column.Type.Kind == rows.Text {
			lost = name + " = " + quote(hiveNull)
		}
		limits = append(limits, limit{lost, "would be read back from its partition's name as another value"})
	}
	return limits
}

// format is that of a plain table's files, or Hive's class for them, in lower case.
func (t *table) format() string {
	if provider := strings.ToLower(t.details["Provider"]); provider != "hive" {
		return provider
	}
	return strings.ToLower(t.details["Serde Library"])
}

// doubts are the conditions for the rows that only a trial can vouch for.
func (t *table) doubts() (doubts []string) {
	format := t.format()
	isORC := format == "orc" || strings.HasSuffix(format, ".orcserde")
	switch {
	case !t.isPlain():
		return nil
	case !isORC && format != "parquet" && !strings.HasSuffix(format, ".parquethiveserde"):
		return []string{"true"}
	}
	for _, column := range t.Columns {
		name, kind := sql.Spark.QuoteName(column.Name), column.Type.Kind
		switch {
		case kind.IsNested():
			if strings.Contains(t.declared[column.Name], "char(") || isORC && (column.Type.Contains(rows.Date) || column.Type.Contains(rows.TimestampTZ)) {
				return []string{"true"}
			}
		case isORC && kind == rows.Date: // ORC has the Julian calendar, and loses the last second of 1969.
			doubts = append(doubts, "year("+name+") < 1583")
		case isORC && kind == rows.TimestampTZ:
			doubts = append(doubts, "unix_micros("+name+") < 0")
		}
	}
	return doubts
}

// try stores the rows in an empty table like t, and compares them with what that gives back.
func (c Catalog) try(ctx context.Context, t *table, query string) error {
	trial := quoted(datasource.TableName{Database: t.name.Database, Table: trialPrefix + strings.ToLower(rand.Text()[:16])})
	properties, err := c.lookup(ctx, "show tblproperties %s", quoted(t.name))
	if err != nil {
		return err
	}
	// Hive's formats take settings such as serialization.null.format from there too, and "like" leaves them out.
	kept := []string{"'etl.trial' = 'true'"}
	for _, property := range properties {
		if key := property[0]; strings.Contains(key, ".") && !strings.HasPrefix(key, "spark.") {
			kept = append(kept, quote(key)+" = "+quote(property[1]))
		}
	}
	defer func() {
		ctx, cancel := offload.Lasting(ctx)
		defer cancel()
		_ = c.exec(ctx, "drop table if exists %s purge", trial) // It is in no write's way.
	}()
	if err := c.exec(ctx, "create table %s like %s tblproperties (%s)", trial, quoted(t.name), strings.Join(kept, ", ")); err != nil {
		return fmt.Errorf("making a table to try the rows in: %w", err)
	}
	if err := c.exec(ctx, "insert into %s %s", trial, query); err != nil {
		return err
	}
	// lost returns a row of the first relation that the second lacks, or nothing.
	lost := func(from, in string, columns ...rows.Column) ([][]string, error) {
		items := make([]string, len(columns))
		for i, column := range columns {
			items[i] = t.comparable(column) + " as " + sql.Spark.QuoteName(column.Name)
		}
		return c.lookup(ctx, "select string(%s) from (select %s from %s except all select %[2]s from %[4]s) limit 1",
			sql.Spark.QuoteName(columns[0].Name), strings.Join(items, ", "), from, in)
	}
	given := "(" + query + ")"
	found, err := lost(given, trial, t.Columns...)
	if err == nil && len(found) == 0 {
		found, err = lost(trial, given, t.Columns...)
	}
	if err != nil || len(found) == 0 {
		return err
	}
	const advice = "change the value, or store the table as Parquet"
	for _, column := range t.Columns {
		if found, err := lost(given, trial, column); err != nil {
			return err
		} else if len(found) > 0 {
			return fmt.Errorf("column %q: the table's file format would not give %s back as it is; %s", column.Name, rows.Quote(found[0][0]), advice)
		}
	}
	return fmt.Errorf("the table's file format would give back other rows, as it does for a line break in a value; %s", advice)
}

// comparable writes a column in a form that Spark can compare, without the changes that its declaration asks for.
func (t *table) comparable(column rows.Column) string {
	value := sql.Spark.QuoteName(column.Name)
	if column.Type.Contains(rows.Map) {
		return "string(" + value + ")"
	}
	if strings.HasPrefix(t.declared[column.Name], "char(") {
		value = "rtrim(" + value + ")"
	}
	if column.Type.Kind == rows.Text && slices.Contains(t.PartitionBy, column.Name) {
		value = "nullif(" + value + ", '')"
	}
	return value
}
