package spark

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

func open(t testing.TB, config Config) *Engine {
	if config.Zone == nil {
		config.Zone = time.UTC
	}
	embedded, err := duckdb.Open(duckdb.Config{Zone: config.Zone})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = embedded.Close() })
	return New(embedded, config)
}

func query(t testing.TB, engine sql.Engine, script string, inputs ...sql.Input) rows.Stream {
	t.Helper()
	result, err := engine.Query(t.Context(), script, inputs...)
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	t.Cleanup(func() { _ = result.Close() })
	return result
}

func cells(t testing.TB, engine sql.Engine, script string, inputs ...sql.Input) (all [][]string) {
	t.Helper()
	result := query(t, engine, script, inputs...)
	for batch, err := range rows.Batches(result) {
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		for row := range int(batch.NumRows()) {
			var texts []string
			for i, column := range result.Schema() {
				text, _ := rows.Cell(column.Type, batch.Column(i), row, time.UTC)
				texts = append(texts, text)
			}
			all = append(all, texts)
		}
	}
	return all
}

func expect(t *testing.T, engine sql.Engine, script, want string, inputs ...sql.Input) {
	t.Helper()
	if got := fmt.Sprint(cells(t, engine, script, inputs...)); got != want {
		t.Errorf("%s\n got %s\nwant %s", script, got, want)
	}
}

func store(t testing.TB, e *Engine, table, duckSQL string) {
	t.Helper()
	if _, err := e.Store(t.Context(), table, query(t, e.embedded, duckSQL), &rows.Meter{}); err != nil {
		t.Fatal(err)
	}
}

func TestStoredColumnsPassThrough(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	e := open(t, Config{Zone: berlin})
	// Berlin's clocks skip that hour.
	store(t, e, "t", `select timestamp '2024-03-31 02:30:00' ts, timestamp_ns '2024-01-01 00:00:00.123456789' ns, time '10:11:12' clock,
		'0e984725-c51c-4bf4-9960-e1c80e27aba0'::uuid id, '{"a": 1}'::json doc, 18446744073709551615::ubigint big, {'at': timestamp '2024-03-31 02:30:00'} s`)
	stored, want := query(t, e.embedded, "from t").Schema(), fmt.Sprint(cells(t, e.embedded, "from t"))
	for _, script := range []string{
		"select * from t",
		"with c as (select * from t where big > 1) select distinct * from c order by ts limit 1",
		"select * from t union select * from t",
		"select * from t group by 1, 2, 3, 4, 5, 6, 7",
		"select * from t a full join t b using (ts, ns, clock, id, doc, big, s)",
		"create temp view v as select * from t; select * from v",
	} {
		result := query(t, e, script)
		if !result.Schema().Equal(stored) {
			t.Errorf("%s has the columns %v", script, result.Schema())
		}
		expect(t, e, strings.Replace(script, "create", "create or replace", 1), want)
	}
	expect(t, e, "select s.at, hour(ts), upper(id), big - 1 from t", "[[2024-03-31 02:30:00 3 0E984725-C51C-4BF4-9960-E1C80E27ABA0 18446744073709551614]]")
}

func TestTempTablesAndViews(t *testing.T) {
	e := open(t, Config{})
	store(t, e, "t", `select 1 as "_1", 2 as "_2", null as nothing`)
	expect(t, e, "select _2 as _1, _1 as _2, typeof(coalesce(nothing, 1)) from T order by _1", "[[2 1 int]]")
	expect(t, e, "create temp view v as select * from t", "[]")
	store(t, e, "t", `select 0 extra, 4 as "_2", 3 as "_1", 'x' as nothing`)
	expect(t, e, "select * from v", "[[3 4 x]]")
	store(t, e, "V", "select 5 a")
	expect(t, e, "select * from v", "[[5]]")
	expect(t, e, "create or replace temp view v as select 6 a; create global temp view v as select 7 a; select * from v, global_temp.v", "[[6 7]]")
	if _, err := e.Query(t.Context(), "drop table v; select * from v"); err == nil {
		t.Error("a table that a view has replaced is back")
	}
	expect(t, e, "select `(_1|nothing)?+.+` from t", "[[0 4]]")
}

func TestInputs(t *testing.T) {
	e := open(t, Config{})
	input := sql.Input{Name: "input", Rows: query(t, e.embedded, "from range(3) t(n)")}
	expect(t, e, "create temp view v as select n from input; select sum(a.n * b.n) from v a, INPUT b", "[[9]]", input)
}

