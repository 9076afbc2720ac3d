package conformance

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata" // The suite's zone must not depend on the machine.

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// patience turns a deadlock into a failure.
const patience = 2 * time.Minute

// place is one table or file, missing at first. Its methods fail the test.
type place struct {
	*suite
	t       *testing.T
	ctx     context.Context
	harness *Harness
	env     *datasource.Env
	name    string
	// schema is that of the rows that are written and expected.
	schema rows.Schema
}

// test runs body on a new place, in a zone that has summer time. The run's
// window is 31 March 2024, a day of 23 hours there.
func (s *suite) test(t *testing.T, name, columns string, body func(p *place)) {
	s.places++
	unique := fmt.Sprintf("t%d", s.places)
	t.Run(name, func(t *testing.T) {
		// On a server, one test's tables would show in another's inventory.
		if s.URL == "" {
			t.Parallel()
		}
		zone, err := time.LoadLocation("Europe/Berlin")
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		h := s.Harness(t)
		h.Env.Zone, h.Env.Idle, h.Env.Dir = zone, s.idle, cmp.Or(s.dir, h.Env.Dir)
		h.Env.Window = datasource.Window{Start: time.Date(2024, 3, 31, 0, 0, 0, 0, zone), End: time.Date(2024, 4, 1, 0, 0, 0, 0, zone)}
		body(&place{suite: s, t: t, ctx: ctx, harness: h, env: h.Env, name: unique, schema: Schema(t, columns)})
	})
}

// as returns the same place, to be written or read with other columns.
func (p *place) as(columns string) *place {
	other := *p
	other.schema = Schema(p.t, columns)
	return &other
}

// table splits lines such as "1|gold" into rows.
func table(lines ...string) []Row {
	data := make([]Row, len(lines))
	for i, line := range lines {
		data[i] = strings.Split(line, "|")
	}
	return data
}

// numbered returns count rows of an id, from 1, and the rest of row.
func numbered(count int, rest ...string) []Row {
	data := make([]Row, count)
	for i := range data {
		data[i] = append(Row{strconv.Itoa(i + 1)}, rest...)
	}
	return data
}

func (p *place) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *place) stream(data []Row) rows.Stream {
	p.t.Helper()
	return Stream(p.t, p.schema, p.env.Zone, data...)
}

func (p *place) sourceKeys() []string { return slices.Concat(p.Keys(p.name), p.SourceKeys) }

func (p *place) targetKeys(settings ...string) []string {
	return slices.Concat(p.Keys(p.name), p.TargetKeys, settings)
}

func (p *place) try(mode datasource.WriteMode, in rows.Stream, settings ...string) (int64, error) {
	return p.harness.Write(p.ctx, mode, in, p.targetKeys(settings...)...)
}

func (p *place) write(mode datasource.WriteMode, data []Row, settings ...string) {
	p.t.Helper()
	p.writeStream(mode, p.stream(data), len(data), settings...)
}

func (p *place) writeStream(mode datasource.WriteMode, in rows.Stream, want int, settings ...string) {
	p.t.Helper()
	p.env.Meter = &rows.Meter{}
	count, err := p.try(mode, in, settings...)
	p.must(err)
	if count != int64(want) || p.env.Meter.Count() != count {
		p.t.Errorf("%s of %d rows returned %d and metered %d", mode, want, count, p.env.Meter.Count())
	}
}

func (p *place) execute(script string) int64 {
	p.t.Helper()
	count, err := p.harness.Execute(p.ctx, p.sql(script), p.targetKeys()...)
	p.must(err)
	return count
}

// sql puts the table's name in place of TABLE.
func (p *place) sql(script string) string {
	return strings.ReplaceAll(script, "TABLE", p.Connector.Dialect.QuoteName(p.name))
}

func (p *place) open(read datasource.Read) rows.Stream {
	p.t.Helper()
	in, err := p.harness.Read(p.ctx, read, p.sourceKeys()...)
	p.must(err)
	return in
}

