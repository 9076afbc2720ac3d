package collection

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

const zeroIndex = "positions in an array start at 1, not 0"

func newArray(call *expr.Call) (expr.Value, error) {
	elements, t, err := unify(call, call.Args)
	return expr.Of(expr.ArrayOf(t), "[%s]", expr.Join(elements)), err
}

// literalInt returns the value of an int that is written as a constant.
func literalInt(v expr.Value) (int64, bool) {
	if v.Literal == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(*v.Literal, 10, 32)
	return n, err == nil
}

func notCollection(t expr.Type) error {
	return fmt.Errorf("an array or a map is needed, not %s", t)
}

// subscript counts from 0.
func subscript(call *expr.Call) (expr.Value, error) {
	list, index := call.Args[0], call.Args[1]
	switch {
	case list.Type.Kind == expr.Map:
		return mapSubscript(call)
	case list.Type.Kind != expr.Array:
		return expr.Value{}, notCollection(list.Type)
	case !index.Type.IsIntegral() && index.Type.Kind != expr.Null:
		return expr.Value{}, fmt.Errorf("an array's index has to be a whole number, not %s", index.Type)
	}
	if n, ok := literalInt(index); ok && n >= 0 {
		return expr.Of(list.Type.Element(), "list_extract(%s, %d)", list, n+1), nil
	}
	index, err := expr.Cast(call, index, intType)
	return expr.Of(list.Type.Element(), "list_extract(%s, nullif(greatest(cast(%s as bigint) + 1, 0), 0))", list, index), err
}

// elementAt counts from 1, or back from -1.
func elementAt(call *expr.Call) (expr.Value, error) {
	list, index := call.Args[0], call.Args[1]
	switch {
	case list.Type.Kind == expr.Map:
		m, key, err := lossless.sought(call)
		return valueAt(m, key), err
	case list.Type.Kind != expr.Array:
		return expr.Value{}, notCollection(list.Type)
	case !index.Type.IsIntegral() || index.Type.Kind == expr.Long:
		return expr.Value{}, fmt.Errorf("a position in an array has to be an int, not %s", index.Type)
	}
	if n, ok := literalInt(index); ok && n != 0 {
		return expr.Of(list.Type.Element(), "list_extract(%s, %d)", list, n), nil
	}
	return let2(call, list, index, func(list, index expr.Value) expr.Value {
		return expr.Of(list.Type.Element(), "case when %[2]s = 0 and %[1]s is not null then %[3]s else list_extract(%[1]s, %[2]s) end", list, index, fail(call, zeroIndex))
	}), nil
}

func size(call *expr.Call) (expr.Value, error) {
	switch v := call.Args[0]; v.Type.Kind {
	case expr.Null:
		return expr.Integer(-1), nil
	case expr.Array:
		return expr.Of(intType, "coalesce(len(%s), -1)", v), nil
	case expr.Map:
		return expr.Of(intType, "coalesce(cast(cardinality(%s) as integer), -1)", v), nil
	default:
		return expr.Value{}, notCollection(v.Type)
	}
}

func arraySize(call *expr.Call) (expr.Value, error) {
	return expr.Of(intType, "len(%s)", call.Args[0]), nil
}

// hasNull returns SQL that tells whether an element of list is NULL.
func hasNull(list expr.Value) string { return fmt.Sprintf("list_count(%[1]s) < len(%[1]s)", list) }

var errBareNull = errors.New("argument 2 cannot be a bare NULL")

func contains(call *expr.Call) (expr.Value, error) {
	if call.Args[1].Type.Kind == expr.Null {
		return expr.Value{}, errBareNull
	}
	list, value, err := numeric.sought(call)
	return expr.Let(call, list, func(list expr.Value) expr.Value {
		return expr.Of(booleanType, "list_contains(%s, %s) or case when %s then null else false end", list, value, hasNull(list))
	}), err
}

func position(call *expr.Call) (expr.Value, error) {
	list, value, err := lossless.sought(call)
	return let2(call, list, value, func(list, value expr.Value) expr.Value {
		return expr.Of(longType, "case when %[1]s is not null and %[2]s is not null then coalesce(list_position(%[1]s, %[2]s), 0) end", list, value)
	}), err
}

func remove(call *expr.Call) (expr.Value, error) {
	list, value, err := lossless.sought(call)
	return expr.Let(call, value, func(value expr.Value) expr.Value {
		return expr.Of(list.Type, "case when %[2]s is not null then list_filter(%[1]s, lambda %[3]s: %[3]s is distinct from %[2]s) end", list, value, call.Fresh())
	}), err
}

func tooLong(call *expr.Call) string {
	return fail(call, fmt.Sprintf("the array would have more than %d elements", maxElements))
}

func repeat(call *expr.Call) (expr.Value, error) {
	value := call.Args[0]
	return expr.Let(call, call.Args[1], func(count expr.Value) expr.Value {
		return expr.Of(expr.ArrayOf(value.Type), "repeat([%[1]s], case when %[2]s > %[3]d then %[4]s else cast(%[2]s as bigint) end)", value, count, maxElements, tooLong(call))
	}), nil
}

