package guest

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/interpreter"
)

const maxDepth = 1000

// encoder writes values as JSON. Unlike encoding/json it changes none, and tells their kind.
type encoder struct {
	text   []byte
	fields map[reflect.Type][]field
}

type field struct {
	name  string
	index int
	// ofMap marks an entry of a map literal.
	ofMap bool
}

func fieldsOf(t reflect.Type) (fields []field) {
	for f := range t.Fields() {
		if key, ok := f.Tag.Lookup(interpreter.KeyTag); ok {
			fields = append(fields, field{key, f.Index[0], true})
		} else if tag := f.Tag.Get("json"); f.IsExported() && tag != "-" {
			name, _, _ := strings.Cut(tag, ",")
			fields = append(fields, field{cmp.Or(name, f.Name), f.Index[0], false})
		}
	}
	return fields
}

// isRecord reports whether v is a map, or a struct that is no single value as a time is.
func isRecord(v reflect.Value) bool {
	return v.Kind() == reflect.Map || v.Kind() == reflect.Struct && marshaler(v) == nil
}

// marshaler returns v if it is a struct of the library that writes itself, such as a big.Int.
func marshaler(v reflect.Value) any {
	if v.Kind() != reflect.Struct || v.Type().Name() == "" {
		return nil
	}
	pointer := reflect.New(v.Type())
	switch pointer.Elem().Set(v); pointer.Interface().(type) {
	case json.Marshaler, encoding.TextMarshaler:
		return pointer.Interface()
	}
	return nil
}

// members visits a struct's fields in order, or a map's entries by name.
func (e *encoder) members(v reflect.Value, visit func(position int, name string, value reflect.Value) error) error {
	if v.Kind() == reflect.Struct {
		fields := e.fields[v.Type()]
		if fields == nil {
			if fields = fieldsOf(v.Type()); fields == nil && v.NumField() > 0 {
				return errors.New("the struct has no exported fields; start their names with a capital")
			}
			e.fields[v.Type()] = fields
		}
		for i, f := range fields {
			if f.ofMap {
				if err := refuseRoundedID(f.name, v.Field(f.index)); err != nil {
					return err
				}
			}
			if err := visit(i, f.name, v.Field(f.index)); err != nil {
				return err
			}
		}
		return nil
	}
	entries, plain := v.Interface().(map[string]any)
	if !plain {
		entries = make(map[string]any, v.Len())
		for key, value := range v.Seq2() {
			entries[fmt.Sprint(key.Interface())] = value.Interface()
		}
	}
	names := make([]string, 0, 16)
	for name := range entries {
		names = append(names, name)
	}
	slices.Sort(names)
	for i, name := range names {
		value := reflect.ValueOf(entries[name])
		if err := refuseRoundedID(name, value); err != nil {
			return err
		}
		if err := visit(i, name, value); err != nil {
			return err
		}
	}
	return nil
}

func refuseRoundedID(name string, v reflect.Value) error {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Float64 {
		return nil
	}
	if f := v.Float(); 1<<53 <= max(f, -f) && max(f, -f) < 1<<64 {
		return fmt.Errorf("%q is the float64 %.0f, which may be a rounded ID; decode with step.DecodeJSON, not json.Unmarshal, or emit a struct", name, f)
	}
	return nil
}

// value writes v, which is concrete and valid.
func (e *encoder) value(v reflect.Value, depth int) (kind rows.Kind, err error) {
	switch t := v.Type(); {
	case v.CanInt():
		e.text = strconv.AppendInt(e.text, v.Int(), 10)
		return rows.Int64, nil
	case v.CanUint():
		e.text = strconv.AppendUint(e.text, v.Uint(), 10)
	case v.CanFloat():
		return e.float(v.Float(), t.Bits()), nil
	case t == numberType && !isNumber(v.String()):
		err = fmt.Errorf("%s is not a number", rows.Quote(v.String()))
	case t == numberType:
		e.text = append(e.text, strings.TrimSpace(v.String())...)
	case t.Kind() == reflect.String:
		return rows.Text, e.string(v.String())
	case t.Kind() == reflect.Bool:
		e.text = strconv.AppendBool(e.text, v.Bool())
		return rows.Bool, nil
	case t == timeType:
		moment, _ := reflect.TypeAssert[time.Time](v)
		// In UTC, since RFC 3339 drops the seconds of a historical offset.
		e.text = append(moment.UTC().AppendFormat(append(e.text, '"'), time.RFC3339Nano), '"')
		return rows.TimestampTZ, nil
	case t == jsonType:
		if e.text, err = jsontext.AppendFormat(e.text, v.Bytes()); err != nil {
			err = fmt.Errorf("not valid JSON: %w", err)
		}
	case isBytes(t):
		e.text = append(hex.AppendEncode(append(e.text, `"\\x`...), v.Bytes()), '"')
		return rows.Binary, nil
	default:
		err = e.nested(v, depth+1)
	}
	return rows.JSON, err
}

func (e *encoder) string(text string) error {
	if !utf8.ValidString(text) {
		return fmt.Errorf("%s is not valid UTF-8; emit it as []byte", rows.Quote(text))
	}
	e.text = rows.AppendJSONString(e.text, []byte(text))
	return nil
}

func (e *encoder) float(f float64, bits int) rows.Kind {
	if isFinite(f) {
		e.text = jsontext.AppendFloat(e.text, f, bits)
	} else {
		e.text = strconv.AppendQuote(e.text, strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(f)))
	}
	if bits == 32 {
		return rows.Float32
	}
	return rows.Float64
}

func (e *encoder) nested(v reflect.Value, depth int) (err error) {
	element := func(value reflect.Value) (err error) {
		if value = concrete(value); value.IsValid() {
			_, err = e.value(value, depth)
		} else {
			e.text = append(e.text, "null"...)
		}
		e.text = append(e.text, ',')
		return err
	}
	closeWith := func(bracket byte) { e.text = append(bytes.TrimSuffix(e.text, []byte(",")), bracket) }
	switch {
	case depth > maxDepth:
		return errors.New("the value holds itself, or is nested too deeply")
	case isRecord(v):
		e.text = append(e.text, '{')
		defer closeWith('}')
		return e.members(v, func(_ int, name string, value reflect.Value) error {
			err := e.string(name)
			e.text = append(e.text, ':')
			return errors.Join(err, element(value))
		})
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Array:
		e.text = append(e.text, '[')
		defer closeWith(']')
		for i := 0; i < v.Len() && err == nil; i++ {
			err = element(v.Index(i))
		}
		return err
	case v.Kind() == reflect.Struct:
		text, err := json.Marshal(marshaler(v))
		e.text = append(e.text, text...)
		return err
	}
	return fmt.Errorf("a %s cannot be emitted", v.Kind())
}
