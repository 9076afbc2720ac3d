package parquet

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

type project struct {
	*conformance.Harness
	t      *testing.T
	engine sql.Engine
}

func newProject(t *testing.T) *project {
	p := &project{Harness: subject.Harness(t), t: t}
	p.Env.Dir = filepath.Join(p.Env.Dir, "it's [a] day=1 *")
	var err error
	if p.engine, err = p.Env.Engine(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *project) try(mode datasource.WriteMode, query string, settings ...string) error {
	in, err := p.engine.Query(p.t.Context(), query)
	if err == nil {
		_, err = p.Write(p.t.Context(), mode, in, settings...)
	}
	return err
}

func (p *project) write(query string, settings ...string) {
	p.t.Helper()
	if err := p.try(datasource.Append, query, settings...); err != nil {
		p.t.Fatal(err)
	}
}

// expect compares with "types: rows", or with a part of the error.
func (p *project) expect(want string, settings ...string) {
	p.t.Helper()
	schema, table, err := p.ReadAll(p.t.Context(), datasource.Read{}, settings...)
	var types []string
	for _, column := range schema {
		types = append(types, column.Type.String())
	}
	got := fmt.Sprintf("%s: %v", strings.Join(types, ", "), table)
	if err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
		p.t.Errorf("got  %s, %v\nwant %s", got, err, want)
	}
}

func (p *project) ask(function, file, columns string) (answer string) {
	p.t.Helper()
	path := sql.DuckDB.QuoteString(globEscapes.Replace(filepath.Join(p.Env.Dir, file)))
	if err := eachRow(p.t.Context(), p.engine, fmt.Sprintf("select %s from %s(%s)", columns, function, path), func(row []string) { answer += fmt.Sprint(row) }); err != nil {
		p.t.Fatal(err)
	}
	return answer
}

func TestFilesOfDifferentTypes(t *testing.T) {
	p := newProject(t)
	for i, c := range []struct{ first, second, want string }{
		{"1 v, 'a' w", "'b' x, 2::bigint V", "bigint, varchar, varchar: [[1 a ∅] [2 ∅ b]]"},
		{"-1 v", "18446744073709551615::ubigint v", "decimal(20,0): [[-1] [18446744073709551615]]"},
		{"9007199254740993 v", "1.255 v", "decimal(22,3): [[9007199254740993.000] [1.255]]"},
		{"9007199254740992 v", "1.5::double v", "double: [[9007199254740992] [1.5]]"},
		{"9007199254740993 v", "1.5::double v", `column "v" is a double in other files, which cannot hold 9007199254740993`},
		{"1.5::decimal(38,1) v", "1.255 v", "no type holds both exactly"},
		{"[9007199254740993] v", "[1.5::double] v", "no type holds both exactly"},
		{"now() v", "now()::timestamp v", "no type holds both exactly"},
		{"null::varchar v", "1.5 v", "decimal(2,1): [[∅] [1.5]]"},
		{"7 v", "'007' v", "varchar: [[7] [007]]"},
		{"{'x':1} v", "{'y':'a','x':2.5} v", `struct("x" decimal(11,1), "y" varchar): [[{"x":1.0,"y":null}] [{"x":2.5,"y":"a"}]]`},
	} {
		p.write("select "+c.first, fmt.Sprintf("filePath=%d/a.parquet", i))
		p.write("select "+c.second, fmt.Sprintf("filePath=%d/b.parquet", i))
		p.expect(c.want, fmt.Sprintf("filePath=%d", i))
	}
}

func TestAppendTypesAColumnWithoutValues(t *testing.T) {
	p := newProject(t)
	p.write("select null::varchar v, 'a' w", "filePath=a.parquet")
	p.write("select 1.5 v, 2 w", "filePath=a.parquet")
	p.expect("decimal(2,1), varchar: [[∅ a] [1.5 2]]", "filePath=a.parquet")
}

