// Package collection translates Spark's array, map, struct, lambda and generator functions.
package collection

import (
	"fmt"
	"slices"

	"github.com/etl-run/etl/sql/spark/expr"
)

const (
	many = -1
	// maxElements bounds an array whose length an argument gives.
	maxElements = 100_000_000
)

var (
	intType     = expr.Int.Type()
	longType    = expr.Long.Type()
	booleanType = expr.Boolean.Type()
	stringType  = expr.String.Type()
	stringsType = expr.ArrayOf(stringType)
)

type translate = func(call *expr.Call) (expr.Value, error)

// Library holds the functions of this package.
var Library = library()

func library() expr.Library {
	const a, m, other = expr.Array, expr.Map, expr.Null
	all := expr.Library{}
	// add declares a function whose first arguments have to be of these kinds.
	add := func(name string, least, most int, f translate, kinds ...expr.Kind) {
		all[name] = expr.Function{Min: least, Max: most, Translate: checked(f, kinds, false)}
	}
	withLambda := func(name string, least, most int, f translate, kinds ...expr.Kind) {
		all[name] = expr.Function{Min: least, Max: most, Translate: checked(f, kinds, true)}
	}
	add("array", 0, many, newArray)
	add("[]", 2, 2, subscript)
	add("element_at", 2, 2, elementAt)
	add("size", 1, 1, size)
	add("array_size", 1, 1, arraySize, a)
	add("array_contains", 2, 2, contains, a)
	add("array_position", 2, 2, position, a)
	add("array_remove", 2, 2, remove, a)
	add("array_repeat", 2, 2, repeat, other, expr.Int)
	add("array_join", 2, 3, join, a, expr.String, expr.String)
	add("arrays_zip", 1, many, arraysZip)
	add("slice", 3, 3, slice, a)
	add("flatten", 1, 1, flatten, a)
	add("sequence", 2, 3, sequence)
	add("arrayjoin", 2, 2, joinAll, a, expr.String)
	add("top", 2, 2, top, a, expr.Int)

	add("array_distinct", 1, 1, distinct, a)
	add("array_union", 2, 2, combine, a, a)
	add("arrays_overlap", 2, 2, overlap, a, a)
	add("array_min", 1, 1, extreme, a)
	add("sort_array", 1, 2, sortArray, a, expr.Boolean)
	withLambda("array_sort", 1, 2, arraySort, a)
	add("shuffle", 1, 1, shuffle, a)

	add("map", 0, many, newMap)
	add("map_keys", 1, 1, mapPart, m)
	add("map_from_arrays", 2, 2, mapFromArrays, a, a)
	add("map_from_entries", 1, 1, mapFromEntries, a)
	add("map_concat", 0, many, mapConcat)
	add("map_contains_key", 2, 2, mapContainsKey, m)
	add("struct", 1, many, newStruct)
	add("named_struct", 2, many, namedStruct)

	withLambda("transform", 2, 2, transform, a)
	withLambda("filter", 2, 2, filter, a)
	withLambda("exists", 2, 2, quantify, a)
	withLambda("aggregate", 3, 4, reduce, a)
	withLambda("zip_with", 3, 3, zipWith, a, a)
	withLambda("map_filter", 2, 2, mapFilter, m)
	withLambda("transform_keys", 2, 2, transformMap, m)
	withLambda("map_zip_with", 3, 3, mapZipWith, m, m)

	all["stack"] = expr.Function{Class: expr.Generator, Min: 2, Max: many, Translate: checked(stack, nil, false)}
	for name, f := range map[string]translate{"explode": explode, "posexplode": explode, "inline": inline} {
		all[name] = expr.Function{Class: expr.Generator, Min: 1, Max: 1, Translate: checked(f, nil, false)}
		all[name+"_outer"] = expr.Function{Class: expr.Generator, Min: 1, Max: 1, Translate: checked(outer(f), nil, false)}
	}
	// Each of these is translated by the same code as its value, which may look at the name.
	for name, same := range map[string]string{
		"try_element_at": "element_at", "cardinality": "size", "array_intersect": "array_union", "array_except": "array_union",
		"array_max": "array_min", "map_values": "map_keys", "map_entries": "map_keys", "forall": "exists", "transform_values": "transform_keys",
	} {
		all[name] = all[same]
	}
	return all
}

// checked checks the arguments of f, and casts its result, because DuckDB
// forgets the type of a NULL that it has folded.
func checked(f translate, kinds []expr.Kind, takesLambdas bool) translate {
	return func(call *expr.Call) (expr.Value, error) {
		for i := range call.Args {
			if _, isLambda := call.Lambdas[i]; isLambda && (!takesLambdas || i < len(kinds)) {
				return expr.Value{}, fmt.Errorf("argument %d cannot be a lambda", i+1)
			}
			if i < len(kinds) && kinds[i] != expr.Null {
				if err := require(call, i, kinds[i]); err != nil {
					return expr.Value{}, err
				}
			}
		}
		v, err := f(call)
		if err != nil {
			return expr.Value{}, err
		}
		result := expr.Of(v.Type, "cast(%s as %s)", v, v.Type.DuckDB())
		result.Volatile = v.Volatile || anyVolatile(call.Args)
		return result, nil
	}
}

// require checks the kind of an argument, and gives it to a bare NULL.
func require(call *expr.Call, i int, kind expr.Kind) error {
	switch t := call.Args[i].Type; {
	case t.Kind == kind:
	case t.Kind != expr.Null:
		return fmt.Errorf("argument %d has to be of type %s, not %s", i+1, kind, t)
	case kind == expr.Array:
		call.Args[i] = expr.NullOf(expr.ArrayOf(t))
	case kind == expr.Map:
		call.Args[i] = expr.NullOf(expr.MapOf(t, t))
	default:
		call.Args[i] = expr.NullOf(kind.Type())
	}
	return nil
}

// let2 is expr.Let for two values.
func let2(s expr.Session, a, b expr.Value, body func(a, b expr.Value) expr.Value) expr.Value {
	return expr.Let(s, a, func(a expr.Value) expr.Value {
		return expr.Let(s, b, func(b expr.Value) expr.Value { return body(a, b) })
	})
}

// variable returns a new parameter for a lambda.
func variable(s expr.Session, t expr.Type) expr.Value { return expr.Value{SQL: s.Fresh(), Type: t} }

// each returns the array of what body makes of the elements of list.
func each(s expr.Session, list expr.Value, body func(element expr.Value) expr.Value) expr.Value {
	element := variable(s, list.Type.Element())
	result := body(element)
	return expr.Of(expr.ArrayOf(result.Type), "list_transform(%s, lambda %s: %s)", list, element, result)
}

// fail returns SQL that ends the query when it is evaluated.
func fail(call *expr.Call, message string) string {
	return "error(" + expr.Text(call.Name+": "+message).SQL + ")"
}

// anyVolatile reports whether one of values is volatile.
func anyVolatile(values []expr.Value) bool {
	return slices.ContainsFunc(values, func(v expr.Value) bool { return v.Volatile })
}
