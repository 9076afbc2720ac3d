package main

import (
	"fmt"
	"slices"
	"strings"
)

// store is a database of the wide cases, with its own command-line client.
type store struct {
	name, program string
	// A store is on a server, or else in a file.
	server connection
	file   string
	// types holds the names that differ from a shape's.
	types map[string]string
	csv   spelling
}

var (
	postgresStore = store{name: "postgres", program: "psql", server: pgTarget, csv: spelling{braces: true}}
	mysqlStore    = store{name: "mysql", program: "mysql", server: mysqlDB, csv: spelling{null: "NULL"},
		types: map[string]string{"timestamp": "datetime", "text": "varchar(64)", listType: jsonType}}
	sqliteStore = store{name: "sqlite", program: "sqlite3", file: "wide.sqlite", types: map[string]string{listType: "json_text", jsonType: "json_text"}}
	duckdbStore = store{name: "duckdb", program: "duckdb", file: "wide.duckdb"}
	// localStore stands for the temp tables of a job.
	localStore = store{name: "local", program: "duckdb", file: ":memory:"}

	stores = []store{postgresStore, mysqlStore, sqliteStore, duckdbStore}
)

// client runs statements in one session. A transaction that they open is committed only by them.
func (s store) client(d *dataset, statements ...string) command {
	switch s.program {
	case "sqlite3":
		return append(command{"sqlite3", "-init", "/dev/null", "-bail", s.file}, statements...)
	case "duckdb":
		return append(command{"duckdb", "-init", "/dev/null", "-bail", "-batch", "-list", "-noheader", s.file}, statements...)
	}
	return d.client(s.server, statements...)
}

// directives name the store as a step's source or target.
func (s store) directives(side string) string {
	if s.server != "" {
		return fmt.Sprintf("-- %s=%s\n--  connectionName=%s\n", side, s.name, s.server)
	}
	return fmt.Sprintf("-- %s=%s\n--  filePath=%s\n", side, s.name, s.file)
}

// declare lists a shape's columns with the store's types.
func (s store) declare(of shape) string {
	own := slices.Clone(of.columns)
	for i, c := range own {
		if name, differs := s.types[c.sqlType]; differs {
			own[i].sqlType = name
		}
		if s.server == mysqlDB && c.sqlType == "text" && of.textBytes > 32 {
			own[i].sqlType = "longtext"
		}
	}
	return own.list("NAME TYPE")
}

// create makes a table anew. more follows the shape's columns.
func (s store) create(of shape, table, more string) []string {
	create := "create table " + table + " (" + s.declare(of) + more + ")"
	if s.server == pgTarget {
		create += " with (autovacuum_enabled = false)"
	}
	statements := []string{"drop table if exists " + table, create}
	for _, name := range of.indexed {
		statements = append(statements, fmt.Sprintf("create index %s_%s on %[1]s (%[2]s)", table, name))
	}
	return statements
}

// load bulk-loads a CSV file in the store's spelling. Columns that the shape lacks take their defaults.
func (s store) load(of shape, table, file string, bare bool) []string {
	names := of.columns.list("NAME")
	switch s.program {
	case "psql":
		return []string{fmt.Sprintf(`\copy %s (%s) from '%s' (format csv, header)`, table, names, file)}
	case "mysql":
		return []string{fmt.Sprintf(`load data local infile '%s' into table %s fields terminated by ',' optionally enclosed by '"' ignore 1 lines (%s)`, file, table, names)}
	case "duckdb":
		return []string{fmt.Sprintf("copy %s (%s) from '%s' (header, auto_detect false, escape '\"')", table, names, file)}
	}
	if bare && of.nulls == 0 {
		return []string{".import --csv --skip 1 " + file + " " + table}
	}
	// .import knows neither NULL nor defaults.
	return []string{".import --csv --schema temp " + file + " imported",
		fmt.Sprintf("insert into %s (%s) select %s from imported", table, names, of.columns.list("nullif(NAME, '')")), "drop table imported"}
}

// stage loads a file into the temporary table s.
func (s store) stage(of shape, file string) []string {
	return append([]string{"create temporary table s (" + s.declare(of) + ")"}, s.load(of, "s", file, true)...)
}

// export writes a query's result to out/result.csv, or where the client cannot to out/result.tsv.
func (s store) export(d *dataset, query string, before ...string) command {
	switch s.program {
	case "psql":
		return s.client(d, append(before, `\copy (`+query+`) to 'out/result.csv' (format csv, header)`)...)
	case "mysql":
		return command{"bash", "-c", s.client(d, append(before, query)...).shell() + " >out/result.tsv"}
	case "duckdb":
		return s.client(d, append(before, "copy ("+query+") to 'out/result.csv'")...)
	}
	return s.client(d, append(before, ".mode csv", ".headers on", ".once out/result.csv", query)...)
}

// upsert merges the table s into t.
func (s store) upsert(of shape) string {
	values := of.columns[1:]
	if s.server == mysqlDB {
		return "insert into t select * from s on duplicate key update " + values.list("NAME = s.NAME")
	}
	return "insert into t select * from s where true on conflict (id) do update set " + values.list("NAME = excluded.NAME")
}

// endVersions ends the current rows of t that differ from their row in s.
func (s store) endVersions(of shape, at string) string {
	differs := "cast(t.NAME as text) is distinct from cast(s.NAME as text)"
	if s.server == mysqlDB {
		differs = "not t.NAME <=> s.NAME"
	}
	changed := "t.id = s.id and t.is_current and (" + strings.ReplaceAll(of.columns[1:].list(differs), ",", " or ") + ")"
	set := " set is_current = false, valid_to = " + at
	if s.server == mysqlDB {
		return "update t, s" + set + " where " + changed
	}
	return "update t" + set + " from s where " + changed
}
