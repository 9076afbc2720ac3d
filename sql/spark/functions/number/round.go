package number

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

var errScale = errors.New("the number of decimals has to be a constant of type int")

// scaleOf returns the number of decimals that a call asks for, or false for NULL.
func scaleOf(call *expr.Call) (scale int, ok bool, err error) {
	if len(call.Args) == 1 {
		return 0, true, nil
	}
	v := call.Args[1]
	if !v.Constant || v.Type.Kind != expr.Int {
		return 0, false, errScale
	}
	digits := v.Literal
	if digits == nil {
		if digits, err = call.Fold(v); digits == nil {
			return 0, false, err
		}
	}
	scale, err = strconv.Atoi(*digits)
	return max(min(scale, 400), -400), true, err // No double has digits further out.
}

// roundedType leaves room for a carry.
func roundedType(t expr.Type, scale int) expr.Type {
	whole, kept := t.Precision-t.Scale+1, max(min(t.Scale, scale), 0)
	return expr.DecimalOf(min(max(whole, 1-scale)+kept, rows.MaxPrecision), kept)
}

func round(call *expr.Call) (expr.Value, error) {
	x, err := numeric(call, call.Args[0])
	if err != nil {
		return x, err
	}
	scale, ok, err := scaleOf(call)
	result, function, toEven := x.Type, "round", call.Name == "bround"
	if toEven {
		function = "round_even"
	}
	if x.Type.Kind == expr.Decimal {
		result = roundedType(x.Type, scale)
	}
	switch {
	case !ok:
		return expr.NullOf(result), err
	case x.Type.Kind == expr.Decimal:
		return expr.Of(result, "cast(%s(%s, %d) as %s)", function, withRoom(x, scale), scale, result.DuckDB()), nil
	case x.Type.IsIntegral():
		return expr.Of(result, "%s(%s, %d)", function, x, min(scale, 0)), nil
	case scale == 0: // Adding zero drops the sign of -0.
		return expr.Of(result, "cast(%s(cast(%s as double), 0) + 0e0 as %s)", function, x, result.DuckDB()), nil
	}
	rounded := rowwise.Function{Name: call.Name, Variant: strconv.Itoa(scale), Result: doubleType, Start: func(columns []arrow.Array) rowwise.Func {
		values := rows.Fixed[float64](columns[0])
		return func(out *rows.Builder, row *rowwise.Row) error {
			out.Float64(roundDouble(values[row.Index], scale, toEven))
			return nil
		}
	}}.Call(call, expr.Of(doubleType, "%s", x))
	return expr.Cast(call, rounded, result)
}

// withRoom widens a decimal for a negative scale: DuckDB rounds to 0 where the carry does not fit.
func withRoom(x expr.Value, scale int) expr.Value {
	if scale >= 0 {
		return x
	}
	wide := expr.DecimalOf(min(roundedType(x.Type, scale).Precision+x.Type.Scale, rows.MaxPrecision), x.Type.Scale)
	return expr.Of(wide, "cast(%s as %s)", x, wide.DuckDB())
}

// roundDouble rounds the shortest decimal text of x, so that 1.005 is a tie although the double lies below it.
func roundDouble(x float64, scale int, toEven bool) float64 {
	if 0 <= scale && scale <= 22 { // The power of ten is exact.
		unit := math.Pow10(scale)
		scaled := float64(x * unit)
		if whole := math.Round(scaled); math.Abs(scaled) < 1e12 && math.Abs(scaled-whole) < 0.499 {
			return whole/unit + 0
		}
	}
	if !isFinite(x) {
		return x
	}
	return roundText(x, scale, toEven)
}

func roundText(x float64, scale int, toEven bool) float64 {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], math.Abs(x), 'e', -1, 64)
	mantissa, exponentText, _ := bytes.Cut(text, []byte("e"))
	exponent, _ := strconv.Atoi(string(exponentText))
	var digits, dropped int64
	for _, c := range mantissa {
		if c != '.' {
			digits, dropped = digits*10+int64(c-'0'), dropped+1
		}
	}
	if dropped -= int64(exponent + 1 + scale); dropped <= 0 {
		return x + 0
	}
	unit := int64(math.Pow10(int(min(dropped, 18))))
	kept, twiceRest := digits/unit, digits%unit*2
	if twiceRest > unit || twiceRest == unit && (!toEven || kept%2 == 1) {
		kept++
	}
	text = strconv.AppendInt(append(strconv.AppendInt(buffer[:0], kept, 10), 'e'), int64(-scale), 10)
	rounded, _ := strconv.ParseFloat(string(text), 64) // Too large a number is infinite, as in Java.
	return math.Copysign(rounded, x) + 0
}

func ceilOrFloor(call *expr.Call) (expr.Value, error) {
	function := "ceil"
	if call.Name == "floor" {
		function = "floor"
	}
	if len(call.Args) == 2 {
		return toScale(call, function == "ceil")
	}
	x, err := numeric(call, call.Args[0])
	switch {
	case err != nil || x.Type.Kind == expr.Decimal && x.Type.Scale == 0:
		return expr.Of(x.Type, "%s", x), err
	case x.Type.Kind == expr.Decimal:
		result := roundedType(x.Type, 0)
		return expr.Of(result, "cast(%s(%s) as %s)", function, x, result.DuckDB()), nil
	case x.Type.IsIntegral():
		return expr.Of(longType, "cast(%s as bigint)", x), nil
	default:
		return expr.Cast(call, expr.Of(x.Type, "%s(%s)", function, x), longType)
	}
}

// toScale rounds to the nearest, and steps one unit if that went the wrong way.
func toScale(call *expr.Call, up bool) (expr.Value, error) {
	x, err := expr.Implicit(call, call.Args[0], expr.Decimal)
	if err != nil {
		return x, err
	}
	scale, ok, err := scaleOf(call)
	if !ok {
		return x, errors.Join(errScale, err)
	}
	scale = min(scale, x.Type.Scale)
	result, unit := roundedType(x.Type, scale), "1"+strings.Repeat("0", max(-scale, 0))
	if scale > 0 {
		unit = "0." + strings.Repeat("0", scale-1) + "1"
	}
	format := "cast(%[2]s - case when %[2]s > %[1]s then cast('%[3]s' as %[4]s) else 0 end as %[4]s)"
	if up {
		format = "cast(%[2]s + case when %[2]s < %[1]s then cast('%[3]s' as %[4]s) else 0 end as %[4]s)"
	}
	return expr.Let(call, withRoom(x, scale), func(x expr.Value) expr.Value {
		return expr.Of(result, format, x, expr.Of(result, "round(%s, %d)", x, scale), unit, result.DuckDB())
	}), nil
}
