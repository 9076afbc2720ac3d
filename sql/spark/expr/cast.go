package expr

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// Cast is Spark's cast. It keeps the Literal of a whole number that only widens.
func Cast(s Session, v Value, to Type) (Value, error) { return caster{Session: s}.checked(v, to) }

// TryCast is Spark's try_cast: ANSI's cast, with NULL in place of its errors.
func TryCast(s Session, v Value, to Type) (Value, error) {
	return caster{Session: s, strict: true}.checked(v, to)
}

// convert is Cast between types for which it cannot fail.
func convert(s Session, v Value, to Type) Value { return caster{Session: s}.cast(v, to) }

type caster struct {
	Session
	strict bool
}

func (c caster) checked(v Value, to Type) (Value, error) {
	if v.Type.Kind == String && isANSIInterval(to) {
		return constantInterval(c, v, to)
	}
	if !c.allows(v.Type, to) {
		return Value{}, fmt.Errorf("cannot cast %s to %s", v.Type, to)
	}
	return c.cast(v, to), nil
}

func (c caster) allows(from, to Type) bool {
	scalar := func(t Type) bool { return t.IsNumeric() || t.Kind == Boolean }
	switch {
	case from.Kind == Null || to.Kind == String:
		return true
	case from.Kind == to.Kind:
		if len(from.Fields) != len(to.Fields) || from.Kind == Map && canTurnNull(from.Key(), to.Key()) {
			return false
		}
		for i, field := range from.Fields {
			if !c.allows(field.Type, to.Fields[i].Type) {
				return false
			}
		}
		return true
	case from.Kind == String:
		return to.Kind != Null && to.Kind < Array && !isANSIInterval(to)
	case to.Kind == Binary:
		return from.IsIntegral() && !c.strict
	case from.Kind == Date:
		return to.Kind == Timestamp || scalar(to) && !c.strict
	case from.Kind == Timestamp:
		return to.Kind == Date || to.IsNumeric() || to.Kind == Boolean && !c.strict
	case to.Kind == Timestamp:
		return from.IsNumeric() || from.Kind == Boolean && !c.strict
	default:
		return scalar(from) && scalar(to) || isANSIInterval(from) && to.IsIntegral() || from.IsIntegral() && isANSIInterval(to) && to.From == to.To
	}
}

// canTurnNull reports whether Spark reckons that a cast may give NULL for a value, which a map's key must not be.
func canTurnNull(from, to Type) bool {
	switch {
	case from.Kind == Null || from.Equal(to) || to.Kind == String:
		return false
	case from.Kind == String:
		return to.Kind != Binary
	case from.Kind == Date:
		return to.Kind != Timestamp
	case from.Kind == Float || from.Kind == Double:
		return to.Kind == Timestamp || to.Kind == Decimal || to.IsIntegral()
	default:
		return to.Kind == Decimal && (!isExact(from) || wholeDigitsOf(to) < wholeDigitsOf(asDecimal(from)))
	}
}

func (c caster) cast(v Value, to Type) Value {
	if v.Type.Equal(to) {
		v.Converted = v.Literal != nil
		return v
	}
	result := derived(c.change(v, to), v)
	if v.Type.IsIntegral() && to.IsIntegral() && v.Type.Kind < to.Kind {
		result.Literal, result.Converted = v.Literal, true
	}
	return result
}

func (c caster) change(v Value, to Type) Value {
	switch from := v.Type; {
	case from.Kind == Null:
		return native(v, to)
	case from.Kind == String:
		return c.fromString(v, to)
	case to.Kind == String:
		return toString(c, v)
	case from.Kind >= Array:
		return rebuild(c, v, to, func(i int, part Value) Value {
			if part = c.cast(part, to.Fields[i].Type); part.Type.Kind == Decimal {
				return native(part, part.Type)
			}
			return part
		})
	case from.IsInterval() || to.IsInterval():
		return c.withInterval(v, to)
	case from.Kind == Date && to.Kind == Timestamp:
		return Instant(c, "cast("+v.SQL+" as timestamp)")
	case from.Kind == Date:
		return NullOf(to)
	case from.Kind == Timestamp:
		return c.fromTimestamp(v, to)
	case to.Kind == Timestamp:
		return Of(to, "make_timestamptz(%s)", c.microsOf(v))
	case to.Kind == Boolean:
		return Of(to, "(%s <> 0)", v)
	case from.Kind == Boolean:
		return c.cast(native(v, Byte.Type()), to)
	case to.Kind == Binary:
		return Of(to, "unhex(right(lpad(hex(cast(%s as bigint)), 16, '0'), %d))", v, bitsOf(from)/4)
	case to.IsIntegral():
		return c.toIntegral(v, to)
	case to.Kind == Decimal:
		return toDecimal(c, v, to)
	case from.Kind == Double:
		return Let(c, v, func(v Value) Value {
			return Of(to, "coalesce(try_cast(%s as float), cast(%[1]s * cast('inf' as double) as float))", v)
		})
	default:
		return native(v, to)
	}
}

