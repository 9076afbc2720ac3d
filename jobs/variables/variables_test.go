package variables

import (
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

var at = parser.Pos{File: "j.sql", Line: 5, Column: 3}

func with(value string, origin Origin) *Set {
	s := New()
	s.Define("x", value, origin)
	s.Define("quote", "'", Supplied)
	return s
}

// check compares a result with want, which after a "!" is part of an error.
func check(t *testing.T, text, got string, err error, want string) {
	t.Helper()
	if message, fails := strings.CutPrefix(want, "!"); fails {
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: got %q, %v; want the error %q", text, got, err, message)
		}
	} else if err != nil || got != want {
		t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
	}
}

func TestSQL(t *testing.T) {
	for _, c := range []struct {
		dialect           sql.Dialect
		text, value, want string
	}{
		{sql.DuckDB, `'${x}' "${x}"`, `a'"\`, `'a''"\' "a'""\"`},
		{sql.Postgres, `E'${x}' U&'${x}'`, `a'\`, `E'a''\\' U&'a''\\'`},
		{sql.MySQL, "'${x}' \"${x}\" `${x}`", "'\"`\\", "'''\"`\\\\' \"'\"\"`\\\\\" `'\"``\\`"},
		{sql.Spark, `'${x}' "${x}"`, `'\`, `'\'\\' "'\\"`},
		{sql.Spark, `r'${x}'`, `'`, "!use ordinary quotes"},
		{sql.SQLite, `[${x}]`, `a]`, "!use ordinary quotes"},
		{sql.MySQL, `x'${x}'`, `0'`, "!not only digits"},
		{sql.MySQL, `'\${x}'`, `'`, "!follows a backslash"},
		{sql.DuckDB, `'\${x}'`, `'`, `'\'''`},
		{sql.DuckDB, `$$${x}$$`, `it's`, `$$it's$$`},
		{sql.DuckDB, `$$${x}$$`, `a$`, `$v0$a$$v0$`},
		{sql.DuckDB, `$$${x}$$`, `$$ $v0$`, `$v1$$$ $v0$$v1$`},
		{sql.Postgres, `$${1,2}$$ $a${x}$a$`, ``, `$${1,2}$$ $a${x}$a$`},
		{sql.Postgres, "do $$ call p('${x}'); -- ${no}\n$$", `'$$`, "do $v0$ call p('''$$'); -- ${no}\n$v0$"},
		{sql.DuckDB, "${x} -- ${no}\n/* ${no} */", "${quote}", "${quote} -- ${no}\n/* ${no} */"},
		{sql.DuckDB, `'${$}{x}' ${ x }`, `1`, `'${x}' 1`},
		{sql.Postgres, `t_${x}_${x}`, `2024`, `t_2024_2024`},
		{sql.DuckDB, `where ${x}`, `a in (1, ';') and b = '--'`, `where a in (1, ';') and b = '--'`},
		{sql.DuckDB, `1-${x}`, `-1`, `1- -1`},
		{sql.DuckDB, `1-${x}-1`, ``, `1- -1`},
		{sql.DuckDB, `1/${x} 2 /* */`, `*`, "!j.sql:5:5: ${x} joins"},
		{sql.MySQL, `1--${x}`, ` 1`, "!joins"},
		{sql.Postgres, `${x}'\'`, `E`, "!joins"},
		{sql.DuckDB, `'a'${x}`, `'b'`, "!joins"},
		{sql.DuckDB, `${x}`, `1; drop table t`, "!would end the statement"},
		{sql.DuckDB, `(${x})`, `1) or (1`, "!unbalanced"},
		{sql.DuckDB, `${x}`, `1 --`, "!holds a comment"},
		{sql.MySQL, `${x}`, `1 /*! a */`, "!holds a comment"},
		{sql.DuckDB, `${x}`, `it's`, "!does not close"},
		{sql.DuckDB, `'${x}'`, "a\x00", "!NUL"},
		{sql.DuckDB, `${raw:x} '${quote}'`, `a; /* b */`, `a; /* b */ ''''`},
		{sql.DuckDB, `${raw:x} '${quote}' '`, `'`, "!never closed"},
		{sql.DuckDB, "select\n 'é', ${qoute}", ``, `!j.sql:6:7: ${qoute} is not defined; did you mean "quote"?`},
		{sql.DuckDB, `'${x'`, ``, "!does not start a variable"},
		{sql.DuckDB, `'${YEAR}'`, ``, "!pass --from and --to"},
		{sql.DuckDB, `'#{x}'`, ``, `'#{x}'`},
	} {
		got, err := with(c.value, Queried).SQL(c.text, at, c.dialect)
		check(t, c.text, got.Text, err, c.want)
	}
}

func TestFetchedFragments(t *testing.T) {
	for value, allowed := range map[string]bool{
		"-1.5": true, "mart.orders_2024": true, "1, 2": true, "('a''b', null)": true,
		"": false, "1 or 1=1": false, "f()": false, "2024-03-01": false, "(select 1)": false, "1,": false,
	} {
		if _, err := with(value, Fetched).SQL("${x}", at, sql.Postgres); (err == nil) != allowed {
			t.Errorf("%q: %v", value, err)
		}
	}
}

func TestValuesStayOutOfLogs(t *testing.T) {
	s := with("sk-it's-secret", Fetched)
	got, err := s.SQL("'${x}${quote}'", at, sql.DuckDB)
	check(t, "Shown", got.Shown, err, "'${x}'''")

	s.Define("x", "sk-it's-secret-2", Queried)
	s.Define("day", "2024-03-01 00:00:00", Queried)
	s.Define("region", "northwest", Supplied)
	scrubbed := s.Clone().Scrub("sk-it's-secret-2 'sk-it''s-secret' 2024-03-01 00:00:00 northwest")
	check(t, "Scrub", scrubbed, nil, "${x} '${x}' 2024-03-01 00:00:00 northwest")
}

func TestPath(t *testing.T) {
	for _, c := range []struct {
		origin            Origin
		text, value, want string
	}{
		{Fetched, "../in/${x}/*.csv", "2024/03..a", "../in/2024/03..a/*.csv"},
		{Supplied, "${x}", "/data/*.csv,../b.csv", "/data/*.csv,../b.csv"},
		{Supplied, "${x}/a.csv", "/data", "/data/a.csv"},
		{Supplied, "${x}/a.csv", "", "!is empty"},
		{Queried, "in/${x}", "", "!is empty"},
		{Queried, "a${x}.csv", "", "a.csv"},
		{Supplied, "in/${x}", "../a", "!lead out"},
		{Queried, "in/.${x}/a", ".", "!lead out"},
		{Queried, "in/${x}${x}/a", ".", "!j.sql:5:10: ${x} would lead out"},
		{Queried, "a.csv, ${x}", " /etc/a", "!j.sql:5:10: ${x} would lead out"},
		{Queried, "${x}", "s3://bucket/a", "!lead out"},
		{Queried, "in/${x}", "*", "!other files"},
		{Queried, "in/${x}", "a,b", "!other files"},
		{Queried, "${raw:x}", "/data/*", "/data/*"},
	} {
		got, err := with(c.value, c.origin).Path(c.text, at)
		check(t, c.text, got, err, c.want)
	}
}

func TestTextAndNames(t *testing.T) {
	s := with("${quote}", Queried)
	s.Define("#{day}", "03", Queried)
	const text = "${x} #{day} ${raw:x} ${$}{y} #{2}"
	got, err := s.Text(text, at)
	check(t, text, got, err, "${quote} 03 ${quote} ${y} #{2}")
	if names := Names(text); !slices.Equal(names, []string{"x", "#{day}"}) {
		t.Errorf("got %q", names)
	}
}

func TestBuiltIn(t *testing.T) {
	london, err := time.LoadLocation("Europe/London")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ start, text, want string }{
		{"2024-06-01T08:05:00Z", "${JOB_ID} ${WORKFLOW_NAME} ${JOB_NAME}", "7 daily daily-20240601090500"},
		{"2024-06-01T08:05:00Z", "${DATA_RANGE_START}|${dt}|${DATA_RANGE_END}", "2024-06-01 09:05:00|2024-06-01 09:05:00|2024-06-01 10:05:00"},
		{"2024-06-01T08:05:00Z", "${YEAR} ${MONTH} ${DAY} ${HOUR} ${MINUTE}", "2024 06 01 09 05"},
		{"2024-10-27T00:00:00Z", "${DATA_RANGE_START_ISO} ${DATA_RANGE_END_ISO} ${DAY}", "2024-10-27T01:00:00+01:00 2024-10-27T01:00:00Z 27"},
		{"2024-10-27T00:00:00Z", "${DATA_RANGE_END}", "!use ${DATA_RANGE_END_ISO}"},
		{"2024-10-27T01:00:00Z", "${HOUR}", "!happens twice in Europe/London"},
		{"2024-10-27T01:00:00Z", "${DATA_RANGE_END} ${JOB_NAME}", "2024-10-27 02:00:00 daily-20241027010000+0000"},
	} {
		start, err := parser.ParseTime(c.start, london)
		if err != nil {
			t.Fatal(err)
		}
		s := New()
		s.DefineRun(Run{Job: "daily", ID: "7", Window: datasource.Window{Start: start, End: start.Add(time.Hour)}})
		got, err := s.Text(c.text, at)
		check(t, c.text, got, err, c.want)
	}
}

func property(t *testing.T, holds func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, holds)
}

