package statement

import (
	"cmp"
	"database/sql"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

// database is an empty one, with a stock driver's connection to it.
type database struct {
	testing.TB
	*sql.DB
	name, system, url, dir string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newDatabase(t testing.TB, name string) *database {
	d := &database{TB: t, name: name, system: strings.Replace(name, "mariadb", "mysql", 1), dir: t.TempDir()}
	if name == "sqlite" {
		d.url, d.DB = "jdbc:sqlite:shop.db", must(sql.Open("sqlite3", filepath.Join(d.dir, "shop.db")))
	} else {
		d.url = map[string]func(testing.TB) string{"postgres": testserver.Postgres, "mysql": testserver.MySQL, "mariadb": testserver.MariaDB}[name](t)
		d.DB = must(testserver.Open(must(url.Parse(d.url))))
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func on(t *testing.T, names string, test func(d *database)) {
	t.Parallel()
	for name := range strings.FieldsSeq(cmp.Or(names, "postgres mysql mariadb sqlite")) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newDatabase(t, name))
		})
	}
}

func (d *database) run(statements ...string) {
	d.Helper()
	for _, statement := range statements {
		if _, err := d.Exec(statement); err != nil {
			d.Fatalf("%s: %v", statement, err)
		}
	}
}

// expect compares a query's result, as "a|b; c|d".
func (d *database) expect(query, want string) {
	d.Helper()
	result := must(d.Query(query))
	defer result.Close()
	var lines []string
	for result.Next() {
		var cells []any
		for range must(result.Columns()) {
			cells = append(cells, &sql.NullString{})
		}
		if err := result.Scan(cells...); err != nil {
			d.Fatal(err)
		}
		texts := slices.Repeat([]string{"NULL"}, len(cells))
		for i, cell := range cells {
			if cell := cell.(*sql.NullString); cell.Valid {
				texts[i] = cell.String
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if got := strings.Join(lines, "; "); got != want || result.Err() != nil {
		d.Errorf("%s:\n got %s (%v)\nwant %s", query, got, result.Err(), want)
	}
}

func (d *database) tryOpen(fields, text string) (event.Sink, error) {
	schema := must(rows.ParseSchema(fields))
	for i := range schema {
		if schema[i].Type.Kind == rows.Decimal {
			schema[i].Type = rows.Of(rows.Numeric)
		}
	}
	config := &SinkConfig{System: d.system, URL: secret.New(d.url), SQL: text, Fields: schema}
	sink, err := config.OpenSink(d.Context(), &datasource.Env{Dir: d.dir}, nil)
	if err == nil {
		d.Cleanup(func() { _ = sink.Close() })
	}
	return sink, err
}

func (d *database) open(fields, text string) event.Sink {
	d.Helper()
	sink, err := d.tryOpen(fields, text)
	if err != nil {
		d.Fatal(err)
	}
	return sink
}

// records makes events of lines such as "1|NULL|a".
func records(lines ...string) (events []event.Event) {
	for _, line := range lines {
		e := event.Event{Body: fmt.Appendf(nil, `{"line":%q}`, line)}
		for text := range strings.SplitSeq(line, "|") {
			if e.Fields = append(e.Fields, []byte(text)); text == "NULL" {
				e.Fields[len(e.Fields)-1] = nil
			}
		}
		events = append(events, e)
	}
	return events
}

// write expects just the records at these indexes to be refused, and returns why.
func (d *database) write(sink event.Sink, events []event.Event, refused ...int) (reasons string) {
	d.Helper()
	failures, err := sink.Write(d.Context(), events)
	var got []int
	for _, failure := range failures {
		if got, reasons = append(got, failure.Index), reasons+failure.Err.Error()+"\n"; event.IsRetryable(failure.Err) {
			d.Errorf("retryable: %v", failure.Err)
		}
	}
	if err != nil || !slices.Equal(got, refused) {
		d.Fatalf("refused %v, want %v; error %v\n%.1500s", got, refused, err, reasons)
	}
	return reasons
}

func TestTypes(t *testing.T) {
	on(t, "postgres mysql mariadb", func(d *database) {
		moment, show := "datetime(3)", "concat(at)"
		if d.system == "postgres" {
			moment, show = "timestamptz", "concat(at at time zone 'UTC')"
		}
		d.run("create table t (ok boolean, s text, i int, l bigint, n decimal(30,5), d date, c time(3), at " + moment + ")")
		const fields = "ok boolean, s text, i int, l bigint, n decimal(9,0), d date, c time, at timestamptz"
		const line = `true|it's \ "é"😀'); --|-2147483648|9223372036854775807|1234567890123456789012345.00001|2024-02-29|23:59:59.999|2024-03-01 10:00:00.123+00:00`
		const values = "%{ok}, %{s}, %{i}, %{l}, %{n}, %{d}, %{c}, %{at}"
		for _, text := range []string{"insert into t values (" + values + ")", "insert into t select " + values} {
			sink := d.open(fields, text)
			d.write(sink, records(line, strings.Repeat("|NULL", 8)[1:]))
			d.write(sink, records(slices.Repeat([]string{line}, 99)...))
		}
		d.expect("select count(*), s, i, l, n, concat(d), concat(c), "+show+" from t where ok group by 2, 3, 4, 5, 6, 7, 8",
			"200"+strings.TrimSuffix(strings.TrimPrefix(line, "true"), "+00:00"))
		d.expect("select count(*) from t where ok is null and s is null and at is null", "2")
	})
}

func TestPostgresArraysAndCasts(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.run("create type mood as enum ('ok')", "create table t (s text[], n smallint[], f real[], j jsonb, m mood, ip inet, u uuid)")
		const id = "123e4567-e89b-12d3-a456-426614174000"
		d.write(d.open("s text[], n smallint[], f float[], j json, m text, ip text, u text", `INSERT INTO "t" VALUES (%{s}, %{n}, %{f}, %{j}, %{m}, %{ip}, %{u}::uuid)`),
			records(`["a\"}",null,"NULL"]|[]|[0.1]|{"a":1.10}|ok|::1|`+id, `[]|[]|[]|1|bad|::1|`+id), 1)
		d.expect("select s::text, n::text, f::text, j::text, m::text, ip::text, u::text from t", `{"a\"}",NULL,"NULL"}|{}|{0.1}|{"a": 1.10}|ok|::1/128|`+id)
		d.write(d.open("s text, n bigint", `update t set j = jsonb_build_object('s', %{s}, 'n', %{n}) where j ? 'a'`), records("x|7"))
		d.expect("select j::text from t", `{"n": 7, "s": "x"}`)
	})
}

func TestValuesAreExactOrRefused(t *testing.T) {
	on(t, "postgres mysql mariadb", func(d *database) {
		d.run("create table t (id int primary key, n decimal(6,2), s varchar(3), at timestamp(0) null)")
		const fields, at = "id bigint, n decimal(9,0), s text, at timestamptz", "|2024-03-01 10:00:00+00:00"
		lines := []string{"1|1.500|abc" + at, "2|1.005|a" + at, "3|1|abcd" + at, "4|1|abc " + at, "5|1|a|2024-03-01 10:00:00.5+00:00", "2147483648|1|a" + at, "7|10000|a" + at}
		reasons := d.write(d.open(fields, "insert into t (id, n, s, at) values (%{id}, %{n}, %{s}, %{at})"), records(lines...), 1, 2, 3, 4, 5, 6)
		if !strings.HasPrefix(reasons, `field n: "1.005" has more digits than decimal(6,2) keeps`) {
			d.Error(reasons)
		}
		d.write(d.open(fields, "update t set n = %{n}, s = %{s}, at = %{at} where id = %{id}"), records(lines[0], lines[1], lines[4]), 1, 2)
		d.expect("select id, n, s from t", "1|1.50|abc")
	})
}

func TestDecimalArithmetic(t *testing.T) {
	on(t, "postgres mysql mariadb", func(d *database) {
		d.run("create table t (n decimal(30,2))", "insert into t values (100000000000000000000.01)")
		d.write(d.open("n decimal(9,0)", "update t set n = n + %{n}"), records("0.10", "12345678901234567890.01"))
		d.expect("select n from t", "112345678901234567890.12")
	})
}

func TestMySQLWarningsRefuse(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.run("create table t (id int primary key, n decimal(4,1))")
		d.write(d.open("id int, n decimal(9,0)", "insert ignore into t values (%{id}, 2 * %{n})"), records("1|1.5", "1|2", "2|1.01", "3|900", "4|0.05"), 2, 3)
		d.expect("select * from t", "1|3.0; 4|0.1")
	})
}

