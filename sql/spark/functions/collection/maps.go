package collection

import (
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

var errPairs = errors.New("the arguments have to come in pairs")

// mapOf returns the map that the formatted SQL makes. DuckDB itself refuses a key that is NULL or repeated.
func mapOf(key, value expr.Type, format string, arguments ...any) (expr.Value, error) {
	if err := Orderable(key); err != nil {
		return expr.Value{}, fmt.Errorf("%s cannot be a map's key: %w", key, err)
	}
	return expr.Of(expr.MapOf(key, value), format, arguments...), nil
}

// alternate splits arguments into those at odd and at even places.
func alternate(arguments []expr.Value) (keys, values []expr.Value, err error) {
	if len(arguments)%2 != 0 {
		return nil, nil, errPairs
	}
	for i := 0; i < len(arguments); i += 2 {
		keys, values = append(keys, arguments[i]), append(values, arguments[i+1])
	}
	return keys, values, nil
}

func newMap(call *expr.Call) (expr.Value, error) {
	keys, values, err := alternate(call.Args)
	keys, key, keyErr := unify(call, keys)
	values, value, valueErr := unify(call, values)
	if err := errors.Join(err, keyErr, valueErr); err != nil {
		return expr.Value{}, err
	}
	return mapOf(key, value, "map([%s], [%s])", expr.Join(keys), expr.Join(values))
}

func mapFromArrays(call *expr.Call) (expr.Value, error) {
	keys, values := call.Args[0], call.Args[1]
	return mapOf(keys.Type.Element(), values.Type.Element(), "map(%s, %s)", keys, values)
}

func mapFromEntries(call *expr.Call) (expr.Value, error) {
	t := call.Args[0].Type
	entry := t.Element()
	if entry.Kind != expr.Struct || len(entry.Fields) != 2 {
		return expr.Value{}, fmt.Errorf("argument 1 has to be an array of structs with two fields, not %s", t)
	}
	return mapOf(entry.Key(), entry.Element(), "%s", expr.Let(call, call.Args[0], func(entries expr.Value) expr.Value {
		return expr.Of(t, "case when not %s then map_from_entries(%s) end", hasNull(entries), entries)
	}))
}

func mapConcat(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 0 {
		return mapOf(stringType, stringType, "map()")
	}
	for i, argument := range call.Args {
		if argument.Type.Kind != expr.Map {
			return expr.Value{}, fmt.Errorf("argument %d has to be a map, not %s", i+1, argument.Type)
		}
	}
	maps, t, err := unify(call, call.Args)
	parts := make([]string, len(maps))
	for i, m := range maps {
		parts[i] = entriesOf(m).SQL
	}
	// DuckDB's map_concat would let a repeated key pass.
	return expr.Of(t, "map_from_entries(%s)", strings.Join(parts, " || ")), err
}

func entriesOf(m expr.Value) expr.Value {
	entry := expr.StructOf(expr.Field{Name: "key", Type: m.Type.Key()}, expr.Field{Name: "value", Type: m.Type.Element()})
	return expr.Of(expr.ArrayOf(entry), "map_entries(%s)", m)
}

func mapPart(call *expr.Call) (expr.Value, error) {
	switch m := call.Args[0]; call.Name {
	case "map_keys":
		return expr.Of(expr.ArrayOf(m.Type.Key()), "map_keys(%s)", m), nil
	case "map_values":
		return expr.Of(expr.ArrayOf(m.Type.Element()), "map_values(%s)", m), nil
	default:
		return entriesOf(m), nil
	}
}

func valueAt(m, key expr.Value) expr.Value {
	return expr.Of(m.Type.Element(), "map_extract_value(%s, %s)", m, key)
}

// mapSubscript casts the key to the map's, where element_at widens both.
func mapSubscript(call *expr.Call) (_ expr.Value, err error) {
	m, key := call.Args[0], call.Args[1]
	if kind := m.Type.Key().Kind; kind < expr.Array && kind != expr.Null {
		// This only tells whether Spark would cast.
		if _, err := expr.Implicit(call, key, kind); err != nil {
			return expr.Value{}, err
		}
	}
	key, err = expr.Cast(call, key, m.Type.Key())
	return valueAt(m, key), err
}

func mapContainsKey(call *expr.Call) (expr.Value, error) {
	if call.Args[1].Type.Kind == expr.Null {
		return expr.Value{}, errBareNull
	}
	m, key, err := numeric.sought(call)
	return expr.Of(booleanType, "map_contains(%s, %s)", m, key), err
}
