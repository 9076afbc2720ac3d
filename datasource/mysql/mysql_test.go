package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

const (
	named   = "connectionName=db"
	inserts = "options=allowLoadLocalInfile=false"
)

// db is an empty database. Rows are lines of values between bars.
type db struct {
	*conformance.Harness
	t   *testing.T
	url string
}

func open(t *testing.T, url string) db {
	d := db{conformance.Subject{Connector: Connector, URL: url}.Harness(t), t, url}
	d.Env.Idle = &datasource.Idle{}
	t.Cleanup(func() { d.must(d.Env.Idle.Close()) })
	return d
}

func onEachServer(t *testing.T, test func(t *testing.T, d db)) {
	t.Parallel()
	for name, database := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t, database(t)))
		})
	}
}

func (d db) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d db) refused(err error, words ...string) {
	d.t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			d.t.Errorf("got %.500v, want an error with %q", err, word)
			return
		}
	}
}

func (d db) exec(script string) {
	d.t.Helper()
	_, err := d.Execute(d.t.Context(), script, named)
	d.must(err)
}

func (d db) read(query string, settings ...string) (lines []string, err error) {
	_, all, err := d.ReadAll(d.t.Context(), datasource.Read{SQL: query}, append(settings, named)...)
	for _, row := range all {
		lines = append(lines, strings.Join(row, "|"))
	}
	return lines, err
}

func (d db) expect(query string, want ...string) {
	d.t.Helper()
	if got, err := d.read(query); err != nil || !slices.Equal(got, want) {
		d.t.Errorf("%s\ngot  %.300q, %v\nwant %.300q", query, got, err, want)
	}
}

func (d db) write(mode datasource.WriteMode, columns string, lines []string, settings ...string) error {
	data := make([]conformance.Row, len(lines))
	for i, line := range lines {
		data[i] = strings.Split(line, "|")
	}
	in := conformance.Stream(d.t, conformance.Schema(d.t, columns), d.Env.Zone, data...)
	_, err := d.Write(d.t.Context(), mode, in, append([]string{named, "tableName=t"}, settings...)...)
	return err
}

func TestTypes(t *testing.T) {
	cases := []struct{ declared, literal, kind, want string }{
		{"tinyint(1)", "12", "tinyint", "12"},
		{"tinyint(1)", "-3", "tinyint", "-3"},
		{"mediumint unsigned", "16777215", "uinteger", "16777215"},
		{"int(6) zerofill", "42", "uinteger", "42"},
		{"bigint unsigned", "18446744073709551615", "ubigint", "18446744073709551615"},
		{"float", "16777215", "float", "16777215"},
		{"float(7,2)", "1.14", "float", "1.14"},
		{"double(7,2)", "1.14", "double", "1.14"},
		{"double(7,2)", "-0.01", "double", "-0.01"},
		{"decimal(6,2) zerofill", "1.5", "decimal(6,2)", "1.50"},
		{"decimal(45,3)", strings.Repeat("9", 42) + ".125", "numeric", strings.Repeat("9", 42) + ".125"},
		{"bit(1)", "1", "ubigint", "1"},
		{"bit(64)", "18446744073709551614", "ubigint", "18446744073709551614"},
		{"year", "2024", "smallint", "2024"},
		{"year", "0", "smallint", "0"},
		{`enum('2','it''s','a\\b')`, `'a\\b'`, "varchar", `a\b`},
		{"enum('2','1')", "'1'", "varchar", "1"},
		{"set('a','b','c')", "'c,a'", "varchar", "a,c"},
		{"set('a')", "''", "varchar", ""},
		{"varchar(9) character set latin1", "'größe'", "varchar", "größe"},
		{"varchar(20)", `'NULL'',(),\\N),'`, "varchar", `NULL',(),\N),`},
		{"binary(2)", "x'ff00'", "blob", `\xff00`},
		{"blob", "x'c327'", "blob", `\xc327`},
		{"point", "point(1,2)", "blob", `\x000000000101000000000000000000f03f0000000000000040`},
		{"time(2)", "'23:59:59.25'", "time", "23:59:59.25"},
		{"datetime(3)", "'2024-02-29 01:02:03.5'", "timestamp", "2024-02-29 01:02:03.5"},
		{"timestamp null", "'2024-02-29 01:02:03'", "timestamptz", "2024-02-29 01:02:03+00:00"},
	}
	var columns, literals, want []string
	for i, c := range cases {
		columns, literals, want = append(columns, fmt.Sprintf("c%d %s", i, c.declared)), append(literals, c.literal), append(want, c.want)
	}
	onEachServer(t, func(t *testing.T, d db) {
		d.exec(fmt.Sprintf("create table t (%s); insert into t values (%s), (null%s); create table loaded like t; create table inserted like t",
			strings.Join(columns, ","), strings.Join(literals, ","), strings.Repeat(",null", len(cases)-1)))
		for _, to := range [][]string{{"tableName=loaded"}, {"tableName=inserted", inserts}, {"tableName=created"}} {
			in, err := d.Read(t.Context(), datasource.Read{}, named, "tableName=t")
			d.must(err)
			for i, column := range in.Schema() {
				if column.Type.String() != cases[i].kind {
					t.Errorf("%s is read as %s, want %s", cases[i].declared, column.Type, cases[i].kind)
				}
			}
			_, err = d.Write(t.Context(), datasource.Append, in, append(to, named)...)
			d.must(err)
			d.expect("select * from "+strings.TrimPrefix(to[0], "tableName="), strings.Join(want, "|"), "∅"+strings.Repeat("|∅", len(cases)-1))
		}
		d.expect("select column_type from information_schema.columns where table_schema = database() and table_name = 'created' and column_name in ('c11', 'c19') order by column_name", "bit(1)", "varchar(9)")
	})
}