func TestSQLiteValues(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		d.run("create table t (n numeric, exact text, r real, code integer, ok, j text)")
		sink := d.open("n decimal(9,0), big decimal(9,0), l bigint, code text, ok boolean, j text", "insert into t values (%{n}, %{big}, %{l}, %{code}, %{ok}, json(%{j}))")
		d.write(sink, records("1.25|0.12345678901234567890|5|12|true|[1]", "0.12345678901234567891|1|1|1|true|1", "1|1|9007199254740993|1|true|1", "1|1|1|007|true|1", "1|1|1|1|true|[1"), 1, 2, 3, 4)
		d.expect("select * from t", "1.25|0.12345678901234567890|5|12|1|[1]")
	})
}

func TestBadRecordsAreIsolated(t *testing.T) {
	for name, text := range map[string]string{
		"bulk":    "INSERT INTO t (id, parent, n) VALUES (%{id}, %{parent}, %{n});",
		"several": "begin; insert into seen values (%{id}); /* %{none}; */ insert into t values (%{id}, %{parent}, %{n} + 0); commit;",
	} {
		t.Run(name, func(t *testing.T) {
			on(t, "", func(d *database) {
				d.run("create table seen (id int)", "create table p (id int primary key)", "insert into p values (1)",
					"create table t (id int primary key, parent int not null, n int check (n > 0), foreign key (parent) references p (id))")
				var lines []string
				var refused []int
				count, sum := 0, 0
				for i := range 600 {
					line := fmt.Sprintf("%d|1|1", i)
					switch {
					case i == 0 || i == 599 || i%150 == 70:
						line = fmt.Sprintf("%d|1|0", i)
					case i%150 == 71:
						line = "1|1|1"
					case i%150 == 140:
						line = fmt.Sprintf("%d|2|1", i+2) // Its key is free for a later record.
					case i == 300:
						line = "300|NULL|1"
					default:
						lines, count, sum = append(lines, line), count+1, sum+i
						continue
					}
					lines, refused = append(lines, line), append(refused, i)
				}
				d.write(d.open("id int, parent int, n int", text), records(lines...), refused...)
				d.expect("select count(*), sum(id) from t", fmt.Sprint(count, "|", sum))
				if name == "several" {
					d.expect("select count(*), sum(id) from seen", fmt.Sprint(count, "|", sum))
				}
			})
		})
	}
}

