package number

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// ofDoubles calls f with the first and the last argument.
func ofDoubles(call *expr.Call, f func(first, last float64) float64, arguments ...expr.Value) expr.Value {
	return rowwise.Function{Name: call.Name, Result: doubleType, Start: func(columns []arrow.Array) rowwise.Func {
		first, last := rows.Fixed[float64](columns[0]), rows.Fixed[float64](columns[len(columns)-1])
		return func(out *rows.Builder, row *rowwise.Row) error {
			out.Float64(f(first[row.Index], last[row.Index]))
			return nil
		}
	}}.Call(call, arguments...)
}

func inGo(f func(float64) float64) translate {
	return func(call *expr.Call) (expr.Value, error) {
		return ofDoubles(call, func(x, _ float64) float64 { return f(x) }, call.Args...), nil
	}
}

func power(call *expr.Call) (expr.Value, error) {
	format := "pow(%s, %s)"
	if exponent := call.Args[1]; exponent.Literal == nil || !exponent.Type.IsNumeric() {
		format = "(case when abs(%[1]s) = 1 and not isfinite(%[2]s) then cast('nan' as double) else pow(%[1]s, %[2]s) end)" // C says 1.
	}
	if err := call.Coerce(expr.Double); err != nil {
		return expr.Value{}, err
	}
	return expr.Native(doubleType, format)(call)
}

// logarithm is NULL for a number that is not positive. To DuckDB, NaN is positive.
func logarithm(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 2 {
		return expr.Native(doubleType, "(case when %[1]s > 0 and %[2]s > 0 then ln(%[2]s) / ln(%[1]s) end)")(call)
	}
	return expr.Native(doubleType, "(case when %[1]s > 0 then ln(%[1]s) end)")(call)
}

func logOnePlus(call *expr.Call) (_ expr.Value, err error) {
	if call.Args[0], err = expr.Native(doubleType, "(case when %[1]s > -1 then %[1]s end)")(call); err != nil {
		return expr.Value{}, err
	}
	return inGo(math.Log1p)(call)
}

func hypot(call *expr.Call) (expr.Value, error) {
	return ofDoubles(call, func(x, y float64) float64 {
		// math.Hypot scales first, and so misses whole results.
		if squares := x*x + y*y; 1e-290 < squares && squares <= math.MaxFloat64 {
			return math.Sqrt(squares)
		}
		return math.Hypot(x, y)
	}, call.Args...), nil
}

// asinh and acosh are the textbook formulas, whose loss of digits is part of Spark's answer.
func asinh(x float64) float64 {
	if math.IsInf(x, -1) {
		return x
	}
	return math.Log(x + math.Sqrt(float64(x*x)+1))
}

func acosh(x float64) float64 { return math.Log(x + math.Sqrt(float64(x*x)-1)) }