func draw(t *rapid.T, label string, pieces ...string) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6).Draw(t, label), "")
}

var tricky = []string{"'", `"`, "`", `\`, "$", "$$", "$v0$", "-", "/", "*", "#", ";", "(", ")", "e", "1", " ", "\n", "${x}"}

func TestQuotedValuesReadBack(t *testing.T) {
	forms := map[sql.Dialect][]string{
		sql.DuckDB: {"'", `"`, "e'", "$$"}, sql.Postgres: {"'", `"`, "E'", "$$", "$v0$"},
		sql.MySQL: {"'", `"`, "`"}, sql.Spark: {"'", `"`, "`"}, sql.SQLite: {"'", `"`, "`"},
	}
	property(t, func(t *rapid.T) {
		value := draw(t, "value", tricky...)
		for dialect, openings := range forms {
			for _, open := range openings {
				got, err := with(value, Fetched).SQL(open+"${x}${x}"+strings.TrimLeft(open, "eE"), at, dialect)
				tokens, lexErr := dialect.Lex(got.Text)
				if err != nil || lexErr != nil || len(tokens) != 1 || unescape(tokens[0]) != value+value {
					t.Fatalf("%s: got %q, %v, %v", open, got.Text, err, lexErr)
				}
			}
		}
	})
}

func unescape(token sql.Token) string {
	var text []byte
	for body := token.Body(); body != ""; body = body[1:] {
		if body[0] == '\\' && token.Escaping&sql.Backslashes != 0 || body[:1] == token.Close && token.Escaping&sql.Doubling != 0 {
			body = body[1:]
		}
		text = append(text, body[0])
	}
	return string(text)
}

func TestValuesAddNoCommentOrStatement(t *testing.T) {
	property(t, func(t *rapid.T) {
		dialect := rapid.SampledFrom([]sql.Dialect{sql.DuckDB, sql.Spark, sql.Postgres, sql.MySQL, sql.SQLite}).Draw(t, "dialect")
		text := draw(t, "before", tricky...) + "${x}" + draw(t, "after", tricky...) + "\n; /* end */"
		count := func(script string) (n [2]int) {
			tokens, err := dialect.Lex(script)
			if err != nil {
				t.Fatalf("%q: %v", script, err)
			}
			for _, token := range tokens {
				if token.IsComment() {
					n[0]++
				} else if token.Is(";") {
					n[1]++
				}
			}
			return n
		}
		got, err := with(draw(t, "value", tricky...), Queried).SQL(text, at, dialect)
		if err == nil && count(got.Text) != count(text) {
			t.Fatalf("%q became %q", text, got.Text)
		}
	})
}

func TestPathsStayInside(t *testing.T) {
	property(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{"${x}", "${x}${x}/a", ".${x}/a", "a/${x}.", "a/${x}/${x}"}).Draw(t, "text")
		got, err := with(draw(t, "value", ".", "..", "/", "a", " "), Queried).Path(text, at)
		if err == nil && !filepath.IsLocal(strings.TrimSpace(got)) {
			t.Fatalf("got %q", got)
		}
	})
}
