package warehouse

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
)

// origin is where a table's column gets its values: from a column of the result, or else a constant.
type origin struct {
	// position is -1 for a constant, which is NULL unless it has a text.
	position int
	text     *string
}

func positionsOf(origins []origin) []int {
	positions := make([]int, len(origins))
	for i, o := range origins {
		positions[i] = o.position
	}
	return positions
}

// matched returns in with just the columns and types of table, followed by any columns to add to it.
func (s *sink) matched(in rows.Stream, table datasource.Table) (rows.Stream, error) {
	positions, columns, err := s.Match(in.Schema(), table)
	if err != nil {
		return nil, err
	}
	origins := make([]origin, len(positions))
	for i, position := range positions {
		origins[i].position = position
	}
	return arrange(in, origins, columns, s.env.Zone)
}

// byName gives each column of table the result's of that name.
func byName(result, table rows.Schema) ([]origin, error) {
	origins := make([]origin, len(table))
	for i, c := range table {
		origins[i].position = result.Index(c.Name)
	}
	return origins, result.DistinctIgnoringCase()
}

// byNameOrPosition gives a column that the result lacks by name the result's in its place.
func byNameOrPosition(result, table rows.Schema) ([]origin, error) {
	origins, err := byName(result, table)
	for i := range min(len(result), len(table)) {
		if origins[i].position < 0 {
			origins[i].position = i
		}
	}
	return origins, err
}

func byPosition(result, table rows.Schema) ([]origin, error) {
	if len(result) != len(table) {
		return nil, fmt.Errorf("columns go by position, and %q take %d values, but the result has %d", table.Names(), len(table), len(result))
	}
	origins := make([]origin, len(table))
	for i := range origins {
		origins[i].position = i
	}
	return origins, nil
}

// judgeLeftovers returns the result's columns that have no place and are to be added.
func judgeLeftovers(result, table rows.Schema, origins []origin, onNewColumn string, log *slog.Logger) (added []int, err error) {
	for i, c := range result {
		if !slices.Contains(origins, origin{position: i}) && table.Index(c.Name) < 0 {
			added = append(added, i)
		}
	}
	switch names := result.Select(added).Names(); {
	case added == nil || onNewColumn == "add":
		return added, nil
	case onNewColumn == "ignore" && len(added) < len(result):
		log.Warn("the table lacks these result columns, so they are left out", "columns", strings.Join(names, ","))
		return nil, nil
	default:
		return nil, fmt.Errorf("it has no column %q (it has %s); leave the column out, or set onNewColumn=add or ignore%s",
			names[0], strings.Join(table.Names(), ", "), suggest.Hint(names[0], table.Names()))
	}
}

// arrange returns in as the columns of table. Rows that need no change stay inside the engine.
func arrange(in rows.Stream, origins []origin, table rows.Schema, zone *time.Location) (rows.Stream, error) {
	schema := slices.Clone(table)
	unchanged := len(origins) == len(in.Schema())
	for i, o := range origins {
		if o.position >= 0 {
			schema[i].Type = in.Schema()[o.position].Type
		} else if o.text != nil {
			schema[i].Type = rows.Of(rows.Text)
		}
		unchanged = unchanged && o.position == i && in.Schema()[i].Name == table[i].Name
	}
	if unchanged {
		return conform(in, table, zone)
	}
	layout := schema.Arrow()
	return conform(rows.Transform(in, schema, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		columns := make([]arrow.Array, len(origins))
		for i, o := range origins {
			if o.position >= 0 {
				columns[i] = batch.Column(o.position)
			} else {
				columns[i] = constant(schema[i].Type, o.text, batch.NumRows())
			}
		}
		return array.NewRecordBatch(layout, columns, batch.NumRows()), nil
	}), table, zone)
}

func constant(t rows.Type, text *string, count int64) arrow.Array {
	builder := rows.NewBuilder(t)
	for range count {
		if text == nil {
			builder.Null()
		} else {
			builder.Text(*text)
		}
	}
	return builder.Finish()
}

// conform converts in to the types of table, by position, and fails at a value that would change.
func conform(in rows.Stream, table rows.Schema, zone *time.Location) (rows.Stream, error) {
	if len(table) == 0 {
		return nil, errors.New("the result has no columns")
	}
	types := make([]rows.Type, len(table))
	for i, c := range table {
		types[i] = c.Type
	}
	converted, err := rows.Convert(in, types, zone)
	if err != nil || !slices.ContainsFunc(converted.Schema(), func(c rows.Column) bool { return c.Untyped }) {
		return converted, err
	}
	// The engine would store an untyped column as Parquet's NULL.
	return rows.Transform(converted, table, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) { return batch, nil }), nil
}
