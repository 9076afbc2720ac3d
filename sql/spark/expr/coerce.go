package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// isAtomic reports whether Spark turns t into a string unasked.
func isAtomic(t Type) bool { return t.Kind != Null && t.Kind < CalendarInterval }

// Implicit returns v as an argument of a function that takes the kind to, if Spark casts it unasked.
func Implicit(s Session, v Value, to Kind) (Value, error) {
	from, target := v.Type, to.Type()
	switch {
	case from.Kind == to:
		return v, nil
	case to == Decimal && from.IsNumeric():
		target = asDecimal(from)
	case to == Decimal:
		target = DecimalOf(rows.MaxPrecision, 18)
	case to == Array:
		target = ArrayOf(Type{})
	case to == Map:
		target = MapOf(Type{}, Type{})
	case isANSIInterval(target):
		target = fullInterval(to)
	}
	isTime := to == Date || to == Timestamp
	if from.Kind == Null && to != Struct || from.IsNumeric() && target.IsNumeric() || to == String && isAtomic(from) ||
		from.Kind == String && (target.IsNumeric() || isTime || to == Binary) || isTime && (from.Kind == Date || from.Kind == Timestamp) {
		return convert(s, v, target), nil
	}
	return Value{}, fmt.Errorf("expected %s, but the value is %s", to, from)
}

// Coerce applies Implicit to the arguments in place. The last kind repeats, and Null leaves an argument as it is.
func (c *Call) Coerce(kinds ...Kind) error {
	for i, argument := range c.Args {
		if kind := kinds[min(i, len(kinds)-1)]; kind != Null {
			v, err := Implicit(c, argument, kind)
			if err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
			c.Args[i] = v
		}
	}
	return nil
}

// Wider returns the common type of CASE, coalesce, UNION and array(). That of a string and a number or time is string.
func Wider(a, b Type) (Type, bool) { return wider(a, b, true) }

func wider(a, b Type, toStrings bool) (Type, bool) {
	low, high := a, b
	if a.Kind > b.Kind {
		low, high = b, a
	}
	switch {
	case a.Equal(b) || low.Kind == Null || low.Kind == Date && high.Kind == Timestamp:
		return high, true
	case high.Kind == Decimal && low.IsNumeric():
		return widerDecimal(asDecimal(low), high), true
	case low.Kind == Decimal && high.IsNumeric():
		return Double.Type(), true
	case low.IsNumeric() && high.IsNumeric():
		return high, true
	case a.Kind == String:
		return a, toStrings && isAtomic(b) && b.Kind != Boolean && b.Kind != Binary
	case b.Kind == String:
		return wider(b, a, toStrings)
	case a.Kind != b.Kind || len(a.Fields) != len(b.Fields):
		return Type{}, false
	case isANSIInterval(a):
		return intervalType(min(firstField(a), firstField(b)), max(lastField(a), lastField(b))), true
	}
	common := Type{Kind: a.Kind, Fields: slices.Clone(a.Fields)}
	for i, field := range b.Fields {
		var ok bool
		if common.Fields[i].Type, ok = wider(a.Fields[i].Type, field.Type, toStrings); !ok || !strings.EqualFold(a.Fields[i].Name, field.Name) {
			return Type{}, false
		}
	}
	return common, a.Kind != Map || !canTurnNull(a.Key(), common.Key()) && !canTurnNull(b.Key(), common.Key())
}

// Unify casts all values to their Wider type.
func Unify(s Session, values ...Value) ([]Value, error) { return unify(s, values, true) }

// UnifyAlike is Unify where Spark turns nothing into a string.
func UnifyAlike(s Session, values ...Value) ([]Value, error) { return unify(s, values, false) }

func unify(s Session, values []Value, toStrings bool) ([]Value, error) {
	// Strings go first, since a number and a date have a common type only by way of one.
	var common Type
	for _, withStrings := range [...]bool{true, false} {
		for _, v := range values {
			if v.Type.Contains(String) != withStrings {
				continue
			}
			next, ok := wider(common, v.Type, toStrings)
			if !ok {
				return nil, fmt.Errorf("%s and %s have no common type; cast one of them", common, v.Type)
			}
			common = next
		}
	}
	unified := make([]Value, len(values))
	for i, v := range values {
		unified[i] = convert(s, v, common)
	}
	return unified, nil
}
