package text

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cespare/xxhash/v2"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

const (
	hashSeed = 42
	// longDigits is the most digits of a decimal that Spark holds as a long.
	longDigits = 18
)

type algorithm func(data []byte, seed uint64) uint64

func xxHash(data []byte, seed uint64) uint64 {
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.Write(data)
	return digest.Sum64()
}

// murmur3 is Spark's variant, which mixes each byte of the tail as a signed word of its own.
func murmur3(data []byte, seed uint64) uint64 {
	h, length := uint32(seed), uint32(len(data))
	mix := func(word uint32) {
		h = bits.RotateLeft32(h^bits.RotateLeft32(word*0xcc9e2d51, 15)*0x1b873593, 13)*5 + 0xe6546b64
	}
	for ; len(data) >= 4; data = data[4:] {
		mix(binary.LittleEndian.Uint32(data))
	}
	for _, c := range data {
		mix(uint32(int8(c)))
	}
	h ^= length
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return uint64(h ^ h>>16)
}

func hashOf(result expr.Type, hash algorithm) translate {
	return func(call *expr.Call) (expr.Value, error) {
		fields := make([]expr.Field, len(call.Args))
		for i, argument := range call.Args {
			if fields[i].Type = argument.Type; !isHashable(argument.Type) {
				return expr.Value{}, fmt.Errorf("a value of type %s cannot be hashed", argument.Type)
			}
		}
		start := func(columns []arrow.Array) rowwise.Func {
			all := hash.fields(fields, func(i int) arrow.Array { return columns[i] })
			return func(out *rows.Builder, row *rowwise.Row) error {
				if h := all(row.Index, hashSeed); result.Kind == expr.Int {
					out.Int32(int32(h))
				} else {
					out.Int64(int64(h))
				}
				return nil
			}
		}
		return rowwise.Function{Name: call.Name, Result: result, SeesNulls: true, Start: start}.Call(call, call.Args...), nil
	}
}

func isHashable(t expr.Type) bool {
	for _, field := range t.Fields {
		if !isHashable(field.Type) {
			return false
		}
	}
	return t.Kind != expr.Map && t.Kind != expr.CalendarInterval
}

// hasher hashes the value at row. Each value's hash is the seed of the next, and a NULL passes its seed on.
type hasher func(row int, seed uint64) uint64

func (hash algorithm) fields(fields []expr.Field, column func(int) arrow.Array) hasher {
	hashers := make([]hasher, len(fields))
	for i, field := range fields {
		hashers[i] = hash.column(field.Type, column(i))
	}
	return func(row int, seed uint64) uint64 {
		for _, next := range hashers {
			seed = next(row, seed)
		}
		return seed
	}
}

func (hash algorithm) column(t expr.Type, values arrow.Array) hasher {
	var present hasher
	switch t.Kind {
	case expr.Null:
	case expr.Struct:
		present = hash.fields(t.Fields, values.(*array.Struct).Field)
	case expr.Array:
		list := values.(*array.List)
		element := hash.column(t.Element(), list.ListValues())
		present = func(row int, seed uint64) uint64 {
			for i, end := list.ValueOffsets(row); i < end; i++ {
				seed = element(int(i), seed)
			}
			return seed
		}
	default:
		bytesAt := hashedBytes(t, values)
		present = func(row int, seed uint64) uint64 { return hash(bytesAt(row), seed) }
	}
	if values.NullN() == 0 {
		return present
	}
	return func(row int, seed uint64) uint64 {
		if values.IsNull(row) {
			return seed
		}
		return present(row, seed)
	}
}

// hashedBytes returns the bytes that stand for a value in Spark's hashes.
func hashedBytes(t expr.Type, values arrow.Array) func(row int) []byte {
	buffer := make([]byte, 0, 16)
	word := func(v int32) []byte { return binary.LittleEndian.AppendUint32(buffer, uint32(v)) }
	long := func(v int64) []byte { return binary.LittleEndian.AppendUint64(buffer, uint64(v)) }
	switch typed := values.(type) {
	case *array.Boolean:
		return func(row int) []byte {
			if typed.Value(row) {
				return word(1)
			}
			return word(0)
		}
	case *array.Int8:
		return func(row int) []byte { return word(int32(typed.Value(row))) }
	case *array.Int16:
		return func(row int) []byte { return word(int32(typed.Value(row))) }
	case *array.Int32, *array.Date32:
		words := rows.Fixed[int32](values)
		return func(row int) []byte { return word(words[row]) }
	case *array.Int64, *array.Timestamp:
		longs := rows.Fixed[int64](values)
		return func(row int) []byte { return long(longs[row]) }
	case *array.Float32:
		return func(row int) []byte {
			return word(int32(math.Float32bits(float32(canonical(float64(typed.Value(row)))))))
		}
	case *array.Float64:
		return func(row int) []byte { return long(int64(math.Float64bits(canonical(typed.Value(row))))) }
	case *array.MonthDayNanoInterval:
		return func(row int) []byte {
			v := typed.Value(row)
			if t.Kind == expr.YearMonthInterval {
				return word(v.Months)
			}
			return long(int64(v.Days)*rows.MicrosPerDay + v.Nanoseconds/1000)
		}
	case *array.Decimal128:
		return func(row int) []byte {
			v := typed.Value(row)
			if t.Precision <= longDigits {
				return long(int64(v.LowBits()))
			}
			// The shortest two's complement, as BigInteger.toByteArray writes it.
			whole := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buffer, uint64(v.HighBits())), v.LowBits())
			for len(whole) > 1 && whole[0] == byte(int8(whole[1])>>7) {
				whole = whole[1:]
			}
			return whole
		}
	default:
		return rows.StringsOf(values).At
	}
}

// canonical gives both zeros, and all NaNs, the same bits.
func canonical(v float64) float64 {
	switch {
	case v == 0:
		return 0
	case math.IsNaN(v):
		return math.Float64frombits(0x7ff8 << 48)
	}
	return v
}
