package conformance

import (
	"errors"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// Row is one row's values, as the text of rows.NewParser and rows.NewFormatter.
type Row = []string

// Null stands for NULL in a Row.
const Null = "∅"

// Schema parses columns such as "id bigint, price decimal(12,2)".
func Schema(t testing.TB, columns string) rows.Schema {
	t.Helper()
	schema, err := rows.ParseSchema(columns)
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// Batch parses rows into one batch.
func Batch(t testing.TB, schema rows.Schema, zone *time.Location, data ...Row) arrow.RecordBatch {
	t.Helper()
	batch := rows.NewBatch(schema)
	for c, column := range schema {
		parse := rows.NewParser(column.Type, zone)
		for _, row := range data {
			if row[c] == Null {
				batch.Columns[c].Null()
			} else if err := parse(batch.Columns[c], []byte(row[c])); err != nil {
				t.Fatalf("test data for column %q: %v", column.Name, err)
			}
		}
	}
	return batch.Finish(len(data))
}

// Stream parses rows into a stream.
func Stream(t testing.TB, schema rows.Schema, zone *time.Location, data ...Row) rows.Stream {
	t.Helper()
	var batches []arrow.RecordBatch
	for ; len(data) > 0; data = data[min(len(data), rows.BatchRows):] {
		batches = append(batches, Batch(t, schema, zone, data[:min(len(data), rows.BatchRows)]...))
	}
	return rows.FromBatches(schema, batches...)
}

// Collect reads in to its end, as text, and closes it. It fails on a batch
// that breaks the contract of a stream.
func Collect(in rows.Stream, zone *time.Location) (all []Row, err error) {
	defer func() { err = errors.Join(err, in.Close()) }()
	schema := in.Schema()
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return all, err
		}
		if batch.NumRows() == 0 || int(batch.NumCols()) != len(schema) {
			return all, errors.New("a batch is empty, or has other columns than its stream")
		}
		first := len(all)
		for range batch.NumRows() {
			all = append(all, make(Row, len(schema)))
		}
		var text []byte
		for c, column := range schema {
			values := batch.Column(c)
			if !arrow.TypeEqual(values.DataType(), column.Type.Arrow()) {
				return all, errors.New("column " + column.Name + " is not laid out as a " + column.Type.String())
			}
			format := rows.NewFormatter(column.Type, values, zone)
			for i, row := range all[first:] {
				if row[c] = Null; values.IsValid(i) {
					text = format(text[:0], i)
					row[c] = string(text)
				}
			}
		}
	}
	return all, nil
}