func TestValuesThatCannotBeRead(t *testing.T) {
	onEachServer(t, func(_ *testing.T, d db) {
		d.exec(`set sql_mode = ''; create table t (id int primary key, at datetime, day date, stamp timestamp null, span time);
			insert into t values (1, '2024-01-02 03:04:05', '2024-01-02', null, '01:00'), (2, '0000-00-00 00:00:00', '2024-00-15', 0, '-01:00'), (3, null, null, null, '838:00')`)
		for _, column := range []string{"at", "day", "stamp"} {
			_, err := d.read("select " + column + " from t order by id")
			d.refused(err, `row 2, column "`+column+`"`, "zeroDates=null")
		}
		for _, setting := range []string{"zeroDates=null", "options=zeroDateTimeBehavior=CONVERT_TO_NULL"} {
			if got, err := d.read("select at, day, stamp from t where id < 3 order by id", setting); err != nil || !slices.Equal(got, []string{"2024-01-02 03:04:05|2024-01-02|∅", "∅|∅|∅"}) {
				d.t.Errorf("%s: %q, %v", setting, got, err)
			}
		}
		for _, id := range []string{"2", "3"} {
			_, err := d.read("select span from t where id = " + id)
			d.refused(err, `column "span"`, "time_to_sec")
		}
		d.expect("select length(group_concat(repeat('x', 2000))) from t", "6002")
		_, err := d.read("select repeat('x', 2000000000)")
		d.refused(err, "max_allowed_packet")
		_, err = d.read("delete from t")
		d.refused(err, "writeMode=execute")
		_, err = d.read("select id from t for update")
		d.refused(err, "writeMode=execute")
	})
}

func TestValuesThatTheServerWouldAlter(t *testing.T) {
	cases := []struct{ declared, given, good, bad string }{
		{"varchar(3)", "varchar", "abc", "abcd"},
		{"varchar(3)", "varchar", "a  ", "abc "},
		{"char(3)", "varchar", "a", "a "},
		{"tinytext", "varchar", "a", strings.Repeat("é", 128)},
		{"varchar(3) character set latin1", "varchar", "é", "日"},
		{"varchar(3) character set utf8mb3", "varchar", "日", "😀"},
		{"binary(2)", "blob", `\x6162`, "a"},
		{"varbinary(2)", "blob", `\x61`, "abc"},
		{"enum('gold','tin')", "varchar", "tin", "GOLD"},
		{"enum('gold','tin')", "varchar", "tin", "1"},
		{"set('a','b')", "varchar", "a,b", "b,a"},
		{"mediumint", "integer", "1", "8388608"},
		{"int not null", "integer", "1", "∅"},
		{"int auto_increment key", "integer", "0", "∅"},
		{"timestamp not null default current_timestamp", "timestamptz", "2024-01-01 00:00:00+00:00", "∅"},
		{"timestamp null", "timestamptz", "2024-01-01 00:00:00+00:00", "1969-01-01 00:00:00+00:00"},
		{"datetime", "timestamp", "2024-01-01 00:00:01", "2024-01-01 00:00:01.5"},
		{"time(1)", "time", "01:00:00.5", "01:00:00.25"},
		{"year", "integer", "2024", "24"},
		{"bit(3)", "integer", "7", "8"},
		{"float(5,2)", "double", "1.25", "1.125"},
		{"double(5,2)", "double", "1.14", "1.141"},
		{"decimal(5,2) unsigned", "decimal(5,2)", "1.00", "-1.00"},
		{"decimal(50,1)", "numeric", "1.5", "1.55"},
		{"int unique", "integer", "1", "1"},
		{"int, foreign key (v) references parent (id)", "integer", "1", "2"},
	}
	onEachServer(t, func(_ *testing.T, d db) {
		d.exec("create table parent (id int primary key); insert into parent values (1)")
		for _, c := range cases {
			d.exec("drop table if exists t; create table t (v " + c.declared + ")")
			for _, path := range [][]string{nil, {inserts}} {
				d.must(d.write(datasource.Overwrite, "v "+c.given, []string{c.good}, path...))
				d.refused(d.write(datasource.Overwrite, "v "+c.given, []string{c.good, c.bad, c.good}, path...), `row 2, column "v"`)
				d.expect("select v from t", c.good)
			}
		}
		d.exec("drop table t; create table t (id int, v int not null, check (id > 0))")
		d.refused(d.write(datasource.Append, "id integer", []string{"1"}), "'v'")
		d.refused(d.write(datasource.Append, "id integer, v integer", []string{"1|1", "0|1"}), "row 2")
		d.exec("drop table t; create table t (id int) engine=MyISAM")
		d.refused(d.write(datasource.Append, "id integer", []string{"1"}), "MyISAM", "engine=InnoDB")
		d.exec("rename table t to Old; create view v as select id from Old; create view t as select id from v")
		d.refused(d.write(datasource.Append, "id integer", []string{"1"}), "MyISAM", "`Old` engine=InnoDB")
		d.exec("alter table Old engine=InnoDB")
		d.must(d.write(datasource.Append, "id integer", []string{"1"}))
		d.exec("drop view t; rename table Old to t")
		d.exec("drop table t; create table t (v decimal(3,1))")
		_, err := d.Execute(d.t.Context(), "insert into t values (1.25)", named)
		d.refused(err, "truncated")
		d.expect("select * from t")
	})
}

