package rules

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"math/bits"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
)

// quotientDigits is the precision of a quotient that does not end: that of IEEE decimal128.
const quotientDigits = 34

var errDivisionByZero = errors.New("division by zero")

// asNumber returns v if it is a number, the number that a string spells, or absent.
func (m *Machine) asNumber(v *value.Value) *value.Value {
	if v.Kind().IsNumeric() {
		return v
	}
	if v.Kind() == value.String {
		return m.arena.Number(bytes.TrimSpace(v.Bytes()))
	}
	return nil
}

func (m *Machine) number(at *parser.Pos, what string, v *value.Value) *value.Value {
	n := m.asNumber(v)
	switch {
	case n != nil:
	case v.IsEmpty():
		failf(at, "%s is %s, not a number; give it a default with coalesce(x, 0)", what, v.Kind())
	case v.Kind() == value.String:
		failf(at, "%s is a string that is not a number", what)
	default:
		failf(at, "%s is %s, not a number", what, v.Kind())
	}
	return n
}

func (m *Machine) integer(at *parser.Pos, what string, v *value.Value) int {
	n, ok := m.number(at, what, v).Int64()
	if !ok {
		failf(at, "%s is not a whole number of 64 bits", what)
	}
	return int(n)
}

func (m *Machine) calculate(at *parser.Pos, operator byte, a, b *value.Value) *value.Value {
	if a.Kind() != value.Number || b.Kind() != value.Number {
		a, b = m.number(at, "the left operand", a), m.number(at, "the right operand", b)
		if a.Kind() != value.Number || b.Kind() != value.Number {
			return m.calculateFloat(at, operator, a, b)
		}
	}
	if x, y, ok := smalls(a, b); ok {
		if z, ok := calculateSmall(operator, x, y); ok {
			return m.arena.Decimal(z.n, z.scale)
		}
	}
	return m.calculateBig(at, operator, a, b)
}

// decimal is n / 10^scale.
type decimal struct {
	n     int64
	scale int
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func smalls(a, b *value.Value) (x, y decimal, ok bool) {
	if x.n, x.scale, ok = a.Small(); ok {
		y.n, y.scale, ok = b.Small()
	}
	return x, y, ok && max(x.scale, y.scale) < len(powersOfTen)
}

func multiply(x, y int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(x, -x)), uint64(max(y, -y)))
	return x * y, high == 0 && low <= math.MaxInt64
}

// align gives both the larger scale.
func align(x, y decimal) (_, _ decimal, ok bool) {
	if x.scale < y.scale {
		x.n, ok = multiply(x.n, powersOfTen[y.scale-x.scale])
	} else {
		y.n, ok = multiply(y.n, powersOfTen[x.scale-y.scale])
	}
	x.scale = max(x.scale, y.scale)
	y.scale = x.scale
	return x, y, ok
}

// calculateSmall gives calculateBig's result where 64 bits are enough.
func calculateSmall(operator byte, x, y decimal) (z decimal, ok bool) {
	switch operator {
	case '*':
		z.n, ok = multiply(x.n, y.n)
		return decimal{z.n, x.scale + y.scale}, ok
	case '/':
		for ok = y.n != 0 && x.n != math.MinInt64; ok && (x.scale < y.scale || x.n%y.n != 0); x.scale++ {
			x.n, ok = multiply(x.n, 10)
		}
		if !ok {
			return z, false
		}
		return decimal{x.n / y.n, x.scale - y.scale}, true
	}
	if x, y, ok = align(x, y); !ok {
		return z, false
	}
	switch z.scale = x.scale; {
	case operator == '+':
		z.n = x.n + y.n
		return z, z.n > x.n == (y.n > 0)
	case operator == '-':
		z.n = x.n - y.n
		return z, z.n < x.n == (y.n > 0)
	case y.n == 0:
		return z, false
	}
	z.n = x.n % y.n
	return z, true
}

func exact(at *parser.Pos, v *value.Value) (*big.Rat, int) {
	r, scale, err := v.Rat()
	check(at, err)
	return r, scale
}

// fromExact rounds r to scale digits after the point, halves away from zero.
func (m *Machine) fromExact(at *parser.Pos, r *big.Rat, scale int) *value.Value {
	text := r.FloatString(scale)
	if len(text) > value.MaxDigits {
		check(at, value.ErrTooManyDigits)
	}
	return m.arena.Number(m.arena.CopyString(text))
}

