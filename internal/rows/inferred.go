package rows

import (
	"errors"
	"slices"
)

// The places of a column that is created for inferred decimals. With the fewer, the
// product of two such columns still leaves DuckDB 20 digits before the point.
const (
	roomyPlaces     = 9
	morePlaces      = 18
	placesOfAmounts = 6
)

// RoomyWholeDigits is how many digits before the point Roomy keeps at the least, up to 18 places.
const RoomyWholeDigits = MaxPrecision - morePlaces

// HasFraction reports whether t is or holds a decimal with places.
func (t Type) HasFraction() bool {
	return t.Kind == Decimal && t.Scale > 0 || slices.ContainsFunc(t.Fields, func(c Column) bool { return c.Type.HasFraction() })
}

// Roomy returns the type to create a table's column with. The places of an
// inferred decimal are only those of one day's values, so it gets more.
func (c Column) Roomy() Type {
	t := c.Type
	switch {
	case !c.Inferred:
	case t.Kind == Decimal && t.Scale <= placesOfAmounts:
		return DecimalOf(MaxPrecision, roomyPlaces)
	case t.Kind == Decimal:
		return DecimalOf(MaxPrecision, max(t.Scale, morePlaces))
	default:
		t.Fields = slices.Clone(t.Fields)
		for i, field := range t.Fields {
			field.Inferred = field.Type.HasFraction()
			t.Fields[i].Type = field.Roomy()
		}
	}
	return t
}

// IsFractionInInteger reports whether err is about a number with places, where a whole one is needed.
func IsFractionInInteger(err error) bool {
	e, ok := errors.AsType[*MisfitError](err)
	return ok && e.t.Kind.IsInteger() && errors.Is(e.cause, errTooFine)
}

// MarkInferred returns in with Inferred set on the columns that is accepts.
func MarkInferred(in Stream, is func(position int, column Column) bool) Stream {
	schema, marked := slices.Clone(in.Schema()), false
	for i, column := range schema {
		if !column.Inferred && is(i, column) {
			schema[i].Inferred, marked = true, true
		}
	}
	if !marked {
		return in
	}
	return relabelled{in, schema}
}

type relabelled struct {
	Stream
	schema Schema
}

func (r relabelled) Schema() Schema { return r.schema }
