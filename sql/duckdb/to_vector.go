package duckdb

import (
	"encoding/binary"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
)

// fillVector copies count values of data, starting at row from, into an empty vector.
func fillVector(handle duck.Vector, t rows.Type, data arrow.ArrayData, from, count int) error {
	if count == 0 {
		return nil
	}
	from += data.Offset()
	to := from + count
	buffers := data.Buffers()
	if data.NullN() != 0 && buffers[0] != nil {
		duck.VectorEnsureValidityWritable(handle)
		mask := span[byte](duck.VectorGetValidity(handle), 0, int(bitutil.BytesForBits(int64(count))))
		bitutil.CopyBitmap(buffers[0].Bytes(), from, count, mask, 0)
	}
	if t.Kind == rows.Struct {
		for i, field := range t.Fields {
			if err := fillVector(duck.StructVectorGetChild(handle, duck.IdxT(i)), field.Type, data.Children()[i], from, count); err != nil {
				return err
			}
		}
		return nil
	}

	values, out := buffers[1].Bytes(), duck.VectorGetData(handle)
	switch t.Kind {
	case rows.Text, rows.Numeric, rows.JSON, rows.Binary:
		var text []byte
		if buffers[2] != nil {
			text = buffers[2].Bytes()
		}
		fillStrings(handle, arrow.GetData[int32](values)[from:to+1], text)
	case rows.List, rows.Map:
		return fillLists(handle, t.Element(), arrow.GetData[int32](values)[from:to+1], data.Children()[0])
	case rows.Bool:
		flags := span[bool](out, 0, count)
		for i := range flags {
			flags[i] = bitutil.BitIsSet(values, from+i)
		}
	case rows.Decimal:
		switch halves := arrow.GetData[int64](values)[2*from : 2*to]; {
		case t.Precision <= digits16:
			narrow(span[int16](out, 0, count), halves)
		case t.Precision <= digits32:
			narrow(span[int32](out, 0, count), halves)
		case t.Precision <= digits64:
			narrow(span[int64](out, 0, count), halves)
		default:
			copy(span[int64](out, 0, 2*count), halves)
		}
	case rows.UUID:
		ids := span[hugeInt](out, 0, count)
		for i := range ids {
			id := values[16*(from+i):]
			ids[i] = hugeInt{high: binary.BigEndian.Uint64(id) ^ uuidFlip, low: binary.BigEndian.Uint64(id[8:])}
		}
	case rows.Interval:
		intervals := span[interval](out, 0, count)
		for i, value := range arrow.GetData[arrow.MonthDayNanoInterval](values)[from:to] {
			if value.Nanoseconds%1000 != 0 {
				return errors.New("an interval is finer than a microsecond")
			}
			intervals[i] = interval{months: value.Months, days: value.Days, micros: value.Nanoseconds / 1000}
		}
	default:
		width := data.DataType().Layout().Buffers[1].ByteWidth
		copy(span[byte](out, 0, count*width), values[from*width:to*width])
	}
	return nil
}

// narrow keeps the low half of each 128-bit decimal, where its precision says that all of it is.
func narrow[T int16 | int32 | int64](out []T, halves []int64) {
	for i := range out {
		out[i] = T(halves[2*i])
	}
}

// fillStrings makes one C call for all values, not one each: it hands DuckDB
// their bytes as a single string, and points the entries into that copy.
func fillStrings(handle duck.Vector, offsets []int32, text []byte) {
	count := len(offsets) - 1
	// An entry as two words: length and prefix, then the rest or a pointer.
	entries := span[[2]uint64](duck.VectorGetData(handle), 0, count)
	var heap uint64
	for i := range entries {
		start, length := int(offsets[i]), uint64(offsets[i+1]-offsets[i])
		head := text[start:]
		if len(head) < inlineLength {
			var padded [inlineLength]byte
			copy(padded[:], head)
			head = padded[:]
		}
		prefix, rest := uint64(binary.LittleEndian.Uint32(head)), binary.LittleEndian.Uint64(head[4:])
		switch {
		case length <= 4:
			prefix, rest = prefix&(1<<(8*length)-1), 0
		case length <= inlineLength:
			rest &= 1<<(8*(length-4)) - 1
		default:
			if heap == 0 {
				duck.UnsafeVectorAssignStringElementLen(handle, duck.IdxT(i), text[start:offsets[count]])
				heap = entries[i][1] - uint64(start)
			}
			rest = heap + uint64(start)
		}
		entries[i] = [2]uint64{length | prefix<<32, rest}
	}
}

func fillLists(handle duck.Vector, element rows.Type, offsets []int32, elements arrow.ArrayData) error {
	count := len(offsets) - 1
	first, total := int(offsets[0]), int(offsets[count]-offsets[0])
	if duck.ListVectorReserve(handle, duck.IdxT(total)) != duck.StateSuccess {
		return errors.New("no room for the elements of a list")
	}
	entries := span[listEntry](duck.VectorGetData(handle), 0, count)
	for i := range entries {
		entries[i] = listEntry{offset: uint64(offsets[i] - offsets[0]), length: uint64(offsets[i+1] - offsets[i])}
	}
	if duck.ListVectorSetSize(handle, duck.IdxT(total)) != duck.StateSuccess {
		return errors.New("no room for the elements of a list")
	}
	return fillVector(duck.ListVectorGetChild(handle), element, elements, first, total)
}
