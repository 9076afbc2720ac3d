package aggregate

import (
	"fmt"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/collection"
)

const (
	// sumDigits and meanDigits are what a decimal gains in a sum and in an average.
	sumDigits, meanDigits = 10, 4
	// doubleDigits is the widest average that Spark works out in doubles.
	doubleDigits = 15
	// countDigits is the exponent of the greatest power of ten that is a bigint.
	countDigits = 18
)

func count(call *expr.Call) (expr.Value, error) {
	if !call.Distinct {
		if len(call.Args) == 1 && call.Args[0].Literal == nil {
			return expr.Of(longType, "%s", over(call, "count", "", call.Args[0])), nil
		}
		var nullable []expr.Value
		for _, argument := range call.Args {
			if argument.Literal == nil {
				nullable = append(nullable, argument)
			}
		}
		return expr.Of(longType, "%s", call.Over("count(*)", present(nullable...))), nil
	}
	for _, argument := range call.Args {
		if err := collection.Orderable(argument.Type); err != nil {
			return expr.Value{}, err
		}
	}
	if len(call.Args) == 1 {
		return expr.Of(longType, "%s", over(call, "count", "", call.Args[0])), nil
	}
	return expr.Of(longType, "%s", call.Over("count(distinct row("+expr.Join(call.Args)+"))", present(call.Args...))), nil
}

func countIf(call *expr.Call) (expr.Value, error) {
	if err := call.Coerce(expr.Boolean); err != nil {
		return expr.Value{}, err
	}
	return expr.Of(longType, "%s", over(call, "count", "", expr.Of(call.Args[0].Type, "nullif(%s, false)", call.Args[0]))), nil
}

// summand returns the argument of a sum or an average as a number or an interval.
func summand(s expr.Session, v expr.Value) (expr.Value, error) {
	switch kind := v.Type.Kind; {
	case kind == expr.Null || kind == expr.Float || kind == expr.String || kind == expr.Timestamp:
		return expr.Cast(s, v, doubleType)
	case v.Type.IsNumeric() || kind == expr.YearMonthInterval || kind == expr.DayTimeInterval:
		return v, nil
	}
	return v, fmt.Errorf("a number or an interval is needed, not %s", v.Type)
}

func sum(call *expr.Call) (expr.Value, error) {
	v, err := summand(call, call.Args[0])
	if err != nil {
		return expr.Value{}, err
	}
	cast := "cast"
	if call.Name == "try_sum" {
		cast = "try_cast"
	}
	switch {
	case v.Type.IsIntegral():
		return expr.Of(longType, "%s(%s as bigint)", cast, over(call, "sum", "", v)), nil
	case v.Type.IsInterval():
		size := "bigint"
		if v.Type.Kind == expr.YearMonthInterval {
			size = "integer"
		}
		return expr.IntervalOf(v.Type, expr.Of(longType, "%s(%s as %s)", cast, over(call, "sum", "", expr.IntervalSize(call, v)), size)), nil
	case v.Type.Kind == expr.Decimal:
		return decimalSum(call, v), nil
	}
	return expr.Of(doubleType, "%s", over(call, "sum", "", v)), nil
}

// decimalSum fails past 38 digits, where Spark gives NULL.
func decimalSum(call *expr.Call, v expr.Value) expr.Value {
	t := expr.DecimalOf(min(v.Type.Precision+sumDigits, rows.MaxPrecision), v.Type.Scale)
	return expr.Of(t, "%s", over(call, "sum", "", v))
}

func average(call *expr.Call) (expr.Value, error) {
	v, err := summand(call, call.Args[0])
	switch {
	case err != nil:
		return expr.Value{}, err
	case v.Type.Kind == expr.Decimal:
		return decimalAverage(call, v)
	case !v.Type.IsInterval():
		return expr.Of(doubleType, "%s", over(call, "avg", "", v)), nil
	}
	count := expr.IntervalSize(call, v)
	whole := expr.DecimalOf(rows.MaxPrecision, 0)
	mean := expr.Divide(call, expr.Of(whole, "cast(%s as %s)", over(call, "sum", "", count), whole), decimalCount(call, count), whole)
	t := expr.Type{Kind: v.Type.Kind, From: "day", To: "second"}
	if t.Kind == expr.YearMonthInterval {
		t.From, t.To = "year", "month"
	}
	return expr.IntervalOf(t, mean), nil
}

// decimalCount counts values in the type that Spark gives a bigint among decimals.
func decimalCount(call *expr.Call, v expr.Value) expr.Value {
	return expr.Of(expr.DecimalOf(20, 0), "cast(%s as decimal(20,0))", over(call, "count", "", v))
}

// decimalAverage takes Spark's steps, because each of them rounds.
func decimalAverage(call *expr.Call, v expr.Value) (expr.Value, error) {
	t := expr.DecimalOf(min(v.Type.Precision+meanDigits, rows.MaxPrecision), min(v.Type.Scale+meanDigits, rows.MaxPrecision))
	total := decimalSum(call, v)
	if t.Precision <= doubleDigits && call.Name != "try_avg" {
		unit := "1" + strings.Repeat("0", v.Type.Scale)
		return expr.Cast(call, expr.Of(doubleType, "(cast(%[1]s * %[2]s as double) / nullif(%[3]s, 0) / %[2]s)", total, unit, over(call, "count", "", v)), t)
	}
	mean, err := expr.Operator(call, "/", total, decimalCount(call, v))
	if err != nil {
		return expr.Value{}, err
	}
	rounded, err := expr.Cast(call, mean, t)
	spare := min(mean.Type.Scale-t.Scale, countDigits)
	if err != nil || spare <= 0 {
		return rounded, err
	}
	// A mean of n values is a half or 1/2n away from one. So below this count the first rounding
	// cannot change the second, and one does for both, without DuckDB's slow 128-bit division.
	n := over(call, "count", "", v)
	once := expr.Divide(call, total, expr.Of(longType, "%s", n), t)
	return expr.Of(t, "(case when %s < 1%s then %s else %s end)", n, strings.Repeat("0", spare), once, rounded), nil
}

func logical(name string) translate {
	return func(call *expr.Call) (expr.Value, error) {
		err := call.Coerce(expr.Boolean)
		return expr.Of(expr.Boolean.Type(), "%s", over(call, name, "", call.Args[0])), err
	}
}

func bitwise(call *expr.Call) (expr.Value, error) {
	v := call.Args[0]
	if v.Type.Kind == expr.Null {
		v = expr.NullOf(intType)
	}
	if !v.Type.IsIntegral() {
		return expr.Value{}, fmt.Errorf("a whole number is needed, not %s", v.Type)
	}
	return expr.Of(v.Type, "%s", over(call, call.Name, "", v)), nil
}
