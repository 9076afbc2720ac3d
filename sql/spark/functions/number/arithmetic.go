package number

import (
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func isOrderedInterval(t expr.Type) bool {
	return t.Kind == expr.YearMonthInterval || t.Kind == expr.DayTimeInterval
}

// magnitude returns a number, or an interval's months or microseconds, as a double.
func magnitude(s expr.Session, v expr.Value) (expr.Value, error) {
	switch v.Type.Kind {
	case expr.YearMonthInterval:
		return expr.Let(s, v, func(v expr.Value) expr.Value {
			return expr.Of(doubleType, "cast(year(%[1]s) * 12 + month(%[1]s) as double)", v)
		}), nil
	case expr.DayTimeInterval:
		return expr.Of(doubleType, "cast(epoch_us(%s) as double)", v), nil
	default:
		return expr.Implicit(s, v, expr.Double)
	}
}

func abs(call *expr.Call) (expr.Value, error) {
	if t := call.Args[0].Type; isOrderedInterval(t) {
		return expr.Native(t, "greatest(%[1]s, -%[1]s)")(call)
	}
	x, err := numeric(call, call.Args[0])
	return expr.Of(x.Type, "abs(%s)", x), err
}

func sign(call *expr.Call) (_ expr.Value, err error) {
	if call.Args[0], err = magnitude(call, call.Args[0]); err != nil {
		return expr.Value{}, err
	}
	return expr.Native(doubleType, "(case when %[1]s = 0 or isnan(%[1]s) then %[1]s else sign(%[1]s) end)")(call)
}

func mod(call *expr.Call) (expr.Value, error) {
	return expr.Operator(call, "%", call.Args[0], call.Args[1])
}

func positiveMod(call *expr.Call) (expr.Value, error) {
	var err error
	result := expr.Let(call, call.Args[1], func(divisor expr.Value) expr.Value {
		var remainder expr.Value
		if remainder, err = expr.Operator(call, "%", call.Args[0], divisor); err != nil {
			return divisor
		}
		format := "(case when %[1]s < 0 then (%[1]s + %[2]s) %% %[2]s else %[1]s end)"
		if remainder.Type.Kind == expr.Decimal {
			format = "try_cast(case when %[1]s < 0 and %[2]s > 0 then %[1]s + %[2]s else %[1]s end as " + remainder.Type.DuckDB() + ")"
		} else if divisor, err = expr.Cast(call, divisor, remainder.Type); err != nil {
			return divisor
		}
		return expr.Let(call, remainder, func(remainder expr.Value) expr.Value { return expr.Of(remainder.Type, format, remainder, divisor) })
	})
	return result, err
}

func widthBucket(call *expr.Call) (_ expr.Value, err error) {
	first := call.Args[0].Type
	for i, v := range call.Args[:3] {
		if (isOrderedInterval(first) || isOrderedInterval(v.Type)) && v.Type.Kind != first.Kind {
			return v, errors.New("the value and its bounds have to be three numbers, or three intervals of one kind")
		}
		if call.Args[i], err = magnitude(call, v); err != nil {
			return v, err
		}
	}
	return rowwise.Function{Name: call.Name, Result: longType, Start: func(columns []arrow.Array) rowwise.Func {
		values, firsts, lasts := rows.Fixed[float64](columns[0]), rows.Fixed[float64](columns[1]), rows.Fixed[float64](columns[2])
		counts := rows.Fixed[int64](columns[3])
		return func(out *rows.Builder, row *rowwise.Row) error {
			x, first, last, count := values[row.Index], firsts[row.Index], lasts[row.Index], counts[row.Index]
			if first > last {
				x, first, last = -x, -first, -last
			}
			place := float64(count) * (x - first) / (last - first)
			switch {
			case count <= 0 || count == math.MaxInt64 || math.IsNaN(x) || first == last || !isFinite(first) || !isFinite(last):
				out.Null()
			case x < first:
				out.Int64(0)
			case x >= last:
				out.Int64(count + 1)
			case place < math.MaxInt64:
				out.Int64(int64(place) + 1)
			default:
				return errors.New("the bounds are too far apart")
			}
			return nil
		}
	}}.Call(call, call.Args...), nil
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func random(sql string) translate {
	return func(call *expr.Call) (expr.Value, error) {
		if len(call.Args) > 0 {
			return expr.Value{}, errors.New("a seed is not supported, as Spark's sequence depends on how it splits the rows; leave it out, or use hash(…) for a repeatable order")
		}
		return expr.Value{SQL: sql, Type: doubleType, Volatile: true}, nil
	}
}