// expect checks that the place has the columns of its schema and just these
// rows: in this order, unless it is a table.
func (p *place) expect(data []Row) {
	p.t.Helper()
	in := p.open(datasource.Read{Declared: p.schema})
	defer in.Close()
	converted := in
	if len(data) > 0 || !p.NamesInRows {
		if got, want := in.Schema().Names(), p.schema.Names(); !slices.Equal(got, want) {
			p.t.Fatalf("the columns are %q, want %q", got, want)
		}
		types := make([]rows.Type, len(p.schema))
		for i, column := range p.schema {
			types[i] = column.Type
		}
		var err error
		converted, err = rows.Convert(in, types, p.env.Zone)
		p.must(err)
	}
	got, want := p.comparable(converted), p.comparable(p.stream(data))
	for i := range min(len(got), len(want)) {
		if !slices.Equal(got[i], want[i]) {
			p.t.Fatalf("row %d of %d is\n%.200q, want row %[1]d of %[4]d\n%.200q", i+1, len(got), got[i], len(want), want[i])
		}
	}
	if len(got) != len(want) {
		p.t.Fatalf("there are %d rows, want %d", len(got), len(want))
	}
}

// comparable collects in without the differences that change no value.
func (p *place) comparable(in rows.Stream) []Row {
	p.t.Helper()
	data, err := Collect(in, p.env.Zone)
	p.must(err)
	for c, column := range in.Schema() {
		for _, row := range data {
			switch {
			case row[c] == Null:
			case p.OneNull && column.Type.Kind == rows.JSON && row[c] == "null":
				row[c] = Null
			case column.Type.Kind == rows.Numeric && strings.Contains(row[c], "."):
				row[c] = strings.TrimSuffix(strings.TrimRight(row[c], "0"), ".")
			case column.Type.Kind == rows.JSON:
				row[c] = p.sortedJSON(row[c])
			}
		}
	}
	if p.isDatabase() || p.Connector.InCatalog {
		slices.SortFunc(data, slices.Compare)
	}
	return data
}

func (p *place) sortedJSON(text string) string {
	p.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var document any
	p.must(decoder.Decode(&document))
	sorted, err := json.Marshal(document)
	p.must(err)
	return string(sorted)
}

// tableLists are the queries for the tables of the database, staging ones included.
var tableLists = map[sql.Dialect]string{
	sql.DuckDB:   "select table_name from information_schema.tables where table_catalog = current_database()",
	sql.Postgres: "select table_name::text from information_schema.tables where table_schema = current_schema()",
	sql.MySQL:    "select table_name from information_schema.tables where table_schema = database()",
	sql.SQLite:   "select name from sqlite_master where type = 'table'",
}

// inventory lists the project's files and folders and the database's tables.
func (p *place) inventory() []string {
	p.t.Helper()
	var found []string
	p.must(fs.WalkDir(os.DirFS(p.env.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if p.Connector.InCatalog && err == nil && (entry.IsDir() || strings.HasSuffix(path, ".parquet") || strings.Contains(path, ".etl-links")) {
			return nil // Each write to such a table has files of its own, and each read links to them.
		}
		// The folder made for a database's file holds no data, and may stay.
		if err == nil && path != "." && (!entry.IsDir() || !p.isDatabase()) {
			found = append(found, "file "+path)
		}
		return err
	}))
	// A database in a file that is missing has no tables to ask about.
	if p.isDatabase() && (p.URL != "" || len(found) > 0) {
		_, tables, err := p.harness.ReadAll(p.ctx, datasource.Read{SQL: tableLists[p.Connector.Dialect]}, p.sourceKeys()...)
		p.must(err)
		for _, row := range tables {
			found = append(found, "table "+row[0])
		}
	}
	slices.Sort(found)
	return found
}

// expectInventory checks that nothing has come or gone since before.
func (p *place) expectInventory(before []string) {
	p.t.Helper()
	after := p.inventory()
	for _, item := range slices.Concat(before, after) {
		if had := slices.Contains(before, item); had != slices.Contains(after, item) {
			p.t.Errorf("%s: there before the write: %v; after it: %v", item, had, !had)
		}
	}
}

// refuse checks that a write fails, with each of these words in its error, and creates nothing.
func (p *place) refuse(words []string, mode datasource.WriteMode, data []Row, settings ...string) {
	p.t.Helper()
	before := p.inventory()
	_, err := p.try(mode, p.stream(data), settings...)
	p.expectError(err, words...)
	p.expectInventory(before)
}

func saying(words ...string) []string { return words }

func (p *place) expectError(err error, words ...string) {
	p.t.Helper()
	if err == nil {
		p.t.Fatalf("no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			p.t.Errorf("the error lacks %q: %.1000v", word, err)
		}
	}
}
