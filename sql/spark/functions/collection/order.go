package collection

import (
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

// maxCompared bounds an array that is sorted by a lambda, which sees every pair.
const maxCompared = 5000

// sorted sorts list by how, the further arguments of list_sort.
func sorted(s expr.Session, list expr.Value, how string) (expr.Value, error) {
	if err := Orderable(list.Type); err != nil {
		return expr.Value{}, err
	}
	if list.Type.Element().Kind < expr.Array {
		return expr.Of(list.Type, "list_sort(%s, %s)", list, how), nil
	}
	return expr.Let(s, list, func(list expr.Value) expr.Value {
		keys := each(s, list, func(element expr.Value) expr.Value { return expr.Of(element.Type, "%s", expr.OrderKey(s, element)) })
		return expr.Of(list.Type, "list_select(%s, list_grade_up(%s, %s))", list, keys, how)
	}), nil
}

func sortArray(call *expr.Call) (expr.Value, error) {
	switch {
	case len(call.Args) > 1 && call.Args[1].Literal == nil:
		return expr.Value{}, errors.New("argument 2 has to be true or false")
	case len(call.Args) > 1 && *call.Args[1].Literal == "false":
		return sorted(call, call.Args[0], "'desc', 'nulls last'")
	}
	return sorted(call, call.Args[0], "'asc', 'nulls first'")
}

func extreme(call *expr.Call) (expr.Value, error) {
	list, isMin := call.Args[0], call.Name == "array_min"
	if element := list.Type.Element(); element.Kind < expr.Array {
		return expr.Of(element, "list_%s(%s)", strings.TrimPrefix(call.Name, "array_"), list), Orderable(element)
	}
	how := "'desc', 'nulls last'"
	if isMin {
		how = "'asc', 'nulls last'"
	}
	ordered, err := sorted(call, list, how)
	return expr.Of(list.Type.Element(), "%s[1]", ordered), err
}

func arraySort(call *expr.Call) (expr.Value, error) {
	list := call.Args[0]
	if len(call.Args) == 1 {
		return sorted(call, list, "'asc', 'nulls last'")
	}
	// An element's place is the number of others that precede it. Like Java's stable
	// sort, this passes the later element first, and asks only whether it is less.
	i, j, places := call.Fresh(), call.Fresh(), call.Fresh()
	all := variable(call, list.Type)
	at := func(pick string) expr.Value { return expr.Of(list.Type.Element(), "%s[%s(%s, %s)]", all, pick, i, j) }
	order, err := apply(call, 1, 2, at("greatest"), at("least"))
	if err != nil {
		return expr.Value{}, err
	}
	if order.Type.Kind != expr.Int {
		return expr.Value{}, fmt.Errorf("the lambda has to return an int, not %s", order.Type)
	}
	precedes := expr.Of(booleanType, "case when %[1]s <> %[2]s then (coalesce(%[3]s, %[4]s) < 0) = (%[2]s > %[1]s) end", i, j, order, fail(call, "the lambda returned NULL"))
	counts := expr.Of(list.Type, "list_transform(generate_series(1, len(%[1]s)), lambda %[2]s: len(list_filter(generate_series(1, len(%[1]s)), lambda %[3]s: %[4]s)))", all, i, j, precedes)
	result := expr.Of(list.Type, "list_transform([%[1]s], lambda %[2]s: case when list_unique(%[2]s) < len(%[2]s) then %[3]s else list_select(%[4]s, list_grade_up(%[2]s)) end)[1]",
		counts, places, fail(call, "the lambda contradicts itself about the order"), all)
	return expr.Of(list.Type, "list_transform([%[1]s], lambda %[2]s: case when len(%[2]s) > %[3]d then %[4]s else %[5]s end)[1]",
		list, all, maxCompared, fail(call, fmt.Sprintf("a lambda can sort at most %d elements; sort structs that start with the key instead", maxCompared)), result), nil
}

func shuffle(call *expr.Call) (expr.Value, error) {
	result := expr.Let(call, call.Args[0], func(list expr.Value) expr.Value {
		return expr.Of(list.Type, "list_select(%[1]s, list_grade_up(list_transform(%[1]s, lambda %[2]s: random())))", list, call.Fresh())
	})
	result.Volatile = true
	return result, nil
}
