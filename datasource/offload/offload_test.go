package offload_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/datasource/offload/offloadtest"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/sql"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Wherever the cluster has no doubt, it has to give what rows.Convert gives.
func TestConvertAgrees(t *testing.T) {
	t.Parallel()
	on, ctx := offloadtest.Open(t), t.Context()
	for values, targets := range map[string][]string{
		"0L, 127L, 128L, -9007199254740993L":                      {"tinyint", "decimal(4,2)", "double", "varchar"},
		"1.00, 1.50, 1.25, 300.00":                                {"tinyint", "decimal(4,1)", "double"},
		"1e0, 0.1e0, 0.1e0 + 0.2e0, 2e23, double('nan')":          {"bigint", "decimal(38,2)"},
		"'7', '007', ' 7', '2024-03-01', '2024-3-1', '7.0'":       {"integer", "date"},
		"date '2024-03-01', date '0001-01-01', date '1582-10-10'": {"varchar", "timestamp", "timestamptz"},
		"timestamp '2024-03-01', timestamp '2024-03-01 0:01'":     {"date", "timestamp"},
		"true, false": {"tinyint"},
	} {
		from := "explode(array(" + values + "))"
		source := must(on.Query(ctx, "select * from "+from))(t)
		batch := must(source.Next())(t)
		var items []string
		for _, target := range targets {
			c, known := offload.Convert("col", source.Schema()[0], must(rows.ParseType(target))(t))
			if !known {
				t.Fatalf("%s has no conversion to %s", values, target)
			}
			items = append(items, c.Value, fmt.Sprintf("coalesce(%s, false)", strings.Join(append(c.Doubts, "false"), " or ")))
		}
		found := must(offload.Lookup(ctx, on, "select "+strings.Join(items, ", ")+" from "+from))(t)
		for i, target := range targets {
			if !slices.ContainsFunc(found, func(row []string) bool { return row[2*i+1] == "false" }) {
				t.Errorf("all of %s are in doubt as %s", values, target)
			}
			for row, got := range found {
				one := rows.FromBatches(source.Schema(), batch.NewSlice(int64(row), int64(row+1)))
				want, err := conformance.Collect(must(rows.Convert(one, []rows.Type{must(rows.ParseType(target))(t)}, time.UTC))(t), time.UTC)
				if got[2*i+1] == "false" && (err != nil || want[0][0] != got[2*i]) {
					t.Errorf("value %d of %s as %s is %q, want %q (%v)", row+1, values, target, got[2*i], want, err)
				}
			}
		}
		_ = source.Close()
	}
}

// database returns a harness for a new Postgres database, in a project with these settings.
func database(t *testing.T, settings ...string) *conformance.Harness {
	h := conformance.Subject{Connector: postgres.Connector, URL: testserver.Postgres(t)}.Harness(t)
	h.Env.Settings = must(config.Load(h.Env.Dir, settings, nil))(t)
	return h
}

func execute(t *testing.T, h *conformance.Harness, script string) {
	sink := must(h.Sink(t.Context(), datasource.Execute, "connectionName=db"))(t)
	defer sink.Close()
	must(sink.(datasource.Executor).Execute(t.Context(), script))(t)
}

func TestPartsShareTheSnapshot(t *testing.T) {
	t.Parallel()
	h, on := database(t), offloadtest.Open(t)
	execute(t, h, "create table t as select generate_series(1, 100) as id union all select null")
	in := must(h.Read(t.Context(), datasource.Read{}, "connectionName=db", "tableName=t", "partitionColumn=id", "numPartitions=4"))(t)
	defer in.Close()
	execute(t, h, "update t set id = id + 1000")
	moved := must(in.(sql.Movable).MoveTo(t.Context(), on))(t)
	got := must(offload.Lookup(t.Context(), on, "select count(*), sum(id), count(distinct part) from (select id, spark_partition_id() as part from t)", sql.Input{Name: "t", Rows: moved}))(t)
	if want := []string{"101", "5050", "4"}; !slices.Equal(got[0], want) {
		t.Errorf("got %q, want %q", got[0], want)
	}
}

func TestJDBCCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	h, on := database(t, offload.JDBCKey+"=false"), offloadtest.Open(t)
	in := must(h.Read(t.Context(), datasource.Read{SQL: "select 1 as id"}, "connectionName=db"))(t)
	defer in.Close()
	if moved := must(in.(sql.Movable).MoveTo(t.Context(), on))(t); moved != nil {
		t.Error("the cluster has read the rows")
	}
	read := offload.Read{Database: offload.Database{"url": secret.New("jdbc:absent:db"), "password": secret.New("CANARY")}, Parts: []string{"select 1"}}
	_, err := read.Run(t.Context(), h.Env, on)
	if err == nil || !strings.Contains(err.Error(), "set etl.spark.jdbc=false") || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("without a driver, got %v", err)
	}
}

// repeating is a cluster that runs each task of a write a number of times.
type repeating struct {
	sql.Cluster
	times int
}

func (r repeating) Write(ctx context.Context, in rows.Stream, to sql.Location) (count int64, err error) {
	pinned, err := offload.Pin(ctx, r.Cluster, in)
	for i := 0; i < r.times && err == nil; i++ {
		if in, err = pinned.Select(ctx, "*"); err == nil {
			count, err = r.Cluster.Write(ctx, in, to)
		}
	}
	return count, err
}

// held is a result that claims to be on a repeating cluster.
type held struct {
	rows.Stream
	on sql.Cluster
}

func (h held) Holder() sql.Cluster { return h.on }

func TestStagedRowsArriveOnce(t *testing.T) {
	t.Parallel()
	h, on := database(t), offloadtest.Open(t)
	write := func(times int) error {
		in := must(on.Query(t.Context(), "select explode(array(1, 1, 2)) as id"))(t)
		defer in.Close()
		sink := must(h.Sink(t.Context(), datasource.Append, "connectionName=db", "tableName=t"))(t)
		defer sink.Close()
		_, err := sink.Write(t.Context(), held{in, repeating{on, times}})
		return err
	}
	if err := write(0); err == nil || !strings.Contains(err.Error(), "sent 3 rows, of which 0") {
		t.Errorf("with lost tasks, got %v", err)
	}
	if err := write(2); err != nil {
		t.Fatal(err)
	}
	in := must(h.Read(t.Context(), datasource.Read{SQL: "select string_agg(id::text, ' '), (select count(*) from pg_tables where schemaname = current_schema) from t"}, "connectionName=db"))(t)
	if got, want := must(conformance.Collect(in, time.UTC))(t)[0], []string{"1 1 2", "1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
