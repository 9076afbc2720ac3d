package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/sql"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var berlin = must(time.LoadLocation("Europe/Berlin"))

func open(t *testing.T) *Engine {
	t.Helper()
	return openAt(t, testserver.Spark(t))
}

func openAt(t *testing.T, url string) *Engine {
	t.Helper()
	e, err := Open(t.Context(), Config{Address: must(ParseAddress(secret.New(url), secret.Value{}, nil)), Zone: berlin})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

// show returns the rows of in as "a,b;c,d", or its error.
func show(in rows.Stream, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	defer in.Close()
	var lines []string
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return "error: " + err.Error()
		}
		for row := range int(batch.NumRows()) {
			cells := make([]string, batch.NumCols())
			for i, column := range in.Schema() {
				var null bool
				if cells[i], null = rows.Cell(column.Type, batch.Column(i), row, berlin); null {
					cells[i] = "NULL"
				}
			}
			lines = append(lines, strings.Join(cells, ","))
		}
	}
	return strings.Join(lines, ";")
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// column returns one column named v with these values and a NULL.
func column(typ rows.Type, values ...string) rows.Stream {
	schema := rows.Schema{{Name: "v", Type: typ}}
	batch, parse := rows.NewBatch(schema), rows.NewParser(typ, berlin)
	for _, value := range values {
		must(0, parse(batch.Columns[0], []byte(value)))
	}
	batch.Columns[0].Null()
	return rows.FromBatches(schema, batch.Finish(len(values)+1))
}

func TestAnswers(t *testing.T) {
	t.Parallel()
	e := open(t)
	for script, want := range map[string]string{
		"select int('x'), 1/0, 'a''b', '${env:HOME}', 1 a, 2 a":                                "NULL,NULL,ab,${env:HOME},1,2",
		"select timestamp_seconds(0), to_date('2024-3-1 x', 'yyyy-MM-dd')":                     "1970-01-01 01:00:00+01:00,2024-03-01",
		"select null, array(null), map('k', struct(1.50 a)), interval 14 months":               `NULL,[null],{"k":{"a":1.50}},1 year 2 months`,
		"select interval 26 hours, make_interval(0, 1, 0, 2)":                                  "26:00:00,1 month 2 days",
		"select powerNullCheck(' NULL '), powerNullCheck(''), ifEmpty('', ifEmpty(null, 'd'))": "true,false,d",
		"select arrayJoin(top(array('a', null, 'c'), 2), '-'), flatten(array(array(1)))":       "a-null,[1]",
		"with x as (select 1), top(a, b) as (select 1, 2) select * from top":                   "1,2",
		"create temp view v as select 7; select * from v":                                      "7",
		"set `spark.sql.shuffle.partitions` = `3`; set spark.sql.shuffle.partitions":           "spark.sql.shuffle.partitions,3",
		"set `spark.executor.memory` = `1g`":                                                   "",
		"select array(), map(), cast(null as array<string>)":                                   "[],{},NULL",
		"select id from range(0)":                                                              "",
		"select raise_error('first'); select 1":                                                "error: first",
		"select assert_true(id < 3, 'too big') from range(5) where id > 3":                     "error: too big",
		"select string(x'ff') a":                                                               `error: column "a": "\xff" is not UTF-8; cast it to binary, or decode it`,
		"select parse_json('1') a":                                                             `error: column "a": its type, such as variant, exists only in Spark; cast it to string`,
	} {
		expect(t, show(e.Query(t.Context(), script)), want)
	}
}

func TestErrorsPointAtTheUsersText(t *testing.T) {
	t.Parallel()
	e := open(t)
	ctx := sql.WithSecrets(t.Context(), func() []string { return []string{"open-sesame"} })
	for script, want := range map[string]string{
		"set `a.b` = `c`;\nselect 'é', ifEmpty('a', 'b'),\n 'é', top(array(1), 1), ^nope from range(1)": "`nope` cannot be resolved. Did you mean one of the following? [`id`].",
		"select 1 from ^nowhere":             "DROP TABLE IF EXISTS.",
		"select 1,\n 2 from range(1) x ^y z": "Syntax error at or near 'y'",
		"select ^nosuch(1)":                  "`spark_catalog`.`default`].",
		"select 'open-sesame', ^nope":        "cannot be resolved.",
	} {
		_, err := e.Query(ctx, strings.Replace(script, "^", "", 1))
		if fault, ok := errors.AsType[*sql.SyntaxError](err); !ok || fault.Offset != strings.Index(script, "^") || !strings.Contains(fault.Message, want) {
			t.Errorf("%s: %#v", script, err)
		}
	}
}

