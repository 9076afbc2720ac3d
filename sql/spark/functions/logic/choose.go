package logic

import (
	"fmt"
	"slices"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/text"
)

func ifElse(call *expr.Call) (expr.Value, error) {
	return expr.Case(call, call.Args[:1], call.Args[1:])
}

func nvl2(call *expr.Call) (expr.Value, error) {
	return expr.Case(call, []expr.Value{expr.Of(boolean, "(%s is not null)", call.Args[0])}, call.Args[1:])
}

func coalesce(call *expr.Call) (expr.Value, error) {
	values, err := expr.Unify(call, call.Args...)
	if err != nil {
		return expr.Value{}, err
	}
	return expr.Of(values[0].Type, "coalesce(%s)", expr.Join(values)), nil
}

func nullIf(call *expr.Call) (expr.Value, error) {
	return nullIfEqual(call, call.Args[0], call.Args[1])
}

func nullIfEqual(s expr.Session, v, other expr.Value) (result expr.Value, err error) {
	result = expr.Let(s, v, func(v expr.Value) (equal expr.Value) {
		equal, err = expr.Operator(s, "=", v, other)
		return expr.Of(v.Type, "(case when %s then null else %s end)", equal, v)
	})
	return result, err
}

func nanvl(call *expr.Call) (expr.Value, error) {
	kind := expr.Double
	if second := call.Args[1].Type.Kind; call.Args[0].Type.Kind == expr.Float && (second == expr.Float || second == expr.Null) {
		kind = expr.Float
	}
	if err := call.Coerce(kind); err != nil {
		return expr.Value{}, err
	}
	return expr.Native(kind.Type(), "(case when isnan(%[1]s) then %[2]s else %[1]s end)")(call)
}

// extreme is greatest and least.
func extreme(call *expr.Call) (expr.Value, error) {
	values, err := expr.UnifyAlike(call, call.Args...)
	if err != nil {
		return expr.Value{}, err
	}
	t := values[0].Type
	if !t.IsOrdered() {
		return expr.Value{}, fmt.Errorf("values of type %s have no order", t)
	}
	if t.Kind < expr.Array {
		return expr.Of(t, "%s(%s)", call.Name, expr.Join(values)), nil
	}
	for i, v := range values {
		values[i] = expr.Let(call, v, func(v expr.Value) expr.Value {
			return expr.Of(t, "(case when %s is not null then struct_pack(key := %s, value := %[1]s) end)", v, expr.OrderKey(call, v))
		})
	}
	return expr.Of(t, "struct_extract(%s(%s), 'value')", call.Name, expr.Join(values)), nil
}

// decode is Oracle's CASE, in which NULL matches NULL. With two arguments it decodes a charset.
func decode(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 2 {
		return text.Decode(call)
	}
	var conditions, results []expr.Value
	for pair := range slices.Chunk(call.Args[1:], 2) {
		if len(pair) == 2 {
			matches, err := expr.Operator(call, "<=>", call.Args[0], pair[0])
			if err != nil {
				return expr.Value{}, err
			}
			conditions = append(conditions, matches)
		}
		results = append(results, pair[len(pair)-1])
	}
	if len(results) == len(conditions) {
		// Spark's default is a NULL string, which turns the other results into strings.
		results = append(results, expr.NullOf(str))
	}
	return expr.Case(call, conditions, results)
}