func (m *Machine) calculateBig(at *parser.Pos, operator byte, a, b *value.Value) *value.Value {
	x, xScale := exact(at, a)
	y, yScale := exact(at, b)
	if y.Sign() == 0 && (operator == '/' || operator == '%') {
		check(at, errDivisionByZero)
	}
	scale := max(xScale, yScale)
	switch operator {
	case '+':
		x.Add(x, y)
	case '-':
		x.Sub(x, y)
	case '*':
		x.Mul(x, y)
		scale = xScale + yScale
	case '/':
		scale = quotientScale(x.Quo(x, y), xScale-yScale)
	case '%':
		q := new(big.Rat).Quo(x, y)
		q.SetInt(new(big.Int).Quo(q.Num(), q.Denom()))
		x.Sub(x, q.Mul(q, y))
	}
	return m.fromExact(at, x, scale)
}

// quotientScale returns the digits after the point that q needs, and at least least of them.
// If it never ends, it returns those that give quotientDigits in all.
func quotientScale(q *big.Rat, least int) int {
	if scale, ends := q.FloatPrec(); ends {
		return max(scale, least)
	}
	size := new(big.Int).Abs(q.Num())
	shift := len(q.Denom().String())
	size.Mul(size, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(shift)), nil))
	wholeDigits := len(size.Quo(size, q.Denom()).String()) - shift // negative if zeros follow the point
	return max(0, quotientDigits-wholeDigits)
}

func float(at *parser.Pos, v *value.Value) float64 {
	f, ok := v.Float64()
	if !ok {
		failf(at, "a number is too large for a double")
	}
	return f
}

// fromFloat makes a Double, or a Float if kind says so.
func (m *Machine) fromFloat(at *parser.Pos, kind value.Kind, f float64) *value.Value {
	if kind == value.Float {
		f = float64(float32(f))
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		failf(at, "the result is not a finite number")
	}
	if kind == value.Float {
		return m.arena.Float(float32(f))
	}
	return m.arena.Double(f)
}

func (m *Machine) calculateFloat(at *parser.Pos, operator byte, a, b *value.Value) *value.Value {
	x, y, kind := float(at, a), float(at, b), value.Float
	if a.Kind() == value.Double || b.Kind() == value.Double {
		kind = value.Double
	}
	switch {
	case operator == '+':
		x += y
	case operator == '-':
		x -= y
	case operator == '*':
		x *= y
	case y == 0:
		check(at, errDivisionByZero)
	case operator == '/':
		x /= y
	default:
		x = math.Mod(x, y)
	}
	return m.fromFloat(at, kind, x)
}

func (m *Machine) negate(at *parser.Pos, v *value.Value) *value.Value {
	return m.calculate(at, '*', m.number(at, "the operand", v), m.arena.Int(-1))
}

// round gives the nearest whole number, written as a float is: 3.0. An exact number keeps all its digits.
func (m *Machine) round(at *parser.Pos, v *value.Value) *value.Value {
	if v.Kind() != value.Number {
		return m.fromFloat(at, v.Kind(), math.Round(float(at, v)))
	}
	if n, scale, ok := v.Small(); ok && scale < len(powersOfTen) && -1e17 < n && n < 1e17 {
		unit := powersOfTen[scale]
		return m.arena.Decimal((n/unit+2*(n%unit)/unit)*10, 1)
	}
	r, _ := exact(at, v)
	r, _ = exact(at, m.fromExact(at, r, 0))
	return m.fromExact(at, r, 1)
}

// power is exact for an exact base and a whole exact exponent.
func (m *Machine) power(at *parser.Pos, base, exponent *value.Value) *value.Value {
	n, whole := exponent.Int64()
	if !whole || base.Kind() != value.Number || exponent.Kind() != value.Number {
		return m.fromFloat(at, value.Double, math.Pow(float(at, base), float(at, exponent)))
	}
	result := m.arena.Int(1)
	for rest := n; rest != 0; {
		if rest%2 != 0 {
			result = m.calculate(at, '*', result, base)
		}
		if rest /= 2; rest != 0 {
			base = m.calculate(at, '*', base, base)
		}
	}
	if n < 0 {
		return m.calculate(at, '/', m.arena.Int(1), result)
	}
	return result
}
