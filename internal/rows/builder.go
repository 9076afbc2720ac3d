package rows

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Builder collects one column's values. Unlike Arrow's builders it is one
// concrete type whose methods inline, which the per-value loops depend on.
// The caller picks the method that has the width of the column's type.
type Builder struct {
	layout   arrow.DataType
	width    int // bytes per value; 0 when values vary in length or nest
	length   int
	values   []byte
	offsets  []int32
	nulls    []int32
	children []*Builder
}

// NewBuilder returns an empty builder for t.
func NewBuilder(t Type) *Builder {
	b := &Builder{layout: t.Arrow()}
	if fixed, ok := b.layout.(arrow.FixedWidthDataType); ok {
		b.width = max(fixed.BitWidth()/8, 1)
	} else if t.Kind != Struct {
		b.offsets = []int32{0}
	}
	for _, field := range t.Fields {
		b.children = append(b.children, NewBuilder(field.Type))
	}
	return b
}

// Len returns the number of values added since the last Finish.
func (b *Builder) Len() int { return b.length }

// Null adds NULL.
func (b *Builder) Null() {
	b.nulls = append(b.nulls, int32(b.length))
	b.length++
	switch {
	// A constant width is a plain store, and any other a call.
	case b.width == 4:
		b.values = binary.LittleEndian.AppendUint32(b.values, 0)
	case b.width == 8:
		b.values = binary.LittleEndian.AppendUint64(b.values, 0)
	case b.width > 0:
		b.values = append(b.values, make([]byte, b.width)...)
	case b.offsets != nil:
		b.offsets = append(b.offsets, b.offsets[len(b.offsets)-1])
	default:
		for _, child := range b.children {
			child.Null()
		}
	}
}

// MarkNull turns the value that was added at row into NULL.
func (b *Builder) MarkNull(row int) { b.nulls = append(b.nulls, int32(row)) }

// Width returns the bytes that Fixed takes for each value.
func (b *Builder) Width() int { return b.width }

// Bool adds a Bool.
func (b *Builder) Bool(v bool) {
	var bit int8
	if v {
		bit = 1
	}
	b.Int8(bit)
}

// Int8 adds an Int8 or Uint8.
func (b *Builder) Int8(v int8) {
	b.values = append(b.values, byte(v))
	b.length++
}

// Int16 adds an Int16 or Uint16.
func (b *Builder) Int16(v int16) {
	b.values = binary.LittleEndian.AppendUint16(b.values, uint16(v))
	b.length++
}

// Int32 adds an Int32, Uint32 or Date.
func (b *Builder) Int32(v int32) {
	b.values = binary.LittleEndian.AppendUint32(b.values, uint32(v))
	b.length++
}

// Int64 adds an Int64, Uint64, Time or any timestamp.
func (b *Builder) Int64(v int64) {
	b.values = binary.LittleEndian.AppendUint64(b.values, uint64(v))
	b.length++
}

// Float32 adds a Float32.
func (b *Builder) Float32(v float32) { b.Int32(int32(math.Float32bits(v))) }

// Float64 adds a Float64.
func (b *Builder) Float64(v float64) { b.Int64(int64(math.Float64bits(v))) }

// Decimal64 adds a Decimal whose unscaled value fits 64 bits.
func (b *Builder) Decimal64(unscaled int64) {
	b.values = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b.values, uint64(unscaled)), uint64(unscaled>>63))
	b.length++
}

// Decimal adds a Decimal by its unscaled value.
func (b *Builder) Decimal(unscaled decimal128.Num) {
	b.values = binary.LittleEndian.AppendUint64(b.values, unscaled.LowBits())
	b.Int64(unscaled.HighBits())
}

// Interval adds an Interval.
func (b *Builder) Interval(v arrow.MonthDayNanoInterval) {
	b.values = binary.LittleEndian.AppendUint32(b.values, uint32(v.Months))
	b.values = binary.LittleEndian.AppendUint32(b.values, uint32(v.Days))
	b.Int64(v.Nanoseconds)
}

