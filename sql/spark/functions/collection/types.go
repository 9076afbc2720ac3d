package collection

import (
	"fmt"
	"slices"

	"github.com/etl-run/etl/sql/spark/expr"
)

// widening is how far two types may be changed to make them one. Spark's functions differ in it.
type widening uint8

const (
	// lossless widens numbers, but not to a new decimal type.
	lossless widening = iota
	// numeric widens all numbers.
	numeric
)

// common returns the type in which values of types a and b are compared.
func (w widening) common(a, b expr.Type) (expr.Type, error) {
	wider, ok := expr.Wider(a, b)
	if !ok || !w.allows(a, b) {
		return wider, fmt.Errorf("%s cannot be compared with %s; cast one to the other", a, b)
	}
	return wider, Orderable(wider)
}

func (w widening) allows(a, b expr.Type) bool {
	switch {
	case a.Kind == expr.Null || b.Kind == expr.Null || a.Equal(b):
		return true
	case a.Kind >= expr.Array:
		return slices.EqualFunc(a.Fields, b.Fields, func(a, b expr.Field) bool { return w.allows(a.Type, b.Type) })
	case w == lossless && (a.Kind == expr.Decimal || b.Kind == expr.Decimal):
		wider, _ := expr.Wider(a, b)
		return a.IsIntegral() && wider.Equal(b) || b.IsIntegral() && wider.Equal(a)
	}
	return a.Kind != expr.String && b.Kind != expr.String
}

// sought casts an array's elements, or a map's keys, and the value to find among them to one type.
func (w widening) sought(call *expr.Call) (collection, value expr.Value, err error) {
	collection, value = call.Args[0], call.Args[1]
	t := collection.Type
	t.Fields = slices.Clone(t.Fields)
	if t.Fields[0].Type, err = w.common(t.Fields[0].Type, value.Type); err != nil {
		return collection, value, err
	}
	if collection, err = expr.Cast(call, collection, t); err != nil {
		return collection, value, err
	}
	value, err = expr.Cast(call, value, t.Fields[0].Type)
	return collection, value, err
}

// sameShape reports whether two types differ at most in the names of fields.
func sameShape(a, b expr.Type) bool {
	if a.Kind < expr.Array {
		return a.Equal(b)
	}
	return a.Kind == b.Kind && slices.EqualFunc(a.Fields, b.Fields, func(a, b expr.Field) bool { return sameShape(a.Type, b.Type) })
}

// unify is expr.Unify that also returns the type, which is void for no values.
func unify(s expr.Session, values []expr.Value) ([]expr.Value, expr.Type, error) {
	if len(values) == 0 {
		return nil, expr.Type{}, nil
	}
	values, err := expr.Unify(s, values...)
	if err != nil {
		return nil, expr.Type{}, err
	}
	return values, values[0].Type, nil
}

// Orderable fails for a type whose values Spark does not compare.
func Orderable(t expr.Type) error {
	if !t.IsOrdered() {
		return fmt.Errorf("values of type %s cannot be compared", t)
	}
	return nil
}
