package main

import (
	_ "embed"
	"path/filepath"
	"strings"
)

// tool is one program's way of doing a case, at the fastest settings found for it.
type tool struct {
	program string
	command func(*dataset) command
	// job, in the place of command, has etl run another file.
	job string
	// targets are what etl should achieve against this tool.
	targets []target
}

func (t tool) wants(targets ...target) tool {
	t.targets = targets
	return t
}

// place is a table in a database, or without one a file in the dataset's folder.
type place struct {
	in   connection
	name string
}

var (
	csvFile       = place{name: "lineitem.csv"}
	csvResult     = place{name: "out/result.csv"}
	parquetResult = place{name: "out/result.parquet"}
	pgLineitem    = place{pgSource, "public.lineitem"}
	pgTable       = place{pgTarget, "public.copied"}
)

func ingestr(from, to place, strategy string) tool {
	return tool{program: "ingestr", command: func(d *dataset) command {
		flags := func(side string, p place) []string {
			if p.in != "" {
				return []string{side + "-uri", d.url(p.in), side + "-table", p.name}
			}
			return []string{side + "-uri", filepath.Ext(p.name)[1:] + "://" + filepath.Join(d.dir, p.name), side + "-table", "lineitem"}
		}
		c := command{"ingestr", "ingest", "--yes", "--progress=log", "--no-load-timestamp", "--incremental-strategy", strategy}
		if from == csvFile {
			c = append(c, "--no-inference", "--columns", lineitem.list("NAME:TYPE"))
		}
		return append(append(c, flags("--source", from)...), flags("--dest", to)...)
	}}
}

func sling(from, to place, mode string) tool {
	return tool{program: "sling", command: func(d *dataset) command {
		flags := func(connectionFlag, nameFlag string, p place) []string {
			if p.in != "" {
				return []string{connectionFlag, d.url(p.in), nameFlag, p.name}
			}
			return []string{nameFlag, "file://" + filepath.Join(d.dir, p.name)}
		}
		c := append(command{"sling", "run", "--mode", mode}, flags("--src-conn", "--src-stream", from)...)
		return append(c, flags("--tgt-conn", "--tgt-object", to)...)
	}}
}

func psql(c connection, statements ...string) tool {
	return tool{program: "psql", command: func(d *dataset) command { return d.client(c, statements...) }}
}

// psqlPipe copies in binary from one psql to another, which first runs before in the same transaction.
func psqlPipe(before ...string) tool {
	return tool{program: "psql", command: func(d *dataset) command {
		read := d.client(pgSource, `\copy lineitem to pstdout (format binary)`)
		write := d.client(pgTarget, append(before, `\copy copied from pstdin (format binary)`)...)
		return command{"bash", "-o", "pipefail", "-c", read.shell() + " | " + write.shell() + " --single-transaction"}
	}}
}

func mysqlExport() tool {
	return tool{program: "mysql", command: func(d *dataset) command {
		return command{"bash", "-c", d.client(mysqlDB, "select * from lineitem").shell() + " >out/result.tsv"}
	}}
}

func mysqlLoad() tool {
	return tool{program: "mysql", command: func(d *dataset) command { return d.client(mysqlDB, mysqlDB.load("copied")) }}
}

//go:embed jobs/group-by-inferred.sql
var groupByJob string

// groupByQuery is etl's own query, without the job's directives.
func groupByQuery() string {
	_, query, _ := strings.Cut(groupByJob, "\nselect ")
	return "select " + strings.TrimRight(query, ";\r\n")
}

func duckdb(script string) command {
	return command{"duckdb", "-init", "/dev/null", "-batch", "-list", "-noheader", "-c", script}
}

func duckdbGroupBy(reader string) tool {
	return tool{program: "duckdb", command: func(*dataset) command {
		return duckdb("copy (with input as (from " + reader + ") " + groupByQuery() + ") to 'out/result.parquet'")
	}}
}

func sparkGroupBy() tool {
	schema := strings.ReplaceAll(lineitem.list("NAME TYPE"), " text", " string")
	return tool{program: "spark-sql", command: func(*dataset) command {
		return sparkSQL("create temporary view input (" + schema + ") using csv options (path 'lineitem.csv', header 'true');" +
			"insert overwrite directory 'out' using parquet " + groupByQuery())
	}}
}

func sparkSQL(script string, settings ...string) command {
	c := command{"spark-sql", "--master", "local[2]"}
	for _, setting := range append(settings, "spark.ui.enabled=false", "spark.sql.shuffle.partitions=2") {
		c = append(c, "--conf", setting)
	}
	return append(c, "-e", script)
}