// Fixed adds values that already have the column's fixed-width layout, such as
// the 16 bytes of a UUID or a whole run of integers. A Bool takes one byte.
func (b *Builder) Fixed(values []byte) {
	b.values = append(b.values, values...)
	b.length += len(values) / b.width
}

// Bytes adds a Text, Numeric, JSON or Binary value.
func (b *Builder) Bytes(v []byte) {
	b.values = append(b.values, v...)
	b.offsets = append(b.offsets, int32(len(b.values)))
	b.length++
}

// Text is Bytes for a string.
func (b *Builder) Text(v string) {
	b.values = append(b.values, v...)
	b.offsets = append(b.offsets, int32(len(b.values)))
	b.length++
}

// Child returns the builder of a Struct's field, or at 0 of a List's or Map's element.
func (b *Builder) Child(i int) *Builder { return b.children[i] }

// EndNested adds the List, Map or Struct made of what its children were just given.
func (b *Builder) EndNested() {
	if b.offsets != nil {
		b.offsets = append(b.offsets, int32(b.children[0].length))
	}
	b.length++
}

// Size returns the bytes held.
func (b *Builder) Size() int {
	size := len(b.values) + 4*len(b.offsets)
	for _, child := range b.children {
		size += child.Size()
	}
	return size
}

// Finish returns the column and leaves the builder empty, with room for as much again.
func (b *Builder) Finish() arrow.Array { return array.MakeFromData(b.finish(true)) }

func (b *Builder) finish(makeRoom bool) arrow.ArrayData {
	room := func(used int) int {
		if makeRoom {
			return used + used/16
		}
		return 1
	}
	validity, nullCount := b.validity()
	buffers := []*memory.Buffer{validity}
	if b.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.GetBytes(b.offsets)))
		b.offsets = make([]int32, 1, room(len(b.offsets)))
	}
	if b.layout.ID() == arrow.BOOL {
		b.values = packBits(b.values)
	}
	var children []arrow.ArrayData
	for _, child := range b.children {
		children = append(children, child.finish(makeRoom))
	}
	if children == nil {
		buffers = append(buffers, memory.NewBufferBytes(b.values))
		b.values = make([]byte, 0, room(len(b.values)))
	}
	data := array.NewData(b.layout, b.length, buffers, children, nullCount, 0)
	b.length, b.nulls = 0, b.nulls[:0]
	return data
}

func (b *Builder) validity() (*memory.Buffer, int) {
	if len(b.nulls) == 0 {
		return nil, 0
	}
	bits := make([]byte, bitutil.BytesForBits(int64(b.length)))
	memory.Set(bits, 0xff)
	for _, row := range b.nulls {
		bitutil.ClearBit(bits, int(row))
	}
	return memory.NewBufferBytes(bits), b.length - bitutil.CountSetBits(bits, 0, b.length)
}

func packBits(bytes []byte) []byte {
	bits := make([]byte, bitutil.BytesForBits(int64(len(bytes))))
	for i, v := range bytes {
		if v != 0 {
			bitutil.SetBit(bits, i)
		}
	}
	return bits
}

// A batch ends at whichever of these it reaches first, so that memory stays
// bounded for wide rows and batches stay in the processor's cache.
const (
	BatchRows  = 8192
	BatchBytes = 2 << 20
)

// Batch collects rows column by column.
type Batch struct {
	Columns []*Builder
	schema  *arrow.Schema
}

// NewBatch returns an empty batch with a builder for each column.
func NewBatch(schema Schema) *Batch {
	batch := &Batch{schema: schema.Arrow()}
	for _, column := range schema {
		batch.Columns = append(batch.Columns, NewBuilder(column.Type))
	}
	return batch
}

// Finish returns the rows added so far, of which there must be count in each
// column, and leaves the batch empty.
func (b *Batch) Finish(count int) arrow.RecordBatch {
	columns := make([]arrow.Array, len(b.Columns))
	for i, column := range b.Columns {
		columns[i] = column.Finish()
	}
	return array.NewRecordBatch(b.schema, columns, int64(count))
}
