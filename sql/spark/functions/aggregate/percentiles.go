package aggregate

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

const (
	defaultAccuracy = 10_000
	// nudge moves a fraction past a rounding error, but not past the next of a billion values.
	nudge = 1e-12
)

// fractions evaluates a constant fraction, or an array of them.
func fractions(s expr.Session, v expr.Value) (all []float64, err error) {
	const what = "the percentage"
	constantly := v.Constant
	if v.Type.Kind == expr.Array {
		v, err = expr.Cast(s, v, expr.ArrayOf(doubleType))
		v = expr.Of(expr.String.Type(), "cast(%s as varchar)", v)
	} else if v.Literal == nil || !v.Type.IsNumeric() {
		v, err = expr.Implicit(s, v, expr.Double)
		v.Literal = nil
	}
	if err != nil {
		return nil, err
	}
	v.Constant = constantly
	text, err := constant(s, v, what)
	if err != nil {
		return nil, err
	}
	for part := range strings.SplitSeq(strings.Trim(text, "[]"), ", ") {
		fraction, err := strconv.ParseFloat(part, 64)
		if err != nil || math.IsNaN(fraction) || fraction < 0 || fraction > 1 {
			return nil, fmt.Errorf("%s has to be from 0 to 1, not %s", what, text)
		}
		all = append(all, fraction)
	}
	return all, nil
}

func double(f float64) expr.Value {
	return expr.Of(doubleType, "%s", strconv.FormatFloat(f, 'e', -1, 64))
}

func doubles(all []float64) expr.Value {
	values := make([]expr.Value, len(all))
	for i, f := range all {
		values[i] = double(f)
	}
	return expr.Of(expr.ArrayOf(doubleType), "[%s]", expr.Join(values))
}

// asAsked returns a list of percentiles, or its only one if the percentage was not an array.
func asAsked(list, percentage expr.Value) expr.Value {
	if percentage.Type.Kind == expr.Array {
		return list
	}
	return expr.Of(list.Type.Element(), "(%s)[1]", list)
}

func percentile(call *expr.Call) (expr.Value, error) {
	if err := call.Coerce(expr.Double, expr.Null, expr.Long); err != nil {
		return expr.Value{}, err
	}
	wanted, err := fractions(call, call.Args[1])
	switch {
	case err != nil:
		return expr.Value{}, err
	case len(call.Args) == 2:
		all := expr.Of(expr.ArrayOf(doubleType), "%s", over(call, "quantile_cont", "", call.Args[0], doubles(wanted)))
		return asAsked(all, call.Args[1]), nil
	case call.Windowed:
		return expr.Value{}, errWindowed
	}
	v, frequency := call.Args[0], call.Args[2]
	pair := expr.Of(expr.StructOf(expr.Field{Name: "v", Type: doubleType}, expr.Field{Name: "n", Type: longType}), "{v: %s, n: %s}", v, frequency)
	pairs := expr.Of(expr.ArrayOf(pair.Type), "list_sort(%s)", over(call, "list", present(v)+" and "+frequency.SQL+" <> 0", pair))
	f := rowwise.Function{Name: call.Name, Variant: fmt.Sprint(wanted), Result: expr.ArrayOf(doubleType), Start: weighted(wanted)}
	return asAsked(f.Call(call, pairs), call.Args[1]), nil
}

// weighted interpolates among sorted values that come with their frequencies.
func weighted(wanted []float64) rowwise.Start {
	return func(columns []arrow.Array) rowwise.Func {
		lists := columns[0].(*array.List)
		pairs := lists.ListValues().(*array.Struct)
		values, frequencies := rows.Fixed[float64](pairs.Field(0)), rows.Fixed[int64](pairs.Field(1))
		return func(out *rows.Builder, row *rowwise.Row) error {
			from, to := lists.ValueOffsets(row.Index)
			var total float64
			for _, n := range frequencies[from:to] {
				if total += float64(n); n < 0 {
					return fmt.Errorf("the frequency %d is negative", n)
				}
			}
			at := func(place float64) float64 {
				i := from
				for ; i < to-1 && place >= float64(frequencies[i]); i++ {
					place -= float64(frequencies[i])
				}
				return values[i]
			}
			for _, fraction := range wanted {
				place := (total - 1) * fraction
				below, above := math.Floor(place), math.Ceil(place)
				low, high := at(below), at(above)
				if low != high {
					low = (above-place)*low + (place-below)*high
				}
				out.Child(0).Float64(low)
			}
			out.EndNested()
			return nil
		}
	}
}

func withinGroup(call *expr.Call) (expr.Value, error) {
	if call.Args[0].Type.Kind == expr.Array {
		return expr.Value{}, errors.New("the percentage has to be one number; use percentile for several")
	}
	wanted, err := fractions(call, call.Args[0])
	if err != nil {
		return expr.Value{}, err
	}
	v, err := expr.Implicit(call, call.WithinGroup.Value, expr.Double)
	if err != nil {
		return expr.Value{}, err
	}
	fraction, descending := double(wanted[0]), call.WithinGroup.Descending
	switch continuous := call.Name == "percentile_cont"; {
	case continuous && descending:
		return expr.Of(doubleType, "(0 - %s)", over(call, "quantile_cont", "", expr.Of(doubleType, "(0 - %s)", v), fraction)), nil
	case continuous:
		return expr.Of(doubleType, "%s", over(call, "quantile_cont", "", v, fraction)), nil
	case call.Windowed:
		return expr.Value{}, errWindowed
	}
	order := "asc"
	if descending {
		order = "desc"
	}
	// Spark 3.3 takes the value before the interpolated one, which is not the standard's choice.
	return expr.Of(doubleType, "list_sort(%s, '%s')[cast(floor((%s - 1) * %s) as bigint) + 1]", gather(call, v), order, over(call, "count", "", v), fraction), nil
}

// approximatePercentile is exact, as Spark's is below half as many values as the accuracy.
func approximatePercentile(call *expr.Call) (expr.Value, error) {
	v, accuracy := call.Args[0], int64(defaultAccuracy)
	wanted, err := fractions(call, call.Args[1])
	if err == nil && len(call.Args) > 2 {
		accuracy, err = positiveInt(call, call.Args[2], "the accuracy")
	}
	if kind := v.Type.Kind; err == nil && !v.Type.IsNumeric() && (kind < expr.Date || kind > expr.DayTimeInterval) {
		v, err = expr.Implicit(call, v, expr.Double)
	}
	if err != nil {
		return expr.Value{}, err
	}
	// Spark's rank is ceil(fraction * n) in doubles, so 0.07 of 100 is the 8th
	// value. DuckDB's is n - floor(n - fraction * n), the 7th; so ask for both.
	n, slack := over(call, "count", "", v), 1/float64(accuracy)
	var candidates []float64
	picks := make([]expr.Value, len(wanted))
	for i, fraction := range wanted {
		if fraction <= slack {
			fraction = 0
		} else if fraction >= 1-slack {
			fraction = 1
		}
		candidates = append(candidates, fraction, min(fraction+nudge, 1))
		picks[i] = expr.Of(longType, "%[1]d + cast(ceil(%[2]s * %[3]s) > %[3]s - floor(%[3]s - %[2]s * %[3]s) as bigint)", 2*i+1, double(fraction), n)
	}
	all := expr.Of(expr.ArrayOf(v.Type), "list_select(%s, [%s])", over(call, "quantile_disc", "", v, doubles(candidates)), expr.Join(picks))
	return asAsked(all, call.Args[1]), nil
}
