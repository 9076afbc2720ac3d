package rows

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Fixed returns the values of a fixed-width array other than a Bool's, without
// copying. T must have their width. What stands at a NULL is arbitrary.
func Fixed[T arrow.FixedWidthType](values arrow.Array) []T {
	if values.Len() == 0 {
		return nil
	}
	return arrow.GetValues[T](values.Data(), 1)
}

// Strings is the values of a Text, Numeric, JSON or Binary array.
type Strings struct {
	offsets []int32
	data    []byte
}

// StringsOf views values without copying.
func StringsOf(values arrow.Array) Strings {
	if values.Len() == 0 {
		return Strings{}
	}
	s := Strings{offsets: arrow.GetOffsets[int32](values.Data(), 1)}
	if data := values.Data().Buffers()[2]; data != nil {
		s.data = data.Bytes()
	}
	return s
}

// At returns a value, which the caller must not change.
func (s Strings) At(row int) []byte { return s.data[s.offsets[row]:s.offsets[row+1]] }

// Cell returns one value's canonical text. In a loop over rows use NewFormatter.
func Cell(t Type, values arrow.Array, row int, zone *time.Location) (text string, null bool) {
	if values.IsNull(row) {
		return "", true
	}
	return string(NewFormatter(t, values, zone)(nil, row)), false
}

// Quote spells a value for an error message: quoted, escaped and cut short.
func Quote[T ~string | ~[]byte](value T) string {
	const limit = 60
	if len(value) <= limit {
		return strconv.Quote(string(value))
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(value[end]) {
		end--
	}
	return strconv.Quote(string(value[:end])) + "…"
}

// Truncate drops the values after the first length, with whatever the
// builder's children were given for them or for a value that was never ended.
func (b *Builder) Truncate(length int) {
	b.length = length
	kept := b.nulls[:0]
	for _, row := range b.nulls {
		if int(row) < length {
			kept = append(kept, row)
		}
	}
	b.nulls = kept
	end := length
	if b.offsets != nil {
		b.offsets = b.offsets[:length+1]
		end = int(b.offsets[length])
	}
	for _, child := range b.children {
		child.Truncate(end)
	}
	if b.children == nil {
		b.values = b.values[:end*max(b.width, 1)]
	}
}

// integers reads an array of integers, dates or timestamps. A Uint64 wraps around.
func integers(kind Kind, values arrow.Array) func(row int) int64 {
	switch kind {
	case Int8:
		return widen(Fixed[int8](values))
	case Int16:
		return widen(Fixed[int16](values))
	case Int32, Date:
		return widen(Fixed[int32](values))
	case Uint8:
		return widen(Fixed[uint8](values))
	case Uint16:
		return widen(Fixed[uint16](values))
	case Uint32:
		return widen(Fixed[uint32](values))
	default:
		return widen(Fixed[int64](values))
	}
}

func widen[T arrow.IntType | arrow.UintType](values []T) func(int) int64 {
	return func(row int) int64 { return int64(values[row]) }
}

// elements returns the array that holds the elements of every List or Map in
// values, and where a row's elements are in it.
func elements(values arrow.Array) (all arrow.Array, span func(row int) (start, end int)) {
	list := values.(array.ListLike)
	return list.ListValues(), func(row int) (int, int) {
		start, end := list.ValueOffsets(row)
		return int(start), int(end)
	}
}

// IsInteger reports whether k is a signed or unsigned integer.
func (k Kind) IsInteger() bool { return k >= Int8 && k <= Uint64 }

// IsNumber reports whether k is an integer, a float, Decimal or Numeric.
func (k Kind) IsNumber() bool { return k >= Int8 && k <= Numeric }

// IsNested reports whether k is List, Struct or Map.
func (k Kind) IsNested() bool { return k >= List }

func (k Kind) isMoment() bool { return k == Date || k >= Timestamp && k <= TimestampTZ }
