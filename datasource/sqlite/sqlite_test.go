package sqlite

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

const fileKey = "filePath=my data?#%.db"

// db is a missing database. Rows are lines of values between bars.
type db struct {
	*conformance.Harness
	t *testing.T
}

func open(t *testing.T) db { return db{conformance.Subject{Connector: Connector}.Harness(t), t} }

func (d db) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d db) refused(err error, words string) {
	d.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		d.t.Errorf("got %v, want an error with %q", err, words)
	}
}

func (d db) exec(script string) {
	d.t.Helper()
	_, err := d.Execute(d.t.Context(), script, fileKey)
	d.must(err)
}

func (d db) read(query string) (schema rows.Schema, lines []string, err error) {
	schema, all, err := d.ReadAll(d.t.Context(), datasource.Read{SQL: query}, fileKey)
	for _, row := range all {
		lines = append(lines, strings.Join(row, "|"))
	}
	return schema, lines, err
}

func (d db) expect(query string, want ...string) {
	d.t.Helper()
	if _, got, err := d.read(query); err != nil || !slices.Equal(got, want) {
		d.t.Errorf("%s\ngot  %q, %v\nwant %q", query, got, err, want)
	}
}

func (d db) stream(columns string, lines ...string) rows.Stream {
	data := make([]conformance.Row, len(lines))
	for i, line := range lines {
		data[i] = strings.Split(line, "|")
	}
	return conformance.Stream(d.t, conformance.Schema(d.t, columns), d.Env.Zone, data...)
}

func (d db) write(mode datasource.WriteMode, in rows.Stream, settings ...string) error {
	_, err := d.Write(d.t.Context(), mode, in, append(settings, fileKey, "tableName=t")...)
	return err
}

func TestColumnsAreTypedByAllTheirValues(t *testing.T) {
	d := open(t)
	for _, c := range []struct{ declared, values, kind, want string }{
		{"", "(1), (null), (2)", "bigint", "1,∅,2"},
		{"", "(1), (2.5)", "double", "1,2.5"},
		{"", "(9007199254740993), (2.5)", "numeric", "9007199254740993,2.5"},
		{"", "(1), ('007'), (0.30000000000000004)", "varchar", "1,007,0.30000000000000004"},
		{"", "(x'00'), (x'')", "blob", `\x00,\x`},
		{"integer", "(null)", "bigint", "∅"},
		{"integer", "(1), (2.6)", "double", "1,2.6"},
		{"integer", "(1), ('')", "varchar", "1,"},
		{"numeric", "(1), (2)", "bigint", "1,2"},
		{"DECIMAL(10, 2)", "(19.99), (3)", "decimal(10,2)", "19.99,3.00"},
		{"boolean", "(1), (0), ('true')", "boolean", "true,false,true"},
		{"date", "('2024-02-29')", "date", "2024-02-29"},
		{"datetime", "('2024-01-02T03:04:05'), ('2024-01-02 03:04')", "timestamp", "2024-01-02 03:04:05,2024-01-02 03:04:00"},
		{"datetime", "('2024-01-02 03:04:05'), ('2024-01-02 03:04:05+02:00')", "timestamptz", "2024-01-02 03:04:05+00:00,2024-01-02 01:04:05+00:00"},
		{"timestamp", "('2024-01-02 03:04:05.123456789')", "timestamp_ns", "2024-01-02 03:04:05.123456789"},
		{"timestamp", "(1700000000)", "bigint", "1700000000"},
		{"date", "('2024-02-29'), ('soon')", "", ""},
		{"timestamp", "('2024-02-29'), (1700000000)", "", ""},
		{"boolean", "(1), (2)", "", ""},
		{"decimal(5,2)", "(1), (1.005)", "", ""},
		{"text", "('a'), (x'ff')", "", ""},
		{"text", "('a'), (cast(x'ff' as text))", "", ""},
	} {
		d.exec("drop table if exists t; create table t (v " + c.declared + "); insert into t values " + c.values)
		schema, lines, err := d.read("select v from t")
		if c.kind == "" {
			d.refused(err, `row 2, column "v"`)
		} else if err != nil || schema[0].Type.String() != c.kind || strings.Join(lines, ",") != c.want {
			t.Errorf("%s %s: got %v %q, %v", c.declared, c.values, schema, lines, err)
		}
	}
	_, lines, err := d.read("with recursive n(i) as (select 1 union all select i + 1 from n where i <= 30000) select iif(i > 30000, 2.6, i) from n")
	if err != nil || lines[0] != "1" || lines[30000] != "2.6" {
		t.Errorf("a late fraction: %v", err)
	}
}

