package collection

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

// maxStacked bounds the rows of stack, each of which is written out.
const maxStacked = 10_000

func explode(call *expr.Call) (expr.Value, error) {
	list, isMap := call.Args[0], call.Args[0].Type.Kind == expr.Map
	if isMap {
		list = entriesOf(list)
	} else if list.Type.Kind != expr.Array {
		return expr.Value{}, notCollection(list.Type)
	}
	parameters, element, index := indexed(call, list)
	names, columns := []string{"pos", "col"}, []expr.Value{index, element}
	if isMap {
		names, columns = []string{"pos", "key", "value"}, []expr.Value{index, fieldOf(element, 0), fieldOf(element, 1)}
	}
	if !strings.HasPrefix(call.Name, "pos") {
		parameters, names, columns = element.SQL, names[1:], columns[1:]
	}
	row := record(names, columns...)
	return expr.Of(expr.ArrayOf(row.Type), "list_transform(%s, lambda %s: %s)", list, parameters, row), nil
}

func inline(call *expr.Call) (expr.Value, error) {
	list := call.Args[0]
	if list.Type.Kind != expr.Array || list.Type.Element().Kind != expr.Struct {
		return expr.Value{}, fmt.Errorf("an array of structs is needed, not %s", list.Type)
	}
	return list, nil
}

// outer makes a row of NULLs where generate makes none.
func outer(generate translate) translate {
	return func(call *expr.Call) (expr.Value, error) {
		all, err := generate(call)
		return expr.Let(call, all, func(all expr.Value) expr.Value {
			return expr.Of(all.Type, "case when len(%[1]s) > 0 then %[1]s else [null] end", all)
		}), err
	}
}

func stack(call *expr.Call) (_ expr.Value, err error) {
	digits, values := call.Args[0].Literal, call.Args[1:]
	if digits == nil && call.Args[0].Constant {
		if digits, err = call.Fold(call.Args[0]); err != nil {
			return expr.Value{}, err
		}
	}
	count, _ := literalInt(expr.Value{Literal: digits})
	if call.Args[0].Type.Kind != expr.Int || count < 1 || count > maxStacked {
		return expr.Value{}, fmt.Errorf("the number of rows has to be a constant int from 1 to %d", maxStacked)
	}
	width := (len(values) + int(count) - 1) / int(count)
	names, types := make([]string, width), make([]expr.Type, width)
	for i, v := range values {
		names[i%width] = "col" + strconv.Itoa(i%width)
		if t := &types[i%width]; t.Kind == expr.Null {
			*t = v.Type
		} else if v.Type.Kind != expr.Null && !t.Equal(v.Type) {
			return expr.Value{}, fmt.Errorf("argument %d is %s, but its column is %s; cast it", i+2, v.Type, t)
		}
	}
	stacked, cells := make([]expr.Value, count), make([]expr.Value, width)
	for row := range stacked {
		for column, t := range types {
			if i := row*width + column; i < len(values) && values[i].Type.Kind != expr.Null {
				cells[column] = values[i]
			} else {
				cells[column] = expr.NullOf(t)
			}
		}
		stacked[row] = record(names, cells...)
	}
	return expr.Of(expr.ArrayOf(stacked[0].Type), "[%s]", expr.Join(stacked)), nil
}