// withInterval casts between intervals, or between one and a number of its last field.
func (c caster) withInterval(v Value, to Type) Value {
	switch long := Long.Type(); {
	case v.Type.IsIntegral():
		return IntervalOf(to, Of(long, "(cast(%s as bigint) * %d)", v, intervalUnits[lastField(to)].size))
	case to.IsIntegral():
		count := Of(long, "(%s // %d)", IntervalSize(c, v), intervalUnits[lastField(v.Type)].size)
		if c.strict {
			return nativeOrNull(count, to)
		}
		return native(count, to)
	case lastField(to) == secondField:
		return Of(to, "%s", v)
	default:
		return IntervalOf(to, Of(long, "(%s // %d * %[2]d)", IntervalSize(c, v), intervalUnits[lastField(to)].size))
	}
}

// bitsOf returns the size of an integral or floating type.
func bitsOf(t Type) int {
	return [...]int{Byte: 8, Short: 16, Int: 32, Long: 64, Float: 32, Double: 64}[t.Kind]
}

func (c caster) toIntegral(v Value, to Type) Value {
	from, half := v.Type, uint64(1)<<(bitsOf(to)-1)
	if !from.IsIntegral() {
		v = Of(from, "trunc(%s)", v)
	}
	switch {
	case from.Kind < to.Kind || from.Kind == Decimal && math.Pow10(wholeDigitsOf(from)) <= float64(half):
		return native(v, to)
	case c.strict:
		return nativeOrNull(v, to)
	case isExact(from):
		// Java keeps the low bits.
		wide := "bigint"
		if from.Kind == Decimal && wholeDigitsOf(from) > 18 {
			wide = "hugeint"
		}
		return Of(to, "cast(xor(cast(%s as %s) & %d, %d) - %[4]d as %s)", v, wide, 2*half-1, half, to.DuckDB())
	case to.Kind < Int:
		return c.toIntegral(c.toIntegral(v, Int.Type()), to)
	default:
		return Let(c, v, func(v Value) Value {
			return Of(to, "coalesce(try_cast(%s as %s), cast(case when isnan(%[1]s) then 0 when %[1]s > 0 then %[3]d when %[1]s < 0 then -%[4]d end as %[2]s))",
				v, to.DuckDB(), half-1, half)
		})
	}
}

func toDecimal(s Session, v Value, to Type) Value {
	if isExact(v.Type) {
		if from := asDecimal(v.Type); wholeDigitsOf(from) <= wholeDigitsOf(to) && from.Scale <= to.Scale {
			return native(v, to)
		}
		return nativeOrNull(v, to)
	}
	// Spark rounds the printed digits, so 1.005 goes up although the double is a little less.
	return kernel{"round_double", "", to, func(columns []arrow.Array) rowFunc {
		values, text := rows.Fixed[float64](columns[0]), []byte(nil)
		unit, limit := math.Pow10(to.Scale), math.Pow10(min(to.Precision, 13))
		return func(out *rows.Builder, row int) {
			// With 13 digits at most and not close to a half, the digits round as the double does.
			scaled := values[row] * unit
			if nearest := math.Round(scaled); math.Abs(nearest) < limit && math.Abs(scaled-nearest) < 0.49 {
				out.Decimal64(int64(nearest))
				return
			}
			text = AppendFloat(text[:0], values[row], 64)
			n, ok := ParseDecimal(text, to)
			add(out, (*rows.Builder).Decimal, n, ok)
		}
	}}.call(s, convert(s, v, Double.Type()))
}

func (c caster) fromTimestamp(v Value, to Type) Value {
	micros := Of(Long.Type(), "epoch_us(%s)", v)
	switch {
	case to.Kind == Date:
		return Of(to, "cast(%s as date)", Wall(c, v))
	case to.Kind == Boolean:
		return c.cast(micros, to)
	case to.IsIntegral():
		return c.cast(Let(c, micros, func(micros Value) Value {
			return Of(Long.Type(), "(%s // %d - cast(%[1]s %% %[2]d < 0 as bigint))", micros, second)
		}), to)
	default:
		return c.cast(Of(Double.Type(), "(cast(%s as double) / %d)", micros, second), to)
	}
}

// microsOf converts a number of seconds.
func (c caster) microsOf(v Value) Value {
	switch long := Long.Type(); {
	case v.Type.Kind == Boolean:
		return native(v, long)
	case v.Type.IsIntegral():
		return Of(long, "(cast(%s as bigint) * %d)", v, second)
	case v.Type.Kind == Decimal:
		return Of(long, "cast(trunc(cast(trunc(%s, 6) as decimal(38,6)) * %d) as bigint)", v, second)
	default:
		return Let(c, native(v, Double.Type()), func(v Value) Value {
			return Of(long, "(case when isfinite(%s) then cast(trunc(%[1]s * %d) as bigint) end)", v, second)
		})
	}
}
