package json

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func toJSON(call *expr.Call) (expr.Value, error) {
	t := call.Args[0].Type
	if t.Kind < expr.Array {
		return expr.Value{}, fmt.Errorf("the argument has to be a struct, an array or a map, not %s", t)
	}
	if err := checkWritable(t); err != nil {
		return expr.Value{}, err
	}
	o, err := readOptions(call, 1)
	if err != nil {
		return expr.Value{}, err
	}
	start := func(columns []arrow.Array) rowwise.Func {
		e := &encoder{writer: writer{keepsAstral: true}, options: o}
		write := e.value(t, columns[0])
		return func(out *rows.Builder, row *rowwise.Row) error {
			e.out = e.out[:0]
			write(row.Index)
			out.Bytes(e.out)
			return e.err
		}
	}
	return rowwise.Function{Name: call.Name, Variant: o.variant, Result: stringType, Start: start}.Call(call, call.Args[0]), nil
}

func checkWritable(t expr.Type) error {
	if t.IsInterval() || t.Kind == expr.Map && (t.Key().Kind == expr.Binary || t.Key().Kind >= expr.Array) {
		return fmt.Errorf("writing %s is not supported", t)
	}
	for _, field := range t.Fields {
		if err := checkWritable(field.Type); err != nil {
			return err
		}
	}
	return nil
}

type encoder struct {
	writer
	options *options
	text    []byte
	err     error
}

// value returns what writes one of values, NULL included.
func (e *encoder) value(t expr.Type, values arrow.Array) func(row int) {
	present := e.present(t, values)
	return func(row int) {
		if e.separate(); values.IsNull(row) {
			e.out = append(e.out, "null"...)
		} else {
			present(row)
		}
	}
}

func (e *encoder) present(t expr.Type, values arrow.Array) func(row int) {
	switch t.Kind {
	case expr.Struct:
		return e.object(t, values.(*array.Struct))
	case expr.Array:
		list := values.(*array.List)
		return e.members(list, '[', ']', e.value(t.Element(), list.ListValues()))
	case expr.Map:
		entries := values.(*array.Map)
		key, value := e.quoted(keyText(t.Key(), entries.Keys())), e.value(t.Element(), entries.Items())
		return e.members(entries, '{', '}', func(i int) {
			e.separate()
			key(i)
			e.put(':')
			value(i)
		})
	case expr.String:
		texts := rows.StringsOf(values)
		return func(row int) { e.quote(texts.At(row)) }
	case expr.Binary:
		data := rows.StringsOf(values)
		return e.quoted(func(dst []byte, row int) []byte { return base64.StdEncoding.AppendEncode(dst, data.At(row)) })
	case expr.Date, expr.Timestamp:
		return e.quoted(e.options.formatter(t, values, &e.err))
	case expr.Float:
		floats := rows.Fixed[float32](values)
		return func(row int) { e.float(float64(floats[row]), 32) }
	case expr.Double:
		doubles := rows.Fixed[float64](values)
		return func(row int) { e.float(doubles[row], 64) }
	}
	format := javaText(t, values)
	return func(row int) { e.out = format(e.out, row) }
}

func (e *encoder) quoted(format rows.Formatter) func(row int) {
	return func(row int) {
		e.text = format(e.text[:0], row)
		e.quote(e.text)
	}
}

func (e *encoder) members(list array.ListLike, opener, closer byte, member func(i int)) func(row int) {
	return func(row int) {
		e.put(opener)
		for i, end := list.ValueOffsets(row); i < end; i++ {
			member(int(i))
		}
		e.put(closer)
	}
}

func (e *encoder) object(t expr.Type, records *array.Struct) func(row int) {
	names, writers := make([][]byte, len(t.Fields)), make([]func(int), len(t.Fields))
	for i, field := range t.Fields {
		name := writer{keepsAstral: true}
		name.quote([]byte(field.Name))
		names[i], writers[i] = append(name.out, ':'), e.value(field.Type, records.Field(i))
	}
	return func(row int) {
		e.put('{')
		for i, write := range writers {
			if e.options.writesNulls || records.Field(i).IsValid(row) {
				e.separate()
				e.out = append(e.out, names[i]...)
				write(row)
			}
		}
		e.put('}')
	}
}

// keyText writes dates and timestamps as the numbers that they are inside Spark.
func keyText(t expr.Type, keys arrow.Array) rows.Formatter {
	switch t.Kind {
	case expr.Date:
		t = expr.Int.Type()
	case expr.Timestamp:
		t = expr.Long.Type()
	}
	return javaText(t, keys)
}

// javaText writes strings, numbers and booleans as Java's toString does.
func javaText(t expr.Type, values arrow.Array) rows.Formatter {
	switch typed := values.(type) {
	case *array.Float32:
		return func(dst []byte, row int) []byte { return expr.AppendFloat(dst, float64(typed.Value(row)), 32) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return expr.AppendFloat(dst, typed.Value(row), 64) }
	case *array.Decimal128:
		plain := rows.NewFormatter(t.Rows(), values, nil)
		return func(dst []byte, row int) []byte { return scientificIfTiny(plain(dst, row), len(dst)) }
	}
	return rows.NewFormatter(t.Rows(), values, nil)
}

// scientificIfTiny rewrites the decimal at dst[start:] as BigDecimal writes one below a millionth.
func scientificIfTiny(dst []byte, start int) []byte {
	if dst[start] == '-' {
		start++
	}
	fraction, tiny := bytes.CutPrefix(dst[start:], []byte("0.000000"))
	if !tiny || len(fraction) == 0 {
		return dst
	}
	var buffer [rows.MaxPrecision]byte
	zeros := min(len(fraction)-len(bytes.TrimLeft(fraction, "0")), len(fraction)-1)
	digits := append(buffer[:0], fraction[zeros:]...)
	if dst = append(dst[:start], digits[0]); len(digits) > 1 {
		dst = append(append(dst, '.'), digits[1:]...)
	}
	return strconv.AppendInt(append(dst, 'E'), int64(-7-zeros), 10)
}
