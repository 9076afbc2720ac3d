package collection_test

import (
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
	"github.com/etl-run/etl/sql/spark"
)

// The differential test holds the answers that Spark gives. These are the ones it cannot.

func open(t *testing.T) sql.Engine {
	embedded, err := duckdb.Open(duckdb.Config{Zone: time.UTC, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = embedded.Close() })
	return spark.New(embedded, spark.Config{Zone: time.UTC})
}

// evaluate returns the text of an expression's value in its last row.
func evaluate(t *testing.T, engine sql.Engine, expression string) (text string, err error) {
	result, err := engine.Query(t.Context(), "select "+expression)
	if err != nil {
		return "", err
	}
	defer result.Close()
	for batch, err := range rows.Batches(result) {
		if err != nil {
			return "", err
		}
		text, _ = rows.Cell(result.Schema()[0].Type, batch.Column(0), int(batch.NumRows())-1, time.UTC)
	}
	return text, nil
}

func TestValues(t *testing.T) {
	engine := open(t)
	for expression, want := range map[string]string{
		"arrayJoin(array('a', null, '', 'é'), ',')":                                  "a,null,,é",
		"arrayJoin(array('a', 'b'), null)":                                           "anullb",
		"arrayJoin(array(1, -2), '')":                                                "1-2",
		"concat('<', arrayJoin(array(), ','), '>')":                                  "<>",
		"top(array('a', null, 'c'), 2)":                                              `["a",null]`,
		"top(array('a'), 5)":                                                         `["a"]`,
		"top(array('a', 'b'), 0)":                                                    "[]",
		"top(array('a', 'b'), -1)":                                                   "[]",
		"arrayJoin(top(collect_list(string(id)), 3), ',') from range(10)":            "0,1,2",
		"flatten(array(array('a'), array(), array('b', null)))":                      `["a","b",null]`,
		"collect_set(id * 7 % 5) from range(20)":                                     "[0,1,2,3,4]",
		"count(distinct a) from (select shuffle(array(1, 2, 3)) a from range(1000))": "6",
		"size(array_distinct(sequence(1, 100000)))":                                  "100000",
	} {
		if got, err := evaluate(t, engine, expression); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", expression, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	engine := open(t)
	for expression, want := range map[string]string{
		"arrayJoin(null, ',')":       "arrayjoin: argument 1 is NULL",
		"arrayJoin(array(1.5), ',')": "an array of strings, not array<decimal(2,1)>",
		"top(array('a'), null)":      "top: argument 2 is NULL",
		"top('a', 1)":                "argument 1 has to be of type array, not string",
		"element_at(array(1), 0)":    "element_at: positions in an array start at 1",
		"sequence(1, 2000000000)":    "sequence: the array would have more than 100000000 elements",
		"sequence(timestamp'2000-01-01', timestamp'2030-01-01', interval 1 second)": "more than 100000000 elements",
		"sequence(1, 5, -1)":                                      "sequence: the step does not lead from the start to the end",
		"array_repeat(1, 2000000000)":                             "array_repeat: the array would have more than 100000000 elements",
		"array_sort(sequence(1, 5001), (l, r) -> l - r)":          "a lambda can sort at most 5000 elements",
		"array_sort(array(1, 2, 3), (l, r) -> 1 - (l-r) % 2 * 2)": "the lambda contradicts itself",
		"named_struct('a', 1, 'A', 2)":                            `two fields are named "A"`,
		"map('a', 1, 'a', 2)":                                     "Map keys must be unique",
		"size(x -> x)":                                            "lambda",
		"stack(10001, 1)":                                         "from 1 to 10000",
		"approx_count_distinct(1, 0.001)":                         "between 0.0022 and 0.39",
		"skewness(id) over () from range(3)":                      "work it out with GROUP BY",
		"percentile(1, array(0.5, 2))":                            "the percentage has to be from 0 to 1",
	} {
		if got, err := evaluate(t, engine, expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s = %q, %v; want an error with %q", expression, got, err, want)
		}
	}
}
