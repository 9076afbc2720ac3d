package expr

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// plainScale is the largest scale at which Java prints every decimal without an exponent.
const plainScale = 6

func toString(s Session, v Value) Value {
	text := String.Type()
	switch t, zone := v.Type, s.Zone(); t.Kind {
	case Binary:
		return Of(text, "decode(%s)", v)
	case Decimal:
		// Without room for a whole digit, DuckDB leaves out the zero before the point.
		plain := native(native(v, boundedDecimal(max(t.Precision, t.Scale+1), t.Scale)), text)
		if t.Scale <= plainScale {
			return plain
		}
		return kernel{"exponent", "", text, func(columns []arrow.Array) rowFunc {
			texts, buffer := rows.StringsOf(columns[0]), []byte(nil)
			return func(out *rows.Builder, row int) {
				buffer = AppendDecimal(buffer[:0], texts.At(row))
				out.Bytes(buffer)
			}
		}}.call(s, plain)
	case Float:
		return printed(s, v, "", func(dst []byte, f float32) []byte { return AppendFloat(dst, float64(f), 32) })
	case Double:
		return printed(s, v, "", func(dst []byte, f float64) []byte { return AppendFloat(dst, f, 64) })
	case Date:
		return printed(s, v, "", AppendDate)
	case Timestamp:
		return printed(s, v, zoneKey(zone), func(dst []byte, micros int64) []byte { return AppendTimestamp(dst, micros, zone) })
	case YearMonthInterval, DayTimeInterval:
		return printed(s, IntervalSize(s, v), t.String(), func(dst []byte, size int64) []byte { return appendInterval(dst, size, t) })
	case CalendarInterval:
		return printed(s, v, "", appendCalendarInterval)
	case Array:
		return joined(s, v, "[", "]", func(element Value) string { return partText(s, element) })
	case Map:
		return joined(s, Of(ArrayOf(entryOf(t)), "map_entries(%s)", v), "{", "}", func(entry Value) string {
			return partText(s, fieldOf(entry, 0)) + " || ' -> ' || " + partText(s, fieldOf(entry, 1))
		})
	case Struct:
		return Let(s, v, func(v Value) Value {
			parts := make([]string, len(t.Fields))
			for i := range parts {
				parts[i] = partText(s, fieldOf(v, i))
			}
			return Of(text, "(case when %s is not null then concat('{', %s, '}') end)", v, strings.Join(parts, ", ', ', "))
		})
	default:
		return native(v, text)
	}
}

func partText(s Session, part Value) string {
	return "coalesce(" + convert(s, part, String.Type()).SQL + ", 'null')"
}

func joined(s Session, list Value, opening, closing string, text func(element Value) string) Value {
	element := Value{SQL: s.Fresh(), Type: list.Type.Element()}
	return Of(String.Type(), "('%s' || array_to_string(list_transform(%s, lambda %s: %s), ', ') || '%s')", opening, list, element, text(element), closing)
}

// printed returns the text that format makes of v, whose values are laid out as T.
func printed[T arrow.FixedWidthType](s Session, v Value, variant string, format func(dst []byte, value T) []byte) Value {
	return kernel{"print", variant, String.Type(), func(columns []arrow.Array) rowFunc {
		values, buffer := rows.Fixed[T](columns[0]), []byte(nil)
		return func(out *rows.Builder, row int) {
			buffer = format(buffer[:0], values[row])
			out.Bytes(buffer)
		}
	}}.call(s, v)
}

// AppendDecimal appends a decimal, given in plain digits, as Java prints it: with an exponent if it is below a millionth.
func AppendDecimal(dst, plain []byte) []byte {
	d, _ := splitDecimal(plain)
	if len(bytes.TrimLeft(d.whole, "0")) > 0 || len(d.fraction) == 0 {
		return append(dst, plain...)
	}
	if d.negative {
		dst = append(dst, '-')
	}
	zeros := min(len(d.fraction)-len(bytes.TrimLeft(d.fraction, "0")), len(d.fraction)-1)
	if zeros < plainScale {
		return append(append(dst, "0."...), d.fraction...)
	}
	if dst = append(dst, d.fraction[zeros]); zeros+1 < len(d.fraction) {
		dst = append(append(dst, '.'), d.fraction[zeros+1:]...)
	}
	return strconv.AppendInt(append(dst, "E-"...), int64(zeros+1), 10)
}

// AppendDate appends a date as a cast prints it. Spark's legacy calendar
// has no year zero, and lacks the ten days that October 1582 skipped.
func AppendDate(dst []byte, days int32) []byte {
	if days == rows.InfiniteDate || days == -rows.InfiniteDate {
		return appendInfinity(dst, days < 0)
	}
	year, month, dayOfMonth := rows.DateOf(int64(days))
	if year < 1 {
		year = 1 - year
	} else if year == 1582 && month == 10 && 4 < dayOfMonth && dayOfMonth < 15 {
		dayOfMonth = 15
	}
	return appendDay(dst, year, month, dayOfMonth)
}

// AppendTimestamp appends an instant as a cast prints it.
func AppendTimestamp(dst []byte, micros int64, zone *time.Location) []byte {
	if micros == rows.InfiniteTimestamp || micros == -rows.InfiniteTimestamp {
		return appendInfinity(dst, micros < 0)
	}
	days, rest := splitDay(ToWall(micros, zone))
	year, month, dayOfMonth := rows.DateOf(days)
	if year < 0 {
		dst, year = append(dst, '-'), -year
	} else if year > 9999 {
		dst = append(dst, '+')
	}
	dst = appendPair(append(appendDay(dst, year, month, dayOfMonth), ' '), rest/hour)
	dst = appendPair(append(dst, ':'), rest%hour/minute)
	return appendFraction(appendPair(append(dst, ':'), rest%minute/second), rest%second)
}

// appendInfinity is for values from other systems; Spark has none.
func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDay(dst []byte, year, month, dayOfMonth int) []byte {
	dst = appendPair(appendPair(dst, int64(year/100)), int64(year%100))
	return appendPair(append(appendPair(append(dst, '-'), int64(month)), '-'), int64(dayOfMonth))
}

// appendPair appends n with at least two digits.
func appendPair(dst []byte, n int64) []byte {
	if n > 99 {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(dst, byte('0'+n/10), byte('0'+n%10))
}

// appendFraction appends a second's fraction without trailing zeros.
func appendFraction(dst []byte, micros int64) []byte {
	if micros != 0 {
		dst = append(dst, '.')
	}
	for ; micros != 0; micros = micros * 10 % second {
		dst = append(dst, byte('0'+micros*10/second))
	}
	return dst
}
