package json

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/rows"
)

// decode delivers a piece's rows, with the columns at these positions of schema.
func decode(p *piece, schema rows.Schema, columns []int, zone *time.Location, deliver func(arrow.RecordBatch) error) error {
	batch, row := rows.NewBatch(schema.Select(columns)), newRecord(schema, "")
	for i, column := range columns {
		row.fields[column] = newField(schema[column].Type, batch.Columns[i], schema[column].Name, zone)
	}
	// NULLs take room in the batch, though none in the text.
	maxRows := min(rows.BatchRows, max(1, rows.BatchBytes/(8*leaves(schema.Select(columns)))))
	count, delivered := 0, 0
	err := p.eachRow(func() error {
		if err := row.read(p); err != nil {
			return err
		}
		if count++; count < maxRows && p.Offset()-delivered < rows.BatchBytes {
			return nil
		}
		full := batch.Finish(count)
		count, delivered = 0, p.Offset()
		return deliver(full)
	})
	if err != nil || count == 0 {
		return err
	}
	return deliver(batch.Finish(count))
}

func leaves(schema rows.Schema) (count int) {
	for _, column := range schema {
		count += max(1, leaves(column.Type.Fields))
	}
	return count
}

// field reads the values at one place in the rows into a builder.
type field struct {
	path    string // for errors
	kind    rows.Kind
	builder *rows.Builder
	parse   rows.Parser
	record  *record // of a Struct
	element *field  // of a List
}

func newField(t rows.Type, builder *rows.Builder, path string, zone *time.Location) *field {
	f := &field{path: path, kind: t.Kind, builder: builder, parse: rows.NewParser(t, zone)}
	switch t.Kind {
	case rows.List:
		f.element = newField(t.Element(), builder.Child(0), path+"[]", zone)
	case rows.Struct:
		f.record = newRecord(t.Fields, path)
		for i, child := range t.Fields {
			f.record.fields[i] = newField(child.Type, builder.Child(i), path+"."+child.Name, zone)
		}
	}
	return f
}

// read takes a string as a spelling of any type, and any other value as it is written. A nil field passes over it.
func (f *field) read(p *piece) error {
	switch kind := p.Peek(); {
	case f == nil:
		return p.skipValue()
	case kind == '{' && f.record != nil:
		defer f.builder.EndNested()
		return f.record.read(p)
	case kind == '[' && f.element != nil:
		defer f.builder.EndNested()
		return p.elements(func() error { return f.element.read(p) })
	}
	value, err := p.Value()
	if err != nil {
		return err
	}
	text, nested := value, value[0] == '{' || value[0] == '['
	if value[0] == '"' && f.kind != rows.JSON {
		text = p.Unquote(value)
	} else if nested {
		if err := p.refuseRepeats(value); err != nil {
			return err
		}
	}
	switch {
	case value[0] == 'n':
		f.builder.Null()
	case (f.kind == rows.Text || f.kind == rows.JSON) && nested && !p.IsCompact():
		// Without its layout, as a struct or list is written. A table that one load
		// has made from those would else seem changed in every row to the next.
		p.compact, _ = jsontext.AppendFormat(p.compact[:0], value) // It has been checked.
		f.builder.Bytes(p.compact)
	case f.kind == rows.Text || f.kind == rows.JSON:
		f.builder.Bytes(text) // The cursor has checked it.
	default:
		if err := f.parse(f.builder, text); err != nil {
			return p.fault(value, fmt.Errorf("column %q: %w", f.path, err))
		}
	}
	return nil
}

// record reads objects: the rows, whose path is empty, or the values of a Struct.
type record struct {
	path   string
	schema rows.Schema
	names  names
	fields []*field // nil for those that are not wanted
	open   bool     // other keys are passed over
}

func newRecord(schema rows.Schema, path string) *record {
	r := &record{path: path, schema: schema, fields: make([]*field, len(schema))}
	for _, column := range schema {
		r.names.add(column.Name)
	}
	return r
}

func (r *record) read(p *piece) error {
	if err := p.Enter(); err != nil {
		return err
	}
	for r.names.begin(); ; {
		if i := r.names.expected(p); i >= 0 {
			if err := r.fields[i].read(p); err != nil {
				return err
			}
			continue
		}
		name, at, more, err := p.Key()
		if !more {
			r.fillGaps()
			return err
		}
		i := r.names.find(name)
		if i < 0 {
			i = r.schema.Index(string(name))
		}
		if i < 0 && r.open && len(r.fields) < maxColumns {
			i, r.fields = r.names.add(string(name)), append(r.fields, nil)
		}
		switch {
		case i < 0 && r.open:
			err = p.skipValue()
		case i < 0:
			err = p.faultAt(at, r.unknown(name))
		case !r.names.claim(i, p):
			err = p.faultAt(at, twice(string(name)))
		default:
			err = r.fields[i].read(p)
		}
		if err != nil {
			return err
		}
	}
}

func (r *record) fillGaps() {
	for i, f := range r.fields {
		if f != nil && !r.names.has(i) {
			f.builder.Null()
		}
	}
}

func (r *record) unknown(name []byte) error {
	if r.path == "" {
		return errors.New("the file has changed while it was read; run the job again")
	}
	return fmt.Errorf("column %q: the key %s has no place in %s; add it to the type", r.path, rows.Quote(name), rows.StructOf(r.schema))
}
