package postgres

import (
	"errors"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/testserver"
)

// inEachSession expects the same answer from more sessions than the pool has had.
func (d *database) inEachSession(query, want string) {
	d.t.Helper()
	for range 6 {
		other := openDatabase(d.t, d.url)
		other.expect("begin; "+query, want)
		defer func() { other.sql("rollback"); must(d.t, other.plain.Close(d.ctx)) }()
	}
}

func TestConformanceBehindPooler(t *testing.T) { conform(t, testserver.PooledPostgres(t), true) }

func TestSplitReadBehindPooler(t *testing.T) {
	d := openDatabase(t, testserver.PooledPostgres(t))
	d.sql("create table t as select generate_series(1, 1000) as id; create table copied (like t)")
	d.eachPath(func(open opener) {
		must(t, d.write(datasource.Overwrite, "copied", open("table t", "partitionColumn=id", "numPartitions=3")))
		d.expect("select count(*), count(distinct id) from copied", "1000|1000")
	})
}

func TestNothingIsLeftBehindPooler(t *testing.T) {
	d := openDatabase(t, testserver.PooledPostgres(t))
	d.sql("create schema s; create table s.t (id int); create table t (id int)")
	const state = `select current_schema, to_regclass('pg_temp.x'), current_setting('client_connection_check_interval'),
		(select count(*) from pg_locks where locktype = 'advisory' and pid = pg_backend_pid())`
	for script, refused := range map[string]bool{
		"set search_path = s; create temp table x (); select pg_advisory_lock(1); insert into t values (1)": false,
		"insert into s.t values (2); COMMIT; vacuum t":                                                      false,
		"set search_path = s; COMMIT; insert into t values (3)":                                             true,
		"create temp table x (id int); commit; insert into x values (4)":                                    true,
		"set search_path = s": true,
	} {
		if _, err := d.Execute(d.ctx, script, "connectionName=db"); refused != errors.Is(err, errNeedsSession) || !refused && err != nil {
			t.Errorf("%s: %v", script, err)
		}
		d.inEachSession(state, "public|∅|0|0")
	}
	d.expect("select id, (select count(*) from public.t) from s.t order by id", "1|0,2|0")
}

func TestIgnoredSettingsBehindPooler(t *testing.T) {
	d := openDatabase(t, testserver.PooledPostgres(t))
	d.sql("create schema s")
	for _, setting := range []string{"options=currentSchema=s", "options=options=-c search_path=s"} {
		wantError(t, d.write(datasource.Append, "t", d.rows("id integer", row{"1"}), setting), "does not pass on the setting search_path")
	}
	_, _, err := d.read("select 1", "options=statement_timeout=1000")
	wantError(t, err, "unsupported startup parameter")
	_, _, err = d.read("select 1", "options=options=-c lock_timeout=0s")
	must(t, err)
}

func TestBoundStatementsBehindPooler(t *testing.T) {
	d := openDatabase(t, testserver.PooledPostgres(t))
	d.sql("create table t0 (id int); create table t1 (id int)")
	var conns []relational.BoundConn
	var scripts []relational.BoundScript
	for i := range 2 {
		conn, err := ConnectBound(d.ctx, d.Env, relational.ServerKeys{ConnectionName: "db"})
		must(t, err)
		defer conn.Close()
		script, err := conn.Prepare(d.ctx, []*relational.BoundStatement{{
			Text:       "insert into t" + strconv.Itoa(i) + " values (" + relational.Marker + ")",
			Parameters: []relational.Parameter{{Field: "id", Type: rows.Of(rows.Int32)}},
		}})
		must(t, err)
		conns, scripts = append(conns, conn), append(scripts, script)
	}
	for _, i := range []int{0, 0, 1, 0, 1, 1, 1} {
		_, err := conns[i].Exec(d.ctx, "begin")
		must(t, errors.Join(err, scripts[i].Run(d.ctx, conformance.Batch(t, conformance.Schema(t, "id integer"), d.Env.Zone, row{"1"}))))
		_, err = conns[i].Exec(d.ctx, "commit")
		must(t, err)
	}
	d.expect("select (select count(*) from t0), count(*) from t1", "3|4")
}

func TestPoolerOutagesAreTransient(t *testing.T) {
	for message, want := range map[string]bool{
		"no more connections allowed (max_client_conn)": true,
		"client_login_timeout (server down)":            true,
		"SASL authentication failed":                    false,
		"unsupported startup parameter: search_path":    false,
	} {
		if transient(&pgconn.PgError{Code: codeProtocol, Message: message}) != want {
			t.Errorf("%s: want transient to be %v", message, want)
		}
	}
}
