package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

const emittedPerSecond = 500_000

// scriptCases time a script that emits rows of three columns.
func scriptCases(rows int) []benchCase {
	return []benchCase{{
		name: "script-emit", flags: []string{"--var", "rows=" + strconv.Itoa(rows)},
		output: emitted{rows: rows}, limit: time.Duration(rows) * time.Second / emittedPerSecond,
	}}
}

// emitted is the Parquet file of the script's rows.
type emitted struct {
	files
	rows int
}

func (e emitted) check(ctx context.Context, d *dataset) error {
	var want checksum
	for i := range e.rows {
		want.add(fmt.Sprintf("%d,item %[1]d,%[1]d.5", i))
	}
	answer, _, err := d.run(ctx, duckdb(checksumQuery(duckdbHash, "ID, Name, Price", "'out/result.parquet'")))
	if err != nil {
		return err
	}
	if err := want.match(answer); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(d.dir, "out"))
}
