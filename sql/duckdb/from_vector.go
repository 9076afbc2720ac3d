package duckdb

import (
	"encoding/binary"
	"errors"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
)

// vector is a view of a flat DuckDB vector, taken once so that reading its values needs no C call.
type vector struct {
	typ      rows.Type
	data     unsafe.Pointer
	validity unsafe.Pointer // nil when no value is NULL
	children []vector
}

func viewVector(t rows.Type, handle duck.Vector) vector {
	v := vector{typ: t, validity: duck.VectorGetValidity(handle)}
	switch t.Kind {
	case rows.Struct:
		for i, field := range t.Fields {
			v.children = append(v.children, viewVector(field.Type, duck.StructVectorGetChild(handle, duck.IdxT(i))))
		}
		return v
	case rows.List, rows.Map:
		v.children = []vector{viewVector(t.Element(), duck.ListVectorGetChild(handle))}
	}
	v.data = duck.VectorGetData(handle)
	return v
}

func (v *vector) isNull(row int) bool {
	return v.validity != nil && *(*byte)(unsafe.Add(v.validity, row/8))&(1<<(row%8)) == 0
}

// span returns the values of data at rows [from, to).
func span[T any](data unsafe.Pointer, from, to int) []T {
	return unsafe.Slice((*T)(data), to)[from:]
}

// textBytes returns the length of the texts and blobs in rows [from, to), at any depth.
func (v *vector) textBytes(from, to int) (size int) {
	switch kind := v.typ.Kind; {
	case kind == rows.Struct && v.validity == nil:
		for i := range v.children {
			size += v.children[i].textBytes(from, to)
		}
	case kind == rows.Text || kind == rows.JSON || kind == rows.Binary:
		for i, entry := range span[stringEntry](v.data, from, to) {
			if !v.isNull(from + i) {
				size += int(entry.length)
			}
		}
	case v.children != nil:
		for row := from; row < to; row++ {
			if v.isNull(row) {
				continue
			}
			first, end := row, row+1
			if kind != rows.Struct {
				entry := span[listEntry](v.data, row, row+1)[0]
				first, end = int(entry.offset), int(entry.offset+entry.length)
			}
			for i := 0; i < len(v.children) && first < end; i++ {
				size += v.children[i].textBytes(first, end)
			}
		}
	}
	return size
}

// appendTo copies rows [from, to), a run of non-NULL values at a time. What
// DuckDB leaves in the place of a NULL is arbitrary and must not be followed.
func (v *vector) appendTo(b *rows.Builder, from, to int) error {
	for from < to {
		if v.isNull(from) {
			b.Null()
			from++
			continue
		}
		end := to
		if v.validity != nil {
			for end = from + 1; end < to && !v.isNull(end); {
				end++
			}
		}
		if err := v.appendValues(b, from, end); err != nil {
			return err
		}
		from = end
	}
	return nil
}

func (v *vector) appendValues(b *rows.Builder, from, to int) error {
	switch v.typ.Kind {
	case rows.Text, rows.JSON, rows.Binary:
		entries := span[stringEntry](v.data, from, to)
		for i := range entries {
			b.Bytes(entries[i].bytes())
		}
		if b.Size() > math.MaxInt32 {
			return errors.New("a row has over 2 GB of text")
		}
	case rows.Decimal:
		v.appendDecimals(b, from, to)
	case rows.UUID:
		var id [16]byte
		for _, value := range span[hugeInt](v.data, from, to) {
			binary.BigEndian.PutUint64(id[:], value.high^uuidFlip)
			binary.BigEndian.PutUint64(id[8:], value.low)
			b.Fixed(id[:])
		}
	case rows.Interval:
		for _, value := range span[interval](v.data, from, to) {
			if value.micros > math.MaxInt64/1000 || value.micros < math.MinInt64/1000 {
				return errors.New("an interval's hours come to more than 292 years")
			}
			b.Interval(arrow.MonthDayNanoInterval{Months: value.months, Days: value.days, Nanoseconds: value.micros * 1000})
		}
	case rows.List, rows.Map:
		for _, entry := range span[listEntry](v.data, from, to) {
			if err := v.children[0].appendTo(b.Child(0), int(entry.offset), int(entry.offset+entry.length)); err != nil {
				return err
			}
			b.EndNested()
		}
	case rows.Struct:
		for i := range v.children {
			if err := v.children[i].appendTo(b.Child(i), from, to); err != nil {
				return err
			}
		}
		for range to - from {
			b.EndNested()
		}
	default:
		b.Fixed(span[byte](v.data, from*b.Width(), to*b.Width()))
	}
	return nil
}

func (v *vector) appendDecimals(b *rows.Builder, from, to int) {
	switch precision := v.typ.Precision; {
	case precision <= digits16:
		widen(b, span[int16](v.data, from, to))
	case precision <= digits32:
		widen(b, span[int32](v.data, from, to))
	case precision <= digits64:
		widen(b, span[int64](v.data, from, to))
	default:
		b.Fixed(span[byte](v.data, from*b.Width(), to*b.Width()))
	}
}

func widen[T int16 | int32 | int64](b *rows.Builder, values []T) {
	for _, value := range values {
		b.Decimal64(int64(value))
	}
}

func (e *stringEntry) bytes() []byte {
	if e.length <= inlineLength {
		return e.inline[:e.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&e.inline[4])), e.length)
}
