package postgres

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/testserver"
)

func (d *database) keepConnections() {
	d.Env.Idle = &datasource.Idle{}
	d.t.Cleanup(func() { must(d.t, d.Env.Idle.Close()) })
}

// copyDay runs a step as a job does: it asks for the day's receipts, and writes with one.
func (d *database) copyDay(mode datasource.WriteMode, day int, settings ...string) error {
	start := time.Date(2024, 1, 1+day, 0, 0, 0, 0, time.UTC)
	d.Env.Window = datasource.Window{Start: start, End: start.AddDate(0, 0, 1)}
	receipt := datasource.Receipt{Series: "s", Slot: d.Env.Window.String(), Step: "1", Start: start, End: d.Env.Window.End}
	sink, err := d.Sink(d.ctx, mode, append(settings, "connectionName=db", "tableName=t", "windowColumn=day")...)
	must(d.t, err)
	defer sink.Close()
	keeper := sink.(datasource.ReceiptKeeper)
	if _, err := keeper.Receipts(d.ctx, receipt); err != nil {
		return err
	}
	keeper.Issue(receipt)
	in, err := d.open(fmt.Sprintf("select generate_series(1, 10) as id, date '%s' as day", start.Format(time.DateOnly)))
	must(d.t, err)
	_, err = sink.Write(d.ctx, in)
	return errors.Join(err, in.Close())
}

func TestReceiptsWithoutThePrivilegeToCreate(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	role, asRole := d.newRole()
	d.sql("create schema s; grant usage on schema s to " + role + "; create table s.t (id int, day date); grant select, insert on s.t to " + role)
	d.sql("alter database " + d.sql("select current_database()") + " set search_path = public, s")
	err := d.copyDay(datasource.Append, 0, asRole)
	wantError(t, err, "permission denied", "grant")
	ddl := regexp.MustCompile(`(?s)create table.*`).FindString(fmt.Sprint(err))
	page, err := os.ReadFile("../../docs/writes.md")
	if must(t, err); !strings.Contains(string(page), strings.Replace(ddl, `"s"."etl_receipts"`, "etl_receipts", 1)) {
		t.Errorf("docs/writes.md lacks\n%s", ddl)
	}
	d.sql(ddl + "; grant select, insert, delete on s.etl_receipts to " + role)
	must(t, d.copyDay(datasource.Append, 0, asRole))
	d.expect("select table_name, row_count from s.etl_receipts", "t|10")
}

func TestExecuteWithAReceipt(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t (id int); create procedure p() language plpgsql as 'begin insert into t values (1); commit; end'")
	for step, script := range []string{
		"call p()",
		"begin isolation level serializable; insert into t values (2); commit",
		"set search_path = nowhere; insert into public.t values (3)",
	} {
		sink, err := d.Sink(d.ctx, datasource.Execute, "connectionName=db")
		must(t, err)
		sink.(datasource.ReceiptKeeper).Issue(datasource.Receipt{Step: fmt.Sprint(step)})
		_, err = sink.(datasource.Executor).Execute(d.ctx, script)
		must(t, errors.Join(err, sink.Close()))
	}
	d.expect("select id, (select count(*) from etl_receipts) from t order by id", "1|3,2|3,3|3")
}

func TestKeptConnectionIsAsGoodAsNew(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	role, asRole := d.newRole()
	d.keepConnections()
	state := func() string {
		_, got, err := d.read(`select pg_backend_pid(), current_user::text, current_setting('timezone'), current_setting('search_path'), to_regclass('pg_temp.x')::text,
			(select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()), current_setting('client_connection_check_interval')`, asRole)
		must(t, err)
		return strings.Join(got[0], "|")
	}
	before := state()
	if !strings.HasSuffix(before, role+`|UTC|"$user", public|∅|0|1s`) {
		t.Errorf("a new session has %s", before)
	}
	_, err := d.Execute(d.ctx, "set role none; set timezone = 'Asia/Tokyo'; set search_path = s; create temp table x (); select pg_advisory_lock(1)", "connectionName=db", asRole)
	if must(t, err); state() != before {
		t.Errorf("got %s, want %s", state(), before)
	}
	_, _, err = d.read("select 1 / 0", asRole)
	wantError(t, err, "division")
	d.await("select count(*) "+otherSessions, "0")
	state()
	d.sql("select pg_terminate_backend(pid, 5000) " + otherSessions)
	state()
}

func TestLockTimeoutIsTransient(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql("create table t (id int)")
	d.sql("begin; lock table t")
	if err := d.write(datasource.Append, "t", d.rows("id integer", row{"1"}), "options=lock_timeout=10"); !transient(err) {
		t.Errorf("not transient: %v", err)
	}
}

// BenchmarkWindow is one window of a small job, over TLS, beside 100,000 receipts of its series
// that the planner has no statistics on.
func BenchmarkWindow(b *testing.B) {
	for _, mode := range []datasource.WriteMode{datasource.Append, datasource.Replace} {
		b.Run(string(mode), func(b *testing.B) {
			d := openDatabase(b, testserver.Postgres(b))
			d.keepConnections()
			must(b, d.copyDay(mode, 0))
			d.sql(`alter table etl_receipts set (autovacuum_enabled = false); insert into etl_receipts (series, slot, step, format_version, span_start, span_length)
				select 's', i, '1', 1, (i - 50000 + sign(i - 50000.5) * 30000) * 86400e6, 86400e6 from generate_series(1, 100000) as i`)
			for day := 1; b.Loop(); day++ {
				must(b, d.copyDay(mode, day))
			}
		})
	}
}
