package postgres

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

const lineItems = `create unlogged table a as select i::bigint as orderkey, (i % 200000)::bigint as partkey, (i % 10000)::bigint as suppkey, i % 7 as line,
	(i % 50)::numeric(15,2) as quantity, (i * 1.37)::numeric(15,2) as price, (i % 11 / 100.0)::numeric(15,2) as discount, (i % 9 / 100.0)::numeric(15,2) as tax,
	'N' as flag, 'O' as status, date '1992-01-01' + i % 2500 as shipped, date '1992-02-01' + i % 2500 as committed, date '1992-03-01' + i % 2500 as received,
	'DELIVER IN PERSON' as instruction, 'TRUCK' as mode, left(md5(i::text), 26) as comment
	from generate_series(1, 500000) as i; create unlogged table b (like a)`

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkCopy reports our own processor time for 500,000 rows, apart from the server's.
func BenchmarkCopy(b *testing.B) {
	d := newDatabase(b)
	d.ctx = context.Background()
	d.sql(lineItems)
	for _, mode := range []string{"disable", "require"} {
		tls := "options=sslmode=" + mode
		open := func() rows.Stream {
			in, err := d.open("table a", tls)
			must(b, err)
			return in
		}
		measure := func(name string, work func()) {
			b.Run(name+"/sslmode="+mode, func(b *testing.B) {
				start := cpuTime(b)
				for b.Loop() {
					work()
				}
				b.ReportMetric(float64((cpuTime(b)-start).Microseconds())/1000/float64(b.N), "cpu-ms/op")
			})
		}
		measure("decode", func() {
			in := open()
			_, err := rows.Drain(in)
			must(b, err)
			must(b, in.Close())
		})
		measure("forward", func() { must(b, d.write(datasource.Overwrite, "b", open(), tls)) })
		measure("ten rows", func() {
			must(b, d.write(datasource.Append, "b", d.rows("line integer", slices.Repeat([]row{{"1"}}, 10)...), tls))
		})

		in := open()
		var batches []arrow.RecordBatch
		for batch, err := range rows.Batches(in) {
			must(b, err)
			batches = append(batches, batch)
		}
		must(b, in.Close())
		measure("encode", func() { must(b, d.write(datasource.Overwrite, "b", rows.FromBatches(in.Schema(), batches...), tls)) })
	}
}