// The files in testdata were written by pyarrow.
func TestFilesOfOtherWriters(t *testing.T) {
	p := newProject(t)
	if err := os.CopyFS(p.Env.Dir, os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	p.write("select 1 v", "filePath=one.parquet")
	if err := os.WriteFile(filepath.Join(p.Env.Dir, "text.parquet"), []byte("this is not a Parquet file"), 0o666); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"decimal50":       `decimal50.parquet: column "v" is a decimal of 50 digits`,
		"int96":           "timestamptz: [[9999-12-31 00:00:00.123456+00:00]]",
		"int96_nanos":     "timestamp_ns: [[2020-01-01 00:00:00.123456789]]",
		"int96_nested":    `timestamp_ns[]: [[["2020-01-01T00:00:00.123456789"]]]`,
		"zoned_nanos":     "varchar: [[2020-01-01 00:00:00.123456789+00]]",
		"{null_type,one}": "integer: [[∅] [1]]",
		"text":            "text.parquet",
	} {
		p.expect(want, "filePath="+name+".parquet")
	}
}

func TestPartitionsReadBack(t *testing.T) {
	p := newProject(t)
	p.write("from (values ('007', 1, 5), ('', 2, 6), (null, 2, 7), ('a*/[b]', 3, 8)) t(zip, n, file_index)", "filePath=t", "partitionBy=zip,n")
	p.expect("integer, varchar, bigint: [[6  2] [5 007 1] [7 ∅ 2] [8 a*/[b] 3]]", "filePath=t")
	p.write("select 1", "filePath=a1.parquet")
	p.write("select 2", "filePath=a[1].parquet")
	p.expect("integer, varchar: [[2 a[1].parquet]]", "filePath=a[1].parquet", "includeFileName=true")
}

func TestStoredTypes(t *testing.T) {
	p := newProject(t)
	const query = "select uuid() u, [time '10:00:00'] t, interval '-1 microsecond' i, sum(1) s"
	p.write(query, "filePath=portable.parquet")
	p.write(query, "filePath=native.parquet", "nativeTypes=true", "compression=zstd")
	p.write(query, "filePath=native.parquet", "compression=none")
	for file, want := range map[string]string{
		"portable.parquet": "[VARCHAR VARCHAR[] VARCHAR DECIMAL(38,0)]",
		"native.parquet":   "[UUID TIME[] VARCHAR DECIMAL(38,0)]",
	} {
		if got := p.ask("read_parquet", file, "distinct typeof(u), typeof(t), typeof(i), typeof(s)"); got != want {
			t.Errorf("%s has %s, want %s", file, got, want)
		}
	}
}

func TestAppendKeepsTheFilesTypes(t *testing.T) {
	p := newProject(t)
	p.write("select 1 a, 'x' b", "filePath=t.parquet")
	p.write("select 'y' b, 2.0 a", "filePath=t.parquet")
	if err := p.try(datasource.Append, "select 2.6 a, 'z' b", "filePath=t.parquet"); err == nil || !strings.Contains(err.Error(), `row 1, column "a"`) {
		t.Errorf("got %v", err)
	}
	p.expect("integer, varchar: [[1 x] [2 y]]", "filePath=t.parquet")
}

func TestWideRowsMakeShortRowGroups(t *testing.T) {
	p := newProject(t)
	schema := rows.Schema{{Name: "v"}}
	batch := conformance.Batch(t, schema, nil, conformance.Row{strings.Repeat("x", 1<<20)})
	if _, err := p.Write(t.Context(), datasource.Overwrite, rows.FromBatches(schema, slices.Repeat([]arrow.RecordBatch{batch}, 40)...), "filePath=t.parquet"); err != nil {
		t.Fatal(err)
	}
	if got := p.ask("parquet_metadata", "t.parquet", "max(row_group_num_rows) < 20, sum(row_group_num_rows)"); got != "[true 40]" {
		t.Errorf("got %s", got)
	}
}
