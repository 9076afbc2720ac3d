package rows

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Formatter appends the text of one value of the array that it was made for.
// It is safe for concurrent use.
type Formatter func(dst []byte, row int) []byte

// NewFormatter writes non-NULL values as canonical text, which NewParser reads
// back. A TimestampTZ is shown in zone, with its offset.
func NewFormatter(t Type, values arrow.Array, zone *time.Location) Formatter {
	switch t.Kind {
	case Bool:
		bools := values.(*array.Boolean)
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, bools.Value(row)) }
	case Int32:
		ints := Fixed[int32](values)
		return func(dst []byte, row int) []byte { return appendScaled(dst, int64(ints[row]), 0) }
	case Int64:
		ints := Fixed[int64](values)
		return func(dst []byte, row int) []byte { return appendScaled(dst, ints[row], 0) }
	case Int8, Int16, Uint8, Uint16, Uint32:
		at := integers(t.Kind, values)
		return func(dst []byte, row int) []byte { return appendScaled(dst, at(row), 0) }
	case Uint64:
		ints := Fixed[uint64](values)
		return func(dst []byte, row int) []byte { return strconv.AppendUint(dst, ints[row], 10) }
	case Float32:
		floats := Fixed[float32](values)
		return func(dst []byte, row int) []byte { return appendFloat(dst, float64(floats[row]), 32) }
	case Float64:
		floats := Fixed[float64](values)
		return func(dst []byte, row int) []byte { return appendFloat(dst, floats[row], 64) }
	case Decimal:
		decimals, scale := Fixed[decimal128.Num](values), t.Scale
		return func(dst []byte, row int) []byte {
			if v, ok := narrow(decimals[row]); ok && scale <= shortDigits {
				return appendScaled(dst, v, scale)
			}
			return appendWide(dst, decimals[row], scale)
		}
	case Binary:
		blobs := StringsOf(values)
		return func(dst []byte, row int) []byte { return hex.AppendEncode(append(dst, `\x`...), blobs.At(row)) }
	case UUID:
		ids := values.(*array.FixedSizeBinary)
		return func(dst []byte, row int) []byte { return appendUUID(dst, ids.Value(row)) }
	case Date:
		days := Fixed[int32](values)
		return func(dst []byte, row int) []byte { return appendDate(dst, days[row]) }
	case Time:
		micros := Fixed[uint64](values)
		return func(dst []byte, row int) []byte {
			return appendClock(dst, micros[row]/1e6, uint32(micros[row]%1e6)*1000)
		}
	case Timestamp, TimestampNS, TimestampTZ:
		return timestampFormatter(t.Kind, values, zone, ' ')
	case Interval:
		intervals := Fixed[arrow.MonthDayNanoInterval](values)
		return func(dst []byte, row int) []byte { return appendInterval(dst, intervals[row]) }
	case List, Struct, Map:
		return NewJSONFormatter(t, values, zone)
	default:
		texts := StringsOf(values)
		return func(dst []byte, row int) []byte { return append(dst, texts.At(row)...) }
	}
}

// digitPairs holds "00" to "99", each with its first character in the low byte.
var digitPairs = func() (pairs [100]uint16) {
	for i := range pairs {
		pairs[i] = uint16('0'+i/10) | uint16('0'+i%10)<<8
	}
	return pairs
}()

func appendPair(dst []byte, v uint64) []byte {
	return binary.LittleEndian.AppendUint16(dst, digitPairs[v])
}

// putDigits fills dst with the last digits of v, and returns the others.
func putDigits(dst []byte, v uint64) uint64 {
	i := len(dst)
	for ; i >= 2; i, v = i-2, v/100 {
		binary.LittleEndian.PutUint16(dst[i-2:i], digitPairs[v%100])
	}
	if i == 1 {
		dst[0], v = byte('0'+v%10), v/10
	}
	return v
}

func extend(dst []byte, n int) []byte { return slices.Grow(dst, n)[:len(dst)+n] }

