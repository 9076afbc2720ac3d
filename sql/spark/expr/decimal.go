package expr

import (
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

const (
	// leastScale is the scale that a result keeps when it has too many digits.
	leastScale = 6
	// digits64 is where DuckDB caps a product of two 64-bit decimals.
	digits64 = 18
)

func isExact(t Type) bool { return t.IsIntegral() || t.Kind == Decimal }

func wholeDigitsOf(t Type) int { return t.Precision - t.Scale }

// asDecimal returns the decimal type that stands for a numeric one.
func asDecimal(t Type) Type {
	if t.Kind == Decimal {
		return t
	}
	size := [...][2]int{Byte: {3, 0}, Short: {5, 0}, Int: {10, 0}, Long: {20, 0}, Float: {14, 7}, Double: {30, 15}}[t.Kind]
	return DecimalOf(size[0], size[1])
}

func boundedDecimal(precision, scale int) Type {
	return DecimalOf(min(precision, rows.MaxPrecision), min(scale, rows.MaxPrecision))
}

func widerDecimal(a, b Type) Type {
	scale := max(a.Scale, b.Scale)
	return boundedDecimal(max(wholeDigitsOf(a), wholeDigitsOf(b))+scale, scale)
}

// adjustedDecimal gives up digits after the point to keep those before it.
func adjustedDecimal(whole, scale int) Type {
	if whole+scale <= rows.MaxPrecision {
		return DecimalOf(whole+scale, scale)
	}
	return DecimalOf(rows.MaxPrecision, max(rows.MaxPrecision-whole, min(scale, leastScale)))
}

// literalTypes returns the operands' types. Beside a decimal, a whole literal is a decimal of just its digits.
func literalTypes(left, right Value) (Type, Type) {
	narrow := func(v Value, other Type) Type {
		if other.Kind == Decimal && v.Literal != nil && !v.Converted && v.Type.IsIntegral() && v.Type.Kind != Byte {
			return DecimalOf(len(strings.TrimPrefix(*v.Literal, "-")), 0)
		}
		return v.Type
	}
	return narrow(left, right.Type), narrow(right, left.Type)
}

func decimalArithmetic(s Session, op string, left, right Value) Value {
	x, y := literalTypes(left, right)
	if x.Kind == Null {
		x = y
	} else if y.Kind == Null {
		y = x
	}
	x, y = asDecimal(x), asDecimal(y)
	a, b, common := exactly(left, x), exactly(right, y), widerDecimal(x, y)
	if op == "+" || op == "-" {
		result := adjustedDecimal(max(wholeDigitsOf(x), wholeDigitsOf(y))+1, common.Scale)
		return Of(result, "(%s %s %s)", within(a, result), op, within(b, result))
	}
	a, b = within(a, common), within(b, common)
	switch op {
	case "*":
		return multiply(s, a, b, adjustedDecimal(wholeDigitsOf(x)+wholeDigitsOf(y)+1, x.Scale+y.Scale))
	case "/":
		return Divide(s, a, b, adjustedDecimal(wholeDigitsOf(x)+y.Scale, max(leastScale, x.Scale+y.Precision+1)))
	}
	// Where the widths of both operands leave it no room, DuckDB takes the remainder of doubles.
	a, b = native(a, common), native(b, common)
	remainder := func(a Value) Value { return Of(common, "(%s %% %s)", a, nullIfZero(s, b)) }
	if op == "%" {
		return native(remainder(a), adjustedDecimal(min(wholeDigitsOf(x), wholeDigitsOf(y)), common.Scale))
	}
	multiple := Let(s, a, func(a Value) Value { return Of(common, "(%s - %s)", a, remainder(a)) })
	return convert(s, Divide(s, multiple, b, DecimalOf(rows.MaxPrecision, 0)), Long.Type())
}

// exactly returns a NULL, whole number or decimal in the type t, which holds it.
func exactly(v Value, t Type) Value {
	if v.Type.Kind == Decimal {
		return v
	}
	return native(v, t)
}

// within rounds v to t's scale and makes it NULL if t has no room for it, as Spark does to an operand.
func within(v Value, t Type) Value {
	if v.Type.Scale <= t.Scale && wholeDigitsOf(v.Type) <= wholeDigitsOf(t) {
		return v
	}
	scale := min(v.Type.Scale, t.Scale)
	return nativeOrNull(v, DecimalOf(max(wholeDigitsOf(t)+scale, 1), scale))
}

func multiply(s Session, a, b Value, result Type) Value {
	if result.Scale < a.Type.Scale+b.Type.Scale {
		return scaled(s, "multiply", a, b, result)
	}
	wide := a.Type.Precision+b.Type.Precision > digits64
	if wide && !a.wide && !b.wide {
		a = native(a, DecimalOf(max(a.Type.Precision, digits64+1), a.Type.Scale))
	}
	product := Of(result, "(%s * %s)", a, b)
	product.wide = wide
	return product
}

// Divide returns a/b, both decimals or whole numbers, rounded half up to the
// decimal type result. It is NULL if b is zero or the quotient does not fit.
func Divide(s Session, a, b Value, result Type) Value { return scaled(s, "divide", a, b, result) }
