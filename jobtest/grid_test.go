package jobtest

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/rehearse"
)

func TestGuessedTypes(t *testing.T) {
	for values, want := range map[string]rows.Type{
		"1\n-20\nNULL":                 rows.Of(rows.Int64),
		"1\n0.10":                      rows.DecimalOf(38, 2),
		"007":                          {},
		`"7"`:                          {},
		"NULL":                         {},
		"true\nFALSE":                  rows.Of(rows.Bool),
		"2024-03-01":                   rows.Of(rows.Date),
		"2024-03-01\n2024-03-01 10:00": rows.Of(rows.Timestamp),
		"2024-03-01T10:00:00+01:00":    rows.Of(rows.TimestampTZ),
	} {
		g, problem := parseGrid(passage{text: "a\n" + values})
		if problem != nil {
			t.Fatal(problem)
		}
		open, err := g.typed(time.UTC)
		if err != nil || !open().Schema()[0].Type.Equal(want) {
			t.Errorf("%q: got %v and %v, want %v", values, g.guess(0), err, want)
		}
	}
}

func TestValuesCompareByType(t *testing.T) {
	for _, c := range []struct {
		column, want, got string
		equal             bool
	}{
		{"a decimal(9,2)", "1.5", "1.50", true},
		{"a decimal(9,2)", "1.504", "1.50", false},
		{"a text", "1.5", "1.50", false},
		{"a text", "NULL", "NULL", false},
		{"a text", "NULL", "", false},
		{"a double", "1e3", "1000", true},
		{"a timestamptz", "2024-03-01T01:00:00+01:00", "2024-03-01 00:00:00+00", true},
		{"a json", `{"b": 1.0, "a": [2]}`, `{"a":[2],"b":1}`, true},
		{"a json", `{"a":"1"}`, `{"a":1}`, false},
		{"a json", `[9007199254740993]`, `[9007199254740992]`, false},
	} {
		schema, _ := rows.ParseSchema(c.column)
		g, _ := parseGrid(passage{text: "a\n" + c.want})
		difference := compareRows(g, rehearse.Result{Schema: schema, Rows: [][]rows.TextCell{{{Text: c.got}}}}, time.UTC).difference(false)
		if (difference == "") != c.equal {
			t.Errorf("%s: %s against %s: %q", c.column, c.want, c.got, difference)
		}
	}
}

// TestUpdateIsReadBack holds for any values: what an update writes, the next run accepts.
func TestUpdateIsReadBack(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "a.test.yaml")
	load := func(t *rapid.T) *File {
		file, err := Load(path)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", " ", ",", `"`, "'", "\n", "\t", "[", "]", "{", "}", "#", `\`, "NULL", "é", ": "}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		got := rehearse.Result{Schema: rows.Schema{{Name: "a b"}, {Name: "c"}}}
		for range rapid.IntRange(1, 3).Draw(t, "rows") {
			first := rows.TextCell{Text: strings.Join(pieces.Draw(t, "a"), "")}
			got.Rows = append(got.Rows, []rows.TextCell{first, {Text: strings.Join(pieces.Draw(t, "c"), "")}}, []rows.TextCell{{Null: true}, first})
		}
		if err := os.WriteFile(path, []byte("job: a.test.yaml\ncases:\n- expect:\n    steps:\n      1: # kept\n  name: last\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		file := load(t)
		x := file.Cases[0].expected[0]
		if n, err := file.Update([]Outcome{{Failures: []Failure{{fix: newFix(x, compareRows(x.rows, got, time.UTC))}}}}); n != 1 || err != nil {
			t.Fatal(n, err)
		}
		file = load(t)
		difference := compareRows(file.Cases[0].expected[0].rows, got, time.UTC).difference(false)
		if difference != "" || file.Cases[0].Name != "last" || !slices.Contains(strings.Split(file.text, "\n"), "      1: | # kept") {
			t.Fatalf("%s\n%s", difference, file.text)
		}
	})
}
