package postgres

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// newRole returns a role without privileges, and the setting that takes it on.
func (d *database) newRole() (role, setting string) {
	role = "etl_test_" + strings.ToLower(rand.Text())
	d.sql("create role " + role)
	d.t.Cleanup(func() { d.sql("drop owned by " + role + "; drop role " + role) })
	return role, "options=role=" + role
}

// It runs alone, because a source that calls a user's function anywhere on the server rules out TRUNCATE.
func TestOverwriteKeepsWhatDependsOnTheTable(t *testing.T) {
	d := newDatabase(t)
	role, _ := d.newRole()
	d.sql("create table t (id int primary key); insert into t values (1); create view v as table t; grant select on t to " + role)
	earlier := openDatabase(t, d.url)
	earlier.sql("begin isolation level repeatable read; select 1")
	file := d.sql("select pg_relation_filenode('t')")

	must(t, d.write(datasource.Overwrite, "T", d.rows("id integer", row{"2"}, row{"3"})))
	d.expect("select pg_relation_filenode('t') <> "+file, "t") // truncated
	earlier.expect("table v", "2,3")
	d.expect("select has_table_privilege('"+role+"', 't', 'select'), to_regclass('t_pkey')", "t|t_pkey")

	// That reader now holds a lock. It delays nothing and keeps its rows.
	must(t, d.write(datasource.Overwrite, "t", d.rows("id integer", row{"4"})))
	earlier.expect("table v", "2,3")
	earlier.expect("commit; table v", "4")
}

func TestWritingTheTableThatIsRead(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(`create table parent (id int, pad text) partition by range (id); create table t partition of parent default; create view v as table t;
		create function late() returns int language plpgsql as 'begin return (select min(id) from t); end'`)
	for _, c := range []struct {
		query    string
		settings []string
	}{
		{query: "select id + 1 as id, pad from t"},
		{query: "select id + 1 as id, pad from v"},
		{query: "select id + 1 as id, pad from parent"},
		{query: "select id + 1 as id, pad from v", settings: []string{"partitionColumn=id", "numPartitions=3"}},
		{query: "select case when i < 20000 then i else i * late() end + 1 as id, repeat('x', 1000) as pad from generate_series(1, 20000) as i"},
	} {
		d.eachPath(func(open opener) {
			d.sql("truncate t; insert into t select generate_series(1, 20000), repeat('x', 1000)")
			must(t, d.write(datasource.Overwrite, "t", open(c.query, c.settings...)))
			d.expect("select count(distinct id), count(*), min(id), max(id) from t", "20000|20000|2|20001")
		})
	}
	d.eachPath(func(open opener) { must(t, d.write(datasource.Append, "t", open("table t"))) })
	d.expect("select count(*) from t", "80000")
}

func TestSourceDiesHalfway(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t as select 0 as id")
	for _, mode := range []datasource.WriteMode{datasource.Append, datasource.Overwrite} {
		d.eachPath(func(open opener) {
			wantError(t, d.write(mode, "t", open("select 1 / (i - 50000) as id from generate_series(1, 99999) as i")), "division by zero")
			wantError(t, d.write(mode, "t", open("select case when i < 50000 or pg_terminate_backend(pg_backend_pid()) then i end as id from generate_series(1, 99999) as i")))
			d.expect("table t", "0")
		})
	}
}

func TestTargetRefusesHalfway(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t (id int primary key); insert into t values (20000)")
	d.eachPath(func(open opener) {
		wantError(t, d.write(datasource.Append, "t", open("select generate_series(1, 2000000000) as id")), "row 20000", "(id)=(20000) already exists")
	})
	d.expect("table t", "20000")
	d.await("select count(*) "+otherSessions, "0")
}

func TestDuplicateKeys(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(`create table t (id int primary key, tier text collate "C", host inet)`)
	batch := func() rows.Stream {
		return d.rows("id integer, tier varchar, host varchar", row{"9", "gold", "::1"}, row{"9", "silver", "::2"})
	}
	wantError(t, d.write(datasource.Upsert, "t", batch()), "id=9")
	must(t, d.write(datasource.Upsert, "t", batch(), "sortColumn=tier"))
	d.expect("table t", "9|silver|::2")
}

