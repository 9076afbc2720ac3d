package collection

import (
	"errors"
	"fmt"

	"github.com/etl-run/etl/sql/spark/expr"
)

// apply translates the lambda at a position, which has to take the first least
// of values and may take the rest. Any other argument is its own result.
func apply(call *expr.Call, position, least int, values ...expr.Value) (expr.Value, error) {
	lambda, ok := call.Lambdas[position]
	switch {
	case !ok:
		return call.Args[position], nil
	case lambda.Parameters < least:
		return expr.Value{}, fmt.Errorf("the lambda has %d parameters, and needs %d", lambda.Parameters, least)
	case lambda.Parameters > len(values):
		return expr.Value{}, fmt.Errorf("the lambda has %d parameters, and can have %d", lambda.Parameters, len(values))
	}
	return lambda.Body(values[:lambda.Parameters]...)
}

// test is apply for the condition that is the second argument.
func test(call *expr.Call, least int, values ...expr.Value) (expr.Value, error) {
	v, err := apply(call, 1, least, values...)
	if err == nil && v.Type.Kind != expr.Boolean && v.Type.Kind != expr.Null {
		err = fmt.Errorf("the lambda has to return a boolean, not %s", v.Type)
	}
	return expr.Of(booleanType, "cast(%s as boolean)", v), err
}

// indexed returns the parameters of a lambda over list, and the element and its index from 0.
func indexed(s expr.Session, list expr.Value) (parameters string, element, index expr.Value) {
	element, place := variable(s, list.Type.Element()), s.Fresh()
	return element.SQL + ", " + place, element, expr.Of(intType, "cast(%s - 1 as integer)", place)
}

func transform(call *expr.Call) (expr.Value, error) {
	parameters, element, index := indexed(call, call.Args[0])
	result, err := apply(call, 1, 1, element, index)
	return expr.Of(expr.ArrayOf(result.Type), "list_transform(%s, lambda %s: %s)", call.Args[0], parameters, result), err
}

func filter(call *expr.Call) (expr.Value, error) {
	parameters, element, index := indexed(call, call.Args[0])
	keep, err := test(call, 1, element, index)
	return expr.Of(call.Args[0].Type, "list_filter(%s, lambda %s: %s)", call.Args[0], parameters, keep), err
}

// quantify ranks false, NULL and true as 1, 2 and 3, so that exists is the highest rank and forall the lowest.
func quantify(call *expr.Call) (expr.Value, error) {
	element := variable(call, call.Args[0].Type.Element())
	holds, err := test(call, 1, element)
	pick, ofNone := "list_max", 1
	if call.Name == "forall" {
		pick, ofNone = "list_min", 3
	}
	return expr.Of(booleanType, "[false, null, true][%s(list_transform(%s, lambda %s: coalesce(cast(%s as integer) * 2 + 1, 2)) || [%d])]", pick, call.Args[0], element, holds, ofNone), err
}

func reduce(call *expr.Call) (expr.Value, error) {
	if _, ok := call.Lambdas[1]; ok {
		return expr.Value{}, errors.New("argument 2 is the start value, and cannot be a lambda")
	}
	list, start := call.Args[0], call.Args[1]
	state, element := variable(call, start.Type), variable(call, list.Type.Element())
	next, err := apply(call, 2, 2, state, element)
	if err != nil {
		return expr.Value{}, err
	}
	if !sameShape(next.Type, start.Type) && next.Type.Kind != expr.Null {
		return expr.Value{}, fmt.Errorf("the lambda returns %s, but the start value is %s; cast one to the other", next.Type, start.Type)
	}
	if next, err = expr.Cast(call, next, start.Type); err != nil {
		return expr.Value{}, err
	}
	finished := state
	if len(call.Args) > 3 {
		finished, err = apply(call, 3, 1, state)
	}
	return expr.Let(call, list, func(list expr.Value) expr.Value {
		return expr.Of(finished.Type, "case when %[1]s is not null then list_transform([list_reduce(%[1]s, lambda %[2]s, %[3]s: cast(%[4]s as %[6]s), cast(%[5]s as %[6]s))], lambda %[2]s: %[7]s)[1] end",
			list, state, element, next, start, start.Type.DuckDB(), finished)
	}), err
}

func zipWith(call *expr.Call) (_ expr.Value, err error) {
	result := each(call, zip(call, []string{"a", "b"}, call.Args[:2], nil), func(pair expr.Value) (v expr.Value) {
		v, err = apply(call, 2, 2, fieldOf(pair, 0), fieldOf(pair, 1))
		return v
	})
	return result, err
}

func mapFilter(call *expr.Call) (expr.Value, error) {
	entries := entriesOf(call.Args[0])
	entry := variable(call, entries.Type.Element())
	keep, err := test(call, 2, fieldOf(entry, 0), fieldOf(entry, 1))
	return expr.Of(call.Args[0].Type, "map_from_entries(list_filter(%s, lambda %s: %s))", entries, entry, keep), err
}

func transformMap(call *expr.Call) (expr.Value, error) {
	entries := entriesOf(call.Args[0])
	entry := variable(call, entries.Type.Element())
	key, value := fieldOf(entry, 0), fieldOf(entry, 1)
	result, err := apply(call, 1, 2, key, value)
	if err != nil {
		return expr.Value{}, err
	}
	if call.Name == "transform_keys" {
		key = result
	} else {
		value = result
	}
	return mapOf(key.Type, value.Type, "map_from_entries(list_transform(%s, lambda %s: row(%s, %s)))", entries, entry, key, value)
}

func mapZipWith(call *expr.Call) (expr.Value, error) {
	keyType, err := numeric.common(call.Args[0].Type.Key(), call.Args[1].Type.Key())
	for i := 0; i < 2 && err == nil; i++ {
		call.Args[i], err = expr.Cast(call, call.Args[i], expr.MapOf(keyType, call.Args[i].Type.Element()))
	}
	if err != nil {
		return expr.Value{}, err
	}
	result := let2(call, call.Args[0], call.Args[1], func(a, b expr.Value) expr.Value {
		key := variable(call, keyType)
		var value expr.Value
		value, err = apply(call, 2, 3, key, valueAt(a, key), valueAt(b, key))
		return expr.Of(expr.MapOf(keyType, value.Type),
			"map_from_entries(list_transform(map_keys(%[1]s) || list_filter(map_keys(%[2]s), lambda %[3]s: not map_contains(%[1]s, %[3]s)), lambda %[3]s: row(%[3]s, %[4]s)))", a, b, key, value)
	})
	return result, err
}