func TestExistingColumnsRefuseWhatTheyWouldAlter(t *testing.T) {
	d := open(t)
	for _, c := range []struct{ declared, given, good, bad string }{
		{"numeric", "numeric", "9007199254740993", "12345678901234567.891"},
		{"decimal(20,2)", "decimal(20,2)", "0.10", "700000000000000123.45"},
		{"integer", "ubigint", "1", "18446744073709551615"},
		{"real", "bigint", "1", "9007199254740993"},
		{"string", "varchar", "12", "007"},
		{"json", "json", "[1.0]", "1.0"},
		{"integer primary key", "bigint", "1", "∅"},
		{"integer unique on conflict ignore", "bigint", "1", "1"},
		{"integer not null on conflict replace default 7", "bigint", "1", "∅"},
	} {
		d.exec("drop table if exists t; create table t (v " + c.declared + ")")
		d.must(d.write(datasource.Overwrite, d.stream("v "+c.given, c.good)))
		d.refused(d.write(datasource.Overwrite, d.stream("v "+c.given, c.good, c.bad)), `row 2, column "v"`)
		d.expect("select v from t", c.good)
	}
	d.exec("drop table t; create table parent (id integer primary key); create table t (v integer references parent)")
	d.refused(d.write(datasource.Append, d.stream("v bigint", "∅", "1")), "row 2: FOREIGN KEY")
	d.exec("drop table t; create table t (k text collate nocase primary key, v integer unique on conflict replace); insert into t values ('a', 1)")
	d.refused(d.write(datasource.Upsert, d.stream("k varchar, v bigint", "b|2", "B|3")), "duplicate key")
	d.refused(d.write(datasource.Upsert, d.stream("k varchar, v bigint", "b|1")), "UNIQUE")
}

func TestUntypedColumnsKeepTheResultsTypes(t *testing.T) {
	for _, table := range []string{"(a, b, c)", "(a any, b any, c any) strict"} {
		d := open(t)
		d.exec("create table t " + table)
		d.must(d.write(datasource.Append, d.stream("a bigint, b varchar, c double", "1|007|1")))
		d.must(d.write(datasource.Upsert, d.stream("a bigint, b varchar, c double", "1|008|2", "2|1|0.5"), "primaryKeys=a"))
		d.expect("select quote(a), quote(b), quote(c) from t", "1|'008'|2.0", "2|'1'|0.5")
	}
}

func TestSortColumnOrdersDecimalsAsNumbers(t *testing.T) {
	d := open(t)
	d.must(d.write(datasource.Upsert, d.stream("id bigint, v decimal(30,1)", "1|9.0", "1|10.0", "1|-11.0"), "primaryKeys=id", "sortColumn=v"))
	d.expect("select v from t", "10.0")
}

func TestWindowOverTextSpellings(t *testing.T) {
	zone := time.FixedZone("", 2*3600)
	for _, declared := range []string{"text", "datetime", "timestamptz", "text unique", "datetime unique", "timestamptz collate nocase unique"} {
		d := open(t)
		d.Env.Zone = zone
		d.Env.Window = datasource.Window{Start: time.Date(2024, 6, 1, 12, 0, 0, 0, zone), End: time.Date(2024, 6, 1, 13, 0, 0, 0, zone)}
		d.exec("create table t (id integer, at " + declared + `); insert into t values
			(1, '2024-06-01T11:59:59.999999999'), (2, '2024-06-01T12:00'), (3, '2024-06-01 12:59:59'), (4, '2024-06-01T10:30:00Z'),
			(5, '2024-06-01 12:30:00+00:00'), (6, '2024-05-31 23:30:00-11:00'), (7, '2024-06-01 13:00:00.000'), (8, null), (9, '2024-06-01')`)
		d.must(d.write(datasource.Replace, d.stream("id bigint, at timestamptz", "10|2024-06-01 12:15:00"), "windowColumn=at"))
		d.expect("select id from t order by id", "1", "5", "7", "8", "9", "10")
		for _, odd := range []string{"noon", "01/06/2024", "1717236000"} {
			d.exec("delete from t where id = 11; insert into t values (11, '" + odd + "')")
			d.refused(d.write(datasource.Replace, d.stream("id bigint, at timestamptz"), "windowColumn=at"), odd)
		}
	}
}