func TestDeferredConstraint(t *testing.T) {
	on(t, "postgres sqlite", func(d *database) {
		d.run("create table p (id int primary key)", "insert into p values (1)", "create table t (id int, p int references p deferrable initially deferred)")
		d.write(d.open("id int, p int", "insert into t values (%{id}, %{p})"), records("1|1", "2|9", "3|1", "4|1", "5|9"), 1, 4)
		d.expect("select id from t order by 1", "1; 3; 4")
	})
}

func TestUpsertsKeepOrder(t *testing.T) {
	on(t, "", func(d *database) {
		d.run("create table t (id int primary key, s varchar(20))")
		tail := " on conflict (id) do update set s = t.s || excluded.s"
		if d.system == "mysql" {
			tail = " on duplicate key update s = concat(s, values(s))"
		}
		d.write(d.open("id int, s text", "insert into t (id, s) values (%{id}, '%{s}')"+tail), records("1|a", "2|x", "1|b", "1|c", "2|y"))
		d.expect("select * from t order by 1", "1|abc; 2|xy")
	})
}

func TestTriggersSeeSingleInserts(t *testing.T) {
	on(t, "postgres", func(d *database) {
		d.run("create table t (id int)", "create table calls (id int)",
			"create function note() returns trigger language plpgsql as 'begin insert into calls values (1); return null; end'",
			"create trigger note after insert on t execute function note()")
		d.write(d.open("id int", "insert into t values (%{id})"), records(slices.Repeat([]string{"1"}, 50)...))
		d.expect("select count(*) from calls", "50")
	})
}

