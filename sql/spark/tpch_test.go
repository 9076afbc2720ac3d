package spark

import (
	"fmt"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// tpch returns both engines over generated data, and the 22 queries, which are valid in both dialects.
func tpch(t testing.TB, scale float64) (embedded, spark sql.Engine, queries []string) {
	engine := open(t, Config{})
	if _, err := engine.embedded.Exec(t.Context(), fmt.Sprintf("call dbgen(sf = %g)", scale)); err != nil {
		t.Fatal(err)
	}
	for _, row := range cells(t, engine.embedded, "select query from tpch_queries() order by query_nr") {
		queries = append(queries, row[0])
	}
	if len(queries) != 22 {
		t.Fatalf("there are %d queries", len(queries))
	}
	return engine.embedded, engine, queries
}

var fraction = regexp.MustCompile(`^-?\d+\.(\d+)$`)

func TestTPCH(t *testing.T) {
	embedded, spark, queries := tpch(t, 0.01)
	for i, query := range queries {
		got, want := cells(t, spark, query), cells(t, embedded, query)
		if len(got) != len(want) {
			t.Fatalf("query %d has %d rows, want %d", i+1, len(got), len(want))
		}
		for row := range want {
			for column, wanted := range want[row] {
				// Where DuckDB's quotient or average is a double, Spark's is a rounded decimal.
				if digits := fraction.FindStringSubmatch(got[row][column]); digits != nil && len(digits[1]) >= 6 {
					a, _ := strconv.ParseFloat(got[row][column], 64)
					if b, err := strconv.ParseFloat(wanted, 64); err == nil && max(a-b, b-a) <= 0.6e-6 {
						continue
					}
				}
				if got[row][column] != wanted {
					t.Errorf("query %d, row %d, column %d is %s, want %s", i+1, row+1, column+1, got[row][column], wanted)
				}
			}
		}
	}
}

func TestTPCDSIsNotRefused(t *testing.T) {
	e := open(t, Config{})
	if _, err := e.embedded.Exec(t.Context(), "call dsdgen(sf = 0)"); err != nil {
		t.Fatal(err)
	}
	queries := cells(t, e.embedded, "select replace(query, '\"', '`') from tpcds_queries() order by query_nr")
	if len(queries) != 99 {
		t.Fatalf("there are %d queries", len(queries))
	}
	for i, query := range queries {
		if _, err := e.Exec(t.Context(), query[0]); err != nil {
			t.Errorf("query %d: %v", i+1, err)
		}
	}
}

// BenchmarkTPCH reports the least CPU time of each query in both dialects, translation included.
func BenchmarkTPCH(b *testing.B) {
	embedded, spark, queries := tpch(b, 1)
	var totals [2]time.Duration
	report := func(b *testing.B, times [2]time.Duration) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(times[0].Seconds()*1000, "duckdb-ms")
		b.ReportMetric(times[1].Seconds()*1000, "spark-ms")
		b.ReportMetric(float64(times[1])/float64(times[0]), "ratio")
	}
	for i, query := range queries {
		b.Run(fmt.Sprintf("q%02d", i+1), func(b *testing.B) {
			least := [2]time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for dialect, engine := range []sql.Engine{embedded, spark} {
					start := cpuTime(b)
					result, err := engine.Query(b.Context(), query)
					if err == nil {
						_, err = rows.Drain(result)
					}
					if err != nil {
						b.Fatal(err)
					}
					least[dialect] = min(least[dialect], cpuTime(b)-start)
				}
			}
			totals[0], totals[1] = totals[0]+least[0], totals[1]+least[1]
			report(b, least)
		})
	}
	b.Run("total", func(b *testing.B) { report(b, totals) })
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
