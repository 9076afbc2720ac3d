package parquet

import (
	"slices"

	"github.com/etl-run/etl/internal/rows"
)

// integerDigits has the digits of each integer kind's longest value.
var integerDigits = map[rows.Kind]int{
	rows.Int8: 3, rows.Int16: 5, rows.Int32: 10, rows.Int64: 19,
	rows.Uint8: 3, rows.Uint16: 5, rows.Uint32: 10, rows.Uint64: 20,
}

// doubleDigits is how many digits a double always gives back.
const doubleDigits = 15

// widen returns a type to which the engine casts every value of a and of b exactly.
func widen(a, b rows.Type) (rows.Type, bool) {
	if a.Kind > b.Kind && !a.Kind.IsNested() {
		a, b = b, a
	}
	wholeA, exactA := wholeDigits(a)
	wholeB, exactB := wholeDigits(b)
	switch {
	case a.Equal(b):
		return a, true
	case a.Kind == b.Kind && a.Kind.IsNested():
		return widenFields(a, b)
	case a.Kind.IsInteger() && b.Kind.IsInteger() && b.Kind != rows.Uint64:
		return rows.Of(rows.Int64), true
	case exactA && exactB:
		scale := max(a.Scale, b.Scale)
		precision := max(wholeA, wholeB) + scale
		return rows.DecimalOf(precision, scale), precision <= rows.MaxPrecision
	case a.Kind == rows.Float32 && b.Kind == rows.Float64, a.Kind == rows.Date && b.Kind == rows.Timestamp:
		return b, true
	case exactA && b.Kind == rows.Float64:
		return b, wholeA <= doubleDigits
	case a.Kind == rows.Float64 && exactB:
		return a, b.Precision <= doubleDigits
	case a.Kind == rows.Timestamp && b.Kind == rows.TimestampNS:
		return b, true // The cast fails outside the narrower range.
	default:
		return a, a.Kind == rows.Text && b.Kind != rows.Binary && !b.Kind.IsNested()
	}
}

func wholeDigits(t rows.Type) (digits int, exact bool) {
	if t.Kind == rows.Decimal {
		return t.Precision - t.Scale, true
	}
	digits, exact = integerDigits[t.Kind]
	return digits, exact
}

// widenFields matches fields by name, as the engine's casts do.
func widenFields(a, b rows.Type) (rows.Type, bool) {
	a.Fields = slices.Clone(a.Fields)
	for _, field := range b.Fields {
		var ok bool
		if i := a.Fields.Index(field.Name); i < 0 {
			a.Fields = append(a.Fields, field)
		} else if a.Fields[i].Type, ok = widen(a.Fields[i].Type, field.Type); !ok {
			return a, false
		}
	}
	return a, true
}
