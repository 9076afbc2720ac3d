package metastore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/datasource/metastore"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/datasource/offload/offloadtest"
	"github.com/etl-run/etl/datasource/warehouse"
	"github.com/etl-run/etl/sql"
)

var errKilled = errors.New("killed")

// dying is the session of a process that dies at its insert, once at has run in the insert's place.
type dying struct {
	sql.Cluster
	at func(insert func() error) error
}

func (d dying) ExecAs(ctx context.Context, ticket sql.Ticket, statement string) error {
	return errors.Join(d.at(func() error { return d.Cluster.ExecAs(ctx, ticket, statement) }), errKilled)
}

// run is one process, with a session of its own.
type run struct {
	*testing.T
	cluster  sql.Cluster
	database string
}

func newRun(t *testing.T, script string) run {
	r := run{t, offloadtest.Open(t), "t_" + strings.ToLower(rand.Text()[:12])}
	r.exec("create database DB; " + script)
	t.Cleanup(func() { r.exec("drop database DB cascade") })
	return r
}

func (r run) another() run { return run{r.T, offloadtest.Open(r.T), r.database} }

func (r run) dyingAt(at func(insert func() error) error) run {
	return run{r.T, dying{offloadtest.Open(r.T), at}, r.database}
}

func (r run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r run) exec(script string) {
	r.Helper()
	_, err := r.cluster.Exec(context.Background(), strings.ReplaceAll(script, "DB", r.database))
	r.must(err)
}

func (r run) expect(want ...string) {
	r.Helper()
	r.exec("refresh table DB.t")
	found, err := offload.Lookup(r.Context(), r.cluster, "select id from "+r.database+".t order by id")
	if got := slices.Concat(found...); err != nil || !slices.Equal(got, want) {
		r.Fatalf("the table has %q (%v), want %q", got, err, want)
	}
}

func (r run) open(connector *datasource.Connector, mode datasource.WriteMode) (datasource.Sink, error) {
	h := conformance.Subject{Connector: connector}.Harness(r)
	h.Env.Catalog = func() (datasource.Catalog, error) { return metastore.New(r.cluster), nil }
	return h.Sink(r.Context(), mode, "tableName="+r.database+".t")
}

var receipt = datasource.Receipt{
	Job: "Joe's", Series: strings.Repeat("a", 32), Slot: "window:1", Step: "1", Pins: `{"a\\b":["é"]}`, RunID: "first",
	Start: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC), End: time.Date(2024, 3, 2, 0, 0, 0, 0, time.UTC),
}

// step writes as the runner does: unless the table has the receipt.
func (r run) step(mode datasource.WriteMode, query string) (skipped bool, err error) {
	sink, err := r.open(warehouse.Hive, mode)
	if err != nil {
		return false, err
	}
	if keeper := sink.(datasource.ReceiptKeeper); mode == datasource.Append {
		if found, err := keeper.Receipts(r.Context(), receipt); err != nil || len(found) > 0 {
			if err == nil && (found[0].Pins != receipt.Pins || found[0].Rows == 0) {
				r.Errorf("the receipt is %+v", found[0])
			}
			return true, err
		}
		keeper.Issue(receipt)
	}
	in, err := r.cluster.Query(r.Context(), strings.ReplaceAll(query, "DB", r.database))
	r.must(err)
	defer in.Close()
	_, err = sink.Write(r.Context(), in)
	return false, err
}

func (r run) dies(mode datasource.WriteMode, query string) {
	r.Helper()
	if _, err := r.step(mode, query); !errors.Is(err, errKilled) {
		r.Fatalf("got %v, want it killed", err)
	}
}

func TestAppendHappensOnce(t *testing.T) {
	t.Parallel()
	const two = "select * from values (1, 'a'), (2, 'b') as t (id, day)"
	r := newRun(t, "create table DB.t (id int, day string) using parquet partitioned by (day)")

	var late func() error
	r.dyingAt(func(insert func() error) error { late = insert; return nil }).dies(datasource.Append, two)
	r.dyingAt(func(insert func() error) error { return insert() }).dies(datasource.Append, two)
	if late() == nil {
		t.Error("the first attempt's insert ran after the second had given it up")
	}
	r.exec("alter table DB.t drop partition (day = 'b')")
	if _, err := r.step(datasource.Append, two); err == nil || !strings.Contains(err.Error(), "only a part of it is in the table") {
		t.Fatalf("got %v, want to hear of the doubt", err)
	}
	r.expect("1")

	sink, err := r.open(warehouse.Hive, datasource.Append)
	r.must(err)
	if count, err := sink.(datasource.ReceiptKeeper).Forget(t.Context(), receipt.Series, receipt.Start, receipt.End); count != 1 || err != nil {
		t.Fatalf("forgot %d receipts (%v), want 1", count, err)
	}
	r.dyingAt(func(insert func() error) error { return insert() }).dies(datasource.Append, "select 3 as id, 'a' as day")
	if skipped, err := r.step(datasource.Append, two); !skipped || err != nil {
		t.Fatalf("skipped is %t (%v), want the files to prove the write", skipped, err)
	}
	r.expect("1", "3")
}

