package main

import "time"

// benchCase is one piece of work that etl and its peers each do.
type benchCase struct {
	name string
	// job names the file in jobs, where it differs from the case's name.
	job string
	// verb is the command, if that is not run.
	verb  string
	flags []string
	// client, if set, is timed in the place of etl, which is its server.
	client func() command
	// source holds the table lineitem, if the case reads that and not the CSV file.
	source connection
	output output
	peers  []tool
	// limit, if set, is the wall time that etl should stay under.
	limit time.Duration
}

var (
	emptyTable = table{in: pgTarget}
	staleTable = table{in: pgTarget, stale: true}
)

func speedCases() []benchCase {
	loadCSV := pgTarget.load("copied")
	return append([]benchCase{
		{name: "csv-postgres-append", output: emptyTable, peers: []tool{
			ingestr(csvFile, pgTable, "append").wants(faster(1.5)),
			sling(csvFile, pgTable, "snapshot"),
			psql(pgTarget, loadCSV),
		}},
		{name: "csv-postgres-overwrite", output: staleTable, peers: []tool{
			ingestr(csvFile, pgTable, "replace").wants(faster(2)),
			sling(csvFile, pgTable, "full-refresh"),
			psql(pgTarget, "begin", "truncate copied", loadCSV, "commit"),
		}},
		{name: "postgres-postgres-append", source: pgSource, output: emptyTable, peers: []tool{
			ingestr(pgLineitem, pgTable, "append").wants(faster(1.2)),
			sling(pgLineitem, pgTable, "snapshot"),
			psqlPipe(),
		}},
		{name: "postgres-postgres-overwrite", source: pgSource, output: staleTable, peers: []tool{
			ingestr(pgLineitem, pgTable, "replace").wants(faster(2)),
			sling(pgLineitem, pgTable, "full-refresh"),
			psqlPipe("truncate copied"),
		}},
		{name: "postgres-parquet", source: pgSource, output: files{}, peers: []tool{
			ingestr(pgLineitem, parquetResult, "replace").wants(faster(1.4), halfTheMemory),
			sling(pgLineitem, parquetResult, "full-refresh"),
		}},
		{name: "postgres-csv", source: pgSource, output: files{}, peers: []tool{
			ingestr(pgLineitem, csvResult, "replace").wants(faster(4)),
			sling(pgLineitem, csvResult, "full-refresh"),
			psql(pgSource, `\copy lineitem to 'out/result.csv' (format csv, header)`),
		}},
		{name: "group-by-declared", output: files{grouped: true}, peers: []tool{
			sparkGroupBy().wants(faster(15)),
			duckdbGroupBy("read_csv('lineitem.csv', auto_detect = false, header = true, columns = {" +
				lineitem.list("NAME: 'TYPE'") + "})").wants(within(1.25)),
		}},
		// The CLI infers from a sample and etl from the whole file, so no target compares them.
		{name: "group-by-inferred", output: files{grouped: true}, peers: []tool{
			duckdbGroupBy("read_csv('lineitem.csv')"),
		}},
		sharpETLCase(),
		{name: "mysql-csv", source: mysqlDB, output: files{}, peers: []tool{
			mysqlExport().wants(within(1.3)),
		}},
		{name: "csv-mysql", output: table{in: mysqlDB}, peers: []tool{
			mysqlLoad().wants(within(1.3)),
		}},
		{name: "spill", job: "sort", flags: []string{"--set", "etl.memoryLimit=200MB"}, output: files{sortedBy: "l_comment"}},
	}, eventCases()...)
}

// smallCases run on ten rows, to time starting up and recording the run.
func smallCases() []benchCase {
	return []benchCase{
		{name: "ten-rows", job: "csv-postgres-append", output: emptyTable, peers: []tool{
			ingestr(csvFile, pgTable, "append").wants(within(2)),
			sling(csvFile, pgTable, "snapshot"),
			psql(pgTarget, pgTarget.load("copied")),
		}},
	}
}

func memoryCases() []benchCase {
	return append([]benchCase{
		{name: "memory-csv-postgres", job: "csv-postgres-append", output: emptyTable},
		{name: "memory-postgres-postgres", job: "postgres-postgres-append", source: pgSource, output: emptyTable},
		{name: "memory-postgres-parquet", job: "postgres-parquet", source: pgSource, output: files{}},
	}, eventMemoryCases()...)
}