func TestRowsLeftBehindAreReported(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		expect := func(err error, left bool) {
			t.Helper()
			if err == nil || errors.Is(err, datasource.ErrLeftBehind) != left {
				t.Errorf("got %v, want rows left behind: %v", err, left)
			}
		}
		const columns = "id integer, v integer"
		lines := []string{"1|1", "2|1", "3|0"}
		fail := func(left bool) {
			for _, mode := range []datasource.WriteMode{datasource.Append, datasource.Upsert, datasource.Overwrite} {
				expect(d.write(mode, columns, lines), left)
				expect(d.write(mode, columns, lines, inserts), left)
			}
		}
		d.exec("create table safe (id int primary key, v int check (v > 0)); create table audit (id int unique, v int) engine=MyISAM")
		d.exec("create table one (n int) engine=MyISAM; insert into one values (1); create view t as select audit.* from audit join one")
		expect(d.write(datasource.Append, columns, []string{"1|1", "1|2"}, inserts), true)

		d.exec("drop view t; rename table safe to t; delete from audit; alter table audit drop index id")
		fail(false)
		d.exec("create trigger copy after insert on t for each row insert into audit values (new.id, new.v)")
		if err := d.write(datasource.Append, columns, lines); strings.Contains(fmt.Sprint(err), "GTID") {
			return // Such a server refuses the trigger's write.
		}
		d.expect("select id from audit", "1", "2") // The search for the row at fault adds none.
		fail(true)
	})
}

// A deadlock ends the transaction at once, so the rollback that follows it has no warning.
func TestRowsLeftBehindByADeadlock(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		d.exec("create table t (id int primary key); create table audit (id int) engine=MyISAM")
		var sessions [2]*conn
		for i := range sessions {
			c, err := connect(t.Context(), d.Env, relational.ServerKeys{ConnectionName: "db"}, datasource.Append)
			d.must(err)
			defer c.Close()
			d.must(c.run(t.Context(), "begin", "insert into audit values (1)", fmt.Sprintf("insert into t values (%d)", i)))
			sessions[i] = c
		}
		outcomes := make(chan error)
		for i, c := range sessions {
			go func() {
				_, err := c.Exec(t.Context(), fmt.Sprintf("insert into t values (%d)", 1-i))
				_, left := c.Exec(t.Context(), "rollback")
				outcomes <- errors.Join(err, left)
			}()
		}
		first, second := <-outcomes, <-outcomes
		d.refused(errors.Join(first, second), "Deadlock")
		d.refused(first, "left behind")
		d.refused(second, "left behind")
	})
}

func TestColumnsLeftOutTakeTheirDefaults(t *testing.T) {
	onEachServer(t, func(_ *testing.T, d db) {
		d.exec("create table t (id int auto_increment key, v int, next int not null default (v + 1), at timestamp not null default current_timestamp)")
		d.must(d.write(datasource.Append, "v integer", []string{"7", "9"}))
		d.expect("select id, next, at > '2020-01-01' from t", "1|8|1", "2|10|1")
	})
}