func TestKindsOfTable(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	role, asRole := d.newRole()
	const plain = "create table t (id int primary key, v text); "
	for _, c := range []struct{ name, create, setting, check, want string }{
		{name: "partitioned", create: "create table t (id int, v text) partition by list (id); create table a partition of t for values in (1); create table b partition of t default"},
		{name: "inherited", create: plain + "create table a () inherits (t); insert into a values (7, 'child')"},
		{name: "view", create: "create table a (id int, v text); create view t as table a"},
		{name: "identity and generated", create: "create table t (id int generated always as identity, v text, twice int generated always as (2 * id) stored)", check: "select twice from t", want: "2,4"},
		{name: "no truncate", create: plain + "grant select, insert, delete on t to " + role, setting: asRole},
		{name: "row security", create: plain + "alter table t enable row level security; create policy p on t using (id < 5); grant all on t to " + role, setting: asRole},
		{name: "referenced", create: plain + "create table a (id int references t)", check: "insert into a values (1) returning id", want: "1"},
		{name: "refers to itself", create: "create table t (id int primary key, v text, up int default 1 references t on delete cascade); create table other (id int references t)"},
		{name: "insert rule", check: "table a", want: "1,1,2", create: plain + "create table a (id int); create rule r as on insert to t do also insert into a values (new.id)"},
		{name: "delete trigger", check: "table a", want: "old", create: plain + `create table a (v text);
			create function f() returns trigger language plpgsql as 'begin insert into a values (old.v); return old; end';
			create trigger g after delete on t for each row execute function f()`},
	} {
		t.Run(c.name, func(*testing.T) {
			settings := strings.Fields(c.setting)
			d.sql("drop schema public cascade; create schema public; grant usage on schema public to public; " + c.create)
			must(t, d.write(datasource.Append, "t", d.rows("id integer, v varchar", row{"1", "old"}), settings...))
			if c.name == "referenced" {
				d.sql("insert into a values (1)")
			}
			must(t, d.write(datasource.Overwrite, "t", d.rows("id integer, v varchar", row{"1", "new"}, row{"2", null}), settings...))
			d.expect("select id, v from t order by id", "1|new,2|"+null)
			if c.check != "" {
				d.expect(c.check, c.want)
			}
		})
	}
}

func TestCommitWaitsForTheDisk(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(`create table t (id int); create table seen (setting text);
		create function f() returns trigger language plpgsql as $$begin insert into seen values (current_setting('synchronous_commit')); return null; end$$;
		create constraint trigger at_commit after insert on t initially deferred for each row execute function f()`)
	for _, setting := range []string{"off", "remote_apply"} {
		must(t, d.write(datasource.Append, "t", d.rows("id integer", row{"1"}), "options=synchronous_commit="+setting))
	}
	d.expect("select setting from seen order by 1", "local,remote_apply")
}

func TestRowSecurityOffFailsAFilteredRead(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	role, _ := d.newRole()
	d.sql("create table t as select 1 as id; alter table t enable row level security; grant select on t to " + role)
	_, _, err := openDatabase(t, d.url+"&row_security=off").read("table t", "options=role="+role)
	wantError(t, err, "row-level security")
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(`create table t (id int primary key); create table child (id int references t on delete cascade);
		insert into t values (1); insert into child values (1); create materialized view m as table t`)
	long := strings.Repeat("é", 32)
	wantError(t, d.write(datasource.Overwrite, "t", d.rows("id integer", row{"1"})), "child", "upsert")
	wantError(t, d.write(datasource.Append, "m", d.rows("id integer", row{"1"})), "materialized view")
	wantError(t, d.write(datasource.Append, long, d.rows("id integer", row{"1"})), "63 bytes")
	wantError(t, d.write(datasource.Append, "u", d.rows(`"`+long+`" integer`, row{"1"})), "63 bytes")
	_, err := d.Execute(d.ctx, "copy t from stdin", "connectionName=db")
	wantError(t, err, "writeMode=append")
	d.expect("select id, to_regclass('u') from child", "1|"+null)
}

func TestExecuteCountsChangedRows(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	count, err := d.Execute(d.ctx, "create table t as select generate_series(1, 3) as id; table t; delete from t where id = 1 returning id", "connectionName=db")
	if must(t, err); count != 4 {
		t.Errorf("got %d rows", count)
	}
	_, err = d.Execute(d.ctx, "vacuum t", "connectionName=db")
	must(t, err)
}

func TestSlicedBatches(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	in := d.rows("b boolean, n decimal(4,1), s varchar, l integer[]",
		row{"true", "1.0", "\x00", "[1]"}, row{"false", null, "b", "[null,2]"}, row{null, "3.5", null, null})
	must(t, d.write(datasource.Append, "t", rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		return batch.NewSlice(1, 3), nil
	})))
	d.expect("table t", "f|∅|b|{NULL,2},∅|3.5|∅|∅")
}
