// Package aggregate translates Spark's aggregate and window functions.
package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

var (
	intType    = expr.Int.Type()
	longType   = expr.Long.Type()
	doubleType = expr.Double.Type()
)

type translate = func(call *expr.Call) (expr.Value, error)

// Library holds the functions of this package.
var Library = library()

func library() expr.Library {
	all, class := expr.Library{}, expr.Aggregate
	// add declares functions that share their code, which may look at the name.
	add := func(names string, least, most int, f translate) {
		for name := range strings.FieldsSeq(names) {
			all[name] = expr.Function{Class: class, Min: least, Max: most, Translate: checked(f)}
		}
	}
	add("count", 0, -1, count)
	add("count_if", 1, 1, countIf)
	add("sum try_sum", 1, 1, sum)
	add("avg mean try_avg", 1, 1, average)
	add("min max", 1, 1, extreme)
	add("min_by max_by", 2, 2, extremeBy)
	add("first first_value last last_value", 1, 2, firstOrLast)
	add("collect_list array_agg", 1, 1, collectList)
	add("collect_set", 1, 1, collectSet)
	add("bool_and every", 1, 1, logical("bool_and"))
	add("bool_or any some", 1, 1, logical("bool_or"))
	add("bit_and bit_or bit_xor", 1, 1, bitwise)

	add("stddev std stddev_samp", 1, 1, statistic("stddev_samp"))
	add("stddev_pop", 1, 1, statistic("stddev_pop"))
	add("variance var_samp", 1, 1, statistic("var_samp"))
	add("var_pop", 1, 1, statistic("var_pop"))
	add("covar_pop", 2, 2, statistic("covar_pop"))
	add("covar_samp", 2, 2, statistic("covar_samp"))
	add("corr", 2, 2, correlation)
	add("regr_r2", 2, 2, determination)
	add("regr_count", 2, 2, pairCount)
	add("regr_avgx regr_avgy", 2, 2, pairAverage)
	add("skewness kurtosis", 1, 1, shape)
	add("percentile", 2, 3, percentile)
	add("percentile_cont percentile_disc", 1, 1, withinGroup)
	add("percentile_approx approx_percentile", 2, 3, approximatePercentile)
	add("approx_count_distinct", 1, 2, approximateCount)
	add("histogram_numeric", 2, 2, refuse("Spark's estimate is not available; group by width_bucket(…) instead"))
	add("count_min_sketch", 4, 4, refuse("Spark's sketches are not available; use count with group by"))

	class = expr.Window
	add("row_number rank dense_rank", 0, 0, ranking(intType))
	add("percent_rank cume_dist", 0, 0, ranking(doubleType))
	add("ntile", 1, 1, ntile)
	add("lag lead", 1, 3, neighbour)
	add("nth_value", 2, 2, nthValue)
	return all
}

var (
	canIgnoreNulls = []string{"first", "first_value", "last", "last_value", "lag", "lead", "nth_value"}
	needOrder      = []string{"percentile_cont", "percentile_disc"}
)

// checked refuses the clauses that a function does not take.
func checked(f translate) translate {
	return func(call *expr.Call) (expr.Value, error) {
		switch ordered := slices.Contains(needOrder, call.Name); {
		case len(call.Lambdas) > 0:
			return expr.Value{}, errors.New("an argument cannot be a lambda")
		case call.IgnoreNulls && !slices.Contains(canIgnoreNulls, call.Name):
			return expr.Value{}, errors.New("it does not take IGNORE NULLS")
		case call.Distinct && call.Windowed:
			return expr.Value{}, errors.New("DISTINCT cannot be used with OVER")
		case ordered && call.WithinGroup == nil:
			return expr.Value{}, errors.New("it needs WITHIN GROUP (ORDER BY …)")
		case !ordered && call.WithinGroup != nil:
			return expr.Value{}, errors.New("it does not take WITHIN GROUP")
		}
		return f(call)
	}
}

func refuse(message string) translate {
	return func(*expr.Call) (expr.Value, error) { return expr.Value{}, errors.New(message) }
}

// over calls one of DuckDB's aggregates, as the user's clauses say, on the rows that meet condition.
func over(call *expr.Call, name, condition string, arguments ...expr.Value) string {
	if call.Distinct {
		return call.Over(name+"(distinct "+expr.Join(arguments)+")", condition)
	}
	return call.Over(name+"("+expr.Join(arguments)+")", condition)
}

// present returns the condition that none of values is NULL.
func present(values ...expr.Value) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = v.SQL + " is not null"
	}
	return strings.Join(parts, " and ")
}

// constant returns the text of a value that has to be the same in every row.
func constant(s expr.Session, v expr.Value, what string) (string, error) {
	text, err := expr.ConstantText(s, v, what)
	if err != nil {
		return "", err
	}
	if text == nil {
		return "", fmt.Errorf("%s has to be a constant other than NULL", what)
	}
	return *text, nil
}

func constantInt(s expr.Session, v expr.Value, what string) (int64, error) {
	text, err := constant(s, v, what)
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s has to be an int, not %s", what, text)
	}
	return n, nil
}

func positiveInt(s expr.Session, v expr.Value, what string) (int64, error) {
	n, err := constantInt(s, v, what)
	if err == nil && n < 1 {
		err = fmt.Errorf("%s has to be 1 or more, not %d", what, n)
	}
	return n, err
}
