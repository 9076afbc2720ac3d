package guest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/interpreter"
	"github.com/etl-run/etl/plugins/wire"
)

var sqlKinds = map[reflect.Kind]rows.Kind{
	reflect.String: rows.Text, reflect.Bool: rows.Bool, reflect.Float32: rows.Float32, reflect.Float64: rows.Float64,
	reflect.Int: rows.Int64, reflect.Int8: rows.Int8, reflect.Int16: rows.Int16, reflect.Int32: rows.Int32, reflect.Int64: rows.Int64,
	reflect.Uint: rows.Uint64, reflect.Uint8: rows.Uint8, reflect.Uint16: rows.Uint16, reflect.Uint32: rows.Uint32, reflect.Uint64: rows.Uint64,
}

func sqlType(t reflect.Type) rows.Type {
	kind, plain := sqlKinds[t.Kind()]
	switch {
	case t == timeType:
		kind = rows.TimestampTZ
	case isBytes(t) && t != jsonType:
		kind = rows.Binary
	case t.Kind() == reflect.Pointer:
		return sqlType(t.Elem())
	case t.Kind() == reflect.Slice && t != jsonType:
		if element := sqlType(t.Elem()); element.Kind != rows.Binary && element.Kind != rows.TimestampTZ {
			return rows.ListOf(element)
		}
		fallthrough
	case !plain:
		die("an SQL function cannot take or return %s; use a string, bool, number, time.Time or []byte, a pointer to one, or a slice of the first three", t)
	}
	return rows.Of(kind)
}

// serve answers calls of an SQL function, a vector at a time, until etl ends the process.
func (s *step) serve(function interpreter.Function) {
	t := function.Type()
	if t.IsVariadic() || t.NumOut() == 0 || t.NumOut() > 2 || t.NumOut() == 2 && t.Out(1) != errorType {
		die("an SQL function has a fixed number of parameters, and returns a value or a value and an error")
	}
	var args []reflect.Value
	signature := wire.Signature{Result: sqlType(t.Out(0))}
	for param := range t.Ins() {
		if param == stepType && args == nil {
			args = append(args, reflect.ValueOf(s))
			continue
		}
		args = append(args, reflect.New(param).Elem())
		signature.Parameters = append(signature.Parameters, rows.Column{Name: fmt.Sprint(len(signature.Parameters) + 1), Type: sqlType(param)})
	}
	params, results := args[len(args)-len(signature.Parameters):], rows.NewBatch(rows.Schema{{Name: "result", Type: signature.Result}})
	var packed wire.Batch
	for s.call("Offer", signature, &packed); ; {
		columns, size := unpack(packed, signature.Parameters)
		for row := range size {
			var result reflect.Value
			if readArguments(columns, row, params) {
				result = s.invoke(function, args)[0]
			}
			check(appendResult(results.Columns[0], signature.Result, result))
			s.progress()
		}
		answer, err := wire.Pack(results.Finish(size))
		check(err)
		s.call("Answer", answer, &packed)
	}
}

// readArguments reports false for a NULL that its parameter cannot take. The result is then NULL.
func readArguments(columns []*column, row int, params []reflect.Value) bool {
	for i, param := range params {
		if columns[i].values.IsNull(row) && param.Kind() != reflect.Pointer {
			return false
		}
		if err := columns[i].read(row, param); err != nil {
			check(fmt.Errorf("argument %d: %w", i+1, err))
		}
	}
	return true
}

func appendResult(b *rows.Builder, t rows.Type, v reflect.Value) error {
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	switch {
	case !v.IsValid():
		b.Null()
	case t.Kind == rows.Text && !utf8.ValidString(v.String()):
		return fmt.Errorf("the result %s is not valid UTF-8; return []byte", rows.Quote(v.String()))
	case t.Kind == rows.Text:
		b.Text(v.String())
	case t.Kind == rows.Binary:
		b.Bytes(v.Bytes())
	case t.Kind == rows.Bool:
		b.Bool(v.Bool())
	case t.Kind == rows.Float32:
		b.Float32(float32(v.Float()))
	case t.Kind == rows.Float64:
		b.Float64(v.Float())
	case t.Kind == rows.TimestampTZ:
		moment := v.Interface().(time.Time)
		if moment.Nanosecond()%1000 != 0 {
			return errors.New("the result is finer than a microsecond; call Truncate(time.Microsecond)")
		}
		b.Int64(moment.UnixMicro())
	case t.Kind == rows.List:
		for i := range v.Len() {
			if err := appendResult(b.Child(0), t.Element(), v.Index(i)); err != nil {
				return err
			}
		}
		b.EndNested()
	default:
		var word [8]byte
		if v.CanInt() {
			binary.LittleEndian.PutUint64(word[:], uint64(v.Int()))
		} else {
			binary.LittleEndian.PutUint64(word[:], v.Uint())
		}
		b.Fixed(word[:b.Width()])
	}
	return nil
}
