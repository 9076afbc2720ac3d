package format

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
)

const (
	xmlText  = "#text"
	xmlSpace = " \t\r\n"
)

var errMalformedXML = errors.New("it is not well-formed XML")

type xmlCodec struct{}

func (xmlCodec) Decode(arena *value.Arena, e *event.Event) (*value.Value, error) {
	if len(e.Body) > value.MaxBytes || bytes.Count(e.Body, []byte("=")) > value.MaxValues {
		return nil, value.ErrTooLarge // The decoder gathers all attributes of a tag before we can count them.
	}
	r := xmlReader{Decoder: xml.NewDecoder(bytes.NewReader(bytes.TrimPrefix(e.Body, []byte("\ufeff")))), arena: arena}
	r.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(input), nil
	}
	document, err := r.element(xml.StartElement{}, 0)
	if err != nil {
		return nil, fmt.Errorf("at byte %d: %w", r.InputOffset(), err)
	}
	return document, nil
}

type xmlReader struct {
	*xml.Decoder
	arena  *value.Arena
	values int
}

// element reads up to the end of an element, or at depth 0 of the document.
func (r *xmlReader) element(start xml.StartElement, depth int) (*value.Value, error) {
	if depth > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	if r.values += 1 + len(start.Attr); r.values > value.MaxValues {
		return nil, value.ErrTooLarge
	}
	object := r.arena.Object()
	for i, attribute := range start.Attr {
		if object.Set(r.name("@", attribute.Name), r.arena.String(r.arena.CopyString(attribute.Value))); object.Len() == i {
			return nil, errors.New("an element has an attribute twice")
		}
	}
	var text []byte
	for {
		token, err := r.RawToken() // It keeps prefixes, and knows only the five built-in entities.
		if errors.Is(err, io.EOF) && depth == 0 && object.Len() == 1 {
			return object, nil
		} else if err != nil {
			return nil, errMalformedXML // The decoder's own words quote the body.
		}
		switch token := token.(type) {
		case xml.Directive:
			return nil, errors.New("a DTD is not accepted; remove the DOCTYPE")
		case xml.CharData:
			if text = append(text, token...); depth == 0 && len(bytes.Trim(token, xmlSpace)) > 0 {
				return nil, errors.New("there is text outside the root element")
			}
		case xml.StartElement:
			if depth == 0 && object.Len() > 0 {
				return nil, errors.New("there is a second root element")
			}
			child, err := r.element(token, depth+1)
			if err != nil {
				return nil, err
			}
			r.add(object, r.name("", token.Name), child)
		case xml.EndElement:
			if token.Name != start.Name {
				return nil, errors.New("an end tag does not match its start tag")
			}
			return r.finish(object, text, object.Len() > len(start.Attr)), nil
		}
	}
}

func (r *xmlReader) name(mark string, name xml.Name) []byte {
	text := append(r.arena.Buffer(len(mark)+len(name.Space)+1+len(name.Local)), mark...)
	if name.Space != "" {
		text = append(append(text, name.Space...), ':')
	}
	return append(text, name.Local...)
}

func (r *xmlReader) add(object *value.Value, name []byte, child *value.Value) {
	switch earlier := object.Get(name); earlier.Kind() {
	case value.Absent:
		object.Set(name, child)
	case value.Array:
		earlier.Append(child)
	default:
		both := r.arena.Array()
		both.Append(earlier)
		both.Append(child)
		object.Set(name, both)
	}
}

func (r *xmlReader) finish(object *value.Value, text []byte, hasChildren bool) *value.Value {
	switch {
	case object.Len() == 0 && len(text) == 0:
		return value.Nil
	case object.Len() == 0:
		return r.arena.String(text)
	case len(text) > 0 && (!hasChildren || len(bytes.Trim(text, xmlSpace)) > 0):
		object.Set([]byte(xmlText), r.arena.String(text))
	}
	return object
}

func (xmlCodec) Encode(dst []byte, body *value.Value, _, _ *event.Event) ([]byte, error) {
	w := xmlWriter{out: dst, limit: len(dst) + value.MaxBytes}
	if body.Kind() == value.Object && body.Len() == 1 {
		for name, root := range body.All() {
			if root.Kind() != value.Array && isXMLName(name) {
				err := w.child(name, root, 0)
				return w.out, err
			}
		}
	}
	err := w.element([]byte("root"), body, 0)
	return w.out, err
}

