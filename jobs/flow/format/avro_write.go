package format

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/etl-run/etl/jobs/flow/value"
)

type avroWriter struct {
	arena value.Arena
	out   []byte
	limit int
	// room is how many more values may be tried, which also bounds the search through nested unions.
	room int
}

func (w *avroWriter) long(n int64) { w.out = binary.AppendVarint(w.out, n) }

func (w *avroWriter) sized(b []byte) {
	w.long(int64(len(b)))
	w.out = append(w.out, b...)
}

func (w *avroWriter) text(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("an Avro string cannot hold text that is not UTF-8")
	}
	w.sized(text)
	return nil
}

// The ranks of a type for a kind of value. A union takes the best that fits.
const (
	natural = iota
	near
	converted
	unfit
)

func (t *avroType) isDecimal() bool { return t.logical == "decimal" || t.logical == "big-decimal" }

func (t *avroType) rank(kind value.Kind) int {
	own := value.String
	switch {
	case t.kind == avroNull:
		own = value.Null
	case t.kind == avroBoolean:
		own = value.Bool
	case t.kind == avroInt, t.kind == avroLong, t.isDecimal():
		own = value.Number
	case t.kind == avroFloat:
		own = value.Float
	case t.kind == avroDouble:
		own = value.Double
	case t.kind == avroArray:
		own = value.Array
	case t.kind == avroMap, t.kind == avroRecord:
		own = value.Object
	case kind == value.String && (t.kind == avroBytes || t.kind == avroFixed):
		return near // Plain text may look like Base64.
	}
	switch {
	case kind == own, kind == value.Absent && own == value.Null:
		return natural
	case kind.IsNumeric() && own.IsNumeric():
		return near
	case kind == value.String && (own == value.Bool || own.IsNumeric()), t.kind == avroString && (kind == value.Bool || kind.IsNumeric()):
		return converted // CSV and XML have only strings.
	}
	return unfit
}

func misfit(t *avroType, v *value.Value) error {
	if v == nil {
		return fmt.Errorf("it is missing, and the Avro %s has no default", t)
	}
	return fmt.Errorf("%s does not fit the Avro %s", v.Kind(), t)
}

func (w *avroWriter) write(t *avroType, v *value.Value, depth int) error {
	switch w.room--; {
	case w.room < 0 || len(w.out) > w.limit:
		return value.ErrTooLarge
	case t.kind == avroUnion:
		return w.union(t, v, depth)
	case t.rank(v.Kind()) == unfit:
		return misfit(t, v)
	case t.kind < avroArray:
		return w.scalar(t, v)
	case depth == value.MaxDepth:
		return value.ErrTooDeep
	case t.kind == avroRecord:
		return w.record(t, v, depth+1)
	}
	if v.Len() > 0 {
		w.long(int64(v.Len()))
	}
	i := 0
	for key, item := range v.All() {
		if t.kind == avroMap {
			if err := w.text(key); err != nil {
				return err
			}
		}
		if err := w.write(t.element, item, depth+1); err != nil && t.kind == avroMap {
			return inField(key, err)
		} else if err != nil {
			return inItem(i, err)
		}
		i++
	}
	w.long(0)
	return nil
}

func (w *avroWriter) union(t *avroType, v *value.Value, depth int) (first error) {
	start := len(w.out)
	for rank := range unfit {
		for i, branch := range t.branches {
			if branch.rank(v.Kind()) != rank {
				continue
			}
			w.out = binary.AppendVarint(w.out[:start], int64(i))
			err := w.write(branch, v, depth)
			if err == nil || errors.Is(err, value.ErrTooLarge) || errors.Is(err, value.ErrTooDeep) {
				return err
			}
			if first == nil {
				first = err
			}
		}
	}
	if first == nil {
		return misfit(t, v)
	}
	return first
}

func (w *avroWriter) record(t *avroType, object *value.Value, depth int) (err error) {
	written := 0
	for _, field := range t.fields {
		v := object.Get(field.name)
		if v != nil {
			written++
		}
		if v == nil && field.fallback != nil {
			var encoded []byte
			encoded, err = field.fallback()
			w.out = append(w.out, encoded...)
		} else {
			err = w.write(field.of, v, depth)
		}
		if err != nil {
			return inField(field.name, err)
		}
	}
	if written == object.Len() {
		return nil
	}
	stray := strayField(object, func(name string) bool {
		return slices.ContainsFunc(t.fields, func(field avroField) bool { return string(field.name) == name })
	})
	return inField(stray, fmt.Errorf("the Avro %s has no such field; add it there, or leave it out of OUT", t))
}

func (w *avroWriter) scalar(t *avroType, v *value.Value) error {
	switch {
	case t.kind == avroNull:
	case t.kind == avroBoolean:
		switch text := string(v.Bytes()); {
		case v.Bool() || text == "true":
			w.out = append(w.out, 1)
		case v.Kind() == value.Bool || text == "false":
			w.out = append(w.out, 0)
		default:
			return misfit(t, v)
		}
	case t.kind <= avroDouble, t.isDecimal():
		return w.number(t, v)
	case t.kind == avroEnum:
		i := slices.Index(t.Symbols, string(v.Bytes()))
		if i < 0 {
			return fmt.Errorf("the string is no symbol of the Avro %s", t)
		}
		w.long(int64(i))
	case t.logical == "uuid":
		id, err := uuid.ParseBytes(v.Bytes())
		if err != nil {
			return misfit(t, v)
		} else if t.kind == avroString {
			return w.text(v.Bytes())
		}
		w.out = append(w.out, id[:]...)
	case t.kind == avroString:
		text, err := w.arena.Text(v)
		return errors.Join(err, w.text(text))
	default:
		b, err := base64.StdEncoding.Strict().AppendDecode(w.arena.Buffer(len(v.Bytes())), v.Bytes())
		switch {
		case err != nil || bytes.ContainsAny(v.Bytes(), "\r\n"):
			return fmt.Errorf("the Avro %s takes Base64", t)
		case t.kind == avroBytes:
			w.sized(b)
		case len(b) != t.Size:
			return fmt.Errorf("%d bytes do not fit the Avro %s", len(b), t)
		default:
			w.out = append(w.out, b...)
		}
	}
	return nil
}
