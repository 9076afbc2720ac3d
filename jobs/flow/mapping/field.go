package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// field is one field of the record.
type field struct {
	flowfile.Field
	// sources are tried in order: the event's key Source, and then its key Name.
	sources []source
	// fallback is the default, if that is a scalar. Others belong to one goroutine, so each use decodes Default.
	fallback *value.Value
	own      converter
	// donors are the fields that !ref leads to, one after the other.
	donors []donor
	checks []func(*value.Value) error
	// opening is the JSON before the value.
	opening string
	column  rows.Kind
}

// source is a place in the picked inputs, and donor one in the record.
type source struct {
	index   int
	convert converter
}

type donor = source

func (p *plan) addFields(m *flowfile.Mapping, columns rows.Schema) error {
	for i, declared := range m.Fields {
		f := field{Field: declared, own: newConverter(declared.Type), column: columns[i].Type.Kind}
		if f.own == nil {
			return fmt.Errorf("field %s: there is no type %q", f.Name, f.Type)
		}
		separator := byte(',')
		if i == 0 {
			separator = '{'
		}
		f.opening = string(rows.AppendJSONString([]byte{separator}, []byte(f.Name))) + ":"
		for _, name := range slices.Compact([]string{f.Source, f.Name}) {
			if name == "" {
				continue
			}
			if !slices.Contains(p.inputs, name) {
				p.inputs = append(p.inputs, name)
			}
			from := source{slices.Index(p.inputs, name), f.own}
			if at := indexOf(m.Metadata, name); at >= 0 {
				from.convert = f.converterFrom(m.Metadata[at])
			}
			f.sources = append(f.sources, from)
		}
		for at := indexOf(m.Fields, f.DefaultFrom); at >= 0 && len(f.donors) < len(m.Fields); at = indexOf(m.Fields, m.Fields[at].DefaultFrom) {
			f.donors = append(f.donors, donor{at, f.converterFrom(m.Fields[at])})
		}
		fallback, err := f.decodeDefault(&scope{})
		if err != nil {
			return f.fault(fmt.Errorf("default: %w", err))
		}
		if kind := fallback.Kind(); kind != value.Array && kind != value.Object {
			f.fallback = fallback
		}
		for _, tag := range f.Tags {
			if tags[tag] == nil {
				return fmt.Errorf("field %s: there is no tag %q", f.Name, tag)
			}
			f.checks = append(f.checks, tags[tag])
		}
		p.fields = append(p.fields, f)
	}
	return nil
}

func indexOf(fields []flowfile.Field, name string) int {
	return slices.IndexFunc(fields, func(f flowfile.Field) bool { return f.Name == name })
}

func (f *field) converterFrom(from flowfile.Field) converter {
	switch {
	case !isMoment(from.Type) || !isMoment(f.Type) || from.Seconds == f.Seconds:
		return f.own
	case f.Seconds:
		return toSeconds
	default:
		return toMilliseconds
	}
}

func (f *field) fault(err error) error { return fmt.Errorf("field %s: %w", f.Name, err) }

func (f *field) decodeDefault(s *scope) (*value.Value, error) {
	if f.Default == nil {
		return value.Nil, nil
	}
	v, err := s.arena.DecodeJSON(f.Default)
	if err != nil || v.IsEmpty() {
		return value.Nil, err
	}
	return f.own(s, v)
}

// read returns the field's value or its constant default; never absent.
func (f *field) read(s *scope, picked []*value.Value) (*value.Value, error) {
	for _, from := range f.sources {
		if v := picked[from.index]; v.Kind() == value.Null {
			break
		} else if v != nil {
			return from.convert(s, v)
		}
	}
	if f.fallback != nil {
		return f.fallback, nil
	}
	return f.decodeDefault(s)
}

func (m *mapper) copyDefaults() (err error) {
	for i := range m.fields {
		for _, from := range m.fields[i].donors {
			if v := m.record[from.index]; m.record[i].IsEmpty() && !v.IsEmpty() {
				if m.record[i], err = from.convert(&m.scope, v); err != nil {
					return m.fields[i].fault(err)
				}
			}
		}
	}
	return nil
}

func refuse(message string, applies func(*value.Value) bool) func(*value.Value) error {
	err := errors.New(message)
	return func(v *value.Value) error {
		if applies(v) {
			return err
		}
		return nil
	}
}

var tags = map[string]func(*value.Value) error{
	"required":             refuse("it is null or missing, and has the tag required", (*value.Value).IsEmpty),
	"non_empty":            refuse("it is empty, and has the tag non_empty", func(v *value.Value) bool { return v.Kind() == value.String && len(v.Bytes()) == 0 }),
	"non_zero":             refuse("it is zero, and has the tag non_zero", func(v *value.Value) bool { return v.Kind() == value.Number && sign(v) == 0 }),
	"non_negative_integer": refuse("it is negative, and has the tag non_negative_integer", func(v *value.Value) bool { return v.Kind() == value.Number && sign(v) < 0 }),
}

// sign returns a number with the sign of a Number of any size.
func sign(v *value.Value) int64 {
	if n, _, ok := v.Small(); ok {
		return n
	}
	text, _ := v.AppendText(nil) // It cannot fail for a number.
	switch rest := bytes.TrimLeft(text, "-0."); {
	case len(rest) == 0 || rest[0] > '9':
		return 0
	case text[0] == '-':
		return -1
	}
	return 1
}