func TestUpsertWithoutKey(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		d.exec("create table t (id int, name text); insert into t values (1, 'a')")
		d.refused(d.write(datasource.Upsert, "id integer, name text", []string{"1|b"}), "no primary key")
		d.must(d.write(datasource.Upsert, "id integer, name text", []string{"1|b"}, "allowNoKey=true", "primaryKeys=id"))
		d.must(d.write(datasource.Upsert, "id integer, name text", []string{"1|c"}, "allowNoKey=true"))
		d.expect("select * from t order by name", "1|b", "1|c")
	})
}

func TestUpsertByLongTextKey(t *testing.T) {
	long := strings.Repeat("k", 3000)
	onEachServer(t, func(_ *testing.T, d db) {
		d.must(d.write(datasource.Append, "k varchar, n integer", []string{long + "a|1"}))
		d.must(d.write(datasource.Upsert, "k varchar, n integer", []string{long + "a|2", long + "b|3"}, "primaryKeys=k"))
		d.expect("select right(k, 1), n from t order by n", "a|2", "b|3")
	})
}

func TestLateDuplicateIsLocated(t *testing.T) {
	lines := make([]string, 3000)
	for i := range lines {
		lines[i] = strconv.Itoa(i) + "|" + strings.Repeat("x", 2000)
	}
	lines[2900] = "7|again"
	onEachServer(t, func(_ *testing.T, d db) {
		d.exec("create table t (id int primary key, note text)")
		for _, path := range [][]string{nil, {inserts}} {
			d.refused(d.write(datasource.Append, "id integer, note varchar", lines, path...), `row 2901, column "id"`, "'7'")
		}
		d.expect("select count(*) from t", "0")
	})
}

func TestCheckJSON(t *testing.T) {
	for document, problem := range map[string]string{
		`{"a":{"a":1,"b":[{"b":"\":"},{"b":0.1}]},"b":18446744073709551615}`: "",
		`["12345678901234567.891", -1.50e3]`:                                 "",
		`[12345678901234567.891]`:                                            "round",
		`1e-400`:                                                             "round",
		`{"a":1,"b":{},"a" :2}`:                                              "repeated",
	} {
		if err := checkJSON(document); (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: %v", document, err)
		}
	}
}

func TestOverwriteIsUnseenUntilItCommits(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		d.exec("create table t (id int, twice int as (id * 2)); insert into t (id) values (1); create view v as select twice from t")
		schema := conformance.Schema(t, "id integer")
		in := rows.Generate(t.Context(), schema, func(_ context.Context, emit rows.Emit) error {
			d.expect("select * from v", "2")
			return emit(conformance.Batch(t, schema, time.UTC, conformance.Row{"5"}))
		}, nil)
		_, err := d.Write(t.Context(), datasource.Overwrite, in, named, "tableName=t")
		d.must(err)
		d.expect("select * from v", "10")
	})
}

func TestOverwriteSparesOtherTables(t *testing.T) {
	onEachServer(t, func(_ *testing.T, d db) {
		d.exec("create table t (id int primary key); create table child (id int, foreign key (id) references t (id) on delete cascade)")
		d.refused(d.write(datasource.Overwrite, "id integer", []string{"1"}), "rows of child")
		d.must(d.write(datasource.Upsert, "id integer", []string{"1"}))
	})
}

func TestCancellationKillsTheStatement(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		const slow = "select sleep(600) as etl_slow"
		for _, run := range []func(context.Context) error{
			func(ctx context.Context) error {
				_, _, err := d.ReadAll(ctx, datasource.Read{SQL: slow}, named)
				return err
			},
			func(ctx context.Context) error {
				_, err := d.Execute(ctx, slow, named)
				return err
			},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			d.refused(run(ctx), context.DeadlineExceeded.Error())
			cancel()
			d.expect("select count(*) from information_schema.processlist where db = database() and info = '"+slow+"'", "0")
		}
	})
}

func TestDBNameIsTheSchema(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		at := strings.LastIndexByte(d.url, '/')
		bare, schema := open(t, d.url[:at]), "dbName="+d.url[at+1:]
		bare.must(bare.write(datasource.Upsert, "id integer, v varchar", []string{"1|a", "2|b"}, schema, "primaryKeys=id"))
		bare.must(bare.write(datasource.Delete, "id integer", []string{"1"}, schema))
		if got, err := bare.read("", schema, "tableName=t", "partitionColumn=id", "numPartitions=4"); err != nil || !slices.Equal(got, []string{"2|b"}) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
