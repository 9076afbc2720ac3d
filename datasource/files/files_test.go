package files_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

// The tests use the least format there is: a header line, and text between bars.
type (
	barSource struct {
		files.SourceKeys
		files.EncodingKey
	}
	barTarget struct {
		files.TargetKeys
		files.EncodingKey
	}
)

func readBars(file files.File, encoding files.Encoding) (table []conformance.Row, err error) {
	text, err := file.OpenText(encoding)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	all, err := io.ReadAll(text)
	for line := range strings.Lines(string(all)) {
		table = append(table, strings.Split(strings.TrimSuffix(line, "\n"), "|"))
	}
	return table, err
}

func (s *barSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return s.Read(ctx, env, files.Reader{Extensions: []string{".bar"}, Inspect: func(_ context.Context, list []files.File) ([]files.Part, error) {
		parts := make([]files.Part, len(list))
		for i, file := range list {
			table, err := readBars(file, s.Encoding)
			if err != nil {
				return nil, err
			}
			if len(table) == 0 {
				continue
			}
			for _, name := range table[0] {
				parts[i].Schema = append(parts[i].Schema, rows.Column{Name: name})
			}
			parts[i].Read = func(_ context.Context, columns []int, emit rows.Emit) error {
				batch := rows.NewBatch(parts[i].Schema.Select(columns))
				for _, row := range table[1:] {
					for to, from := range columns {
						batch.Columns[to].Text(row[from])
					}
				}
				return emit(batch.Finish(len(table) - 1))
			}
		}
		return parts, nil
	}})
}

func (t *barTarget) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	return t.Sink(env, mode, files.Writer{
		Extension: ".bar",
		Columns: func(_ context.Context, old files.File) ([]string, error) {
			table, err := readBars(old, t.Encoding)
			if err != nil {
				return nil, err
			}
			return table[0], nil
		},
		Write: files.Text(t.Encoding, func(_ context.Context, w io.Writer, in rows.Stream, continued bool) error {
			table, err := conformance.Collect(in, env.Zone)
			if !continued {
				table = append([]conformance.Row{in.Schema().Names()}, table...)
			}
			_, writeErr := io.WriteString(w, bars(table))
			return errors.Join(err, writeErr)
		}),
	})
}

func bars(table []conformance.Row) string {
	var text strings.Builder
	for _, row := range table {
		fmt.Fprintln(&text, strings.Join(row, "|"))
	}
	return text.String()
}

// tree is the content of files by their paths in a project.
type tree map[string]string

type project struct {
	*conformance.Harness
	t testing.TB
}

func newProject(t testing.TB, content tree) *project {
	p := &project{t: t, Harness: conformance.Subject{
		Connector: &datasource.Connector{
			NewSource: func() datasource.Source { return &barSource{} },
			NewTarget: func() datasource.Target { return &barTarget{} },
		},
		Engine: func(zone *time.Location, tempDir string) (sql.Engine, error) {
			return duckdb.Open(duckdb.Config{Zone: zone, TempDir: tempDir})
		},
	}.Harness(t)}
	p.Env.Dir = filepath.Join(p.Env.Dir, "a [project] *")
	p.must(os.Mkdir(p.Env.Dir, 0o777))
	for name, text := range content {
		p.put(name, text)
	}
	return p
}

func (p *project) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) fails(err error, saying string) {
	p.t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		p.t.Fatalf("got %v, want an error with %q", err, saying)
	}
}

func (p *project) path(name string) string { return filepath.Join(p.Env.Dir, name) }

func (p *project) put(name, text string) {
	p.t.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
	p.must(os.WriteFile(p.path(name), []byte(text), 0o666))
}

func (p *project) read(settings ...string) (string, error) {
	schema, table, err := p.ReadAll(p.t.Context(), datasource.Read{}, settings...)
	return bars(append([]conformance.Row{schema.Names()}, table...)), err
}

func (p *project) expectRead(want string, settings ...string) {
	p.t.Helper()
	got, err := p.read(settings...)
	if p.must(err); got != want {
		p.t.Fatalf("read %q, want %q", got, want)
	}
}

// stream makes text columns of a header line and rows.
func (p *project) stream(text string) rows.Stream {
	var table []conformance.Row
	for line := range strings.SplitSeq(text, "\n") {
		table = append(table, strings.Split(line, "|"))
	}
	return conformance.Stream(p.t, conformance.Schema(p.t, strings.Join(table[0], " varchar,")+" varchar"), time.UTC, table[1:]...)
}

func (p *project) write(mode datasource.WriteMode, text string, settings ...string) error {
	_, err := p.Write(p.t.Context(), mode, p.stream(text), settings...)
	return err
}

// content has an empty folder as its name and a slash.
func (p *project) content() tree {
	found := tree{}
	p.must(fs.WalkDir(os.DirFS(p.Env.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if children, _ := os.ReadDir(p.path(name)); err == nil && !entry.IsDir() {
			text, _ := os.ReadFile(p.path(name))
			found[name] = string(text)
		} else if len(children) == 0 && name != "." {
			found[name+"/"] = ""
		}
		return err
	}))
	return found
}

func (p *project) expect(want tree) {
	p.t.Helper()
	if got := p.content(); !reflect.DeepEqual(got, want) {
		p.t.Fatalf("the project has\n%q, want\n%q", got, want)
	}
}
