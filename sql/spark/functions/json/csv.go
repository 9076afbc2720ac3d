package json

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func checkFlat(t expr.Type) error {
	if t.Kind != expr.Struct {
		return fmt.Errorf("a line of CSV is a struct, not %s", t)
	}
	for _, field := range t.Fields {
		if field.Type.Kind == expr.Binary || field.Type.Kind > expr.Timestamp {
			return fmt.Errorf("%s is of type %s, which is not supported in CSV", field.Name, field.Type)
		}
	}
	return nil
}

func fromCSV(call *expr.Call) (expr.Value, error) {
	t, o, err := readSchema(call)
	if err == nil {
		err = checkFlat(t)
	}
	if err != nil {
		return expr.Value{}, err
	}
	corrupt, separator := o.corruptField(t), []byte(o.separator)
	read := func(out *rows.Builder, row *rowwise.Row) error {
		rest, fits := row.Bytes(0), true
		more := len(rest) > 0
		for i, field := range t.Fields {
			if i == corrupt {
				continue
			}
			column, ok, err := out.Child(i), false, error(nil)
			if more {
				if row.Scratch, rest, more, err = cutField(row.Scratch[:0], rest, separator); err == nil {
					ok, err = o.addField(column, field.Type, row.Scratch)
				}
			}
			if err != nil {
				return fmt.Errorf("%s: %w", rows.Quote(row.Bytes(0)), err)
			}
			if !ok {
				column.Truncate(row.Index)
				column.Null()
			}
			fits = fits && ok
		}
		switch fits = fits && !more; {
		case !fits && o.failFast:
			return errMalformed(row.Bytes(0))
		case corrupt >= 0 && fits:
			out.Child(corrupt).Null()
		case corrupt >= 0:
			out.Child(corrupt).Bytes(row.Bytes(0))
		}
		out.EndNested()
		return nil
	}
	return rowwise.Function{Name: call.Name, Variant: o.variant, Result: t, Start: rowwise.Stateless(read)}.Call(call, call.Args[0]), nil
}

// cutField appends the first field of line to dst. It refuses what Spark's parser has to guess at.
func cutField(dst, line, separator []byte) (field, rest []byte, more bool, err error) {
	if len(line) == 0 || line[0] != '"' {
		if field, rest, more = bytes.Cut(line, separator); bytes.ContainsAny(field, "\r\n") {
			err = errors.New("a line break outside quotes is not supported")
		}
		return append(dst, field...), rest, more, err
	}
	for i := 1; i < len(line); i++ {
		if line[i] == '"' {
			if rest, more = bytes.CutPrefix(line[i+1:], separator); more || len(rest) == 0 {
				return dst, rest, more, nil
			}
			break
		}
		if line[i] == '\\' && i+1 < len(line) && (line[i+1] == '"' || line[i+1] == '\\') {
			i++
		}
		dst = append(dst, line[i])
	}
	return dst, nil, false, errors.New(`a quoted field has to end with its quote, and one inside it is written \"`)
}

func (o *options) addField(out *rows.Builder, t expr.Type, text []byte) (ok bool, err error) {
	switch {
	case len(text) == 0 || string(text) == o.nullValue || t.Kind == expr.Null:
		out.Null()
		return true, nil
	case t.Kind == expr.String:
		out.Bytes(text)
		return true, nil
	case t.Kind == expr.Boolean:
		isTrue := bytes.EqualFold(text, []byte("true"))
		out.Bool(isTrue)
		return isTrue || bytes.EqualFold(text, []byte("false")), nil
	case t.IsIntegral():
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			ok = addInteger(out, n)
		}
		return ok, nil
	case t.Kind == expr.Decimal:
		return addDecimal(out, t, text), nil
	case t.Kind == expr.Date:
		return o.addDate(out, text)
	case t.Kind == expr.Timestamp:
		return o.addTimestamp(out, text)
	}
	v, ok := expr.ParseFloat(text, 8*out.Width())
	addFloat(out, v)
	// A cast knows more spellings of these.
	switch string(bytes.TrimLeft(text, "-")) {
	case "NaN", "Inf", "Infinity":
		return ok, nil
	}
	return ok && !bytes.ContainsAny(text, "nN"), nil
}

func toCSV(call *expr.Call) (expr.Value, error) {
	t := call.Args[0].Type
	if err := checkFlat(t); err != nil {
		return expr.Value{}, err
	}
	o, err := readOptions(call, 1)
	if err != nil {
		return expr.Value{}, err
	}
	start := func(columns []arrow.Array) rowwise.Func {
		var failure error
		records, formatters := columns[0].(*array.Struct), make([]rows.Formatter, len(t.Fields))
		for i, field := range t.Fields {
			if kind := field.Type.Kind; kind == expr.Date || kind == expr.Timestamp {
				formatters[i] = o.formatter(field.Type, records.Field(i), &failure)
			} else {
				formatters[i] = javaText(field.Type, records.Field(i))
			}
		}
		var text []byte
		return func(out *rows.Builder, row *rowwise.Row) error {
			line := row.Scratch[:0]
			for i, format := range formatters {
				if i > 0 {
					line = append(line, o.separator...)
				}
				if records.Field(i).IsNull(row.Index) {
					line = append(line, o.nullValue...)
					continue
				}
				text = format(text[:0], row.Index)
				line = o.appendField(line, bytes.TrimFunc(text, func(c rune) bool { return c <= ' ' }), i == 0)
			}
			row.Scratch = line
			out.Bytes(line)
			return failure
		}
	}
	return rowwise.Function{Name: call.Name, Variant: o.variant, Result: stringType, Start: start}.Call(call, call.Args[0]), nil
}

func (o *options) appendField(line, text []byte, first bool) []byte {
	if len(text) > 0 && !bytes.ContainsAny(text, "\"\r\n") && !bytes.Contains(text, []byte(o.separator)) && (!first || text[0] != '#') {
		return append(line, text...)
	}
	line = append(line, '"')
	for _, c := range text {
		if c == '"' || c == '\\' {
			line = append(line, '\\')
		}
		line = append(line, c)
	}
	return append(line, '"')
}
