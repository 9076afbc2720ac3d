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
	format := jsonFormatter(t, values, zone)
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

func jsonFormatter(t Type, values arrow.Array, zone *time.Location) Formatter {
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
		return quotedUnlessFinite(NewFormatter(t, values, zone))
	case UUID, Date, Time, Interval:
		return quoted(NewFormatter(t, values, zone))
	case Timestamp, TimestampNS, TimestampTZ:
		return quoted(timestampFormatter(t.Kind, values, zone, 'T'))
	case List:
		all, span := elements(values)
		return joined('[', NewJSONFormatter(t.Element(), all, zone), span, ']')
	case Map:
		all, span := elements(values)
		return joined('{', entryFormatter(t.Element().Fields, all.(*array.Struct), zone), span, '}')
	case Struct:
		return structFormatter(t.Fields, values.(*array.Struct), zone)
	default:
		return NewFormatter(t, values, zone)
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

func entryFormatter(entry Schema, entries *array.Struct, zone *time.Location) Formatter {
	value := NewJSONFormatter(entry[1].Type, entries.Field(1), zone)
	plain := NewFormatter(entry[0].Type, entries.Field(0), zone)
	key := func(dst []byte, row int) []byte { return AppendJSONString(dst, plain(nil, row)) }
	if entry[0].Type.Kind == Text {
		key = jsonFormatter(entry[0].Type, entries.Field(0), zone)
	}
	return func(dst []byte, row int) []byte { return value(append(key(dst, row), ':'), row) }
}

func structFormatter(fields Schema, structs *array.Struct, zone *time.Location) Formatter {
	labels, formats := make([][]byte, len(fields)), make([]Formatter, len(fields))
	for i, field := range fields {
		if i > 0 {
			labels[i] = []byte{','}
		}
		labels[i] = append(AppendJSONString(labels[i], []byte(field.Name)), ':')
		formats[i] = NewJSONFormatter(field.Type, structs.Field(i), zone)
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
