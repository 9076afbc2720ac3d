package collection

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// alike casts both arguments to one type of array.
func alike(call *expr.Call) (a, b expr.Value, err error) {
	t, err := lossless.common(call.Args[0].Type, call.Args[1].Type)
	if err != nil {
		return a, b, err
	}
	if a, err = expr.Cast(call, call.Args[0], t); err != nil {
		return a, b, err
	}
	b, err = expr.Cast(call, call.Args[1], t)
	return a, b, err
}

func overlap(call *expr.Call) (expr.Value, error) {
	a, b, err := alike(call)
	return let2(call, a, b, func(a, b expr.Value) expr.Value {
		return expr.Of(booleanType, "list_has_any(%[1]s, %[2]s) or case when len(%[1]s) > 0 and len(%[2]s) > 0 and (%[3]s or %[4]s) then null else false end", a, b, hasNull(a), hasNull(b))
	}), err
}

func distinct(call *expr.Call) (expr.Value, error) {
	return firsts(call, call.Args[0], expr.Of(stringsType, "[]"), false), Orderable(call.Args[0].Type)
}

func combine(call *expr.Call) (expr.Value, error) {
	a, b, err := alike(call)
	if err != nil {
		return expr.Value{}, err
	}
	if call.Name == "array_union" {
		a, b = expr.Of(a.Type, "cast(%s || %s as %s)", a, b, a.Type.DuckDB()), expr.Of(stringsType, "[]")
	}
	return firsts(call, a, b, call.Name == "array_intersect"), nil
}

// firsts keeps, in order, the first of each value of list that others holds, or
// lacks. DuckDB's own set functions lose the order and the NULLs. Values are
// compared by their text, which as in Spark tells 0.0 from -0.0.
func firsts(s expr.Session, list, others expr.Value, held bool) expr.Value {
	mark := rowwise.Function{Name: "array_firsts", Result: expr.ArrayOf(booleanType), Start: markFirsts}
	texts := func(v expr.Value) expr.Value { return expr.Of(stringsType, "cast(%s as varchar[])", v) }
	return expr.Let(s, list, func(list expr.Value) expr.Value {
		return expr.Of(list.Type, "list_where(%s, %s)", list, mark.Call(s, texts(list), texts(others), expr.Of(booleanType, "%t", held)))
	})
}

// member is an element of an array. Its text is a view of the vector.
type member struct {
	text string
	null bool
}

func memberAt(texts *array.String, i int64) member {
	if texts.IsNull(int(i)) {
		return member{null: true}
	}
	return member{text: texts.Value(int(i))}
}

func markFirsts(columns []arrow.Array) rowwise.Func {
	list, others, held := columns[0].(*array.List), columns[1].(*array.List), columns[2].(*array.Boolean)
	texts, otherTexts := list.ListValues().(*array.String), others.ListValues().(*array.String)
	members := map[member]struct{}{}
	return func(out *rows.Builder, row *rowwise.Row) error {
		clear(members)
		for i, end := others.ValueOffsets(row.Index); i < end; i++ {
			members[memberAt(otherTexts, i)] = struct{}{}
		}
		// An element is kept if it changes the set, which its repetitions then cannot.
		for i, end := list.ValueOffsets(row.Index); i < end; i++ {
			before := len(members)
			if held.Value(row.Index) {
				delete(members, memberAt(texts, i))
			} else {
				members[memberAt(texts, i)] = struct{}{}
			}
			out.Child(0).Bool(len(members) != before)
		}
		out.EndNested()
		return nil
	}
}