func TestUploadedTypes(t *testing.T) {
	t.Parallel()
	e := open(t)
	for _, c := range []struct {
		typ    rows.Type
		values []string
		want   string
	}{
		{rows.Of(rows.Uint64), []string{"18446744073709551615"}, "decimal(20,0),18446744073709551615"},
		{rows.Of(rows.Uint8), []string{"255"}, "smallint,255"},
		{rows.Of(rows.Numeric), []string{"-1.50", "12345678901234567890"}, "decimal(38,2),-1.50;decimal(38,2),12345678901234567890.00"},
		{rows.Of(rows.UUID), []string{"00000000-0000-0000-0000-0000000000ff"}, "string,00000000-0000-0000-0000-0000000000ff"},
		{rows.Of(rows.Time), []string{"23:59:59.5"}, "string,23:59:59.5"},
		{rows.Of(rows.Interval), []string{"1 month 2 days 00:00:03"}, "interval,1 month 2 days 00:00:03"},
		{rows.Of(rows.Date), []string{"0001-01-01"}, "date,0001-01-01"},
		{rows.Of(rows.TimestampNS), []string{"2024-01-01 00:00:00.123456"}, "timestamp,2024-01-01 00:00:00.123456+01:00"},
		{
			rows.Of(rows.Timestamp), []string{"2024-03-31 03:30:00", "2024-10-27 02:30:00", "-infinity"},
			"timestamp,2024-03-31 03:30:00+02:00;timestamp,2024-10-27 02:30:00+02:00;timestamp,-infinity",
		},
		{rows.MapOf(rows.Of(rows.Text), rows.ListOf(rows.Of(rows.Uint32))), []string{`{"a":[1,null]}`}, `map<string,array<bigint>>,{"a":[1,null]}`},
		{
			rows.StructOf(rows.Schema{{Name: "a b", Type: rows.Of(rows.Timestamp)}}), []string{`{"a b":"2024-01-01 00:00:00"}`},
			`struct<a b:timestamp>,{"a b":"2024-01-01T00:00:00+01:00"}`,
		},
	} {
		expect(t, show(e.Query(t.Context(), "select typeof(v), v from input where v is not null", sql.Input{Name: "input", Rows: column(c.typ, c.values...)})), c.want)
	}
	untyped := column(rows.Of(rows.Text))
	untyped.Schema()[0].Untyped = true
	expect(t, show(e.Query(t.Context(), "select typeof(v), coalesce(v, 1) from input", sql.Input{Name: "input", Rows: untyped})), "void,1")
}

func TestLargeUploadKeepsOrderAndValues(t *testing.T) {
	t.Parallel()
	e, schema := open(t), rows.Schema{{Name: "n", Type: rows.Of(rows.Int64)}, {Name: "s"}}
	const count = 100_000
	batch := rows.NewBatch(schema)
	for n := range int64(count) {
		batch.Columns[0].Int64(n)
		batch.Columns[1].Text(fmt.Sprintf("%0200d", n))
	}
	var meter rows.Meter
	if n := must(e.Store(t.Context(), "t", rows.FromBatches(schema, batch.Finish(count).NewSlice(1, count)), &meter)); n != count-1 || meter.Count() != n {
		t.Errorf("stored %d, metered %d", n, meter.Count())
	}
	back, next := must(e.Query(t.Context(), "select bigint(s) from t where bigint(s) = n")), int64(1)
	defer back.Close()
	for batch, err := range rows.Batches(back) {
		for _, n := range rows.Fixed[int64](must(batch, err).Column(0)) {
			if next++; n != next-1 {
				t.Fatalf("row %d is %d", next-1, n)
			}
		}
	}
	expect(t, fmt.Sprint(next), fmt.Sprint(count))
}

func TestBrokenInputStoresNothing(t *testing.T) {
	t.Parallel()
	e, cut := open(t), errors.New("cut")
	broken := rows.Transform(column(rows.Of(rows.Int32), "1"), rows.Schema{{Name: "v"}}, func(arrow.RecordBatch, int64) (arrow.RecordBatch, error) { return nil, cut })
	if _, err := e.Store(t.Context(), "t", broken, nil); !errors.Is(err, cut) {
		t.Error(err)
	}
	expect(t, show(e.Query(t.Context(), "show views like 't'")), "")
}

func TestTempTablesAreFixed(t *testing.T) {
	t.Parallel()
	e, ctx := open(t), t.Context()
	store := func(name, query string) int64 { return must(e.Store(ctx, name, must(e.Query(ctx, query)), nil)) }
	expect(t, fmt.Sprint(store("a.b", "select java_method('java.util.UUID', 'randomUUID') u from range(3)")), "3")
	first := show(e.Query(ctx, "select * from `a.b`"))
	store("a.b", "select * from `a.b`")
	expect(t, show(e.Query(ctx, "select * from `a.b`")), first)

	store("input", "select 'mine' v")
	inner := must(e.Query(ctx, "select v + 1 v from input", sql.Input{Name: "input", Rows: column(rows.Of(rows.Int32), "1", "5")}))
	if !e.Holds(inner) {
		t.Error("an unread result is not held")
	}
	expect(t, show(e.Query(ctx, "select v, v from input order by 1 desc", sql.Input{Name: "input", Rows: inner})), "6,6;2,2;NULL,NULL")
	expect(t, show(e.Query(ctx, "select * from input")), "mine")
	expect(t, show(e.Query(ctx, "show views like '_etl*'")), "")
}