func TestScriptFunctions(t *testing.T) {
	e := open(t, Config{})
	err := e.embedded.Register(t.Context(), sql.Function{
		Name: "asIs", Parameters: rows.Schema{{Name: "n", Type: rows.Of(rows.Int64)}}, Result: rows.Of(rows.Int64),
		Call: func(arguments arrow.RecordBatch) (arrow.Array, error) { return arguments.Column(0), nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, e, "select asis('7.9'), ASIS(id), sum(asIs(id)) from range(2, 3) group by asis(id)", "[[7 2 2]]")
}

// oneTable is a catalogue with the table shop.t, whose inserts return their rows.
type oneTable struct{}

func (oneTable) Relation(_ context.Context, database, table string) (string, rows.Schema, error) {
	if database != "shop" || table != "t" {
		return "", nil, ErrNoTable
	}
	return "(select 'kept' as a)", rows.Schema{{Name: "a"}}, nil
}

func (oneTable) Run(ctx context.Context, statement syntax.Statement, _ string, queries Queries) (rows.Stream, error) {
	if insert, ok := statement.(*syntax.Insert); ok {
		return queries.Select(ctx, insert.Query, []expr.Type{expr.DecimalOf(3, 1)})
	}
	return nil, nil
}

func TestCatalog(t *testing.T) {
	e := open(t, Config{Catalog: oneTable{}})
	expect(t, e, "use shop; select shop.t.a, t.a, current_database() from t", "[[kept kept shop]]")
	expect(t, e, "insert into t select '1.25' x", "[[1.3]]")
	store(t, e, "t", "select 'temp' a")
	expect(t, e, "select * from t, shop.t", "[[temp kept]]")
	if _, err := e.Exec(t.Context(), "insert into t values (1)"); err == nil {
		t.Error("an insert has reached the table that a temp table hides")
	}
}

func TestErrorsPointAtTheText(t *testing.T) {
	e := open(t, Config{})
	for script, want := range map[string]string{
		"select 1; select ^amout from orders":                                     "there is no column named amout; did you mean amount?",
		"select ^o.amout from orders o":                                           "did you mean o.amount?",
		"select ^id from orders a, orders b":                                      "id is ambiguous: it could be a.id or b.id",
		"select ^address.cty from orders":                                         "did you mean city?",
		"select * from ^order":                                                    "there is no table or view named order; did you mean orders?",
		"select ^uper(id) from orders":                                            "did you mean upper?",
		"select ^upper(id, 1) from orders":                                        "upper takes 1 argument, not 2",
		"select ^id, sum(amount) from orders":                                     "orders.id is neither in GROUP BY nor inside an aggregate",
		"select 1 from orders where ^max(id) > 1":                                 "the aggregate max cannot stand in WHERE",
		"select id ^+ address from orders":                                        "struct<city:string>",
		"^set spark.sql.ansi.enabled=true":                                        "spark.sql.ansi.enabled=true is not supported",
		"^set spark.sql.legacy.anything=true":                                     "only false is",
		"^set time zone 'Mars/Base'":                                              "is not a time zone",
		"^create table t (a int)":                                                 "needs a warehouse",
		"create temp view v as select * from ^v":                                  "would read itself",
		"create temp view w as table orders; drop table orders; select * from ^w": "in the view w: there is no table or view named orders",
	} {
		store(t, e, "orders", "select 1 id, 2 amount, {'city': 'x'} address")
		_, err := e.Exec(t.Context(), strings.Replace(script, "^", "", 1))
		if placed, ok := errors.AsType[*sql.SyntaxError](err); !ok || placed.Offset != strings.Index(script, "^") || !strings.Contains(placed.Message, want) {
			t.Errorf("%s: got %#v, want %q", script, placed, want)
		}
	}
}

func TestErrorsHideGeneratedSQL(t *testing.T) {
	e := open(t, Config{})
	for _, script := range []string{"select (select id from range(2))", "select cast(id as int) + 2147483647 from range(2)", "select raise_error('no')"} {
		_, err := e.Exec(t.Context(), script)
		if err == nil || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "select") {
			t.Errorf("%s: %v", script, err)
		}
	}
}

// wideQueries are those that jobs generate, each with n repetitions.
func wideQueries(n int) map[string]string {
	each := func(format, separator string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
		}
		return strings.Join(parts, separator)
	}
	return map[string]string{
		"columns": "select " + each("trim(c#), max(c#)", ", ") + " from (select " + each("id + # c#", ", ") + " from range(2)) group by " + each("trim(c#)", ", "),
		"case":    "select case id " + each("when # then 'v#'", " ") + " end from range(2)",
		"unions":  each("select id + # a, 'x' b from range(1)", " union all ") + " union all select 1.5 a, 2 b",
		"or":      "select id from range(2) where " + each("id = #", " or "),
	}
}

func translated(t testing.TB, e *Engine, text string) (result string) {
	statements, err := syntax.Parse(text)
	if err == nil {
		err = (&script{engine: e}).translate(t.Context(), statements[0], func(t *translator) { result = t.statement(statements[0].(*syntax.Query), nil) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestSizeIsLinear(t *testing.T) {
	e := open(t, Config{})
	for name, text := range wideQueries(300) {
		if small, large := len(translated(t, e, wideQueries(100)[name])), len(translated(t, e, text)); large > 4*small {
			t.Errorf("%s: 100 take %d bytes, and 300 take %d", name, small, large)
		}
		if len(cells(t, e, text)) == 0 {
			t.Errorf("%s has no rows", name)
		}
	}
}

func BenchmarkTranslate(b *testing.B) {
	e := open(b, Config{})
	store(b, e, "orders", "select 1 id, 2.50 amount, 'x' region")
	queries := wideQueries(300)
	queries["step"] = "select upper(region) r, sum(amount) total from orders where id > 0 group by r order by total"
	for name, text := range queries {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				translated(b, e, text)
			}
		})
	}
}