// appendScaled writes unscaled/10^scale with all its places.
func appendScaled(dst []byte, unscaled int64, scale int) []byte {
	v := uint64(unscaled)
	if unscaled < 0 {
		dst, v = append(dst, '-'), -v
	}
	digits := min(bits.Len64(v)*1233>>12, shortDigits) // 1233/4096 is just under log10(2).
	if v >= uint64(powersOfTen[digits]) {
		digits++
	}
	start, point := len(dst), len(dst)+max(digits-scale, 1)
	if scale == 0 {
		dst = extend(dst, point-start)
	} else {
		dst = extend(dst, point-start+1+scale)
		dst[point] = '.'
		v = putDigits(dst[point+1:], v)
	}
	putDigits(dst[start:point], v)
	return dst
}

func appendWide(dst []byte, unscaled decimal128.Num, scale int) []byte {
	if unscaled.Sign() < 0 {
		dst, unscaled = append(dst, '-'), unscaled.Negate()
	}
	var buffer [MaxPrecision + 1]byte
	high, low := bits.Div64(uint64(unscaled.HighBits()), unscaled.LowBits(), 1e19)
	putDigits(buffer[:20], high)
	putDigits(buffer[20:], low)
	digits := buffer[:]
	for len(digits) > scale+1 && digits[0] == '0' {
		digits = digits[1:]
	}
	if dst = append(dst, digits[:len(digits)-scale]...); scale == 0 {
		return dst
	}
	return append(append(dst, '.'), digits[len(digits)-scale:]...)
}

func appendFloat(dst []byte, v float64, size int) []byte {
	switch magnitude := math.Abs(v); {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case magnitude != 0 && magnitude < 1e-6 || magnitude >= 1e16:
		return strconv.AppendFloat(dst, v, 'e', -1, size)
	default:
		return strconv.AppendFloat(dst, v, 'f', -1, size)
	}
}

func appendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDate(dst []byte, days int32) []byte {
	if days == InfiniteDate || days == -InfiniteDate {
		return appendInfinity(dst, days < 0)
	}
	return appendEra(appendDay(dst, int64(days)))
}

func appendDay(dst []byte, days int64) (_ []byte, bc bool) {
	year, month, day := DateOf(days)
	if bc = year < 1; bc {
		year = 1 - year
	}
	if year > 9999 {
		dst, year = strconv.AppendInt(dst, int64(year/10000), 10), year%10000
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(digitPairs[uint(year)/100])|uint64(digitPairs[uint(year)%100])<<16|
		'-'<<32|uint64(digitPairs[month])<<40|'-'<<56)
	return appendPair(dst, uint64(day)), bc
}

func appendEra(dst []byte, bc bool) []byte {
	if bc {
		return append(dst, " BC"...)
	}
	return dst
}

// appendClock writes HH:MM:SS, and the fraction without its trailing zeros.
func appendClock(dst []byte, seconds uint64, nanos uint32) []byte {
	hour := seconds / 3600
	if hour > 99 {
		dst, hour = strconv.AppendUint(dst, hour/100, 10), hour%100
	}
	dst = binary.LittleEndian.AppendUint64(dst, uint64(digitPairs[hour])|
		':'<<16|uint64(digitPairs[seconds/60%60])<<24|':'<<40|uint64(digitPairs[seconds%60])<<48)
	if nanos == 0 {
		return dst
	}
	dst = extend(append(dst, '.'), 9)
	putDigits(dst[len(dst)-9:], uint64(nanos))
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	if dst = appendClock(append(dst, sign), uint64(offset), 0); offset%60 == 0 {
		return dst[:len(dst)-len(":00")]
	}
	return dst
}

func timestampFormatter(kind Kind, values arrow.Array, zone *time.Location, separator byte) Formatter {
	stamps, c := Fixed[int64](values), clockOf(zone)
	return func(dst []byte, row int) []byte {
		m := momentOf(kind, stamps[row])
		if m.infinite != 0 {
			return appendInfinity(dst, m.infinite < 0)
		}
		var offset int64
		if m.instant {
			// RFC 3339 has no room for the seconds that offsets had before standard time.
			if offset = c.offset(m.seconds); separator == 'T' && offset%60 != 0 {
				offset = 0
			}
		}
		days, seconds := floorDiv(m.seconds+offset, secondsPerDay)
		dst, bc := appendDay(dst, days)
		if dst = appendClock(append(dst, separator), uint64(seconds), uint32(m.nanos)); m.instant {
			dst = appendOffset(dst, offset)
		}
		return appendEra(dst, bc)
	}
}
