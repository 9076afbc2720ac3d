package json

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// sorts is a set of JSON's sorts of value, null aside.
type sorts uint8

const (
	aString sorts = 1 << iota
	aNumber
	aBool
	anObject
	anArray
	anything = aString | aNumber | aBool | anObject | anArray
)

// shape is what the values at one place in the rows have been.
type shape struct {
	seen    sorts
	numbers extent
	names   names
	fields  []*shape // one for each of names
	element *shape
}

var errManyColumns = fmt.Errorf("the rows have more than %d different keys; if the keys are data, such as ids, nest them under one key", maxColumns)

// infer delivers the shape of a piece's rows.
func infer(p *piece, deliver func(*shape) error) error {
	row := &shape{}
	err := p.eachRow(func() error {
		row.seen = anObject
		return row.observeObject(p, 0)
	})
	if err != nil {
		return err
	}
	return deliver(row)
}

func (s *shape) observe(p *piece, depth int) error {
	kind := p.Peek()
	if kind == '{' || kind == '[' {
		return s.observeNested(p, kind == '{', depth+1)
	}
	value, err := p.Value()
	switch {
	case err != nil:
	case kind == '"':
		s.seen |= aString
	case kind == 't' || kind == 'f':
		s.seen |= aBool
	case kind != 'n':
		s.seen |= aNumber
		s.numbers.add(value)
	}
	return err
}

func (s *shape) observeNested(p *piece, object bool, depth int) error {
	sort := anArray
	if object {
		sort = anObject
	}
	switch s.seen |= sort; {
	case s.seen != sort || depth > maxStructDepth:
		*s = shape{seen: anything}
		return p.skipValue()
	case object:
		return s.observeObject(p, depth)
	case s.element == nil:
		s.element = &shape{}
	}
	return p.elements(func() error { return s.element.observe(p, depth) })
}

// observeObject takes a row at depth 0.
func (s *shape) observeObject(p *piece, depth int) error {
	if err := p.Enter(); err != nil {
		return err
	}
	for s.names.begin(); ; {
		if i := s.names.expected(p); i >= 0 {
			if err := s.fields[i].observe(p, depth); err != nil {
				return err
			}
			continue
		}
		name, at, more, err := p.Key()
		if !more {
			return err
		}
		i := s.names.find(name)
		switch {
		case i >= 0:
		case depth == 0 && len(s.fields) == maxColumns:
			return p.faultAt(at, errManyColumns)
		case depth > 0 && len(s.fields) == maxStructKeys:
			*s = shape{seen: anything}
			return skipRest(p)
		default:
			i = s.addField(string(name))
		}
		if !s.names.claim(i, p) {
			return p.faultAt(at, twice(string(name)))
		}
		if err := s.fields[i].observe(p, depth); err != nil {
			return err
		}
	}
}

// skipRest skips from after a key to the end of its object.
func skipRest(p *piece) (err error) {
	for more := true; more; _, _, more, err = p.Key() {
		if err := p.skipValue(); err != nil {
			return err
		}
	}
	return err
}

func (s *shape) addField(name string) int {
	s.fields = append(s.fields, &shape{})
	return s.names.add(name)
}

// absorb adds the shape of further rows to that of the rows so far.
func (s *shape) absorb(more *shape) error {
	s.seen |= more.seen
	s.mergeFields(more)
	for _, name := range more.names.list {
		if column := s.fields[s.names.index[name]]; column.keys() > maxColumnKeys {
			*column = shape{seen: anything}
		}
	}
	if len(s.fields) > maxColumns {
		return &problem{0, errManyColumns}
	}
	return nil
}

func (s *shape) mergeFields(other *shape) {
	for from, name := range other.names.list {
		i, known := s.names.index[name]
		if !known {
			i = s.addField(name)
		}
		s.fields[i].merge(other.fields[from])
	}
}

func (s *shape) merge(other *shape) {
	switch s.seen |= other.seen; s.seen {
	case aNumber:
		s.numbers.merge(other.numbers)
	case anObject:
		if s.mergeFields(other); len(s.fields) > maxStructKeys {
			*s = shape{seen: anything}
		}
	case anArray:
		if s.element == nil {
			s.element = &shape{}
		}
		if other.element != nil {
			s.element.merge(other.element)
		}
	}
}

// keys counts the keys at all depths.
func (s *shape) keys() int {
	count := len(s.fields)
	for _, field := range s.fields {
		count += field.keys()
	}
	if s.element != nil {
		count += s.element.keys()
	}
	return count
}

func (s *shape) columns() rows.Schema {
	schema := make(rows.Schema, len(s.fields))
	for i, field := range s.fields {
		schema[i] = rows.Column{Name: s.names.list[i], Type: field.rowType(), Untyped: field.seen == 0}
		schema[i].Inferred = schema[i].Type.HasFraction()
	}
	return schema
}

func (s *shape) rowType() rows.Type {
	switch s.seen {
	case 0, aString:
		return rows.Of(rows.Text)
	case aBool:
		return rows.Of(rows.Bool)
	case aNumber:
		return s.numbers.rowType()
	case anArray:
		return rows.ListOf(s.element.rowType())
	case anObject:
		// SQL's structs need fields, with names that differ in more than case.
		fields := s.columns()
		unnamed := slices.ContainsFunc(s.names.list, func(name string) bool { return name == "" || strings.Contains(name, "\x00") })
		if len(fields) > 0 && !unnamed && fields.DistinctIgnoringCase() == nil {
			return rows.StructOf(fields)
		}
	}
	return rows.Of(rows.JSON)
}
