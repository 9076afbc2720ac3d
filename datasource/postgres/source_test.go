package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

const otherSessions = "from pg_stat_activity where datname = current_database() and application_name = 'etl'"

func TestStatements(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t as select 1 as id; create sequence s")
	for query, want := range map[string]string{
		"select 1 -- the end":                          "[[1]]",
		"/* first */ (table t) union all values (2);":  "[[1] [2]]",
		"select 1 as a, '::1'::inet as a, row(1, 'b')": "[[1 ::1 (1,b)]]",
		"show timezone":                                "[[UTC]]",
		"explain (costs off) table t":                  "[[Seq Scan on t]]",
		"select id, null from t where false":           "[]",
	} {
		if _, got, err := d.read(query); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", query, got, err, want)
		}
	}
	const execute = "writeMode=execute"
	for query, want := range map[string]string{
		"delete from t":             execute,
		"delete from t returning *": execute,
		"with gone as (delete from t returning *) table gone": execute,
		"explain analyze delete from t":                       execute,
		"select * into u from t":                              execute,
		"select nextval('s')":                                 execute,
		"select 'é',\n 'é', ids from t":                       `at line 2, column 7 of the statement (SQLSTATE 42703); hint: Perhaps you meant to reference the column "t.id"`,
		"select 1 as " + strings.Repeat("a", 64):              "63 bytes",
		"select 1 / (id - 1) from t":                          "division by zero",
	} {
		_, _, err := d.read(query)
		wantError(t, err, want)
	}
	d.expect("table t", "1")
}

func TestLocksAreGoneAtTheEnd(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t as select generate_series(1, 100) as id")
	in, err := d.open("table t", "partitionColumn=id", "numPartitions=3")
	must(t, err)
	defer in.Close()
	_, err = rows.Drain(in)
	must(t, err)
	d.sql("begin; lock table t nowait; commit")
}

func TestCancellationStopsTheServer(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	for name, work := range map[string]func(context.Context) error{
		"source": func(ctx context.Context) error {
			_, _, err := d.ReadAll(ctx, datasource.Read{SQL: "select pg_sleep(100)"}, "connectionName=db")
			return err
		},
		"execute": func(ctx context.Context) error {
			_, err := d.Execute(ctx, "select pg_sleep(100)", "connectionName=db")
			return err
		},
	} {
		ctx, cancel := context.WithCancel(d.ctx)
		done := make(chan error)
		go func() { done <- work(ctx) }()
		d.await("select wait_event "+otherSessions, "PgSleep")
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
		d.await("select count(*) "+otherSessions, "0")
	}
}

func TestPartitions(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(`create table t as select id, nullif(id, 7) as i, id / 7.0 as n, id::float4 / 3 as f, 5 as same, null::int as nothing, id::oid as o,
			date '2024-01-01' + id as day, timestamp '2024-01-01' + id * interval '1 hour' as at, to_timestamp(id) as instant, '::1'::inet as host
		from generate_series(1, 1000) as id;
		update t set n = 'NaN', f = 'Infinity', day = 'infinity', at = '-infinity', instant = null where id = 500;
		create table copied (like t)`)
	for _, settings := range [][]string{
		{"partitionColumn=I"}, {"partitionColumn=n"}, {"partitionColumn=f"}, {"partitionColumn=o"}, {"partitionColumn=same"},
		{"partitionColumn=nothing"}, {"partitionColumn=day"}, {"partitionColumn=at"}, {"partitionColumn=instant"},
		{"partitionColumn=i", "lowerBound=400", "upperBound=402"}, {"partitionColumn=i", "lowerBound=9", "upperBound=-9"},
		{"partitionColumn=i", "upperBound=9223372036854775807"}, {"partitionColumn=day", "lowerBound=2025-01-01 00:00:00"},
	} {
		d.eachPath(func(open opener) {
			must(t, d.write(datasource.Overwrite, "copied", open("table t", append(settings, "numPartitions=3")...)))
			d.expect("select count(*), (select count(*) from (table t except table copied) as lost) from copied", "1000|0")
		})
	}
	for setting, want := range map[string]string{"partitionColumn=dya": `"day"`, "partitionColumn=host": "number, date or timestamp", "lowerBound=1'": "lowerBound"} {
		_, _, err := d.read("table t", "partitionColumn=id", "numPartitions=2", setting)
		wantError(t, err, want)
	}
}

func TestPartitionsAreReadAtOnceFromOneSnapshot(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t as select generate_series(1, 3000) as id")
	in, err := d.open("select id, repeat('x', 30000 + id) from t", "partitionColumn=id", "numPartitions=3")
	must(t, err)
	defer in.Close()
	d.sql("delete from t where id % 2 = 0")
	first, err := in.Next()
	must(t, err)
	d.await("select count(*) "+otherSessions+" and query like 'copy%'", "3")
	rest, err := rows.Drain(in)
	if must(t, err); first.NumRows()+rest != 3000 {
		t.Errorf("got %d rows", first.NumRows()+rest)
	}
}

func TestQueriesThatMayVaryAreNotSplit(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(`create table t as select generate_series(1, 100) as id; create view some_rows as table t limit 50;
		create function "odd One"(int) returns int language plpgsql as 'begin return $1; end'`)
	for query, want := range map[string]string{
		"select id, upper(b.id::text) from t join t as b using (id) where id > 5": "",
		"table some_rows":                                 "Limit",
		"select id from t where random() < 0.5":           "random",
		"select id from t tablesample bernoulli (50)":     "Sample Scan",
		"select row_number() over () as id from t":        "WindowAgg",
		"select id, now() from t":                         "clock",
		"select id, current_timestamp from t":             "clock",
		"select id, 'now'::timestamp from t":              "clock",
		`select "odd One"(id) as id from t`:               "odd One",
		"select id from t order by id desc":               "ORDER BY",
		"select distinct on (id % 2) id from t as unsure": "Unique",
	} {
		var log strings.Builder
		d.Env.Log = slog.New(slog.NewTextHandler(&log, nil))
		in, err := d.open(query, "partitionColumn=id", "numPartitions=2")
		must(t, err)
		if split := in.(*stream).reader.split != nil; split != (want == "") || !strings.Contains(log.String(), want) {
			t.Errorf("%s: split is %v, and the log has %q", query, split, log.String())
		}
		must(t, in.Close())
	}
}
