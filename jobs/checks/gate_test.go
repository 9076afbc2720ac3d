package checks

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	// A few keys are enough to spill, and to spill again.
	tableSlots, arenaBytes, blockBatches = 8, 64, 3
	os.Exit(m.Run())
}

func newEnv(t *testing.T) *datasource.Env {
	dir := t.TempDir()
	engine, err := duckdb.Open(duckdb.Config{Zone: time.UTC, TempDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	return &datasource.Env{
		Zone: time.UTC, Log: slog.New(slog.DiscardHandler),
		Scratch: func() (string, error) { return dir, nil }, Engine: func() (sql.Engine, error) { return engine, nil },
	}
}

const null = "NULL"

// batchOf parses rows of text.
func batchOf(t rapid.TB, schema rows.Schema, lines [][]string) arrow.RecordBatch {
	batch := rows.NewBatch(schema)
	for _, line := range lines {
		for i, text := range line {
			if text == null {
				batch.Columns[i].Null()
			} else if err := rows.NewParser(schema[i].Type, time.UTC)(batch.Columns[i], []byte(text)); err != nil {
				t.Fatal(err)
			}
		}
	}
	return batch.Finish(len(lines))
}

func linesOf(in rows.Stream) (lines []string, err error) {
	defer in.Close()
	for row, err := range rows.TextRows(in, time.UTC) {
		if err != nil {
			return nil, err
		}
		var cells []string
		for _, cell := range row {
			if cell.Null {
				cell.Text = null
			}
			cells = append(cells, cell.Text)
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines, nil
}

type result struct {
	good, rejected []string
	report         Report
	err            error
}

func judgeAll(t rapid.TB, env *datasource.Env, checks []Check, in rows.Stream) (r result) {
	all, _ := parser.ParseThreshold("100%")
	defer in.Close()
	gate, err := Open(context.Background(), env, Plan{Checks: checks, RejectFile: "r.csv", MaxRejects: &all}, in, func(open func() rows.Stream) (err error) {
		if open != nil {
			r.rejected, err = linesOf(open())
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	r.good, r.err = linesOf(gate)
	r.report = gate.Report()
	return r
}

// modelled is a check and its meaning, for rows of a, b and note.
type modelled struct {
	Check
	breaks func(row []string) bool
	key    func(row []string) []string
}

var models = []modelled{
	{Check: Check{Kind: parser.NotNull, Rule: "null", Columns: []string{"note"}}, breaks: func(r []string) bool { return r[2] == null }},
	{Check: Check{Kind: parser.Condition, Rule: "small", Condition: "A % 10 <> 3"}, breaks: func(r []string) bool { return r[0] == null || strings.HasSuffix(r[0], "3") }},
	{
		Check:  Check{Kind: parser.Condition, Rule: "known", Condition: "not exists (from banned where banned.word = input.b)"},
		breaks: func(r []string) bool { return r[1] == "xy" },
	},
	{Check: Check{Kind: parser.Unique, Rule: "pair", Columns: []string{"b", "note"}}, key: func(r []string) []string { return r[1:3] }},
	{Check: Check{Kind: parser.Unique, Rule: "one", Columns: []string{"a"}}, key: func(r []string) []string { return r[:1] }},
}

// expect judges lines one at a time.
func expect(chosen []modelled, lines [][]string) (want result, counts []int64) {
	counts = make([]int64, len(chosen))
	seen := map[string]bool{}
	for number, line := range lines {
		var reasons []string
		for turn := range 3 {
			for i, m := range chosen {
				if m.turn() != turn || reasons != nil && (m.key != nil || m.OnFail == parser.Fail) {
					continue
				}
				bad := m.breaks != nil && m.breaks(line)
				if m.key != nil && !slices.Contains(m.key(line), null) {
					key := fmt.Sprintf("%d %q", i, m.key(line))
					bad, seen[key] = seen[key], true
				}
				if bad {
					if counts[i]++; m.OnFail == parser.Reject {
						reasons = append(reasons, m.Rule)
					}
				}
			}
		}
		if text := strings.Join(line, "|"); reasons == nil {
			want.good = append(want.good, text)
		} else {
			want.rejected = append(want.rejected, fmt.Sprintf("%s|%d|%s", text, number+1, strings.Join(reasons, "; ")))
		}
	}
	return want, counts
}

func TestGoodAndRejectedRowsMakeUpTheInput(t *testing.T) {
	env := newEnv(t)
	engine, _ := env.Engine()
	if _, err := engine.Exec(t.Context(), "create table banned as select 'xy' as word"); err != nil {
		t.Fatal(err)
	}
	schema := rows.Schema{{Name: "a", Type: rows.Of(rows.Int64)}, {Name: "b"}, {Name: "note"}, {Name: "list", Type: rows.ListOf(rows.Of(rows.Int32))}}
	word := rapid.SampledFrom([]string{"", "x", "y", "xy", "yx", "xyx", "é", "a longer word", null})
	rapid.Check(t, func(t *rapid.T) {
		lines := make([][]string, rapid.SampledFrom([]int{0, 1, 20, 70, 400}).Draw(t, "rows"))
		for i := range lines {
			a := fmt.Sprint(rapid.IntRange(0, 5000).Draw(t, "a"))
			if a == "7" {
				a = null
			}
			lines[i] = []string{a, word.Draw(t, "b"), word.Draw(t, "note"), fmt.Sprintf("[%d]", i)}
		}
		var batches []arrow.RecordBatch
		for whole, from := batchOf(t, schema, lines), 0; from < len(lines); {
			to := min(len(lines), from+rapid.SampledFrom([]int{1, 7, 65, 300}).Draw(t, "size"))
			batches, from = append(batches, whole.NewSlice(int64(from), int64(to))), to
		}
		var chosen []modelled
		var checks []Check
		for _, m := range rapid.Permutation(models).Draw(t, "order") {
			if m.OnFail = rapid.SampledFrom([]parser.OnFail{parser.Reject, "", parser.Reject, parser.Warn, parser.Fail}).Draw(t, "onFail"); m.OnFail != "" {
				chosen, checks = append(chosen, m), append(checks, m.Check)
			}
		}

		got := judgeAll(t, env, checks, rows.FromBatches(schema, batches...))
		want, counts := expect(chosen, lines)
		fails := false
		for i, o := range got.report.Outcomes {
			if fails = fails || o.OnFail == parser.Fail && counts[i] > 0; o.Count != counts[i] {
				t.Fatalf("%s counts %d, want %d (%v)", o.Rule, o.Count, counts[i], got.err)
			}
		}
		if fails {
			want = result{}
		}
		if _, failed := errors.AsType[*Failure](got.err); failed != fails || !failed && got.err != nil {
			t.Fatalf("error %v, want a failure: %v", got.err, fails)
		}
		if !slices.Equal(got.good, want.good) || !slices.Equal(got.rejected, want.rejected) {
			t.Fatalf("good %q and rejected %q,\nwant %q and %q", got.good, got.rejected, want.good, want.rejected)
		}
	})
	dir, _ := env.Scratch()
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

func TestKeysAreComparedByValue(t *testing.T) {
	env := newEnv(t)
	for _, c := range []struct{ typ, values, repeats string }{
		{"numeric", "1.5 1.50 15 150 1500 NaN NaN 0 0.00", "2 7 9"},
		{"double", "0 -0 NaN NaN 1e-300", "2 4"},
		{"float", "0.5 0.25 0.5", "3"},
		{"decimal(38,2)", "1 18446744073709551617 1.00 -1", "3"},
		{"varchar", "a A NULL NULL aa a", "6"},
		{"boolean", "true false NULL true", "4"},
		{"smallint", "1 257 1", "3"},
		{"ubigint", "18446744073709551615 1 18446744073709551615", "3"},
		{"date", "2024-03-01 2024-03-02 2024-03-01", "3"},
		{"timestamptz", "2024-03-01T01:00:00+01:00 2024-03-01T01:00:00Z 2024-03-01T00:00:00Z", "3"},
		{"varchar[]", `["a,b"] ["a","b"] [null] ["NULL"] ["a","b"]`, "5"},
	} {
		typ, err := rows.ParseType(c.typ)
		if c.typ == "numeric" {
			typ = rows.Of(rows.Numeric)
		} else if err != nil {
			t.Fatal(err)
		}
		values := strings.Fields(c.values)
		schema, lines := rows.Schema{{Name: "k", Type: typ}}, [][]string{{null}}
		for _, value := range values {
			lines = append(lines, []string{value})
		}
		in := rows.FromBatches(schema, batchOf(t, schema, lines).NewSlice(1, int64(len(lines))))
		got := judgeAll(t, env, []Check{{Kind: parser.Unique, Columns: []string{"k"}, OnFail: parser.Reject}}, in)
		if ids := strings.Join(got.report.Outcomes[0].IDs, " "); ids != c.repeats || got.err != nil {
			t.Errorf("%s: rows %s repeat (%v), want %s", c.typ, ids, got.err, c.repeats)
		}
	}
}

func TestEqualHashesAreNoRepeat(t *testing.T) {
	set, err := newKeySet(newEnv(t), &rowSet{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.close()
	const hash = 0xabcdef0123456789
	set.put(set.probe([]byte("one"), hash), []byte("one"), hash)
	if set.probe([]byte("two"), hash) == nil || set.probe([]byte("one"), hash) != nil {
		t.Error("keys are told apart by their hashes")
	}
}

func TestAFailedReadKeepsNoRejects(t *testing.T) {
	schema, broken := rows.Schema{{Name: "k"}}, errors.New("the source died")
	in := rows.Generate(t.Context(), schema, func(_ context.Context, emit rows.Emit) error {
		for range 2 * blockBatches {
			_ = emit(batchOf(t, schema, [][]string{{"a"}, {null}}))
		}
		return broken
	}, nil)
	got := judgeAll(t, newEnv(t), []Check{{Kind: parser.NotNull, Columns: []string{"k"}, OnFail: parser.Reject}}, in)
	if !errors.Is(got.err, broken) || got.rejected != nil || got.report.Complete {
		t.Errorf("got %+v", got)
	}
}
