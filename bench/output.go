package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// output is where a case's tools write. Neither method is timed.
type output interface {
	// reset gives the next tool the same start as the last.
	reset(ctx context.Context, d *dataset) error
	// check fails unless the output holds exactly the right rows, then frees its space.
	check(ctx context.Context, d *dataset) error
}

// table is the table copied in a database.
type table struct {
	in connection
	// stale starts the table full, with one row too many, as an overwrite finds it.
	stale bool
}

func (t table) reset(ctx context.Context, d *dataset) error {
	if err := d.connect(ctx, t.in); err != nil {
		return err
	}
	statements := t.in.create("copied")
	if t.stale {
		statements = append(statements, "insert into copied (l_orderkey) values (0)")
		statements = append(statements, t.in.fill("copied")...)
	} else if t.in != mysqlDB {
		statements = append(statements, "checkpoint")
	}
	_, _, err := d.run(ctx, d.client(t.in, statements...))
	return err
}

func (t table) check(ctx context.Context, d *dataset) error {
	hash, values := postgresHash, lineitem.list("cast(NAME as TYPE)")
	if t.in == mysqlDB {
		hash, values = mysqlHash, lineitem.list("NAME")
	}
	answer, _, err := d.run(ctx, d.client(t.in, checksumQuery(hash, values, "copied"), "drop table copied"))
	if err != nil {
		return err
	}
	return d.want.lineitem.match(answer)
}

// files is the folder out, which the DuckDB CLI reads back.
type files struct {
	// grouped expects totals instead of lineitem.
	grouped bool
	// sortedBy names a column that has to ascend.
	sortedBy string
	// table, if set, is the folder below out of a table with one level of partitions.
	table string
}

func (f files) reset(_ context.Context, d *dataset) error {
	return os.MkdirAll(filepath.Join(d.dir, "out"), 0o755)
}

func (f files) check(ctx context.Context, d *dataset) error {
	out := filepath.Join(d.dir, "out")
	relation, err := readerOf(out)
	if f.table != "" {
		relation = "read_parquet('out/" + f.table + "/*=*/*.parquet', hive_partitioning = true)"
	} else if err != nil {
		return err
	}
	shape, want := lineitem, d.want.lineitem
	if f.grouped {
		shape, want = totals, d.want.totals
	}
	answer, _, err := d.run(ctx, duckdb(checksumQuery(duckdbHash, shape.list("cast(NAME as TYPE)"), relation)))
	if err != nil {
		return err
	}
	if err := want.match(answer); err != nil {
		return err
	}
	if f.sortedBy != "" {
		query := fmt.Sprintf("select count_if(early) from (select %s < lag(%[1]s) over () as early from %s)", f.sortedBy, relation)
		if answer, _, err = d.run(ctx, duckdb(query)); err != nil {
			return err
		}
		if answer != "0" && answer != "NULL" {
			return fmt.Errorf("wrong output: %s rows are out of order", answer)
		}
	}
	return os.RemoveAll(out)
}

// readerOf returns the DuckDB relation for what a tool left in the folder.
func readerOf(out string) (string, error) {
	readers := map[string]string{
		".parquet": "read_parquet('out/*.parquet')",
		".csv":     "read_csv('out/*.csv', header = true, all_varchar = true, delim = ',', quote = '\"')",
		".tsv":     "read_csv('out/*.tsv', header = false, delim = '\t', columns = {" + lineitem.list("NAME: 'text'") + "})",
	}
	entries, err := os.ReadDir(out)
	if err != nil {
		return "", err
	}
	for _, entry := range entries {
		if reader, ok := readers[filepath.Ext(entry.Name())]; ok && !strings.HasPrefix(entry.Name(), ".") {
			return reader, nil
		}
	}
	return "", errors.New("wrong output: no file was written")
}