func TestProcedures(t *testing.T) {
	for name, commit := range map[string]string{"plain": "", "committing": "commit;"} {
		t.Run(name, func(t *testing.T) {
			on(t, "postgres mysql mariadb", func(d *database) {
				d.run("create table t (id int, line text)")
				text := "CALL save(%{id}, %{*}, NULL)"
				if d.system == "postgres" {
					text = "CALL save(%{id}, %{*:json}::json, NULL)"
					d.run(`create procedure save(id int, doc json, inout extra text) language plpgsql as $$ begin insert into t values (id, doc->>'line');
						if id < 0 then raise 'negative' using errcode = 'ZZ001'; end if; ` + commit + ` end $$`)
				} else {
					d.run(`create procedure save(id int, doc json, extra text) begin insert into t values (id, json_value(doc, '$.line'));
						if id < 0 then signal sqlstate '45000'; end if; ` + commit + ` select 1; end`)
				}
				d.write(d.open("id bigint", text), records("-1", "1", "2", "-3", "4"), 0, 3)
				d.expect("select * from t order by 1", "1|1; 2|2; 4|4")
			})
		})
	}
}

func TestSQLiteConflictClauses(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		d.run("create table t (id int unique on conflict rollback)")
		d.write(d.open("id int", "insert into t values (%{id})"), records("1", "2", "1", "3"), 2)
		d.write(d.open("id int", "insert or fail into t values (%{id})"), records("4", "5", "1", "6"), 2)
		d.expect("select count(*), sum(id) from t", "6|21")
	})
}

func TestMySQLWithBackticks(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		name := must(url.Parse(d.url)).Path[1:]
		d.url = "jdbc:" + d.url + map[bool]string{false: "?", true: "&"}[strings.Contains(d.url, "?")] + "allowMultiQueries=true"
		d.run("create table notes (`value` text, made datetime(3))", "create table loose (id int primary key) engine = MyISAM")
		d.write(d.open("value text, made timestamptz", "INSERT INTO `"+name+"`.`notes` (`value`, `made`) VALUES (%{value}, %{made});"), records("a|2024-03-01 10:00:00.5+00:00"))
		d.expect("select value, concat(made) from notes", "a|2024-03-01 10:00:00.500")
		if _, err := d.open("id int", "insert into loose values (%{id})").Write(d.Context(), records("1", "1")); err == nil || !strings.Contains(err.Error(), "InnoDB") {
			d.Errorf("a table without transactions: %v", err)
		}
	})
}

func TestSQLiteFilePerRecord(t *testing.T) {
	on(t, "sqlite", func(d *database) {
		opened := d.open("value text, made bigint", "CREATE TABLE IF NOT EXISTS notes (value TEXT, made INTEGER);INSERT INTO notes (value, made) VALUES( %{value}, %{made});")
		events := records(slices.Repeat([]string{"a|1709287200500"}, 2*(maxOpenFiles+2))...)
		for i := range events {
			events[i].Target = fmt.Sprintf("parts/%d.db", i%(maxOpenFiles+2))
		}
		events[0].Target = "shop.db"
		d.write(opened, events)
		d.write(opened, events[:1])
		d.expect("select * from notes", "a|1709287200500; a|1709287200500")
		if files := must(filepath.Glob(filepath.Join(d.dir, "parts/*"))); len(files) != maxOpenFiles+2 || len(opened.(*sink).sessions) != maxOpenFiles {
			d.Errorf("%d files, %d open", len(files), len(opened.(*sink).sessions))
		}
	})
}

