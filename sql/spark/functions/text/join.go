package text

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func isArray(v expr.Value) bool { return v.Type.Kind == expr.Array }

// positionsFrom lists the positions of the arguments from first on.
func positionsFrom(call *expr.Call, first int) (positions []int) {
	for i := first; i < len(call.Args); i++ {
		positions = append(positions, i)
	}
	return positions
}

func concat(call *expr.Call) (_ expr.Value, err error) {
	switch {
	case len(call.Args) == 0:
		return expr.Value{SQL: "''", Type: stringType}, nil
	case !slices.ContainsFunc(call.Args, isArray):
		_, err = stringsOrBinary(call, positionsFrom(call, 0)...)
	case slices.ContainsFunc(call.Args, func(v expr.Value) bool { return !isArray(v) }):
		err = errors.New("arrays can be joined only with arrays")
	default:
		call.Args, err = expr.Unify(call, call.Args...)
	}
	if err != nil {
		return expr.Value{}, err
	}
	parts := make([]string, len(call.Args))
	for i, argument := range call.Args {
		parts[i] = argument.SQL
	}
	// A NULL that DuckDB has folded into the result has lost its type.
	result := call.Args[0].Type
	return expr.Of(result, "cast(%s as %s)", strings.Join(parts, " || "), result.DuckDB()), nil
}

func concatWS(call *expr.Call) (_ expr.Value, err error) {
	if len(call.Args) == 1 {
		call.Args = append(call.Args, expr.NullOf(stringType))
	}
	for i, argument := range call.Args {
		switch {
		case !isArray(argument):
			call.Args[i], err = expr.Implicit(call, argument, expr.String)
		case argument.Type.Element().Kind >= expr.Array:
			err = fmt.Errorf("argument %d has to be a string or an array of strings, not %s", i+1, argument.Type)
		default:
			call.Args[i], err = expr.Cast(call, argument, stringsType)
		}
		if err != nil {
			return expr.Value{}, err
		}
	}
	if !slices.ContainsFunc(call.Args, isArray) {
		return expr.Of(stringType, "concat_ws(%s)", expr.Join(call.Args)), nil
	}
	return rowwise.Function{Name: call.Name, Result: stringType, SeesNulls: true, Start: joinArrays}.Call(call, call.Args...), nil
}

func joinArrays(columns []arrow.Array) rowwise.Func {
	type source struct {
		list   *array.List // nil for a single string
		values arrow.Array
		texts  rows.Strings
	}
	sources := make([]source, len(columns)-1)
	for i, values := range columns[1:] {
		list, ok := values.(*array.List)
		if ok {
			values = list.ListValues()
		}
		sources[i] = source{list, values, rows.StringsOf(values)}
	}
	return func(out *rows.Builder, row *rowwise.Row) error {
		if row.IsNull(0) {
			out.Null()
			return nil
		}
		joined, separator := row.Scratch[:0], []byte(nil)
		for _, s := range sources {
			from, to := int64(row.Index), int64(row.Index+1)
			if s.list != nil {
				from, to = s.list.ValueOffsets(row.Index)
			}
			for i := int(from); i < int(to); i++ {
				if s.values.IsValid(i) {
					joined, separator = append(append(joined, separator...), s.texts.At(i)...), row.Bytes(0)
				}
			}
		}
		return emit(out, row, joined)
	}
}

// emit adds a value that was built in row.Scratch.
func emit(out *rows.Builder, row *rowwise.Row, value []byte) error {
	row.Scratch = value
	out.Bytes(value)
	return nil
}

func elt(call *expr.Call) (expr.Value, error) {
	if _, err := stringsOrBinary(call, positionsFrom(call, 1)...); err != nil {
		return expr.Value{}, err
	}
	return expr.Let(call, call.Args[0], func(index expr.Value) expr.Value {
		var branches strings.Builder
		for i, choice := range call.Args[1:] {
			fmt.Fprintf(&branches, " when %d then %s", i+1, choice)
		}
		return expr.Of(call.Args[1].Type, "(case %s%s end)", index, branches.String())
	}), nil
}

func repeat(call *expr.Call) (expr.Value, error) {
	return callGo(call, stringType, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		size := len(row.Bytes(0)) * max(row.Int(1), 0)
		if size > maxResultBytes {
			return errTooLong
		}
		repeated := row.Scratch[:0]
		for len(repeated) < size {
			repeated = append(repeated, row.Bytes(0)...)
		}
		return emit(out, row, repeated)
	})), nil
}

func space(call *expr.Call) (expr.Value, error) {
	call.Args = []expr.Value{expr.Text(" "), call.Args[0]}
	return repeat(call)
}

func pad(call *expr.Call) (expr.Value, error) {
	filler := expr.Text(" ")
	if call.Args[0].Type.Kind == expr.Binary {
		filler = expr.Value{SQL: "unhex('00')", Type: binaryType}
	}
	withDefaults(call, 2, filler)
	binary, err := stringsOrBinary(call, 0, 2)
	if err != nil {
		return expr.Value{}, err
	}
	length, known := literalInt(call.Args[1])
	if filler := call.Args[2].Literal; known && 0 <= length && length <= 1<<12 && !binary && filler != nil && *filler != "" {
		return expr.Of(stringType, "%s(%s)", call.Name, expr.Join(call.Args)), nil
	}
	before, unit := call.Name == "lpad", units(binary)
	return callGo(call, call.Args[0].Type, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		length, filler := row.Int(1), row.Bytes(2)
		switch {
		case length > maxResultBytes/4:
			return errTooLong
		case length < 0 && binary:
			return errors.New("the length is negative")
		}
		text, padded := unit.first(row.Bytes(0), length), row.Scratch[:0]
		if !before {
			padded = append(padded, text...)
		}
		for missing, step := length-unit.count(text), unit.count(filler); missing > 0 && step > 0; missing -= step {
			padded = append(padded, unit.first(filler, missing)...)
		}
		if before {
			padded = append(padded, text...)
		}
		return emit(out, row, padded)
	})), nil
}
