package parquet

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

func TestSmallPartitionsKeepTheirRowsInOrder(t *testing.T) {
	p := newProject(t)
	p.write("select i % 300 as p, i from range(3000) t(i) union all select 150, i from range(3000, 6000) t(i)", "filePath=t", "partitionBy=p")
	var got string
	pattern := filepath.Join(globEscapes.Replace(p.Env.Dir), "t/*/*.parquet")
	err := eachRow(t.Context(), p.engine, `select count(*), count(distinct filename),
		count_if(i <> if(file_row_number < 10, regexp_extract(filename, 'p=(\d+)', 1)::int + 300 * file_row_number, 2990 + file_row_number))
		from (select i, filename, file_row_number from read_parquet($$`+pattern+`$$, hive_partitioning = false))`,
		func(row []string) { got = row[0] + " " + row[1] + " " + row[2] })
	if want := "6000 300 0"; err != nil || got != want {
		t.Errorf("rows, files and misplaced rows: got %s, %v; want %s", got, err, want)
	}
}

func TestPartitionsKeepToTheLimitOnOpenFiles(t *testing.T) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit) }()
	newProject(t).write("select i as p, i from range(300) t(i)", "filePath=t", "partitionBy=p")
}

func TestSeveralFilesAreMatchedToTheirBatches(t *testing.T) {
	p := newProject(t)
	in, err := p.engine.Query(t.Context(), `select ['0.0', '-0.0', 'nan', null][i % 4 + 1]::double as d, [{a: 'x', b: i // 8}] as l,
		interval 1 hour as span, '{"a": 1}'::json as doc, 1.50 as price from range(40) t(i)`)
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	all, err := in.Next()
	if err != nil {
		t.Fatal(err)
	}
	var batches []arrow.RecordBatch
	for row := range all.NumRows() {
		batches = append(batches, all.NewSlice(row, row+1))
	}
	if _, err := rows.Drain(in); err != nil {
		t.Fatal(err)
	}
	paths := Writer(p.engine).WriteSeveral(t.Context(), t.TempDir(), in.Schema(), batches)
	if len(paths) != 40 {
		t.Fatalf("got %d files, want 40", len(paths))
	}
	for i, path := range paths {
		want := []string{"0.0", "-0.0", "nan", ""}[i%4] + " " + string(rune('0'+i/8))
		if err := eachRow(t.Context(), p.engine, "select d::varchar, l[1].b from read_parquet($$"+path+"$$)", func(row []string) {
			if got := row[0] + " " + row[1]; got != want {
				t.Errorf("file %d has %q, want %q", i, got, want)
			}
		}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestPartitionsOfMoreRowsThanMemoryTakes(t *testing.T) {
	p := newProject(t)
	// Partition 0 is large, and the others are small with rows in several runs.
	const query = `select if(i % 2 = 0, 0, i % 7) as p, i, if(i % 2 = 0, repeat('x', 20000), nullif(i % 5, 0)::varchar) as s, [{a: i % 3 = 0}, null] as l from range(4000) t(i)`
	p.write(query, "filePath=t", "partitionBy=p")
	stored := "select p, i, s, l from read_parquet($$" + filepath.Join(globEscapes.Replace(p.Env.Dir), "t/*/*.parquet") + "$$, hive_partitioning = false), " +
		`(select regexp_extract(filename, 'p=(\d+)', 1)::bigint as p)`
	var got string
	err := eachRow(t.Context(), p.engine, "select count(*), count(*) filter ((s, l) is not distinct from (t, m)) from ("+stored+") join ("+query+") w(p, i, t, m) using (p, i)",
		func(row []string) { got = row[0] + " " + row[1] })
	if want := "4000 4000"; err != nil || got != want {
		t.Errorf("rows and equal rows: got %s, %v; want %s", got, err, want)
	}
}