func TestCutOverwriteIsCompleted(t *testing.T) {
	t.Parallel()
	const next = "select id + 1 as id from DB.t"
	r := newRun(t, "create table DB.t using parquet as select 1 as id")
	r.dyingAt(func(func() error) error { r.exec("truncate table DB.t"); return nil }).dies(datasource.Overwrite, next)
	if _, err := r.another().step(datasource.Overwrite, next); !errors.Is(err, metastore.ErrRepaired) {
		t.Fatalf("got %v, want ErrRepaired", err)
	}
	r.expect("2")
}

func TestCutOverwriteSparesLaterRows(t *testing.T) {
	t.Parallel()
	r := newRun(t, "create table DB.t using parquet as select 1 as id")
	r.dyingAt(func(func() error) error { return nil }).dies(datasource.Overwrite, "select 2 as id where false")
	r.exec("insert overwrite DB.t values (3)")
	if _, err := r.another().step(datasource.Append, "select 4 as id"); err == nil || !strings.Contains(err.Error(), "has been written since") {
		t.Errorf("got %v, want to hear of the later write", err)
	}
	r.expect("3")
}

func TestValueThatTheTableWouldChange(t *testing.T) {
	t.Parallel()
	const text = "row format delimited fields terminated by ',' stored as textfile"
	for name, c := range map[string]struct{ definition, fits, misfit, want string }{
		"varchar":   {"(id int, v varchar(3)) using parquet", "'abc'", "'abcd'", `column "v": "abcd" is too long for varchar(3)`},
		"nested":    {"(id int, v array<varchar(3)>) using parquet", "array('abc')", "array('abcd')", "EXCEED_LIMIT_LENGTH"},
		"partition": {"(id int, v timestamp) using parquet partitioned by (v)", "timestamp '2024-10-27 02:30:00+02:00'", "timestamp '2024-10-27 02:30:00+01:00'", "partition's name"},
		"separator": {"(id int, v char(5)) " + text, "'a'", "'a,b'", `column "v": the table's file format would not give "a,b" back`},
		"null":      {"(id int, v string) " + text + " tblproperties ('serialization.null.format' = 'none')", "null", "'none'", `"none"`},
		"extra row": {"(id int, v map<string, string>) " + text, "map('a', 'b')", `map('a', 'b\n')`, "file format would"},
		"csv":       {"(id int, v timestamp) using csv options (path " + sql.Spark.QuoteString(t.TempDir()) + ")", "timestamp '2024-03-01'", "timestamp '2024-03-01 00:00:00.000001'", `column "v"`},
		"orc":       {"(id int, v date) stored as orc", "date '1500-01-01'", "date '1582-10-10'", `column "v"`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, "set spark.sql.session.timeZone = Europe/Berlin; create table DB.t "+c.definition)
			_, err := r.step(datasource.Overwrite, "select 1 as id, "+c.fits+" as v")
			r.must(err)
			if _, err := r.step(datasource.Overwrite, "select 2 as id, "+c.misfit+" as v"); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
			r.expect("1")
			if tables, err := offload.Lookup(t.Context(), r.cluster, "show tables in "+r.database); len(tables) != 1 {
				t.Errorf("the database has %q (%v)", tables, err)
			}
		})
	}
}

func TestOverwriteKeepsOtherPartitions(t *testing.T) {
	t.Parallel()
	const fresh = "select 3 as id, 'a' as day"
	r := newRun(t, "create table DB.t (id int, day string) using parquet options (partitionOverwriteMode 'static') partitioned by (day); insert into DB.t values (1, 'a'), (2, 'b')")
	if _, err := r.step(datasource.Overwrite, fresh); err == nil || !strings.Contains(err.Error(), "would remove all other partitions") {
		t.Fatalf("got %v", err)
	}
	r.exec("alter table DB.t set serdeproperties ('partitionOverwriteMode' = 'dynamic')")
	_, err := r.another().step(datasource.Overwrite, fresh)
	r.must(err)
	r.expect("2", "3")
}

func TestDropFromExternalTable(t *testing.T) {
	t.Parallel()
	r := newRun(t, "create table DB.t (id int, month int) using parquet partitioned by (month) location "+sql.Spark.QuoteString(t.TempDir())+
		"; insert into DB.t values (1, 3), (2, 30)")
	name := datasource.TableName{Database: r.database, Table: "t"}
	dropped, err := metastore.New(r.cluster).DropPartitions(t.Context(), name, datasource.Partition{{Column: "MONTH", Text: "03"}})
	if err != nil || len(dropped) != 1 || dropped[0].String() != "month=3" {
		t.Fatalf("dropped %v (%v), want month=3", dropped, err)
	}
	r.exec("repair table DB.t") // It would find any file that is left.
	r.expect("2")
}

func TestDeltaIsMissing(t *testing.T) {
	t.Parallel()
	r := newRun(t, "")
	sink, err := r.open(warehouse.DeltaLake, datasource.Append)
	r.must(err)
	in, err := r.cluster.Query(t.Context(), "select 1 as id")
	r.must(err)
	defer in.Close()
	if _, err := sink.Write(t.Context(), in); err == nil || !strings.Contains(err.Error(), "does not have Delta Lake") {
		t.Fatalf("got %v", err)
	}
}
