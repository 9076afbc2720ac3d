package aggregate

import (
	"errors"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/collection"
)

func extreme(call *expr.Call) (expr.Value, error) {
	v := call.Args[0]
	if v.Type.Kind >= expr.Array {
		call.Args = append(call.Args, v)
		return extremeBy(call)
	}
	return expr.Of(v.Type, "%s", over(call, call.Name, "", v)), collection.Orderable(v.Type)
}

func extremeBy(call *expr.Call) (expr.Value, error) {
	v, key := call.Args[0], call.Args[1]
	if err := collection.Orderable(key.Type); err != nil {
		return expr.Value{}, err
	}
	name := "arg_" + strings.TrimSuffix(call.Name, "_by") + "_null" // It does not pass over a NULL in v.
	return expr.Of(v.Type, "%s", over(call, name, "", v, expr.Of(key.Type, "%s", expr.OrderKey(call, key)))), nil
}

func firstOrLast(call *expr.Call) (expr.Value, error) {
	v, name := call.Args[0], strings.TrimSuffix(call.Name, "_value")
	if len(call.Args) > 1 {
		flag := call.Args[1]
		if flag.Type.Kind != expr.Boolean || flag.Literal == nil {
			return expr.Value{}, errors.New("argument 2 has to be true or false")
		}
		call.IgnoreNulls = call.IgnoreNulls || *flag.Literal == "true"
	}
	switch {
	case call.Windowed:
		return inWindow(call, v.Type, name+"_value", v.SQL), nil
	case call.IgnoreNulls:
		return expr.Of(v.Type, "%s", over(call, name, present(v), v)), nil
	}
	return expr.Of(v.Type, "%s", over(call, name, "", v)), nil
}

// gather returns the values of v that are not NULL, or NULL for none.
func gather(call *expr.Call, v expr.Value) expr.Value {
	return expr.Of(expr.ArrayOf(v.Type), "%s", over(call, "list", present(v), v))
}

func collectList(call *expr.Call) (expr.Value, error) {
	all := gather(call, call.Args[0])
	return expr.Of(all.Type, "coalesce(%s, [])", all), nil
}

// collectSet sorts, which Spark does not promise, so that every run gives the same array.
func collectSet(call *expr.Call) (expr.Value, error) {
	call.Distinct = true
	all := gather(call, call.Args[0])
	return expr.Of(all.Type, "list_sort(coalesce(%s, []))", all), collection.Orderable(all.Type)
}
