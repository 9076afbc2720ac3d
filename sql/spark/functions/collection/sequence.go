package collection

import (
	"errors"
	"fmt"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

// shortestMonth is in microseconds. Counting steps by it errs on the side of too many.
const shortestMonth = 28 * rows.MicrosPerDay

func sequence(call *expr.Call) (expr.Value, error) {
	values := call.Args
	hasInterval := len(values) > 2 && values[2].Type.IsInterval()
	if hasInterval {
		values = values[:2]
	}
	values, t, err := unify(call, values)
	switch isTime := t.Kind == expr.Date || t.Kind == expr.Timestamp; {
	case err != nil:
		return expr.Value{}, err
	case isTime && len(values) == 2:
		return timeSequence(call, values[0], values[1])
	case !t.IsIntegral() || hasInterval:
		return expr.Value{}, errors.New("the arguments have to be whole numbers, or two dates or timestamps and an interval")
	}
	return let2(call, values[0], values[1], func(start, stop expr.Value) expr.Value {
		step := direction(start, stop)
		if len(values) > 2 {
			step = values[2]
		}
		return expr.Let(call, step, func(step expr.Value) expr.Value {
			span := expr.Of(longType, "(cast(%s as hugeint) - %s)", stop, start)
			nonzero := expr.Of(longType, "if(%[1]s = 0, 1, %[1]s)", step)
			return expr.Of(expr.ArrayOf(t), "generate_series(%s, %s, %s)", start, stop, bounded(call, span, step, nonzero))
		})
	}), nil
}

func direction(start, stop expr.Value) expr.Value {
	return expr.Of(intType, "if(%s <= %s, 1, -1)", start, stop)
}

// bounded returns v, unless steps of this stride never cover span or are too many. It has to guard
// an argument of generate_series: around the call, DuckDB would fold constants before it checks.
func bounded(call *expr.Call, span, stride, v expr.Value) expr.Value {
	return expr.Of(v.Type, "(case when %[1]s <> 0 and sign(%[1]s) <> sign(%[2]s) then %[3]s when %[1]s <> 0 and %[1]s / %[2]s >= %[4]d then %[5]s else %[6]s end)",
		span, stride, fail(call, "the step does not lead from the start to the end"), maxElements, tooLong(call), v)
}

// timeSequence adds multiples of the step to the start, so that a short month does not shift the later ones.
func timeSequence(call *expr.Call, start, stop expr.Value) (_ expr.Value, err error) {
	calendar := expr.CalendarInterval.Type()
	result := let2(call, start, stop, func(start, stop expr.Value) expr.Value {
		step := expr.Of(calendar, "to_days(%s)", direction(start, stop))
		if len(call.Args) > 2 {
			step = call.Args[2]
		}
		return expr.Let(call, step, func(step expr.Value) expr.Value {
			if step.Type.Kind == expr.DayTimeInterval {
				step = expr.Of(calendar, "(to_days(cast(epoch_us(%[1]s) // %[2]d as integer)) + to_microseconds(epoch_us(%[1]s) %% %[2]d))", step, rows.MicrosPerDay)
			}
			var all expr.Value
			all, err = timeSteps(call, start, stop, step)
			return all
		})
	})
	return result, err
}

func timeSteps(call *expr.Call, start, stop, step expr.Value) (expr.Value, error) {
	i, element := call.Fresh(), call.Fresh()
	months := fmt.Sprintf("cast(year(%[1]s) * 12 + month(%[1]s) as integer)", step)
	stride := expr.Of(longType, "(epoch_us(%[1]s - to_months(%[2]s)) + %[2]s * %[3]d)", step, months, shortestMonth)
	span := expr.Of(longType, "(epoch_us(%s) - epoch_us(%s))", stop, start)
	offset := expr.Of(expr.CalendarInterval.Type(), "(%s * %s)", step, i)
	moment := expr.Of(start.Type, "(%s + %s)", start, offset) // A date stays clear of the time zone.
	if start.Type.Kind == expr.Timestamp {
		var err error
		if moment, err = expr.Operator(call, "+", start, offset); err != nil {
			return expr.Value{}, err
		}
	}
	// One step more makes up for a day that a change of the clocks has shortened.
	steps := bounded(call, span, stride, expr.Of(longType, "case when %[2]s = 0 then %[1]s else %[1]s // %[2]s + 1 end", span, stride))
	all := expr.Of(expr.ArrayOf(start.Type),
		"list_filter(list_transform(generate_series(0, %[1]s), lambda %[3]s: %[4]s), lambda %[5]s: if(%[2]s > 0, %[5]s <= %[6]s, %[5]s >= %[6]s))",
		steps, stride, i, moment, element, stop)
	if start.Type.Kind == expr.Date {
		all = expr.Of(all.Type, "case when %s = 0 and day(%s) = 0 and %s is not null then %s else %s end", months, step, span, fail(call, "the step between dates has to be a day or longer"), all)
	}
	return all, nil
}
