package text

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// toBase64 breaks lines as MIME does, and Spark 3.3.
func toBase64(out *rows.Builder, row *rowwise.Row) error {
	const bytesPerLine = 57
	text := row.Scratch[:0]
	for line := range slices.Chunk(row.Bytes(0), bytesPerLine) {
		if len(text) > 0 {
			text = append(text, "\r\n"...)
		}
		text = base64.StdEncoding.AppendEncode(text, line)
	}
	return emit(out, row, text)
}

// fromBase64 skips what is not of the alphabet, as MIME does.
func fromBase64(nullIfBad bool) rowwise.Func {
	return func(out *rows.Builder, row *rowwise.Row) error {
		digits := row.Scratch[:0]
		for _, c := range row.Bytes(0) {
			if isLetter(c) || isDigit(c) || c == '+' || c == '/' || c == '=' {
				digits = append(digits, c)
			}
		}
		alphabet := base64.RawStdEncoding
		if first := bytes.IndexByte(digits, '='); first >= 0 {
			alphabet = base64.StdEncoding
			for len(digits) > max(first+1, (first+3)&^3) && digits[len(digits)-1] == '=' {
				digits = digits[:len(digits)-1]
			}
		}
		both, err := alphabet.AppendDecode(digits, digits)
		switch row.Scratch = both; {
		case err == nil:
			out.Bytes(both[len(digits):])
		case nullIfBad:
			out.Null()
		default:
			return errors.New("a value is not valid base64; try_to_binary gives NULL for it")
		}
		return nil
	}
}

func toHex(call *expr.Call) (expr.Value, error) {
	kind := expr.String
	if t := call.Args[0].Type; t.IsNumeric() {
		kind = expr.Long
	} else if t.Kind == expr.Binary {
		kind = expr.Binary
	}
	err := call.Coerce(kind)
	return expr.Of(stringType, "hex(%s)", call.Args[0]), err
}

func fromHex(out *rows.Builder, row *rowwise.Row) error {
	digits := append(append(row.Scratch[:0], "0"[:len(row.Bytes(0))%2]...), row.Bytes(0)...)
	both, err := hex.AppendDecode(digits, digits)
	if row.Scratch = both; err == nil {
		out.Bytes(both[len(digits):])
	} else {
		out.Null()
	}
	return nil
}

func toBinary(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 1, expr.Text("hex"))
	format, err := expr.ConstantText(call, call.Args[1], "the format")
	if format == nil {
		return expr.NullOf(binaryType), err
	}
	convert := rowwise.Function{Name: call.Name, Variant: strings.ToLower(*format), Result: binaryType}
	lenient := call.Name == "try_to_binary"
	switch convert.Variant {
	case "hex":
		convert.Start = rowwise.Stateless(fromHex)
	case "base64":
		convert.Start = rowwise.Stateless(fromBase64(lenient))
	case "utf-8":
		return expr.Cast(call, call.Args[0], binaryType)
	default:
		return expr.Value{}, fmt.Errorf("the format is hex, utf-8 or base64, not %s", rows.Quote(*format))
	}
	return convert.Call(call, call.Args[0]), nil
}

// javaCharsets are the common names that Java knows and IANA does not.
var javaCharsets = map[string]string{"utf8": "utf-8", "utf16": "utf-16", "ascii": "us-ascii", "iso8859-1": "latin1", "iso8859_1": "latin1", "cp1252": "windows-1252"}

func charset(name string) (encoding.Encoding, error) {
	if known, ok := javaCharsets[strings.ToLower(name)]; ok {
		name = known
	}
	if found, _ := ianaindex.IANA.Encoding(name); found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("the character set %s is not supported", rows.Quote(name))
}

func encode(call *expr.Call) (expr.Value, error) {
	return recode(call, binaryType, func(e encoding.Encoding) transform.Transformer { return e.NewEncoder() }), nil
}

// Decode translates decode(bytes, charset).
func Decode(call *expr.Call) (expr.Value, error) {
	if err := call.Coerce(expr.Binary, expr.String); err != nil {
		return expr.Value{}, err
	}
	return recode(call, stringType, func(e encoding.Encoding) transform.Transformer { return e.NewDecoder() }), nil
}

func recode(call *expr.Call, result expr.Type, direction func(encoding.Encoding) transform.Transformer) expr.Value {
	return callGo(call, result, func([]arrow.Array) rowwise.Func {
		coders := rowwise.Memo[transform.Transformer]{Make: func(name string) (transform.Transformer, error) {
			found, err := charset(name)
			if err != nil {
				return nil, err
			}
			return direction(found), nil
		}}
		return func(out *rows.Builder, row *rowwise.Row) error {
			coder, err := coders.Of(row.Bytes(1))
			if err != nil {
				return err
			}
			coded := row.Scratch[:0]
			for rest := row.Bytes(0); len(rest) > 0; {
				var done int
				if coded, done, err = transform.Append(coder, coded, rest); err != nil {
					// Java writes this for a character that the set lacks.
					_, size := utf8.DecodeRune(rest[done:])
					coded, done = append(coded, '?'), done+size
				}
				rest = rest[done:]
			}
			return emit(out, row, coded)
		}
	})
}
