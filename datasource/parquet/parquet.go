// Package parquet reads and writes Parquet files through the local engine, so
// that rows which go from or to SQL never leave it.
package parquet

import (
	"context"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Connector is the type parquet.
var Connector = &datasource.Connector{
	Name:        "parquet",
	Summary:     "Parquet files, alone or in partition folders.",
	NewSource:   func() datasource.Source { return &source{} },
	NewTarget:   func() datasource.Target { return &target{} },
	Modes:       files.Modes,
	DefaultMode: datasource.Overwrite,
}

const extension = ".parquet"

// globEscapes makes a path mean itself to DuckDB, which takes every one for a pattern.
var globEscapes = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// pathList writes the files' paths as an SQL list.
func pathList(list []files.File) string {
	paths := make([]string, len(list))
	for i, file := range list {
		paths[i] = sql.DuckDB.QuoteString(globEscapes.Replace(file.Path))
	}
	return "[" + strings.Join(paths, ", ") + "]"
}

// eachRow passes the rows of a query to visit as text, with NULL as empty text.
func eachRow(ctx context.Context, engine sql.Engine, query string, visit func(row []string)) error {
	result, err := engine.Query(ctx, query)
	if err != nil {
		return err
	}
	defer result.Close()
	row := make([]string, len(result.Schema()))
	for batch, err := range rows.Batches(result) {
		if err != nil {
			return err
		}
		for i := range int(batch.NumRows()) {
			for c, column := range result.Schema() {
				row[c], _ = rows.Cell(column.Type, batch.Column(c), i, time.UTC)
			}
			visit(row)
		}
	}
	return nil
}
