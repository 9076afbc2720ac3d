package differential

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
	"github.com/etl-run/etl/sql/spark"
)

const maxRefusedPercent = 3

// misparsed are the ends of the valid cases that Spark 3.3.2 cannot parse, because of its
// bug SPARK-42552, which 3.3.3 fixes. Each has a twin in queries.sql that it does parse.
var misparsed = []string{
	"where id in (select '1' union select '3')",
	"where (dept, pay) in (select 'a', 100L)",
	"where (dept, pay) not in (select 'a', 100)",
	"where (dept, pay) not in (select 'b', cast(null as int))",
	"select 1 a union select 2 intersect select 3",
	"select 1 a union all select 1 union select 2 union all select 2",
}

func isMisparsed(script string) bool {
	return slices.ContainsFunc(misparsed, func(end string) bool { return strings.HasSuffix(script, end) })
}

// answer is the result of a case, or its failure.
type answer struct {
	SQL, Error   string
	Names, Types []string
	// Rows hold nil, strings and lists of these.
	Rows [][]any
}

func TestAnswers(t *testing.T) {
	files, err := filepath.Glob("testdata/*.sql")
	if err != nil {
		t.Fatal(err)
	}
	var groups, cases, answered, refused int
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".sql"), func(t *testing.T) {
			groups++
			session := newSession(t)
			for _, want := range recorded(t, file) {
				got, schema := session.ask(t.Context(), want.SQL)
				if cases++; want.Error == "" {
					answered++
				}
				switch {
				case want.Error != "" && got.Error == "" && !isMisparsed(want.SQL):
					t.Errorf("%s\n  answered %v\n  where Spark fails: %s", want.SQL, got.Rows, want.Error)
				case want.Error == "" && got.Error != "":
					refused++
					t.Logf("%s\n  refused: %s", want.SQL, got.Error)
				case want.Error == "":
					if differences := compare(got, want, schema); differences != nil {
						t.Errorf("%s\n  %s", want.SQL, strings.Join(differences, "\n  "))
					}
				}
			}
		})
	}
	t.Logf("%d cases; Spark answers %d, of which %d are refused", cases, answered, refused)
	if groups == len(files) && refused*100 > answered*maxRefusedPercent {
		t.Errorf("more than %d%% are refused", maxRefusedPercent)
	}
}

// recorded returns Spark's answer to each case of file.
func recorded(t *testing.T, file string) (answers []answer) {
	cases, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(strings.TrimSuffix(file, ".sql") + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	known := map[string]answer{}
	for line := range strings.Lines(string(text)) {
		var a answer
		if err := json.Unmarshal([]byte(line), &a); err != nil {
			t.Fatal(err)
		}
		known[a.SQL] = a
	}
	for line := range strings.Lines(string(cases)) {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "--") {
			continue
		}
		if a, ok := known[line]; ok {
			answers = append(answers, a)
		} else {
			t.Errorf("%s\n  has no recorded answer; run make record-spark", line)
		}
	}
	return answers
}

// session is an engine that is kept until a case may have changed it.
type session struct {
	t        *testing.T
	embedded *duckdb.Engine
	engine   sql.Engine
}

func newSession(t *testing.T) *session {
	s := &session{t: t}
	s.open()
	t.Cleanup(s.close)
	return s
}

func (s *session) open() {
	var err error
	if s.embedded, err = duckdb.Open(duckdb.Config{Zone: time.UTC, Threads: 1}); err != nil {
		s.t.Fatal(err)
	}
	if *clusterURL != "" {
		s.engine = openCluster(s.t)
		return
	}
	s.engine = spark.New(s.embedded, spark.Config{Zone: time.UTC, Warn: func(string) {}})
}

func (s *session) close() {
	_ = s.engine.Close()
	_ = s.embedded.Close()
}

func (s *session) ask(ctx context.Context, script string) (got answer, schema rows.Schema) {
	if !sql.Spark.IsQuery(script) {
		defer s.open()
		defer s.close()
	}
	result, err := s.engine.Query(ctx, script)
	if err != nil {
		return answer{Error: err.Error()}, nil
	}
	defer result.Close()
	schema = result.Schema()
	got.Names = schema.Names()
	for _, column := range schema {
		got.Types = append(got.Types, spell(column.Type))
	}
	for batch, err := range rows.Batches(result) {
		if err != nil {
			return answer{Error: err.Error()}, nil
		}
		for row := range int(batch.NumRows()) {
			got.Rows = append(got.Rows, fields(schema, batch.Column, row))
		}
	}
	return got, schema
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

func compare(got, want answer, schema rows.Schema) (differences []string) {
	if len(got.Names) != len(want.Names) || len(got.Rows) != len(want.Rows) {
		return []string{fmt.Sprintf("got %q %q, want %q %q", got.Names, got.Rows, want.Names, want.Rows)}
	}
	if !isOrdered(want.SQL) {
		for _, all := range [][][]any{got.Rows, want.Rows} {
			slices.SortFunc(all, func(a, b []any) int { return strings.Compare(sortKey(schema, a), sortKey(schema, b)) })
		}
	}
	for i, name := range want.Names {
		if plainName.MatchString(name) && got.Names[i] != name {
			differences = append(differences, fmt.Sprintf("column %d is named %q, want %q", i+1, got.Names[i], name))
		}
		// Rows have no type for a bare NULL.
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(want.Types[i]), "void", "(string|int)") + "$"
		if !regexp.MustCompile(pattern).MatchString(got.Types[i]) {
			differences = append(differences, fmt.Sprintf("column %d, %s, is %s, want %s", i+1, name, got.Types[i], want.Types[i]))
		}
		for row := range want.Rows {
			if !same(schema[i].Type, got.Rows[row][i], want.Rows[row][i]) {
				differences = append(differences, fmt.Sprintf("row %d, column %d, %s: got %q, want %q", row+1, i+1, name, got.Rows[row][i], want.Rows[row][i]))
			}
		}
	}
	return differences
}

// isOrdered reports whether script has an ORDER BY outside all brackets.
func isOrdered(script string) bool {
	tokens, _ := sql.Spark.Lex(script) // It has run, so it lexes.
	depth := 0
	for _, token := range tokens {
		switch {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		case depth == 0 && token.Is("order"):
			return true
		}
	}
	return false
}
