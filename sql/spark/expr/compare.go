package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

func comparisonType(left, right Value) (common Type, err error) {
	a, b := literalTypes(left, right)
	if b.Kind == String {
		a, b = b, a
	}
	ok := true
	switch {
	case a.Kind == String && b.Kind == Decimal:
		common = Double.Type()
	case a.Kind == String && isAtomic(b) && !isANSIInterval(b):
		common = b
	default:
		common, ok = wider(a, b, false)
	}
	if !ok || !common.IsOrdered() {
		return Type{}, fmt.Errorf("cannot compare %s with %s", left.Type, right.Type)
	}
	return common, nil
}

// IsOrdered reports whether Spark can compare and sort values of t.
func (t Type) IsOrdered() bool { return !t.Contains(Map) && !t.Contains(CalendarInterval) }

// OrderKey returns SQL that DuckDB orders as Spark orders v. They differ within
// arrays and structs, where NULL comes first in Spark and last in DuckDB.
func OrderKey(s Session, v Value) string {
	if v.Type.Kind != Array && v.Type.Kind != Struct {
		return v.SQL
	}
	return rebuild(s, v, v.Type, func(_ int, part Value) Value {
		return Of(part.Type, "struct_pack(present := %s is not null, value := %s)", part, OrderKey(s, part))
	}).SQL
}

func compare(s Session, op string, left, right Value) (Value, error) {
	equality := op == "=" || op == "<>" || op == "<=>"
	if equality && left.Type.Kind == Boolean && right.Type.IsNumeric() {
		left = convert(s, left, right.Type)
	} else if equality && right.Type.Kind == Boolean && left.Type.IsNumeric() {
		right = convert(s, right, left.Type)
	}
	common, err := comparisonType(left, right)
	if err != nil {
		return Value{}, err
	}
	left, right = forComparison(s, left, common), forComparison(s, right, common)
	if op == "<=>" {
		op = "is not distinct from"
	}
	if equality {
		return Of(Boolean.Type(), "(%s %s %s)", left, op, right), nil
	}
	return Of(Boolean.Type(), "(%s %s %s)", OrderKey(s, left), op, OrderKey(s, right)), nil
}

// forComparison leaves a lossless cast to DuckDB, so that a column stays bare for the scan to filter.
func forComparison(s Session, v Value, common Type) Value {
	if isExact(v.Type) && isExact(common) && common.Precision < rows.MaxPrecision {
		return v
	}
	return convert(s, v, common)
}

// In returns "v in (list)".
func In(s Session, v Value, list []Value) (Value, error) {
	all := append([]Value{v}, list...)
	for i, item := range all {
		if v.Type.Kind == Struct && sameShape(item.Type, v.Type) {
			all[i] = convert(s, item, v.Type)
		}
	}
	// Spark compares a date or number with strings as text, which for their usual spelling comes to the same.
	if !slices.ContainsFunc(list, func(item Value) bool { return !spells(item, v.Type) }) {
		for i, item := range list {
			all[i+1] = convert(s, item, v.Type)
		}
	}
	all, err := Unify(s, all...)
	if err != nil {
		return Value{}, err
	}
	if !all[0].Type.IsOrdered() {
		return Value{}, fmt.Errorf("IN cannot compare values of type %s", all[0].Type)
	}
	return derived(Of(Boolean.Type(), "(%s in (%s))", all[0], Join(all[1:])), all...), nil
}

// sameShape reports whether the types differ in field names at most.
func sameShape(a, b Type) bool {
	if a.Kind < Array {
		return a.Equal(b)
	}
	return a.Kind == b.Kind && slices.EqualFunc(a.Fields, b.Fields, func(a, b Field) bool { return sameShape(a.Type, b.Type) })
}

// spells reports whether v is a string literal that one value of type t, and no other, prints as.
func spells(v Value, t Type) bool {
	if v.Type.Kind != String || v.Literal == nil {
		return false
	}
	if t.IsIntegral() {
		n, ok := parseInteger([]byte(*v.Literal), bitsOf(t), true)
		return ok && strconv.FormatInt(n, 10) == *v.Literal
	}
	days, ok := ParseDate([]byte(*v.Literal))
	return t.Kind == Date && ok && *v.Literal > "1583" && string(AppendDate(nil, days)) == *v.Literal
}

// Case returns the first result whose condition holds. One more result than conditions is the ELSE.
func Case(s Session, conditions, results []Value) (Value, error) {
	results, err := Unify(s, results...)
	if err != nil {
		return Value{}, err
	}
	var text strings.Builder
	for i, condition := range conditions {
		if condition, err = Implicit(s, condition, Boolean); err != nil {
			return Value{}, fmt.Errorf("condition %d: %w", i+1, err)
		}
		fmt.Fprintf(&text, " when %s then %s", condition, results[i])
	}
	if len(results) > len(conditions) {
		fmt.Fprintf(&text, " else %s", results[len(conditions)])
	}
	return derived(Of(results[0].Type, "(case%s end)", text.String()), slices.Concat(conditions, results)...), nil
}
