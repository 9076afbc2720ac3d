package warehouse

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
	"github.com/etl-run/etl/sql/spark"
)

var subject = conformance.Subject{
	Connector: Hive,
	Keys:      func(name string) []string { return []string{"tableName=" + name} },
	Engine: func(zone *time.Location, tempDir string) (sql.Engine, error) {
		return duckdb.Open(duckdb.Config{Zone: zone, TempDir: tempDir, Threads: 2})
	},
	Offer: offer,
	Native: []rows.Kind{
		rows.Text, rows.Bool, rows.Int8, rows.Int16, rows.Int32, rows.Int64, rows.Uint8, rows.Uint16, rows.Uint32, rows.Uint64,
		rows.Float32, rows.Float64, rows.Decimal, rows.Binary, rows.JSON, rows.UUID, rows.Date, rows.Time,
		rows.Timestamp, rows.TimestampNS, rows.TimestampTZ, rows.Interval, rows.List, rows.Struct, rows.Map,
	},
	MayRefuse: []string{"numeric of 80 digits", "numeric NaN"},
}

// offer wires a Warehouse into env as a run does.
func offer(t testing.TB, env *datasource.Env) {
	embedded := env.Engine
	open := sync.OnceValue(func() *Warehouse {
		w := New(Config{Root: filepath.Join(env.Dir, "warehouse"), Project: env.Dir, Zone: env.Zone, Dialect: env.Dialect, Engine: embedded, Scratch: env.Scratch, Log: env.Log})
		t.Cleanup(func() { _ = w.Close() })
		return w
	})
	env.Dialect = sql.DuckDB
	env.Catalog = func() (datasource.Catalog, error) { return open(), nil }
	env.Engine = func() (sql.Engine, error) {
		engine, err := embedded()
		return open().Mount(engine), err
	}
	env.Spark = sync.OnceValues(func() (sql.Engine, error) {
		engine, err := embedded()
		return spark.New(engine, spark.Config{Zone: env.Zone, Catalog: open(), Warn: func(string) {}}), err
	})
}

func TestConformance(t *testing.T) { conformance.Run(t, subject) }

// run is one run of a job. Its methods fail the test.
type run struct {
	*conformance.Harness
	t testing.TB
}

func newRun(t testing.TB, dialect sql.Dialect) *run {
	r := &run{subject.Harness(t), t}
	r.Env.Dialect = dialect
	return r
}

// another returns a second run in the same project.
func (r *run) another() *run {
	other := newRun(r.t, r.Env.Dialect)
	other.Env.Dir = r.Env.Dir
	return other
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) end() {
	catalog, _ := r.Env.Catalog()
	r.must(catalog.(*Warehouse).Close())
}

func (r *run) query(script string) (rows.Stream, error) {
	engine, err := r.Env.EngineFor(r.Env.Dialect)
	r.must(err)
	return engine.Query(r.t.Context(), script)
}

// try returns the rows of script, sorted, as "1|a 2|∅".
func (r *run) try(script string) (string, error) {
	in, err := r.query(script)
	if err != nil {
		return "", err
	}
	return text(in)
}

func text(in rows.Stream) (string, error) {
	all, err := conformance.Collect(in, time.UTC)
	lines := make([]string, len(all))
	for i, row := range all {
		lines[i] = strings.Join(row, "|")
	}
	slices.Sort(lines)
	return strings.Join(lines, " "), err
}

func (r *run) expect(script, want string) {
	r.t.Helper()
	got, err := r.try(script)
	if err != nil || got != want {
		r.t.Fatalf("%s\n got %s, error %v\nwant %s", script, got, err, want)
	}
}

func (r *run) expectError(err error, want string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		r.t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// step writes the rows of query, as a step does.
func (r *run) step(mode datasource.WriteMode, query string, settings ...string) error {
	r.Env.SQL = func() (string, sql.Dialect, error) { return query, r.Env.Dialect, nil }
	in, err := r.query(query)
	if err == nil {
		_, err = r.Write(r.t.Context(), mode, in, settings...)
	}
	return err
}

func (r *run) path(name string) string { return filepath.Join(r.Env.Dir, name) }

// plain reads a folder as any Parquet reader does.
func (r *run) plain(columns, folder string) string {
	r.t.Helper()
	engine, err := r.Env.Engine()
	r.must(err)
	in, err := engine.Query(r.t.Context(), "select "+columns+" from '"+r.path(folder)+"/**/*.parquet'")
	r.must(err)
	got, err := text(in)
	r.must(err)
	return got
}

// countFiles counts the hidden ones too.
func (r *run) countFiles(folder string) (count int) {
	r.must(fs.WalkDir(os.DirFS(r.path(folder)), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			count++
		}
		return err
	}))
	return count
}
