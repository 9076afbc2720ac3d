package csv

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

const lineitemColumns = "columns=orderkey bigint, partkey bigint, suppkey bigint, linenumber int, quantity decimal(15,2), price decimal(15,2), " +
	"discount decimal(15,2), tax decimal(15,2), flag text, status text, shipdate date, commitdate date, receiptdate date, instruct text, mode text, comment text"

// lineitem writes 200,000 rows shaped like TPC-H's.
func lineitem(b *testing.B) folder {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	date := func() string {
		return fmt.Sprintf("199%d-%02d-%02d", 2+random.IntN(7), 1+random.IntN(12), 1+random.IntN(28))
	}
	var text strings.Builder
	text.WriteString("orderkey,partkey,suppkey,linenumber,quantity,price,discount,tax,flag,status,shipdate,commitdate,receiptdate,instruct,mode,comment\n")
	for i := range 200_000 {
		comment := "carefully final deposits detect slyly agai"[:10+random.IntN(33)]
		if random.IntN(10) == 0 {
			comment = `"so, ` + comment + `"`
		}
		fmt.Fprintf(&text, "%d,%d,%d,%d,%d.00,%d.%02d,0.%02d,0.%02d,%s,%s,%s,%s,%s,%s,%s,%s\n", 1_000_000+i, random.IntN(200_000), random.IntN(10_000), 1+i%7,
			1+random.IntN(50), 900+random.IntN(100_000), random.IntN(100), random.IntN(11), random.IntN(9), pick("A", "N", "R"), pick("F", "O"), date(), date(), date(),
			pick("DELIVER IN PERSON", "NONE", "COLLECT COD", "TAKE BACK RETURN"), pick("AIR", "TRUCK", "MAIL", "REG AIR"), comment)
	}
	f := newFolder(b)
	f.put("a.csv", text.String())
	b.SetBytes(int64(text.Len()))
	b.ReportAllocs()
	return f
}

func (f folder) open(settings ...string) rows.Stream {
	in, err := f.Read(f.t.Context(), datasource.Read{}, append(settings, "filePath=a.csv")...)
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = in.Close() })
	return in
}

func benchmarkScan(b *testing.B, columns ...int) {
	file := lineitem(b).open(lineitemColumns).(rows.Rescanner)
	for b.Loop() {
		in, err := file.Rescan(columns)
		if err != nil {
			b.Fatal(err)
		}
		if _, err := rows.Drain(in); err != nil {
			b.Fatal(err)
		}
		_ = in.Close()
	}
}

func BenchmarkReadAllColumns(b *testing.B) {
	benchmarkScan(b, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
}

func BenchmarkReadFiveColumns(b *testing.B) { benchmarkScan(b, 4, 5, 8, 9, 10) }

func BenchmarkInfer(b *testing.B) {
	f := lineitem(b)
	for b.Loop() {
		f.open()
	}
}

func BenchmarkWrite(b *testing.B) {
	f := lineitem(b)
	in := f.open(lineitemColumns)
	var batches []arrow.RecordBatch
	for batch, err := range rows.Batches(in) {
		if err != nil {
			b.Fatal(err)
		}
		batches = append(batches, batch)
	}
	d, _ := newDialect(",", `"`, "", "")
	for b.Loop() {
		if err := newEncoder(d, in.Schema(), f.Env).encode(b.Context(), io.Discard, rows.FromBatches(in.Schema(), batches...), true); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReadTenRows(b *testing.B) {
	f := newFolder(b)
	f.put("a.csv", "id,name,price\n"+strings.Repeat("1,tea,2.50\n", 10))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := rows.Drain(f.open()); err != nil {
			b.Fatal(err)
		}
	}
}