func TestOnlyStableScansStayViews(t *testing.T) {
	t.Parallel()
	e, ctx, dir := open(t), t.Context(), t.TempDir()
	must(e.Write(ctx, must(e.Query(ctx, "select id from range(9)")), sql.Location{Format: "parquet", Paths: []string{dir}}))
	for query, want := range map[string]bool{
		"select id + 1 from @ where id > 3": true, "select rand() from @": false, "select current_timestamp from @": false,
		"select distinct id from @": false, "select * from @ limit 1": false, "select * from @ tablesample (50 percent)": false,
	} {
		if got := e.isScan(ctx, statement{text: strings.Replace(query, "@", "parquet.`"+dir+"`", 1)}.relation()); got != want {
			t.Errorf("%s: %t", query, got)
		}
	}
}

func TestFilesStayOnTheCluster(t *testing.T) {
	t.Parallel()
	e, ctx := open(t), t.Context()
	place := sql.Location{Format: "parquet", Paths: []string{filepath.Join(t.TempDir(), "out")}, PartitionBy: []string{"p"}}
	written := must(e.Write(ctx, must(e.Query(ctx, "select id, id % 2 p from range(1000)")), place))
	place.Schema = rows.Schema{{Name: "id", Type: rows.Of(rows.Int64)}, {Name: "p"}}
	expect(t, show(e.Query(ctx, "select p, sum(id) from f group by p order by p", sql.Input{Name: "f", Rows: must(e.Read(ctx, place))})), "0,249500;1,250000")
	expect(t, fmt.Sprint(written), "1000")
}

func TestSecretsTravelAsParameters(t *testing.T) {
	t.Parallel()
	const script = `create temp view v as select 'Bearer it\'s-a-token' a; select a, a like '%it\'s-a-token' from v`
	secrets := []string{"it's-a-token"}
	for _, written := range must(sql.Spark.Split(script)) {
		if s := prepare(written, secrets); strings.Contains(s.text, "token") {
			t.Errorf("sent %s", s.text)
		}
	}
	e, ctx := open(t), sql.WithSecrets(context.Background(), func() []string { return secrets })
	expect(t, show(e.Query(ctx, script)), "Bearer it's-a-token,true")
}

func TestTypedLiteralsTakeFetchedValues(t *testing.T) {
	t.Parallel()
	ctx := sql.WithSecrets(t.Context(), func() []string { return []string{"2024-01-01 10:00:00 UTC", "3 days 2 hours", "cafebabe"} })
	const query = "select timestamp '2024-01-01 10:00:00 UTC' + interval '3 days 2 hours', length(x'cafebabe')"
	expect(t, show(open(t).Query(ctx, query)), "2024-01-04 13:00:00+01:00,4")
}

func TestNanosecondsAreNotCut(t *testing.T) {
	t.Parallel()
	_, err := open(t).Store(t.Context(), "t", column(rows.Of(rows.TimestampNS), "2024-01-01 00:00:00.123456789"), nil)
	if err == nil || !strings.Contains(err.Error(), `column "v"`) || !strings.Contains(err.Error(), ".123456789") {
		t.Errorf("got %v", err)
	}
}

func TestSkippedTimesAreRefused(t *testing.T) {
	t.Parallel()
	e, ctx := open(t), t.Context()
	times := func(values ...string) rows.Stream { return column(rows.Of(rows.Timestamp), values...) }
	must(e.Store(ctx, "t", times("2024-10-27 02:30:00", "infinity"), nil))
	_, storeErr := e.Store(ctx, "t", times("2024-03-31 02:30:00"), nil)
	_, queryErr := e.Query(ctx, "table input", sql.Input{Name: "input", Rows: times("2024-03-31 02:30:00")})
	byName := rows.MapOf(rows.Of(rows.Text), rows.Of(rows.Timestamp))
	nested := rows.ListOf(rows.StructOf(rows.Schema{{Name: "n", Type: rows.Of(rows.Int32)}, {Name: "by name", Type: byName}}))
	_, nestedErr := e.Store(ctx, "t", column(nested, `[null, {"n": 1, "by name": {"a": null, "b": "2024-03-31T02:30:00"}}]`), nil)
	for _, err := range []error{storeErr, queryErr, nestedErr} {
		if err == nil || !strings.Contains(err.Error(), `"v" has times such as 2024-03-31 02:30:00 that Europe/Berlin skips`) {
			t.Errorf("got %v", err)
		}
	}
}
