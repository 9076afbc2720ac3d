package rules

import (
	"bytes"
	"cmp"
	"math"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
)

// order is a set of outcomes of a comparison. Absent, null and NaN have none.
type order uint8

const (
	less order = 1 << iota
	same
	greater
)

var orderings = map[string]order{"<": less, "<=": less | same, ">": greater, ">=": greater | same}

// orderOf converts -1, 0 or 1.
func orderOf(sign int) order { return 1 << (sign + 1) }

func (m *Machine) equal(at *parser.Pos, a, b *value.Value) bool {
	if a.Kind() == value.String && b.Kind() == value.String {
		return bytes.Equal(a.Bytes(), b.Bytes())
	}
	if a.Kind() >= value.Array && a.Kind() == b.Kind() {
		check(at, new(value.Meter).Add(a))
	}
	return m.equalTrees(at, a, b)
}

func (m *Machine) equalTrees(at *parser.Pos, a, b *value.Value) bool {
	switch {
	case a.IsEmpty() || b.IsEmpty():
		return a.IsEmpty() && b.IsEmpty()
	case a.Kind() < value.Array && b.Kind() < value.Array:
		return m.compare(at, a, b) == same
	case a.Kind() != b.Kind() || a.Len() != b.Len():
		return false
	}
	i := 0
	for name, part := range a.All() {
		other := b.Index(i)
		if b.Kind() == value.Object {
			other = b.Get(name)
		}
		if other == nil || !m.equalTrees(at, part, other) {
			return false
		}
		i++
	}
	return true
}

func (m *Machine) compare(at *parser.Pos, a, b *value.Value) order {
	if a.IsEmpty() || b.IsEmpty() {
		return 0
	}
	if a.Kind() >= value.Array || b.Kind() >= value.Array {
		failf(at, "%s and %s have no order", a.Kind(), b.Kind())
	}
	if a.Kind().IsNumeric() || b.Kind().IsNumeric() {
		if x, y := m.asNumber(a), m.asNumber(b); x != nil && y != nil {
			return compareNumbers(at, x, y)
		}
	}
	return orderOf(bytes.Compare(m.text(at, a), m.text(at, b)))
}

// compareNumbers takes a double or float for the digits that it is written with, so that 0.1D equals 0.1.
func compareNumbers(at *parser.Pos, a, b *value.Value) order {
	if x, y, ok := smalls(a, b); ok {
		if x, y, ok = align(x, y); ok {
			return orderOf(cmp.Compare(x.n, y.n))
		}
	}
	// Rounding keeps order, so numbers that differ as floats need no closer look.
	x, xFits := a.Float64()
	y, yFits := b.Float64()
	if a.Kind() == value.Float || b.Kind() == value.Float {
		x, y = float64(float32(x)), float64(float32(y))
	}
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return 0
	case x != y || xFits && yFits && a.Kind() == b.Kind() && a.Kind() != value.Number:
		return orderOf(cmp.Compare(x, y))
	}
	p, _ := exact(at, a)
	q, _ := exact(at, b)
	return orderOf(p.Cmp(q))
}
