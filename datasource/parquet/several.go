package parquet

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// filePerBatch ends a file with each batch that the engine is given. The limit on dictionaries would else follow that size.
const filePerBatch = "row_group_size 1, row_groups_per_file 1, dictionary_size_limit 2048, file_extension '" + unpublished + "'"

// unpublished ends the files' names, or another program's pattern might match them in the stage.
const unpublished = "tmp"

// writeSeveral is a files.SeveralFunc. One statement takes as long as writing ten small files.
// DuckDB's own partition_by shuffles the rows of a file. Its numbered files keep their order,
// but any batch may get any number, so they are read back and matched by their rows.
func (w *writer) writeSeveral(ctx context.Context, dir string, schema rows.Schema, batches []arrow.RecordBatch) []string {
	engine, err := w.env.Engine()
	if err != nil {
		return nil
	}
	_, err = engine.Consume(ctx, rows.FromBatches(schema, batches...), &rows.Meter{}, func(relation string) string {
		return w.copyStatement(relation, schema, w.NativeTypes, dir, filePerBatch)
	})
	made, _ := os.ReadDir(dir)
	if err != nil || len(made) != len(batches) {
		return nil
	}
	list := make([]files.File, len(batches))
	for i := range list {
		list[i].Path = filepath.Join(dir, fmt.Sprintf("data_%d.%s", i, unpublished))
	}
	contents, err := readBack(ctx, engine, list, schema)
	if err != nil {
		return nil
	}
	paths := make([]string, len(batches))
	for i, batch := range batches {
		at := slices.IndexFunc(contents, func(pieces []arrow.RecordBatch) bool { return makeUp(schema, pieces, batch) })
		if at < 0 {
			return nil
		}
		// The numbers are nearly in order, so the next search is short too.
		paths[i], list[at], contents[at] = list[at].Path, list[0], contents[0]
		list, contents = list[1:], contents[1:]
	}
	return paths
}

// readBack returns the rows of each file, followed by one more column.
func readBack(ctx context.Context, engine sql.Engine, list []files.File, schema rows.Schema) ([][]arrow.RecordBatch, error) {
	columns, aliases := make([]string, len(schema)), make([]string, len(schema))
	for i, column := range schema {
		aliases[i] = alias(i)
		columns[i] = castAs(alias(i), rows.Column{Name: alias(i), Type: column.Type})
	}
	stored, err := engine.Query(ctx, fmt.Sprintf("select %s, file_index::bigint from %s as file(%s)",
		strings.Join(columns, ", "), new(layout).scan(list), strings.Join(aliases, ", ")))
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	contents := make([][]arrow.RecordBatch, len(list))
	for batch, err := range rows.Batches(stored) {
		if err != nil {
			return nil, err
		}
		numbers, start := rows.Fixed[int64](batch.Column(len(schema))), int64(0)
		for end := int64(1); end <= batch.NumRows(); end++ {
			if file := numbers[start]; end == batch.NumRows() || numbers[end] != file {
				contents[file], start = append(contents[file], batch.NewSlice(start, end)), end
			}
		}
	}
	return contents, nil
}

// makeUp reports whether pieces are the rows of whole, in their order.
func makeUp(schema rows.Schema, pieces []arrow.RecordBatch, whole arrow.RecordBatch) bool {
	var at int64
	for _, piece := range pieces {
		end := at + piece.NumRows()
		for i, column := range whole.Columns() {
			if end > whole.NumRows() || !sameValues(schema[i].Type, piece.Column(i), array.NewSlice(column, at, end)) {
				return false
			}
		}
		at = end
	}
	return at == whole.NumRows()
}

// sameValues compares floating-point numbers as text, which tells 0.0 from -0.0 and holds NaN equal to itself.
func sameValues(t rows.Type, a, b arrow.Array) bool {
	if !t.Contains(rows.Float64) && !t.Contains(rows.Float32) {
		return array.Equal(a, b)
	}
	ofA, ofB := rows.NewFormatter(t, a, time.UTC), rows.NewFormatter(t, b, time.UTC)
	var textA, textB []byte
	for row := range a.Len() {
		if a.IsNull(row) != b.IsNull(row) {
			return false
		} else if a.IsNull(row) {
			continue
		}
		if textA, textB = ofA(textA[:0], row), ofB(textB[:0], row); !bytes.Equal(textA, textB) {
			return false
		}
	}
	return true
}