type xmlWriter struct {
	out   []byte
	limit int
}

// child writes a field: for an array, an element for each item.
func (w *xmlWriter) child(name []byte, v *value.Value, depth int) error {
	if v.Kind() != value.Array {
		if err := w.element(name, v, depth); err != nil {
			return inField(name, err)
		}
		return nil
	}
	for i := range v.Len() {
		if err := w.element(name, v.Index(i), depth); err != nil {
			return inField(name, inItem(i, err))
		}
	}
	return nil
}

var errXMLName = errors.New("XML does not allow that name; rename it in the rules")

func (w *xmlWriter) element(name []byte, v *value.Value, depth int) (err error) {
	switch {
	case depth == value.MaxDepth:
		return value.ErrTooDeep
	case len(w.out) > w.limit:
		return value.ErrTooLarge
	case !isXMLName(name):
		return errXMLName
	}
	w.out = append(append(w.out, '<'), name...)
	if err := w.attributes(v); err != nil {
		return err
	}
	w.out = append(w.out, '>')
	opened := len(w.out)
	switch v.Kind() {
	case value.Array:
		err = w.child([]byte("item"), v, depth+1)
	case value.Object:
		err = w.content(v, depth+1)
	default:
		err = w.text(v, false)
	}
	if len(w.out) == opened {
		w.out = append(w.out[:opened-1], "/>"...)
	} else {
		w.out = append(append(append(w.out, "</"...), name...), '>')
	}
	return err
}

func isAttribute(name []byte) bool { return len(name) > 0 && name[0] == '@' }

func (w *xmlWriter) attributes(v *value.Value) error {
	for name, field := range v.All() {
		if !isAttribute(name) || field.IsEmpty() {
			continue
		}
		if !isXMLName(name[1:]) {
			return inField(name, errXMLName)
		}
		w.out = append(append(append(w.out, ' '), name[1:]...), `="`...)
		if err := w.text(field, true); err != nil {
			return inField(name, err)
		}
		w.out = append(w.out, '"')
	}
	return nil
}

func (w *xmlWriter) content(object *value.Value, depth int) (err error) {
	for name, field := range object.All() {
		if string(name) == xmlText {
			err = w.text(field, false)
		} else if !isAttribute(name) {
			err = w.child(name, field, depth)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var xmlEscapes = [...]string{'<': "&lt;", '>': "&gt;", '&': "&amp;", '"': "&quot;", '\t': "&#9;", '\n': "&#10;", '\r': "&#13;"}

// text refuses the characters that xml.EscapeText would replace in silence.
func (w *xmlWriter) text(v *value.Value, quoted bool) (err error) {
	switch kind := v.Kind(); {
	case kind >= value.Array:
		return fmt.Errorf("an attribute or #text cannot hold %s", kind)
	case kind != value.String:
		w.out, err = v.AppendText(w.out)
	}
	for text := v.Bytes(); len(text) > 0 && len(w.out) <= w.limit; {
		r, size := utf8.DecodeRune(text)
		switch {
		case int(r) < len(xmlEscapes) && xmlEscapes[r] != "" && (quoted || r != '"'):
			w.out = append(w.out, xmlEscapes[r]...)
		case r == utf8.RuneError && size == 1:
			return errors.New("XML cannot hold a string that is not UTF-8")
		case r < ' ' || r == 0xfffe || r == 0xffff:
			return fmt.Errorf("XML cannot hold the character %U", r)
		default:
			w.out = append(w.out, text[:size]...)
		}
		text = text[size:]
	}
	if len(w.out) > w.limit {
		return value.ErrTooLarge
	}
	return err
}

func isXMLName(name []byte) bool {
	for i, r := range string(name) {
		// The letters between ASCII and À, such as µ, are none to XML.
		starts := r == '_' || unicode.IsLetter(r) && (r < utf8.RuneSelf || r >= 'À')
		if !starts && (i == 0 || r != '-' && r != '.' && r != ':' && r != '·' && !unicode.IsDigit(r) && !unicode.IsMark(r)) {
			return false
		}
	}
	return len(name) > 0
}
