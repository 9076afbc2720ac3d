package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/internal/rows"
)

// encoder appends the value at row as a field: its length, then its binary
// form. It refuses what the server would store changed.
type encoder func(dst []byte, row int) ([]byte, error)

func newEncoder(t *pgType, values arrow.Array) encoder {
	if values.NullN() == values.Len() {
		return func(dst []byte, _ int) ([]byte, error) { return be.AppendUint32(dst, nullLength), nil }
	}
	encode := newValueEncoder(t, values)
	if values.NullN() == 0 {
		return encode
	}
	valid, offset := values.NullBitmapBytes(), values.Data().Offset()
	return func(dst []byte, row int) ([]byte, error) {
		if bit := offset + row; valid[bit>>3]>>(bit&7)&1 == 0 {
			return be.AppendUint32(dst, nullLength), nil
		}
		return encode(dst, row)
	}
}

func append32(dst []byte, v uint32) []byte { return be.AppendUint64(dst, 4<<32|uint64(v)) }
func append64(dst []byte, v uint64) []byte { return be.AppendUint64(be.AppendUint32(dst, 8), v) }
func appendBytes(dst, v []byte) []byte     { return append(be.AppendUint32(dst, uint32(len(v))), v...) }

func newValueEncoder(t *pgType, values arrow.Array) encoder {
	data := values.Data()
	switch t.rows.Kind {
	case rows.Bool:
		v := values.(*array.Boolean)
		return func(dst []byte, row int) ([]byte, error) {
			if v.Value(row) {
				return append(dst, 0, 0, 0, 1, 1), nil
			}
			return append(dst, 0, 0, 0, 1, 0), nil
		}
	case rows.Int16:
		v := arrow.GetValues[uint16](data, 1)
		return func(dst []byte, row int) ([]byte, error) {
			return be.AppendUint16(be.AppendUint32(dst, 2), v[row]), nil
		}
	case rows.Int32, rows.Uint32, rows.Float32:
		v := arrow.GetValues[uint32](data, 1)
		return func(dst []byte, row int) ([]byte, error) { return append32(dst, v[row]), nil }
	case rows.Int64, rows.Float64, rows.Time:
		v := arrow.GetValues[uint64](data, 1)
		return func(dst []byte, row int) ([]byte, error) { return append64(dst, v[row]), nil }
	case rows.UUID:
		v := values.(*array.FixedSizeBinary)
		return func(dst []byte, row int) ([]byte, error) { return appendBytes(dst, v.Value(row)), nil }
	case rows.Decimal:
		return decimalEncoder(t, values.(*array.Decimal128))
	case rows.Numeric:
		v, scale := bytesOf(data), t.numericScale()
		return func(dst []byte, row int) ([]byte, error) { return appendNumeric(dst, v.at(row), scale) }
	case rows.Date:
		v := arrow.GetValues[int32](data, 1)
		return func(dst []byte, row int) ([]byte, error) { return appendDate(dst, v[row]) }
	case rows.Timestamp, rows.TimestampTZ:
		v := arrow.GetValues[int64](data, 1)
		return func(dst []byte, row int) ([]byte, error) { return appendTimestamp(dst, v[row]) }
	case rows.Interval:
		return intervalEncoder(t.modifier, values.(*array.MonthDayNanoInterval))
	case rows.List:
		return arrayEncoder(t, values.(*array.List))
	case rows.Text:
		return textEncoder(t, bytesOf(data))
	}
	v := bytesOf(data)
	if t.oid == pgtype.JSONBOID {
		return func(dst []byte, row int) ([]byte, error) {
			text := v.at(row)
			return append(append(be.AppendUint32(dst, uint32(len(text)+1)), jsonbVersion), text...), nil
		}
	}
	return func(dst []byte, row int) ([]byte, error) { return appendBytes(dst, v.at(row)), nil }
}

// byteValues are those of a String or Binary array.
type byteValues struct {
	offsets []int32
	data    []byte
}

func bytesOf(data arrow.ArrayData) byteValues {
	v := byteValues{offsets: arrow.GetOffsets[int32](data, 1)}
	if buffer := data.Buffers()[2]; buffer != nil {
		v.data = buffer.Bytes()
	}
	return v
}

func (v *byteValues) at(row int) []byte { return v.data[v.offsets[row]:v.offsets[row+1]] }

func textEncoder(t *pgType, v byteValues) encoder {
	limit := math.MaxInt
	if t.oid == pgtype.VarcharOID && t.modifier >= 0 {
		// The server would drop excess spaces without a word. In char(n) they mean nothing.
		limit = int(t.modifier - modifierBias)
	}
	anyNUL := bytes.IndexByte(v.data[v.offsets[0]:v.offsets[len(v.offsets)-1]], 0) >= 0
	return func(dst []byte, row int) ([]byte, error) {
		text := v.at(row)
		if anyNUL && bytes.IndexByte(text, 0) >= 0 {
			return dst, errors.New(`PostgreSQL text cannot hold the character \u0000; remove it in the query, or use a bytea column`)
		}
		if len(text) > limit && utf8.RuneCount(text) > limit {
			return dst, fmt.Errorf("%.60q has %d characters, which is too long for varchar(%d)", text, utf8.RuneCount(text), limit)
		}
		return appendBytes(dst, text), nil
	}
}

