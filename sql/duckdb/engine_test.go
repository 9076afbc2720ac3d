package duckdb_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

func open(t *testing.T) *duckdb.Engine {
	t.Helper()
	engine, err := duckdb.Open(duckdb.Config{Zone: time.UTC, TempDir: t.TempDir()})
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func query(t *testing.T, engine sql.Engine, text string, inputs ...sql.Input) rows.Stream {
	t.Helper()
	result, err := engine.Query(t.Context(), text, inputs...)
	must(t, err)
	t.Cleanup(func() { must(t, result.Close()) })
	return result
}

// expect compares a result with rows whose values are joined by "|".
func expect(t *testing.T, result rows.Stream, want ...string) {
	t.Helper()
	var got []string
	for batch, err := range rows.Batches(result) {
		must(t, err)
		for row := range int(batch.NumRows()) {
			var cells []string
			for i, column := range result.Schema() {
				text, null := rows.Cell(column.Type, batch.Column(i), row, time.UTC)
				if null {
					text = "NULL"
				}
				cells = append(cells, text)
			}
			got = append(got, strings.Join(cells, "|"))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// throughGo hides where in came from and cuts its batches at odd places.
func throughGo(ctx context.Context, in rows.Stream) rows.Stream {
	return rows.Generate(ctx, in.Schema(), func(_ context.Context, emit rows.Emit) error {
		for batch, err := range rows.Batches(in) {
			if err != nil {
				return err
			}
			cut := min(3, batch.NumRows())
			if err := errors.Join(emit(batch.NewSlice(0, cut)), emit(batch.NewSlice(cut, batch.NumRows()))); err != nil {
				return err
			}
		}
		return nil
	}, in.Close)
}

func TestEveryTypeSurvivesLeavingAndEntering(t *testing.T) {
	values := []string{
		"i % 2 = 0", "(i % 100)::tinyint", "i::smallint", "i::int", "-i * 1e15::bigint", "(i % 200)::utinyint", "18446744073709551615::ubigint - i::ubigint",
		"(i / 3)::float", "i / 7", "((i % 99) / 10)::decimal(4,1)", "(-i)::decimal(9,2)", "i::decimal(18,5)", "(-i * 1e25::hugeint)::decimal(38,3)",
		"repeat('é', i % 20)", "repeat('x', i % 15)::blob", "json_object('k', i)", "md5(i::varchar)::uuid",
		"date '1969-01-01' + i::int", "'infinity'::date", "time '00:00' + to_microseconds(i)", "make_timestamp(i)", "make_timestamp_ns(i)", "to_timestamp(i)",
		"to_months(i::int) + to_microseconds(-i)", "[repeat('long text ', i % 3), null][:i % 3]", "[[i], null, range(i % 9)]",
		"{'a': i, 'b': {'c': nullif(i % 3, 0)::varchar}}", "map {'k' || i: [i]}", "[{'x': i}, null]",
	}
	var columns []string
	for c, value := range values {
		columns = append(columns, fmt.Sprintf("case when (i + %d) %% 7 <> 0 then %s end as c%d", c, value, c))
	}
	engine := open(t)
	_, err := engine.Exec(t.Context(), "create table original as select i, "+strings.Join(columns, ", ")+" from range(5000) as r(i)")
	must(t, err)

	count, err := engine.Store(t.Context(), "copy", throughGo(t.Context(), query(t, engine, "from original")), nil)
	must(t, err)
	if count != 5000 {
		t.Errorf("stored %d rows, want 5000", count)
	}
	expect(t, query(t, engine, `select count(*) from (from original except all from "copy")`), "0")
	expect(t, query(t, engine, `select count(*) from (from (describe original) except from (describe "copy"))`), "0")
}

func TestLongValuesLeaveInSmallBatches(t *testing.T) {
	for _, value := range []string{"text", "[null, text]", "{'a': map {1: text}}"} {
		var ids []int64
		for batch, err := range rows.Batches(query(t, open(t), "select i, if(i % 3 > 0, "+value+", null) from (select i, repeat('x', 100000 + i) as text from range(300) as r(i))")) {
			must(t, err)
			if ids = append(ids, rows.Fixed[int64](batch.Column(0))...); batch.Column(1).Data().SizeInBytes() > 2*rows.BatchBytes {
				t.Errorf("%s: a batch has %d bytes", value, batch.Column(1).Data().SizeInBytes())
			}
		}
		if len(ids) != 300 || !slices.IsSorted(ids) || ids[299] != 299 {
			t.Errorf("%s: got the rows %v", value, ids)
		}
	}
}

func TestTypesWithoutAnEqualLeaveExactly(t *testing.T) {
	result := query(t, open(t), `select sum(9007199254740993), 'b'::enum('a', 'b'), [1, 2]::int[2], '101'::bit, null, '2024-03-01 01:02:03'::timestamp_s, row(1, 'x')`)
	expect(t, result, "9007199254740993|b|[1,2]|101|NULL|2024-03-01 01:02:03|(1, x)")
}

func TestInputIsFilteredProjectedAndReadTwice(t *testing.T) {
	engine := open(t)
	input := throughGo(t.Context(), query(t, engine, "select i as a, i * 2 as b, 'v' || i as c from range(10000) as r(i)"))
	result := query(t, engine, "select x.c, y.b, (select count(*) from input) from input x join input y on y.a = x.a + 1 where x.a = 9000", sql.Input{Name: "input", Rows: input})
	expect(t, result, "v9000|18002|10000")
}

func TestOrderIsKept(t *testing.T) {
	engine := open(t)
	for name, wrap := range map[string]func(context.Context, rows.Stream) rows.Stream{
		"inside": func(_ context.Context, in rows.Stream) rows.Stream { return in },
		"fed":    throughGo,
	} {
		_, err := engine.Store(t.Context(), name, wrap(t.Context(), query(t, engine, "from range(300000) as r(i) order by i desc -- last")), nil)
		must(t, err)
		expect(t, query(t, engine, "select count(*) from "+name+" where i <> 299999 - rowid"), "0")
	}
}

func TestNumericBecomesTheDecimalThatHoldsIt(t *testing.T) {
	numbers := func(values ...string) rows.Stream {
		schema := rows.Schema{{Name: "n", Type: rows.Of(rows.Numeric)}}
		batch := rows.NewBatch(schema)
		for _, value := range values {
			batch.Columns[0].Text(value)
		}
		return rows.FromBatches(schema, batch.Finish(len(values)))
	}
	engine := open(t)
	_, err := engine.Store(t.Context(), "t", numbers("12345678901234567.891", "-0.5", "9"), nil)
	must(t, err)
	expect(t, query(t, engine, "select sum(n), max(n) from t"), "12345678901234576.391|12345678901234567.891")

	for _, unfit := range []string{"NaN", "-Infinity", "0." + strings.Repeat("3", 38)} {
		if _, err := engine.Store(t.Context(), "t", numbers("1", unfit), nil); err == nil || !strings.Contains(err.Error(), `column "n"`) {
			t.Errorf("%s: got %v, want an error that names the column", unfit, err)
		}
	}
}

func TestLateFailuresAreNotTheEnd(t *testing.T) {
	engine := open(t)
	_, err := rows.Drain(query(t, engine, "select case when i < 3000000 then i else error('late') end from range(3000001) as r(i)"))
	if err == nil || !strings.Contains(err.Error(), "late") {
		t.Errorf("reading: got %v, want the query's error", err)
	}

	broken := errors.New("broken")
	failing := rows.Transform(query(t, engine, "from range(10000)"), rows.Schema{{Name: "i", Type: rows.Of(rows.Int64)}},
		func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
			if first > 8000 {
				return nil, broken
			}
			return batch, nil
		})
	if _, err := engine.Store(t.Context(), "t", failing, nil); !errors.Is(err, broken) {
		t.Errorf("storing: got %v, want the stream's own error", err)
	}
	expect(t, query(t, engine, "select count(*) from duckdb_tables()"), "0")
}

func TestCancellationStopsAQuery(t *testing.T) {
	engine := open(t)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	result, err := engine.Query(ctx, "select max(hash(i)) from range(1000000000000) as r(i)")
	must(t, err)
	if _, err := rows.Drain(result); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
	must(t, result.Close())
	expect(t, query(t, engine, "select 1"), "1")
}

func TestScripts(t *testing.T) {
	engine := open(t)
	expect(t, query(t, engine, "create temp table t as select 'a' as k, 1 as v; set variable x = 5; select v + getvariable('x') from t;"), "6")
	expect(t, query(t, engine, "insert into t values ('b', 2) returning v"), "2")
	if result := query(t, engine, "delete from t where v > 5"); len(result.Schema()) != 0 {
		t.Errorf("a delete has the columns %v", result.Schema())
	}
	_, err := engine.Store(t.Context(), "t", query(t, engine, "pivot t on k using sum(v)"), nil)
	must(t, err)
	expect(t, query(t, engine, "select a, b from t"), "1|2")

	if _, err := engine.Store(t.Context(), "t", query(t, engine, `select 1 as "Fee", 2 as fee`), nil); err == nil || !strings.Contains(err.Error(), `"Fee" and "fee"`) {
		t.Errorf("got %v, want both names", err)
	}
}
