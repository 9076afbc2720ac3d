package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// csvCodec is one RFC 4180 record. It does without encoding/csv, which turns a quoted CRLF into LF.
type csvCodec struct {
	separator []byte
	special   string
	names     [][]byte
	text      []byte
}

func newCSV(format flowfile.Format) *csvCodec {
	separator := string(cmp.Or(format.Separator, ','))
	c := &csvCodec{separator: []byte(separator), special: "\"\r\n" + separator}
	for _, name := range format.FieldNames {
		c.names = append(c.names, []byte(name))
	}
	return c
}

func (c *csvCodec) Decode(arena *value.Arena, e *event.Event) (*value.Value, error) {
	if len(e.Body) > value.MaxBytes {
		return nil, value.ErrTooLarge
	}
	record := arena.Array()
	if c.names != nil {
		record = arena.Object()
	}
	rest, count := bytes.TrimSuffix(bytes.TrimSuffix(e.Body, []byte("\n")), []byte("\r")), 0
	for more := true; more; count++ {
		var text []byte
		var err error
		switch text, rest, more, err = c.cut(rest); {
		case err != nil:
			return nil, fmt.Errorf("column %d: %w", count+1, err)
		case count == value.MaxValues:
			return nil, value.ErrTooLarge
		case c.names == nil:
			record.Append(arena.String(text))
		case count < len(c.names):
			record.Add(c.names[count], arena.String(text)) // The parser has refused a name twice.
		}
	}
	if c.names != nil && count != len(c.names) {
		return nil, fmt.Errorf("fieldNames has %d columns, and the record %d; check columnSeparator", len(c.names), count)
	}
	return record, nil
}

// cut takes the first field off a record.
func (c *csvCodec) cut(record []byte) (text, rest []byte, more bool, err error) {
	if len(record) == 0 || record[0] != '"' {
		if text, rest, more = bytes.Cut(record, c.separator); bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0 {
			err = errors.New("it has a line break outside quotes, and an event is one record")
		}
		return text, rest, more, err
	}
	for end, doubled := 1, false; ; end, doubled = end+1, true {
		quote := bytes.IndexByte(record[end:], '"')
		if quote < 0 {
			return nil, nil, false, errors.New("its quote is never closed")
		}
		if end += quote + 1; end < len(record) && record[end] == '"' {
			continue
		}
		if text = record[1 : end-1]; doubled {
			text = bytes.ReplaceAll(text, []byte(`""`), []byte(`"`))
		}
		if rest, more = bytes.CutPrefix(record[end:], c.separator); !more && len(rest) > 0 {
			err = errors.New("text follows its closing quote; write a quote inside quotes twice")
		}
		return text, rest, more, err
	}
}

func (c *csvCodec) Encode(dst []byte, body *value.Value, _, _ *event.Event) (_ []byte, err error) {
	switch kind := body.Kind(); {
	case kind < value.Array:
		return nil, fmt.Errorf("a record is made of an object or an array, not of %s", kind)
	case kind == value.Array && body.Len() != len(c.names):
		return nil, fmt.Errorf("fieldNames has %d columns, and the array %d items", len(c.names), body.Len())
	}
	start, written := len(dst), 0
	for i, name := range c.names {
		field := cmp.Or(body.Get(name), body.Index(i))
		if field != nil {
			written++
		}
		if c.text, err = field.AppendText(c.text[:0]); err != nil {
			return nil, inField(name, err)
		}
		if i > 0 {
			dst = append(dst, c.separator...)
		}
		// Readers skip a blank line.
		if bytes.ContainsAny(c.text, c.special) || len(c.names) == 1 && len(bytes.TrimSpace(c.text)) == 0 {
			dst = append(append(append(dst, '"'), bytes.ReplaceAll(c.text, []byte(`"`), []byte(`""`))...), '"')
		} else {
			dst = append(dst, c.text...)
		}
		if len(dst)-start > value.MaxBytes {
			return nil, value.ErrTooLarge
		}
	}
	if written < body.Len() {
		return nil, inField(strayField(body, c.has), errors.New("it is not among fieldNames; add it there, or leave it out of OUT"))
	}
	return dst, nil
}

func (c *csvCodec) has(name string) bool {
	return slices.ContainsFunc(c.names, func(known []byte) bool { return string(known) == name })
}