func decimalEncoder(t *pgType, values *array.Decimal128) encoder {
	v, scale := values.Values(), t.rows.Scale
	if rounding := t.numericScale(); rounding < 0 {
		format := rows.NewFormatter(t.rows, values, nil)
		var text []byte
		return func(dst []byte, row int) ([]byte, error) {
			text = format(text[:0], row)
			return appendNumeric(dst, text, rounding)
		}
	}
	return func(dst []byte, row int) ([]byte, error) { return appendDecimal(dst, v[row], scale), nil }
}

var errTooEarly = errors.New("the value is before 4713 BC, which PostgreSQL cannot hold")

func appendDate(dst []byte, days int32) ([]byte, error) {
	switch {
	case days == rows.InfiniteDate:
	case days == -rows.InfiniteDate:
		days = math.MinInt32
	case days <= math.MinInt32+epochDays:
		return dst, errTooEarly
	default:
		days -= epochDays
	}
	return append32(dst, uint32(days)), nil
}

func appendTimestamp(dst []byte, micros int64) ([]byte, error) {
	switch {
	case micros == rows.InfiniteTimestamp:
	case micros == -rows.InfiniteTimestamp:
		micros = math.MinInt64
	case micros <= math.MinInt64+epochMicros:
		return dst, errTooEarly
	default:
		micros -= epochMicros
	}
	return append64(dst, uint64(micros)), nil
}

// An interval's modifier is a mask of its fields above the digits of its seconds.
const (
	intervalMonth  = 1 << 17
	intervalDay    = 1 << 19
	intervalHour   = 1 << 26
	intervalMinute = 1 << 27
	intervalSecond = 1 << 28
)

func intervalEncoder(modifier int32, values *array.MonthDayNanoInterval) encoder {
	// Each part has to be a multiple of its unit, and only zero is one of never.
	const never = math.MaxInt64
	var months, days, nanos int64 = 1, 1, never
	switch {
	case modifier&intervalSecond != 0:
		nanos = int64(powersOfTen[9-min(modifier&0xffff, 6)])
	case modifier&intervalMinute != 0:
		nanos = 60e9
	case modifier&intervalHour != 0:
		nanos = 3600e9
	case modifier&intervalDay != 0:
	case modifier&intervalMonth != 0:
		days = never
	default:
		months, days = 12, never
	}
	return func(dst []byte, row int) ([]byte, error) {
		v := values.Value(row)
		if int64(v.Months)%months != 0 || int64(v.Days)%days != 0 || v.Nanoseconds%nanos != 0 || v.Nanoseconds == never {
			text, _ := rows.Cell(rows.Of(rows.Interval), values, row, nil)
			return dst, fmt.Errorf("the interval %s is finer than the column keeps; round it in the query", text)
		}
		dst = be.AppendUint64(be.AppendUint32(dst, 16), uint64(v.Nanoseconds/1000))
		return be.AppendUint32(be.AppendUint32(dst, uint32(v.Days)), uint32(v.Months)), nil
	}
}

func arrayEncoder(t *pgType, values *array.List) encoder {
	element := newEncoder(t.element, values.ListValues())
	return func(dst []byte, row int) (_ []byte, err error) {
		first, end := values.ValueOffsets(row)
		start := len(dst)
		// See addArray. The server finds the NULLs itself, and takes no elements as the empty array.
		for _, word := range [...]uint32{0, 1, 0, t.elementOID, uint32(end - first), 1} {
			dst = be.AppendUint32(dst, word)
		}
		for i := first; i < end && err == nil; i++ {
			dst, err = element(dst, int(i))
		}
		be.PutUint32(dst[start:], uint32(len(dst)-start-4))
		return dst, err
	}
}

// encodeAll sends every row of in, and returns their number.
func encodeAll(in rows.Stream, fields []field, out *feed, meter *rows.Meter) (count int64, err error) {
	encoders := make([]encoder, len(fields))
	chunk := out.buffer()
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return 0, err
		}
		for i, f := range fields {
			encoders[i] = newEncoder(f.pgType, batch.Column(i))
		}
		for row := range int(batch.NumRows()) {
			count++
			chunk = be.AppendUint16(chunk, uint16(len(fields)))
			for i, encode := range encoders {
				if chunk, err = encode(chunk, row); err != nil {
					return 0, &rows.ValueError{Row: count, Column: fields[i].name, Err: err}
				}
			}
			if len(chunk) >= chunkBytes {
				if chunk, err = out.send(chunk); err != nil {
					return 0, err
				}
			}
		}
		meter.Add(batch.NumRows())
	}
	_, err = out.send(chunk)
	return count, err
}