func join(call *expr.Call) (expr.Value, error) {
	if t := call.Args[0].Type; t.Element().Kind >= expr.Array {
		return expr.Value{}, fmt.Errorf("argument 1 has to be an array of strings, not %s", t)
	}
	list, err := expr.Cast(call, call.Args[0], stringsType)
	if err != nil {
		return expr.Value{}, err
	}
	if len(call.Args) > 2 {
		list = expr.Let(call, call.Args[2], func(filler expr.Value) expr.Value {
			return expr.Of(stringsType, "(case when %s is not null then %s end)", filler, filled(call, list, filler))
		})
	}
	return expr.Let(call, list, func(list expr.Value) expr.Value {
		return expr.Of(stringType, "case when %[1]s is not null then concat_ws(%[2]s, %[1]s) end", list, call.Args[1])
	}), nil
}

// filled returns list with filler in place of its NULLs.
func filled(s expr.Session, list, filler expr.Value) expr.Value {
	return each(s, list, func(element expr.Value) expr.Value { return expr.Of(element.Type, "coalesce(%s, %s)", element, filler) })
}

// notNull fails the query where an argument is NULL, as SharpETL's functions do.
func notNull(call *expr.Call, i int) expr.Value {
	return expr.Of(call.Args[i].Type, "coalesce(%s, %s)", call.Args[i], fail(call, fmt.Sprintf("argument %d is NULL", i+1)))
}

// joinAll is SharpETL's arrayJoin, which spells each NULL.
func joinAll(call *expr.Call) (expr.Value, error) {
	t := call.Args[0].Type
	if kind := t.Element().Kind; kind > expr.Long && kind != expr.String {
		return expr.Value{}, fmt.Errorf("argument 1 has to be an array of strings, not %s", t)
	}
	list, err := expr.Cast(call, notNull(call, 0), stringsType)
	return expr.Of(stringType, "concat_ws(coalesce(%s, 'null'), %s)", call.Args[1], filled(call, list, expr.Text("null"))), err
}

// top is SharpETL's function for the first elements.
func top(call *expr.Call) (expr.Value, error) {
	return expr.Of(call.Args[0].Type, "list_slice(%s, 1, greatest(%s, 0))", notNull(call, 0), notNull(call, 1)), nil
}

func slice(call *expr.Call) (expr.Value, error) {
	if err := call.Coerce(expr.Null, expr.Int); err != nil {
		return expr.Value{}, err
	}
	start, fixedStart := literalInt(call.Args[1])
	length, fixedLength := literalInt(call.Args[2])
	if fixedStart && fixedLength && start > 0 && length >= 0 {
		return expr.Of(call.Args[0].Type, "list_slice(%s, %d, %d)", call.Args[0], start, min(start+length-1, math.MaxInt32)), nil
	}
	return expr.Let(call, call.Args[0], func(list expr.Value) expr.Value {
		return let2(call, call.Args[1], call.Args[2], func(start, length expr.Value) expr.Value {
			return expr.Of(list.Type, `(case when %[1]s is null or %[2]s is null or %[3]s is null then null when %[2]s = 0 then %[4]s when %[3]s < 0 then %[5]s `+
				`when len(%[1]s) + %[2]s < 0 then [] else list_slice(list_slice(%[1]s, %[2]s, len(%[1]s)), 1, %[3]s) end)`,
				list, start, length, fail(call, zeroIndex), fail(call, "the length is negative"))
		})
	}), nil
}

// flatten is also SharpETL's, which agrees with Spark's wherever it does not fail.
func flatten(call *expr.Call) (expr.Value, error) {
	t := call.Args[0].Type
	if t.Element().Kind != expr.Array {
		return expr.Value{}, fmt.Errorf("argument 1 has to be an array of arrays, not %s", t)
	}
	return expr.Let(call, call.Args[0], func(lists expr.Value) expr.Value {
		return expr.Of(t.Element(), "case when not %s then flatten(%s) end", hasNull(lists), lists)
	}), nil
}

func arraysZip(call *expr.Call) (expr.Value, error) {
	names := make([]string, len(call.Args))
	for i, argument := range call.Args {
		if err := require(call, i, expr.Array); err != nil {
			return expr.Value{}, err
		}
		if names[i] = argument.Name; names[i] == "" {
			names[i] = strconv.Itoa(i)
		}
	}
	return zip(call, names, call.Args, nil), distinctNames(names)
}

// zip returns an array of structs with a field for each of lists, or NULL if one of them is.
func zip(s expr.Session, names []string, lists, bound []expr.Value) expr.Value {
	if len(bound) < len(lists) {
		return expr.Let(s, lists[len(bound)], func(list expr.Value) expr.Value { return zip(s, names, lists, append(bound, list)) })
	}
	fields, present := make([]expr.Field, len(bound)), make([]string, len(bound))
	for i, list := range bound {
		fields[i], present[i] = expr.Field{Name: names[i], Type: list.Type.Element()}, list.SQL+" is not null"
	}
	t := expr.ArrayOf(expr.StructOf(fields...))
	return expr.Of(t, "cast(case when %s then list_zip(%s) end as %s)", strings.Join(present, " and "), expr.Join(bound), t.DuckDB())
}
