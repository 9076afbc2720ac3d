package aggregate

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// errWindowed is for what is worked out from a list of all values, which a window would make anew for each row.
var errWindowed = errors.New("it is not available with OVER; work it out with GROUP BY and join the result")

func statistic(name string) translate {
	return func(call *expr.Call) (expr.Value, error) {
		err := call.Coerce(expr.Double)
		return expr.Of(doubleType, "%s", over(call, name, "", call.Args...)), err
	}
}

// correlation is NULL where a side does not vary. DuckDB's is NaN.
func correlation(call *expr.Call) (expr.Value, error) {
	err := call.Coerce(expr.Double)
	of := func(name string) string { return over(call, name, "", call.Args...) }
	return expr.Of(doubleType, "(case when %s <> 0 and %s <> 0 then %s end)", of("regr_sxx"), of("regr_syy"), of("corr")), err
}

// determination swaps its arguments: Spark 3.3 gives NULL for a constant y and 1 for a constant x, and DuckDB the reverse.
func determination(call *expr.Call) (expr.Value, error) {
	err := call.Coerce(expr.Double)
	return expr.Of(doubleType, "%s", over(call, "regr_r2", "", call.Args[1], call.Args[0])), err
}

// numbers casts the arguments that are not numbers to double.
func numbers(call *expr.Call) (err error) {
	for i, argument := range call.Args {
		if !argument.Type.IsNumeric() && err == nil {
			call.Args[i], err = expr.Implicit(call, argument, expr.Double)
		}
	}
	return err
}

func pairCount(call *expr.Call) (expr.Value, error) {
	if err := numbers(call); err != nil {
		return expr.Value{}, err
	}
	return count(call)
}

func pairAverage(call *expr.Call) (expr.Value, error) {
	if err := numbers(call); err != nil {
		return expr.Value{}, err
	}
	v, other := call.Args[0], call.Args[1]
	if call.Name == "regr_avgx" {
		v, other = other, v
	}
	call.Args[0] = expr.Of(v.Type, "(case when %s then %s end)", present(other), v)
	return average(call)
}

// shape gathers the values because DuckDB's own skewness and kurtosis add up
// powers, which loses all digits when the mean is large beside the spread.
func shape(call *expr.Call) (expr.Value, error) {
	if call.Windowed {
		return expr.Value{}, errWindowed
	}
	if err := call.Coerce(expr.Double); err != nil {
		return expr.Value{}, err
	}
	isSkewness := call.Name == "skewness"
	start := func(columns []arrow.Array) rowwise.Func {
		lists := columns[0].(*array.List)
		values := rows.Fixed[float64](lists.ListValues())
		return func(out *rows.Builder, row *rowwise.Row) error {
			from, to := lists.ValueOffsets(row.Index)
			n := float64(to - from)
			switch m2, m3, m4 := centralMoments(values[from:to]); {
			case m2 == 0:
				out.Null()
			case isSkewness:
				out.Float64(math.Sqrt(n) * m3 / math.Sqrt(m2*m2*m2))
			default:
				out.Float64(n*m4/(m2*m2) - 3)
			}
			return nil
		}
	}
	return rowwise.Function{Name: call.Name, Result: doubleType, Start: start}.Call(call, gather(call, call.Args[0])), nil
}

// centralMoments returns the sums of the powers of the distances from the mean, in one stable pass.
func centralMoments(values []float64) (m2, m3, m4 float64) {
	var mean float64
	for i, v := range values {
		delta := v - mean
		share := delta / float64(i+1)
		delta2, share2 := delta*delta, share*share
		mean += share
		m2 += delta * (delta - share)
		m3 = m3 - 3*share*m2 + delta*(delta2-share2)
		m4 = m4 - 4*share*m3 - 6*share2*m2 + delta*(delta*delta2-share*share2)
	}
	return m2, m3, m4
}
