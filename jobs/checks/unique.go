package checks

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// unique finds the rows whose key an earlier row has. Rejected rows take no key.
type unique struct {
	key      rows.Schema
	seen     *keySet
	rejected *rowSet
	batch    keyBatch
}

func newUnique(env *datasource.Env, key rows.Schema, bad, rejected *rowSet) (*unique, error) {
	seen, err := newKeySet(env, bad)
	return &unique{key: key, seen: seen, rejected: rejected}, err
}

func (u *unique) see(_ context.Context, b block) (bool, error) {
	encoders := make([]rows.Formatter, len(u.key))
	for _, p := range b {
		var nullable []arrow.Array
		for i, column := range u.key {
			if encoders[i] = newKeyEncoder(column.Type, p.Column(i)); p.Column(i).NullN() > 0 {
				nullable = append(nullable, p.Column(i))
			}
		}
		for row := range int(p.NumRows()) {
			number := p.first + int64(row)
			if hasNull(nullable, row) || u.rejected.has(number) {
				continue
			}
			for _, encode := range encoders {
				u.batch.bytes = encode(u.batch.bytes, row)
			}
			if u.batch.end(number) {
				if err := u.seen.add(&u.batch); err != nil {
					return false, err
				}
			}
		}
	}
	err := u.seen.add(&u.batch)
	return !u.seen.hasSpilled(), err
}

func hasNull(columns []arrow.Array, row int) bool {
	for _, values := range columns {
		if values.IsNull(row) {
			return true
		}
	}
	return false
}

func (u *unique) settle(ctx context.Context, _ func() rows.Stream) error { return u.seen.settle(ctx) }

func (u *unique) close() { u.seen.close() }

// newKeyEncoder spells equal values alike and others differently, in a way that shows where each ends.
func newKeyEncoder(t rows.Type, values arrow.Array) rows.Formatter {
	switch t.Kind {
	case rows.Int32, rows.Uint32, rows.Date:
		return varints(rows.Fixed[int32](values))
	case rows.Int64, rows.Uint64, rows.Time, rows.Timestamp, rows.TimestampNS, rows.TimestampTZ:
		return varints(rows.Fixed[int64](values))
	case rows.Float32:
		return floats(rows.Fixed[float32](values))
	case rows.Float64:
		return floats(rows.Fixed[float64](values))
	case rows.UUID, rows.Decimal:
		all := values.Data().Buffers()[1].Bytes()[16*values.Data().Offset():]
		return func(key []byte, row int) []byte { return append(key, all[16*row:16*row+16]...) }
	case rows.Text, rows.Binary, rows.JSON:
		texts := rows.StringsOf(values)
		return func(key []byte, row int) []byte { return appendSized(key, texts.At(row)) }
	case rows.Numeric:
		texts := rows.StringsOf(values)
		return func(key []byte, row int) []byte { return appendSized(key, shortest(texts.At(row))) }
	default:
		var text []byte
		format := rows.NewFormatter(t, values, time.UTC)
		return func(key []byte, row int) []byte {
			text = format(text[:0], row)
			return appendSized(key, text)
		}
	}
}

func varints[T int32 | int64](values []T) rows.Formatter {
	return func(key []byte, row int) []byte { return binary.AppendVarint(key, int64(values[row])) }
}

// floats has one zero and one NaN, as databases do.
func floats[T float32 | float64](values []T) rows.Formatter {
	return func(key []byte, row int) []byte {
		value := float64(values[row])
		if value == 0 {
			value = 0
		} else if math.IsNaN(value) {
			value = math.NaN()
		}
		return binary.LittleEndian.AppendUint64(key, math.Float64bits(value))
	}
}

// shortest makes 1.50 and 1.5 one number.
func shortest(number []byte) []byte {
	if bytes.IndexByte(number, '.') >= 0 {
		number = bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
	}
	if string(number) == "-0" {
		return number[1:]
	}
	return number
}

func appendSized(to, value []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(value))), value...)
}
