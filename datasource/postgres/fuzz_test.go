package postgres

import (
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/internal/rows"
)

func FuzzCopyRow(f *testing.F) {
	number := appendDecimal([]byte{0, 1}, decimal128.FromI64(-1234567), 2)
	types := []*pgType{{rows: rows.DecimalOf(9, 2)}, {rows: rows.DecimalOf(38, 2)}, {typeRef: typeRef{oid: pgtype.JSONBOID}, rows: rows.Of(rows.JSON)}}
	for _, kind := range []rows.Kind{rows.Bool, rows.Int16, rows.Int32, rows.Int64, rows.UUID, rows.Numeric, rows.Date, rows.Timestamp, rows.Interval, rows.Text} {
		types = append(types, &pgType{rows: rows.Of(kind)})
	}
	types = append(types, &pgType{rows: rows.ListOf(types[0].rows), element: types[0]})
	for i := range types {
		f.Add(uint8(i), number)
		f.Add(uint8(i), []byte("\x00\x01\x00\x00\x00\x00"))
		f.Add(uint8(i), []byte("\x00\x01\x00\x00\x00\x18\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x06\xa4\x00\x00\x00\x01\x00\x00\x00\x01\xff\xff\xff\xff"))
	}
	f.Fuzz(func(t *testing.T, which uint8, row []byte) {
		of := types[int(which)%len(types)]
		b := newBatcher([]field{{name: "v", pgType: of}}, rows.Schema{{Name: "v", Type: of.rows}}, func(arrow.RecordBatch) error { return nil }, new(atomic.Int64))
		if b.add(row) == nil && b.batch.Columns[0].Len() != 1 {
			t.Fatalf("%d values were added", b.batch.Columns[0].Len())
		}
	})
}