func TestFaultsThatStopTheFlow(t *testing.T) {
	on(t, "", func(d *database) {
		d.run("create table t (id int)")
		stops := func(text string) {
			sink, err := d.tryOpen("id int", text)
			if err == nil {
				_, err = sink.Write(d.Context(), records("1"))
			}
			if err == nil || event.IsRetryable(err) || strings.Contains(err.Error(), "hunter2") {
				d.Errorf("%s: %v", text, err)
			}
		}
		stops("insert into absent values (%{id})")
		stops("insert into t (absent) values (%{id})")
		stops("insert into t values (%{id}, %{id})")
		stops("insert t into (%{id}")
		sink := d.open("id int", "insert into t values (%{id})")
		d.write(sink, records("1"))
		d.run("drop table t")
		if _, err := sink.Write(d.Context(), records("2")); err == nil || event.IsRetryable(err) {
			d.Errorf("dropped table: %v", err)
		}
		if address := must(url.Parse(d.url)); d.system != "sqlite" {
			address.User = url.UserPassword("nobody", "hunter2")
			d.url = address.String()
			stops("select %{id}")
		}
	})
}

func TestScriptFaults(t *testing.T) {
	for text, want := range map[string]string{
		"insert into t values (%{b})":        "%{b} names no mapped field",
		"insert into t values (%{*:xml})":    "%{*:xml} names no mapped field",
		"insert into t values (%{a)":         "never closed with }",
		"insert into t values ('x-%{a}')":    "%{a} is inside quotes",
		"insert into `t%{a}` values (1)":     "%{a} is inside quotes",
		"insert into t values (?)":           "? is a parameter without a value",
		"insert into t values ('a)":          "never closed with '",
		"insert into t values (%{a});commit": "COMMIT cannot run for each record",
		"truncate t; select %{a}":            "TRUNCATE cannot run for each record",
		"-- %{a}":                            "no statement",
	} {
		config := &SinkConfig{System: "mysql", SQL: text, Fields: rows.Schema{{Name: "a"}}}
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

// BenchmarkWrite stores records of 8 fields, of which none or one in a hundred has a key that is taken.
func BenchmarkWrite(b *testing.B) {
	const insert = "insert into t values (%{id}, %{a}, %{b}, %{c}, %{n}, %{q}, %{ok}, %{at})"
	for _, name := range []string{"postgres", "mysql", "sqlite"} {
		for _, variant := range []string{"bulk", "statement", "duplicates"} {
			b.Run(name+"/"+variant, func(b *testing.B) {
				d, text, key := newDatabase(b, name), insert, ""
				switch variant {
				case "statement":
					text = strings.Replace(insert, "%{q}", "abs(%{q})", 1)
				case "duplicates":
					key = " primary key"
				}
				d.run("create table t (id bigint" + key + ", a text, b text, c text, n decimal(12,2), q int, ok boolean, at timestamp(3))")
				sink := d.open("id bigint, a text, b text, c text, n decimal(9,0), q int, ok boolean, at timestamptz", text)
				events := records(slices.Repeat([]string{"0|customer-1234|EU|some product|1234.50|3|true|2024-03-01 10:00:00.123+00:00"}, 16384)...)
				b.ResetTimer()
				for done := 0; done < b.N; done += len(events) {
					for i := range events {
						events[i].Fields[0] = strconv.AppendInt(events[i].Fields[0][:0], int64((done+i)*min(i%100, 1)), 10)
					}
					must(sink.Write(b.Context(), events[:min(len(events), b.N-done)]))
				}
			})
		}
	}
}
