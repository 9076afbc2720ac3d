package metastore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// errWallClock refuses what would shift the times in an hour that the job's zone skips.
var errWallClock = errors.New("the table has a column of type timestamp_ntz, which only a job with timezone=UTC, and no other spark.sql.session.timeZone, can write exactly")

// errStatic refuses a table whose own option beats dynamicOverwrite.
var errStatic = errors.New("the table has the option partitionOverwriteMode=static, under which an overwrite would remove all other partitions; " +
	"change it with alter table … set serdeproperties ('partitionOverwriteMode' = 'dynamic')")

// fitted is a step's rows on the cluster.
type fitted struct {
	*offload.Pinned
	// columns are the table's, followed by those to add, and values are the SQL for each.
	columns rows.Schema
	values  []string
}

// query selects the rows as the columns of table, in its order.
func (f *fitted) query(table rows.Schema) string {
	items := make([]string, len(table))
	for i, column := range table {
		items[i] = f.values[f.columns.Index(column.Name)] + " as " + sql.Spark.QuoteName(column.Name)
	}
	return "select " + strings.Join(items, ", ") + " from " + f.View
}

// match returns the columns to write, and for each its position in result, or -1.
func (s *sink) match(result rows.Schema) (origins []int, columns rows.Schema, err error) {
	switch t := s.table; {
	case t == nil && !s.Create:
		return nil, nil, fmt.Errorf("%w %s in the cluster's catalogue; create it first, or set createTable=true", datasource.ErrNoTable, s.Name)
	case t == nil:
		for i := range result {
			origins = append(origins, i)
		}
		return origins, slices.Clone(result), result.DistinctIgnoringCase()
	case t.details["Type"] == "VIEW":
		return nil, nil, fmt.Errorf("%s is a view; name a table", s.Name)
	case s.PartitionBy != nil && !slices.EqualFunc(s.PartitionBy, t.PartitionBy, strings.EqualFold):
		return nil, nil, fmt.Errorf("partitionBy is %q, but the table's partition columns are %q; leave the key out, or drop the table", s.PartitionBy, t.PartitionBy)
	case s.Mode != datasource.Append && len(t.PartitionBy) > 0 && strings.Contains(strings.ToLower(t.details["Storage Properties"]), "partitionoverwritemode=static"):
		return nil, nil, errStatic
	case (s.env.Zone != time.UTC || !s.cluster.KeepsZone()) && rows.StructOf(t.Columns).Contains(rows.Timestamp):
		return nil, nil, errWallClock
	}
	return s.Match(result, s.table.Table)
}

func (s *sink) fit(ctx context.Context, in rows.Stream) (f *fitted, err error) {
	f = &fitted{}
	origins, columns, err := s.match(in.Schema())
	if err != nil {
		return nil, err
	}
	f.columns = columns
	if _, movable := in.(sql.Movable); (movable || s.cluster.Holds(in)) && s.convertible(in.Schema(), origins, columns) {
		if f.Pinned, err = offload.Pin(ctx, s.cluster, in); err != nil {
			return nil, err
		}
		doubtful, err := f.Has(ctx, f.convert(origins, len(s.Declared())))
		if err == nil && !doubtful {
			offload.Accept(s.env, "writes the table")
			return f, nil
		}
		defer f.Close(ctx)
		if err != nil {
			return nil, err
		}
		offload.Decline(s.env, "a value may not fit its column")
		if in, err = f.Select(ctx, "*"); err != nil {
			return nil, err
		}
		defer in.Close()
	}
	if in, origins, err = s.convertHere(in, origins, columns); err != nil {
		return nil, err
	}
	if f.Pinned, err = offload.Pin(ctx, s.cluster, in); err != nil {
		return nil, err
	}
	f.convert(origins, len(s.Declared()))
	return f, nil
}

// convertible reports whether the cluster can give the result's columns the table's types.
func (s *sink) convertible(result rows.Schema, origins []int, columns rows.Schema) bool {
	for i, origin := range origins[:len(s.Declared())] {
		if origin < 0 {
			continue
		}
		from := result[origin]
		survives := offload.SurvivesPin(from.Type, s.env.Zone)
		from.Type = offload.InDialect(from.Type)
		if _, known := offload.Convert("", from, columns[i].Type); !known || !survives {
			offload.Decline(s.env, "column %q is %s, and the table's is %s", from.Name, result[origin].Type, columns[i].Type)
			return false
		}
		if offload.LacksZone(s.env, s.cluster, from, columns[i].Type.Kind) {
			return false
		}
	}
	return result.DistinctIgnoringCase() == nil
}

// convert writes the values, and returns the doubts about them. Columns past the declared ones take the pinned types.
func (f *fitted) convert(origins []int, declared int) (doubts []string) {
	f.values = make([]string, len(origins))
	for i, origin := range origins {
		value := "null"
		if origin >= 0 {
			if i >= declared {
				f.columns[i].Type = f.Schema[origin].Type
			}
			if c, known := offload.Convert(f.Column(origin), f.Schema[origin], f.columns[i].Type); known {
				f.values[i], doubts = c.Value, append(doubts, c.Doubts...)
				continue
			}
			value = f.Column(origin)
		}
		f.values[i] = "cast(" + value + " as " + cluster.TypeName(f.columns[i].Type) + ")"
	}
	return doubts
}

// convertHere returns the columns that are written, in the table's types, and their new positions.
func (s *sink) convertHere(in rows.Stream, origins []int, columns rows.Schema) (rows.Stream, []int, error) {
	var used []int
	var types []rows.Type
	positions := slices.Clone(origins)
	for i, origin := range origins {
		if origin >= 0 {
			t := in.Schema()[origin].Type
			if i < len(s.Declared()) {
				t = columns[i].Type
			}
			positions[i], used, types = len(used), append(used, origin), append(types, t)
		}
	}
	converted, err := rows.Convert(rows.Select(in, used), types, s.env.Zone)
	if err != nil {
		return nil, nil, err
	}
	// One column of the result may fill two of the table, and a name may repeat.
	numbered := slices.Clone(converted.Schema())
	for i := range numbered {
		numbered[i].Name = "c" + strconv.Itoa(i)
	}
	layout := numbered.Arrow()
	return rows.Transform(converted, numbered, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		return array.NewRecordBatch(layout, batch.Columns(), batch.NumRows()), nil
	}), positions, nil
}
