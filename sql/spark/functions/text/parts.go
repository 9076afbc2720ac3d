package text

import (
	"bytes"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// units counts in bytes if true, and in characters if not.
type units bool

const characters units = false

func (inBytes units) count(text []byte) int {
	if inBytes {
		return len(text)
	}
	return utf8.RuneCount(text)
}

func (inBytes units) first(text []byte, n int) []byte {
	if inBytes || n <= 0 || n >= len(text) {
		return text[:min(max(n, 0), len(text))]
	}
	for i, c := range text {
		if utf8.RuneStart(c) {
			if n--; n < 0 {
				return text[:i]
			}
		}
	}
	return text
}

// substring counts from 1, or from the end. What lies before the start of text counts towards length.
func (inBytes units) substring(text []byte, position, length int) []byte {
	start := max(position-1, 0)
	if position < 0 {
		start = inBytes.count(text) + position
	}
	return inBytes.first(text[len(inBytes.first(text, start)):], length+min(start, 0))
}

func substring(call *expr.Call) (expr.Value, error) {
	binary, err := stringsOrBinary(call, 0)
	if err != nil {
		return expr.Value{}, err
	}
	withDefaults(call, 2, expr.Integer(math.MaxInt32))
	position, knownPosition := literalInt(call.Args[1])
	if length, known := literalInt(call.Args[2]); known && knownPosition && !binary {
		if position >= 0 {
			return expr.Of(stringType, "substring(%s, %d, %d)", call.Args[0], max(position, 1), max(length, 0)), nil
		} else if length >= -position {
			return expr.Of(stringType, `"right"(%s, %d)`, call.Args[0], -position), nil
		}
	}
	return callGo(call, call.Args[0].Type, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		out.Bytes(units(binary).substring(row.Bytes(0), row.Int(1), row.Int(2)))
		return nil
	})), nil
}

func left(call *expr.Call) (expr.Value, error) {
	call.Args = []expr.Value{call.Args[0], expr.Integer(1), call.Args[1]}
	return substring(call)
}

func right(call *expr.Call) (expr.Value, error) {
	return expr.Let(call, call.Args[1], func(n expr.Value) expr.Value {
		return expr.Of(stringType, `"right"(%s, case when %s < 0 then 0 else %[2]s end)`, call.Args[0], n)
	}), nil
}

func overlay(call *expr.Call) (expr.Value, error) {
	if (call.Args[0].Type.Kind == expr.Binary) != (call.Args[1].Type.Kind == expr.Binary) {
		return expr.Value{}, errors.New("either both of the first two arguments are binary, or neither is")
	}
	binary, err := stringsOrBinary(call, 0, 1)
	if err != nil {
		return expr.Value{}, err
	}
	withDefaults(call, 3, expr.Integer(-1))
	return callGo(call, call.Args[0].Type, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		unit, text, patch, position, length := units(binary), row.Bytes(0), row.Bytes(1), row.Int(2), row.Int(3)
		if length < 0 {
			length = unit.count(patch)
		}
		patched := append(append(row.Scratch[:0], unit.first(text, position-1)...), patch...)
		return emit(out, row, append(patched, unit.substring(text, int(int32(position+length)), math.MaxInt32)...))
	})), nil
}

// substringIndex counts delimiters that overlap, as Spark does.
func substringIndex(out *rows.Builder, row *rowwise.Row) error {
	text, delimiter, count := row.Bytes(0), row.Bytes(1), row.Int(2)
	switch {
	case len(delimiter) == 0 || count == 0:
		text = nil
	case count > 0:
		for from := 0; ; from++ {
			i := bytes.Index(text[from:], delimiter)
			if i < 0 {
				break
			}
			if from, count = from+i, count-1; count == 0 {
				text = text[:from]
				break
			}
		}
	default:
		for to := len(text); ; to-- {
			i := bytes.LastIndex(text[:to], delimiter)
			if i < 0 {
				break
			}
			if to, count = i+len(delimiter), count+1; count == 0 {
				text = text[to:]
				break
			}
		}
	}
	out.Bytes(text)
	return nil
}

func splitPart(out *rows.Builder, row *rowwise.Row) error {
	rest, delimiter, number := row.Bytes(0), row.Bytes(1), row.Int(2)
	var part []byte
	switch {
	case number == 0:
		return errors.New("parts are counted from 1, or from -1 backwards; there is no part 0")
	case len(delimiter) == 0:
		if number == 1 || number == -1 {
			part = rest
		}
	default:
		if number < 0 {
			number += bytes.Count(rest, delimiter) + 2
		}
		for more := true; number > 0 && more; number-- {
			part, rest, more = bytes.Cut(rest, delimiter)
		}
		if number > 0 {
			part = nil
		}
	}
	out.Bytes(part)
	return nil
}

// measure calls DuckDB's function on a string, and counts the bytes of a binary.
func measure(function string, factor int) translate {
	return func(call *expr.Call) (expr.Value, error) {
		binary, err := stringsOrBinary(call, 0)
		if binary {
			return expr.Of(intType, "cast(octet_length(%s) * %d as integer)", call.Args[0], factor), nil
		}
		return expr.Of(intType, "cast(%s(%s) * %d as integer)", function, call.Args[0], factor), err
	}
}

// trim always names the characters, because DuckDB's default is all of Unicode's spaces.
func trim(call *expr.Call) (expr.Value, error) {
	name, text, cut := call.Name, call.Args[len(call.Args)-1], expr.Text(" ")
	if len(call.Args) == 2 {
		cut = call.Args[0]
	}
	if name == "btrim" {
		if name = "trim"; len(call.Args) == 2 {
			text, cut = cut, text
		}
	}
	return expr.Of(stringType, `"%s"(%s, %s)`, name, text, cut), nil
}
