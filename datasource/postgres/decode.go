package postgres

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/internal/rows"
)

// The server counts from 2000, and Arrow from 1970.
const (
	epochDays   = 10957
	epochMicros = epochDays * 86400 * 1_000_000
)

const (
	nullLength   = math.MaxUint32
	jsonbVersion = 1
)

// decoder adds one non-NULL value, given in the server's binary form, to its column.
type decoder func(v []byte) error

var errMalformed = errors.New("the server's binary COPY data does not have the form of the column's type")

// leastBytes is the size of the shortest value of each kind. Decoders rely on it.
var leastBytes = map[rows.Kind]int{
	rows.Bool: 1, rows.Int16: 2, rows.Int32: 4, rows.Uint32: 4, rows.Float32: 4, rows.Date: 4, rows.JSON: 1,
	rows.Int64: 8, rows.Float64: 8, rows.Time: 8, rows.Timestamp: 8, rows.TimestampTZ: 8,
	rows.Decimal: numericHeader, rows.Numeric: numericHeader, rows.List: 12, rows.UUID: 16, rows.Interval: 16,
}

// columnReader reads the fields of one column, or the elements of its arrays.
type columnReader struct {
	values *rows.Builder
	decode decoder
	least  int
}

func newColumnReader(t *pgType, b *rows.Builder) columnReader {
	return columnReader{b, newDecoder(t, b), leastBytes[t.rows.Kind]}
}

// next adds the field that data starts with, and returns what follows it.
func (c *columnReader) next(data []byte) (rest []byte, err error) {
	if len(data) < 4 {
		return nil, errMalformed
	}
	switch length, data := be.Uint32(data), data[4:]; {
	case length == nullLength:
		c.values.Null()
		return data, nil
	case int(length) < c.least || int(length) > len(data):
		return nil, errMalformed
	default:
		return data[length:], c.decode(data[:length])
	}
}

func newDecoder(t *pgType, b *rows.Builder) decoder {
	switch t.rows.Kind {
	case rows.Bool:
		return func(v []byte) error { b.Bool(v[0] != 0); return nil }
	case rows.Int16:
		return func(v []byte) error { b.Int16(int16(be.Uint16(v))); return nil }
	case rows.Int32, rows.Uint32, rows.Float32:
		return func(v []byte) error { b.Int32(int32(be.Uint32(v))); return nil }
	case rows.Int64, rows.Float64, rows.Time:
		return func(v []byte) error { b.Int64(int64(be.Uint64(v))); return nil }
	case rows.UUID:
		return func(v []byte) error { b.Fixed(v[:16]); return nil }
	case rows.Decimal:
		precision, scale := t.rows.Precision, t.rows.Scale
		return func(v []byte) error { return addDecimal(b, v, precision, scale) }
	case rows.Numeric:
		var text []byte
		return func(v []byte) error {
			if len(v) != numericHeader+2*int(be.Uint16(v)) {
				return errMalformed
			}
			text = appendNumericText(text[:0], v)
			b.Bytes(text)
			return nil
		}
	case rows.Date:
		return func(v []byte) error { b.Int32(decodeDate(int32(be.Uint32(v)))); return nil }
	case rows.Timestamp, rows.TimestampTZ:
		return func(v []byte) error { return addTimestamp(b, int64(be.Uint64(v))) }
	case rows.Interval:
		return func(v []byte) error { return addInterval(b, v) }
	case rows.List:
		element := newColumnReader(t.element, b.Child(0))
		return func(v []byte) error { return addArray(b, v, &element) }
	}
	if t.oid == pgtype.JSONBOID {
		return func(v []byte) error { b.Bytes(v[1:]); return nil }
	}
	// The server checks text as it converts it to the client's encoding.
	return func(v []byte) error { b.Bytes(v); return nil }
}

func decodeDate(days int32) int32 {
	switch days {
	case math.MaxInt32:
		return rows.InfiniteDate
	case math.MinInt32:
		return -rows.InfiniteDate
	default:
		return days + epochDays
	}
}

func addTimestamp(b *rows.Builder, micros int64) error {
	switch {
	case micros == math.MaxInt64:
		b.Int64(rows.InfiniteTimestamp)
	case micros == math.MinInt64:
		b.Int64(-rows.InfiniteTimestamp)
	case micros >= rows.InfiniteTimestamp-epochMicros:
		return errors.New("a timestamp after the year 294246 is out of range; cast the column to text")
	default:
		b.Int64(micros + epochMicros)
	}
	return nil
}

func addInterval(b *rows.Builder, v []byte) error {
	micros := int64(be.Uint64(v))
	if micros > math.MaxInt64/1000 || micros < math.MinInt64/1000 {
		return errors.New("an interval that is infinite, or has over 2,562,047 hours, is out of range; use justify_hours, or cast the column to text")
	}
	b.Interval(arrow.MonthDayNanoInterval{Nanoseconds: micros * 1000, Days: int32(be.Uint32(v[8:])), Months: int32(be.Uint32(v[12:]))})
	return nil
}

// addArray reads the 32-bit words dimensions, has-NULLs and element type, then
// a length and a lower bound for each dimension, and then the elements.
func addArray(b *rows.Builder, v []byte, element *columnReader) (err error) {
	switch dimensions := be.Uint32(v); {
	case dimensions == 0:
		v = nil
	case dimensions > 1:
		return fmt.Errorf("an array of %d dimensions is not a list; cast the column to text, or use to_json", dimensions)
	case len(v) < 20:
		return errMalformed
	case be.Uint32(v[16:]) != 1:
		return fmt.Errorf("an array that starts at index %d is not a list; cast the column to text", int32(be.Uint32(v[16:])))
	default:
		v = v[20:]
	}
	for len(v) > 0 {
		if v, err = element.next(v); err != nil {
			return err
		}
	}
	b.EndNested()
	return nil
}

// batcher decodes the rows of one connection into batches.
type batcher struct {
	fields  []field
	readers []columnReader
	batch   *rows.Batch
	emit    rows.Emit
	// emitted counts the rows of every connection of the stream.
	emitted     *atomic.Int64
	count, size int
}

func newBatcher(fields []field, schema rows.Schema, emit rows.Emit, emitted *atomic.Int64) *batcher {
	b := &batcher{fields: fields, batch: rows.NewBatch(schema), emit: emit, emitted: emitted}
	for i, f := range fields {
		b.readers = append(b.readers, newColumnReader(f.pgType, b.batch.Columns[i]))
	}
	return b
}

func (b *batcher) add(row []byte) (err error) {
	b.size += len(row)
	row = row[min(2, len(row)):] // the number of fields
	for i := range b.readers {
		if row, err = b.readers[i].next(row); err != nil {
			return &rows.ValueError{Row: b.emitted.Load() + int64(b.count) + 1, Column: b.fields[i].name, Err: err}
		}
	}
	if b.count++; b.count%64 == 0 {
		// Decoded, a row may be far larger than it was on the wire.
		b.size = 0
		for _, column := range b.batch.Columns {
			b.size += column.Size()
		}
	}
	if b.count == rows.BatchRows || b.size >= rows.BatchBytes {
		return b.flush()
	}
	return nil
}

func (b *batcher) flush() error {
	batch := b.batch.Finish(b.count)
	b.emitted.Add(int64(b.count))
	b.count, b.size = 0, 0
	return b.emit(batch)
}
