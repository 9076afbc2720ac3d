package aggregate

import (
	"errors"
	"fmt"

	"github.com/etl-run/etl/sql/spark/expr"
)

// inWindow calls one of DuckDB's window functions.
func inWindow(call *expr.Call, t expr.Type, name, arguments string) expr.Value {
	if call.IgnoreNulls {
		arguments += " ignore nulls"
	}
	return expr.Of(t, "%s", call.Over(name+"("+arguments+")", ""))
}

func ranking(t expr.Type) translate {
	return func(call *expr.Call) (expr.Value, error) {
		return expr.Of(t, "cast(%s as %s)", inWindow(call, t, call.Name, ""), t.DuckDB()), nil
	}
}

func ntile(call *expr.Call) (expr.Value, error) {
	if t := call.Args[0].Type; t.Kind != expr.Int {
		return expr.Value{}, fmt.Errorf("the number of buckets has to be an int, not %s", t)
	}
	buckets, err := positiveInt(call, call.Args[0], "the number of buckets")
	return expr.Of(intType, "cast(%s as integer)", inWindow(call, longType, "ntile", fmt.Sprint(buckets))), err
}

func neighbour(call *expr.Call) (_ expr.Value, err error) {
	v, name, offset := call.Args[0], call.Name, int64(1)
	if len(call.Args) > 1 {
		if offset, err = constantInt(call, call.Args[1], "the offset"); err != nil {
			return expr.Value{}, err
		}
	}
	if offset < 0 {
		name, offset = map[string]string{"lag": "lead", "lead": "lag"}[name], -offset
	}
	if call.IgnoreNulls && name == "lead" && offset > 1 {
		return expr.Value{}, errors.New("IGNORE NULLS can look only one value ahead, because Spark 3.3 fails on short partitions; use lag in the reverse order")
	}
	arguments := fmt.Sprintf("%s, %d", v, offset)
	if len(call.Args) > 2 {
		fallback, err := expr.Cast(call, call.Args[2], v.Type)
		if err != nil {
			return expr.Value{}, err
		}
		// DuckDB casts the default to the value's type, which for a decimal may be narrower than Spark's.
		arguments = fmt.Sprintf("cast(%s as %s), %d, %s", v, v.Type.DuckDB(), offset, fallback)
	}
	return inWindow(call, v.Type, name, arguments), nil
}

func nthValue(call *expr.Call) (expr.Value, error) {
	place, err := positiveInt(call, call.Args[1], "the offset")
	return inWindow(call, call.Args[0].Type, "nth_value", fmt.Sprintf("%s, %d", call.Args[0], place)), err
}
