package rows

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Take returns a copy of these rows of batch, in the order given.
func Take(schema Schema, batch arrow.RecordBatch, rows []int32) arrow.RecordBatch {
	columns := make([]arrow.Array, len(schema))
	for i, column := range schema {
		b := NewBuilder(column.Type)
		b.take(column.Type, batch.Column(i), rows)
		columns[i] = array.MakeFromData(b.finish(false))
	}
	return array.NewRecordBatch(schema.Arrow(), columns, int64(len(rows)))
}

// take fills an empty builder.
func (b *Builder) take(t Type, values arrow.Array, rows []int32) {
	switch {
	case b.width == 4:
		b.values, b.length = gather(Fixed[int32](values), rows), len(rows)
	case b.width == 8:
		b.values, b.length = gather(Fixed[int64](values), rows), len(rows)
	case t.Kind == Decimal:
		b.values, b.length = gather(Fixed[decimal128.Num](values), rows), len(rows)
	case b.width == 0 && b.children == nil && b.offsets != nil:
		texts, size := StringsOf(values), 0
		for _, row := range rows {
			size += len(texts.At(int(row)))
		}
		b.values, b.offsets = slices.Grow(b.values, size), slices.Grow(b.offsets, len(rows))
		for _, row := range rows {
			b.Bytes(texts.At(int(row)))
		}
	default:
		copyRow := newCopier(t, t, values, time.UTC)
		for _, row := range rows {
			_ = copyRow(b, int(row)) // A value fits its own type.
		}
		return
	}
	for to := 0; values.NullN() > 0 && to < len(rows); to++ {
		if values.IsNull(int(rows[to])) {
			b.MarkNull(to)
		}
	}
}

func gather[T arrow.FixedWidthType](values []T, rows []int32) []byte {
	gathered := make([]T, len(rows))
	for to, from := range rows {
		gathered[to] = values[from]
	}
	return arrow.GetBytes(gathered)
}
