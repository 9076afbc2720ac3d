package rows

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// NewJSONFormatter writes values, NULL included, as JSON on one line. Numbers
// keep every digit, and what JSON has no form for is a string.
func NewJSONFormatter(t Type, values arrow.Array, zone *time.Location) Formatter {
	return JSONStyle{Zone: zone}.Formatter(t, values)
}

// JSONStyle holds the choices in writing JSON.
type JSONStyle struct {
	Zone *time.Location
	// Point writes a float's 12 as 12.0, at any depth, for readers that infer types.
	Point bool
}

// Formatter is NewJSONFormatter in this style.
func (s JSONStyle) Formatter(t Type, values arrow.Array) Formatter {
	format := s.notNull(t, values)
	if values.NullN() == 0 {
		return format
	}
	return func(dst []byte, row int) []byte {
		if values.IsNull(row) {
			return append(dst, "null"...)
		}
		return format(dst, row)
	}
}

func (s JSONStyle) notNull(t Type, values arrow.Array) Formatter {
	switch t.Kind {
	case Text:
		texts := StringsOf(values)
		return func(dst []byte, row int) []byte { return AppendJSONString(dst, texts.At(row)) }
	case JSON:
		documents := StringsOf(values)
		return func(dst []byte, row int) []byte { return appendOneLine(dst, documents.At(row)) }
	case Binary:
		blobs := StringsOf(values)
		return quoted(func(dst []byte, row int) []byte { return hex.AppendEncode(append(dst, `\\x`...), blobs.At(row)) })
	case Float32, Float64, Numeric:
		format := quotedUnlessFinite(NewFormatter(t, values, s.Zone))
		if s.Point && t.Kind != Numeric {
			return withPoint(format)
		}
		return format
	case UUID, Date, Time, Interval:
		return quoted(NewFormatter(t, values, s.Zone))
	case Timestamp, TimestampNS, TimestampTZ:
		return quoted(timestampFormatter(t.Kind, values, s.Zone, 'T'))
	case List:
		all, span := elements(values)
		return joined('[', s.Formatter(t.Element(), all), span, ']')
	case Map:
		all, span := elements(values)
		return joined('{', s.entryFormatter(t.Element().Fields, all.(*array.Struct)), span, '}')
	case Struct:
		return s.structFormatter(t.Fields, values.(*array.Struct))
	default:
		return NewFormatter(t, values, s.Zone)
	}
}

// quoted is for text that needs no escapes.
func quoted(format Formatter) Formatter {
	return func(dst []byte, row int) []byte { return append(format(append(dst, '"'), row), '"') }
}

func quotedUnlessFinite(format Formatter) Formatter {
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = format(dst, row); dst[len(dst)-1] > '9' {
			return append(slices.Insert(dst, start, '"'), '"')
		}
		return dst
	}
}

func withPoint(format Formatter) Formatter {
	return func(dst []byte, row int) []byte {
		start := len(dst)
		if dst = format(dst, row); len(bytes.TrimLeft(dst[start:], "-0123456789")) == 0 {
			return append(dst, ".0"...)
		}
		return dst
	}
}

func joined(opening byte, format Formatter, span func(int) (int, int), closing byte) Formatter {
	return func(dst []byte, row int) []byte {
		dst = append(dst, opening)
		start, end := span(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = format(dst, i)
		}
		return append(dst, closing)
	}
}

func (s JSONStyle) entryFormatter(entry Schema, entries *array.Struct) Formatter {
	value := s.Formatter(entry[1].Type, entries.Field(1))
	plain := NewFormatter(entry[0].Type, entries.Field(0), s.Zone)
	key := func(dst []byte, row int) []byte { return AppendJSONString(dst, plain(nil, row)) }
	if entry[0].Type.Kind == Text {
		key = s.notNull(entry[0].Type, entries.Field(0))
	}
	return func(dst []byte, row int) []byte { return value(append(key(dst, row), ':'), row) }
}

func (s JSONStyle) structFormatter(fields Schema, structs *array.Struct) Formatter {
	labels, formats := make([][]byte, len(fields)), make([]Formatter, len(fields))
	for i, field := range fields {
		if i > 0 {
			labels[i] = []byte{','}
		}
		labels[i] = append(AppendJSONString(labels[i], []byte(field.Name)), ':')
		formats[i] = s.Formatter(field.Type, structs.Field(i))
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, format := range formats {
			dst = format(append(dst, labels[i]...), row)
		}
		return append(dst, '}')
	}
}

func appendOneLine(dst, document []byte) []byte {
	if bytes.IndexByte(document, '\n') >= 0 || bytes.IndexByte(document, '\r') >= 0 {
		if compact := bytes.NewBuffer(dst); json.Compact(compact, document) == nil {
			return compact.Bytes()
		}
	}
	return append(dst, document...)
}

// jsonEscapes has the character that follows the backslash, for each byte that needs one.
var jsonEscapes = func() [256]byte {
	escapes := [256]byte{'"': '"', '\\': '\\', '\n': 'n', '\r': 'r', '\t': 't'}
	for c := range ' ' {
		if escapes[c] == 0 {
			escapes[c] = 'u'
		}
	}
	return escapes
}()

// AppendJSONString appends valid UTF-8 as a JSON string.
func AppendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	start := 0
	for i, c := range text {
		escape := jsonEscapes[c]
		if escape == 0 {
			continue
		}
		dst = append(append(dst, text[start:i]...), '\\', escape)
		if start = i + 1; escape == 'u' {
			dst = hex.AppendEncode(append(dst, "00"...), text[i:start])
		}
	}
	return append(append(dst, text[start:]...), '"')
}