func TestWindowReadsOnlyItsPartOfAnIndex(t *testing.T) {
	d := open(t)
	d.Env.Window = datasource.Window{Start: time.Date(2024, 6, 1, 0, 0, 0, 0, time.UTC), End: time.Date(2024, 6, 2, 0, 0, 0, 0, time.UTC)}
	// Reading the value of the first row would fail the write.
	d.exec(`create table t (id integer, value timestamptz); create index by_time on t (value, id); insert into t values
		(1, '2023-01-01 noon'), (2, '2024-05-31 10:00:00-14:00'), (3, '2024-06-02 13:59:59+14:00'), (4, '2024-06-02 00:00:00Z')`)
	d.must(d.write(datasource.Replace, d.stream("id bigint, value timestamptz"), "windowColumn=value"))
	d.expect("select id from t order by id", "1", "4")
}

func TestReadsAndWritesOneFileInAnyJournalMode(t *testing.T) {
	for _, mode := range []string{"delete", "wal"} {
		d := open(t)
		d.exec("pragma journal_mode = " + mode)
		d.exec("create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000) select i from n")
		in, err := d.Read(t.Context(), datasource.Read{SQL: "select i + 1 as i from t"}, fileKey)
		d.must(err)
		d.must(d.write(datasource.Append, in))
		d.expect("select count(*), max(i) from t", "120000|60001")
		d.expect("pragma journal_mode", mode)
	}
}

func TestOverwriteSparesOtherTables(t *testing.T) {
	d := open(t)
	d.exec("create table t (id integer primary key); create table child (id references T on delete cascade)")
	d.refused(d.write(datasource.Overwrite, d.stream("id bigint", "1")), "rows of child")
	d.must(d.write(datasource.Upsert, d.stream("id bigint", "1")))
}

func TestSourceChangesNothing(t *testing.T) {
	d := open(t)
	d.exec("create table t (id); insert into t values (1)")
	_, _, err := d.read("with old (id) as (select 1) delete from t returning id")
	d.refused(err, "writeMode=execute")
	_, _, err = d.read("pragma user_version = 1")
	d.refused(err, "readonly")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = d.Read(ctx, datasource.Read{SQL: "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"}, fileKey)
	d.refused(err, context.DeadlineExceeded.Error())
}

func TestWriterWaitsForAnotherThatFails(t *testing.T) {
	d := open(t)
	first := &conn{env: d.Env, path: filepath.Join(d.Env.Dir, strings.TrimPrefix(fileKey, "filePath="))}
	_, err := first.Exec(t.Context(), begin)
	d.must(err)
	timer := time.AfterFunc(300*time.Millisecond, func() { _ = first.Close() })
	defer timer.Stop()
	d.must(d.write(datasource.Append, d.stream("id bigint", "1")))
	d.expect("select * from t", "1")
}

func TestConnectionURLs(t *testing.T) {
	for _, url := range []string{"sqlite:a b.db", "jdbc:sqlite:a b.db?foreign_keys=on", "sqlite://a%20b.db", "jdbc:sqlite:file:a%20b.db"} {
		d := db{conformance.Subject{Connector: Connector, URL: url}.Harness(t), t}
		_, err := d.Execute(t.Context(), "create table t (id)", "connectionName=db")
		d.must(err)
		_, err = os.Stat(filepath.Join(d.Env.Dir, "a b.db"))
		d.must(err)
	}
	for url, problem := range map[string]string{"jdbc:sqlite::memory:": "in memory", "duckdb:a.db": "sqlite:PATH"} {
		d := db{conformance.Subject{Connector: Connector, URL: url}.Harness(t), t}
		_, err := d.Execute(t.Context(), "select 1", "connectionName=db")
		d.refused(err, problem)
	}
}
