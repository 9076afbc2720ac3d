// Package json translates Spark's JSON and CSV functions.
package json

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

var stringType = expr.String.Type()

// Library holds the functions of this package.
var Library = expr.Library{
	"get_json_object":   {Min: 2, Max: 2, Translate: getJSONObject},
	"json_tuple":        {Class: expr.Generator, Min: 2, Max: -1, Translate: jsonTuple},
	"json_array_length": {Min: 1, Max: 1, Translate: inspect(expr.Int.Type(), startArray, arrayLength)},
	"json_object_keys":  {Min: 1, Max: 1, Translate: inspect(expr.ArrayOf(stringType), startObject, objectKeys)},
	"from_json":         {Min: 2, Max: 3, Translate: fromJSON},
	"to_json":           {Min: 1, Max: 2, Translate: toJSON},
	"schema_of_json":    {Min: 1, Max: 2, Translate: schemaOfJSON},
	"from_csv":          {Min: 2, Max: 3, Translate: fromCSV},
	"to_csv":            {Min: 1, Max: 2, Translate: toCSV},
}

// requireStrings is for the functions that Spark gives no implicit casts.
func requireStrings(call *expr.Call) error {
	for i, argument := range call.Args {
		if kind := argument.Type.Kind; kind != expr.String && kind != expr.Null {
			return fmt.Errorf("argument %d has to be a string, not %s", i+1, argument.Type)
		}
	}
	return call.Coerce(expr.String)
}

// inspect is a function that reads a document which starts with first, and gives NULL for any other.
func inspect(result expr.Type, first token, read func(*scanner, *rows.Builder)) func(*expr.Call) (expr.Value, error) {
	start := func([]arrow.Array) rowwise.Func {
		s := scanner{leniency: pathLeniency}
		return func(out *rows.Builder, row *rowwise.Row) error {
			if s.start(row.Bytes(0)) != first {
				out.Null()
			} else if read(&s, out); s.token == broken {
				out.MarkNull(row.Index)
			}
			return nil
		}
	}
	return func(call *expr.Call) (expr.Value, error) {
		if err := requireStrings(call); err != nil {
			return expr.Value{}, err
		}
		return rowwise.Function{Name: call.Name, Result: result, Start: start}.Call(call, call.Args...), nil
	}
}

func arrayLength(s *scanner, out *rows.Builder) {
	var length int32
	for ; s.more(); length++ {
		s.skip()
	}
	out.Int32(length)
}

func objectKeys(s *scanner, out *rows.Builder) {
	for s.more() {
		out.Child(0).Bytes(s.text())
		s.next()
		s.skip()
	}
	out.EndNested()
}

func jsonTuple(call *expr.Call) (expr.Value, error) {
	if err := requireStrings(call); err != nil {
		return expr.Value{}, err
	}
	fields := make([]expr.Field, len(call.Args)-1)
	for i := range fields {
		fields[i] = expr.Field{Name: "c" + strconv.Itoa(i), Type: stringType}
	}
	return rowwise.Function{Name: call.Name, Result: expr.ArrayOf(expr.StructOf(fields...)), SeesNulls: true, Start: startTuple}.Call(call, call.Args...), nil
}

func startTuple(columns []arrow.Array) rowwise.Func {
	s, w := scanner{leniency: pathLeniency}, writer{}
	values, found := make([][]byte, len(columns)-1), make([]bool, len(columns)-1)
	var wanted []int
	return func(out *rows.Builder, row *rowwise.Row) error {
		clear(found)
		for isObject := s.start(row.Bytes(0)) == startObject; isObject && s.more(); {
			wanted = wanted[:0]
			for i, name := 0, s.text(); i < len(values); i++ {
				if string(name) == string(row.Bytes(i+1)) && !row.IsNull(i+1) {
					wanted = append(wanted, i)
				}
			}
			if s.next() == nullValue || len(wanted) == 0 {
				s.skip()
				continue
			}
			if s.token == stringValue && s.escaped && !utf8.Valid(s.exact()) {
				s.token = broken // Spark cannot write half a surrogate pair.
			}
			text := w.asText(&s)
			for _, i := range wanted {
				values[i], found[i] = append(values[i][:0], text...), true
			}
		}
		record := out.Child(0)
		for i, value := range values {
			if found[i] && s.token != broken {
				record.Child(i).Bytes(value)
			} else {
				record.Child(i).Null()
			}
		}
		record.EndNested()
		out.EndNested()
		return nil
	}
}
