package expr

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// add appends v, or NULL unless ok.
func add[T any](out *rows.Builder, put func(*rows.Builder, T), v T, ok bool) {
	if ok {
		put(out, v)
	} else {
		out.Null()
	}
}

func (c caster) fromString(v Value, to Type) Value {
	if to.Kind == Binary {
		return Of(to, "encode(%s)", v)
	}
	read := c.reader(to)
	if v.Literal != nil && to.Kind != CalendarInterval {
		if special, ok := specialMoment(c, *v.Literal, to); ok {
			return special
		}
		// A plain constant lets DuckDB push a comparison down into the scan.
		out := rows.NewBuilder(to.Rows())
		read(out, []byte(*v.Literal))
		if text, null := rows.Cell(to.Rows(), out.Finish(), 0, time.UTC); !null {
			return constant(to, text)
		}
		return NullOf(to)
	}
	return kernel{"read", fmt.Sprint(c.strict, zoneKey(c.Zone())), to, func(columns []arrow.Array) rowFunc {
		texts := rows.StringsOf(columns[0])
		return func(out *rows.Builder, row int) { read(out, texts.At(row)) }
	}}.call(c, v)
}

// reader returns the function that adds text as a value of type to.
func (c caster) reader(to Type) func(out *rows.Builder, text []byte) {
	switch zone := c.Zone(); to.Kind {
	case Boolean:
		return func(out *rows.Builder, text []byte) {
			b, ok := parseBoolean(text)
			add(out, (*rows.Builder).Bool, b, ok)
		}
	case Byte:
		return integerReader((*rows.Builder).Int8, 8, c.strict)
	case Short:
		return integerReader((*rows.Builder).Int16, 16, c.strict)
	case Int:
		return integerReader((*rows.Builder).Int32, 32, c.strict)
	case Long:
		return integerReader((*rows.Builder).Int64, 64, c.strict)
	case Float:
		return floatReader((*rows.Builder).Float32, 32)
	case Double:
		return floatReader((*rows.Builder).Float64, 64)
	case Decimal:
		return func(out *rows.Builder, text []byte) {
			n, ok := ParseDecimal(text, to)
			add(out, (*rows.Builder).Decimal, n, ok)
		}
	case Date:
		return func(out *rows.Builder, text []byte) {
			days, ok := ParseDate(text)
			add(out, (*rows.Builder).Int32, days, ok)
		}
	case Timestamp:
		return func(out *rows.Builder, text []byte) {
			micros, ok := ParseTimestamp(text, zone)
			add(out, (*rows.Builder).Int64, micros, ok)
		}
	default:
		return func(out *rows.Builder, text []byte) {
			p, ok := parseUnits(string(text))
			add(out, (*rows.Builder).Interval, arrow.MonthDayNanoInterval{Months: int32(p.months), Days: int32(p.days), Nanoseconds: p.micros * 1000}, ok)
		}
	}
}

func integerReader[T int8 | int16 | int32 | int64](put func(*rows.Builder, T), bits int, strict bool) func(*rows.Builder, []byte) {
	return func(out *rows.Builder, text []byte) {
		n, ok := parseInteger(text, bits, strict)
		add(out, put, T(n), ok)
	}
}

func floatReader[T float32 | float64](put func(*rows.Builder, T), bits int) func(*rows.Builder, []byte) {
	return func(out *rows.Builder, text []byte) {
		f, ok := ParseFloat(text, bits)
		add(out, put, T(f), ok)
	}
}

// specialMoment reads the words that stand for a date or timestamp in a literal, though not in a column.
func specialMoment(s Session, text string, to Type) (Value, bool) {
	if to.Kind != Date && to.Kind != Timestamp {
		return Value{}, false
	}
	now := s.Now().UnixMicro()
	days, _ := splitDay(ToWall(now, s.Zone()))
	word := strings.ToLower(strings.TrimSpace(text))
	switch word {
	case "epoch":
		days, now = 0, 0
	case "yesterday":
		days--
	case "tomorrow":
		days++
	case "today", "now":
	default:
		return Value{}, false
	}
	if to.Kind == Date {
		return derived(Of(to, "(date '1970-01-01' + %d)", days)), true
	}
	if word != "epoch" && word != "now" {
		now = FromWall(days*day, s.Zone())
	}
	return derived(Of(to, "make_timestamptz(%s)", constant(Long.Type(), strconv.FormatInt(now, 10)))), true
}
