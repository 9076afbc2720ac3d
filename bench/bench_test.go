package main

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/testserver"
)

func TestGeneratedFileMatchesItsChecksum(t *testing.T) {
	var file, again bytes.Buffer
	want, err := generate(&file, 20_000)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := generate(&again, 20_000); err != nil || !bytes.Equal(file.Bytes(), again.Bytes()) {
		t.Errorf("a second file differs from the first (error %v)", err)
	}
	records, err := csv.NewReader(&file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var got checksum
	for _, record := range records[1:] {
		got.add(strings.Join(record, ","))
	}
	if got != want.lineitem || got.rows != 20_000 || len(records[0]) != 16 {
		t.Errorf("got %+v in %d columns, want %+v in 16", got, len(records[0]), want.lineitem)
	}
}

func TestChecksTellRightOutputFromWrong(t *testing.T) {
	export := func(query string) tool {
		return tool{program: "duckdb", command: func(*dataset) command {
			return duckdb("copy (with input as (from 'lineitem.csv') " + query + ") to 'out/result.parquet'")
		}}
	}
	load := pgTarget.load("copied")
	editMySQL := tool{program: "mysql", command: func(d *dataset) command {
		return d.client(mysqlDB, mysqlDB.load("copied"), "update copied set l_tax = l_tax + 0.01 limit 1")
	}}
	tests := []struct {
		name   string
		output output
		tool   tool
		right  bool
	}{
		{"loaded table", emptyTable, psql(pgTarget, load), true},
		{"table loaded twice", emptyTable, psql(pgTarget, load, load), false},
		{"overwritten table", staleTable, psql(pgTarget, "truncate copied", load), true},
		{"table not overwritten", staleTable, psql(pgTarget, "select 1"), false},
		{"loaded MySQL table", table{in: mysqlDB}, mysqlLoad(), true},
		{"one cent off", table{in: mysqlDB}, editMySQL, false},
		{"totals", files{grouped: true}, export(groupByQuery()), true},
		{"sorted file", files{sortedBy: "l_comment"}, export("from input order by l_comment"), true},
		{"unsorted file", files{sortedBy: "l_comment"}, export("from input"), false},
		{"lost row", files{}, export("from input offset 1"), false},
		{"no file", files{}, psql(pgTarget, "select 1"), false},
	}
	testserver.CAFile(t) // only a set from .ci/servers has this, and it brings the clients
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			d, err := newDataset(t.TempDir(), 100)
			must(t, err)
			defer func() { must(t, d.close()) }()
			if test.tool.program == "psql" {
				must(t, d.connect(t.Context(), pgTarget))
			}
			must(t, test.output.reset(t.Context(), d))
			_, _, err = d.run(t.Context(), test.tool.command(d))
			must(t, err)
			err = test.output.check(t.Context(), d)
			if test.right {
				must(t, err)
			} else if err == nil || !strings.Contains(err.Error(), "wrong output") {
				t.Errorf("got %v, want a wrong output", err)
			}
		})
	}
}

func TestReportJudgesEachTarget(t *testing.T) {
	var out strings.Builder
	r := report{out: &out}
	etl := medians([]usage{{9 * time.Second, 0, 90e6}, {2 * time.Second, time.Second, 100e6}, {time.Second, time.Second, 300e6}})
	r.comparison(benchCase{name: "copy", peers: []tool{
		{program: "slow", targets: []target{faster(1.5), halfTheMemory}},
		{program: "fast", targets: []target{within(1.25)}},
		{program: "absent", targets: []target{faster(2)}},
	}}, result{etl, map[string]usage{"slow": {3 * time.Second, 0, 150e6}, "fast": {time.Second, 0, 10e6}}})
	r.growth("memory", usage{peakBytes: 300e6}, usage{peakBytes: 420e6})
	r.summary()

	want := `copy etl 2.000 1.000 100
		slow 3.000 0.000 150 1.50x faster 1.5x faster: met; half the memory: MISSED
		fast 1.000 0.000 10 2.00x slower within 1.25x: MISSED
		absent - - - 2x faster: not measured, not on PATH
		memory etl 0.000 0.000 300
		etl, 10x rows 0.000 0.000 420 1.40x the memory at most 1.5x: met; under 400 MB: MISSED
		Every output matched its checksum. Targets: 2 met, 3 missed, 1 not measured.`
	if !slices.Equal(strings.Fields(out.String()), strings.Fields(want)) {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
