package json

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/etl-run/etl/sql/spark/expr"
)

// writer spells JSON as Jackson does.
type writer struct {
	out []byte
	// keepsAstral says not to escape characters beyond U+FFFF. Jackson escapes them when it writes bytes, but not Java strings.
	keepsAstral bool
}

// separate writes a comma, if a value or name has to have one before it.
func (w *writer) separate() {
	if n := len(w.out); n > 0 && w.out[n-1] != '[' && w.out[n-1] != '{' && w.out[n-1] != ':' {
		w.out = append(w.out, ',')
	}
}

func (w *writer) open(bracket byte) {
	w.separate()
	w.put(bracket)
}

func (w *writer) put(c byte) { w.out = append(w.out, c) }

func (w *writer) quote(text []byte) {
	w.put('"')
	done := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' && (c < halfPairLead || w.keepsAstral || c < 0xf0 && (c > halfPairLead || text[i+1] < 0xa0)) {
			continue
		}
		w.out, done = append(w.out, text[done:i]...), i+1
		switch short := strings.IndexByte(escapedBytes, c); {
		case short >= 0:
			w.out = append(w.out, '\\', escapes[short])
		case c < ' ':
			w.unit(rune(c))
		case c == halfPairLead:
			w.unit(0xd000 | rune(text[i+1]&0x3f)<<6 | rune(text[i+2]&0x3f))
			done = i + 3
		default:
			astral, size := utf8.DecodeRune(text[i:])
			high, low := utf16.EncodeRune(astral)
			w.unit(high)
			w.unit(low)
			done = i + size
		}
	}
	w.out = append(append(w.out, text[done:]...), '"')
}

func (w *writer) unit(c rune) {
	const digits = "0123456789ABCDEF"
	w.out = append(w.out, '\\', 'u', digits[c>>12], digits[c>>8&15], digits[c>>4&15], digits[c&15])
}

func (w *writer) float(v float64, bits int) {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		w.put('"')
		defer w.put('"')
	}
	w.out = expr.AppendFloat(w.out, v, bits)
}

// parseFloat reads a number token. One that is too large is infinite.
func parseFloat(raw []byte, bits int) float64 {
	v, _ := strconv.ParseFloat(string(raw), bits)
	return v
}

// copyValue writes the value that s has just started, and moves s to its end.
func (w *writer) copyValue(s *scanner) {
	depth := len(s.outer)
	if s.token == startObject || s.token == startArray {
		depth--
	}
	for w.copyToken(s); len(s.outer) > depth && s.next() != broken; {
		w.copyToken(s)
	}
}

func (w *writer) copyToken(s *scanner) {
	if s.token > endArray {
		w.separate()
	}
	switch s.token {
	case broken, empty:
	case startObject, startArray, endObject, endArray:
		w.put(s.input[s.at-1])
	case fieldName:
		w.quote(s.exact())
		w.put(':')
	case stringValue:
		w.quote(s.exact())
	case realNumber:
		w.float(parseFloat(s.raw, 64), 64)
	case wholeNumber:
		digits := bytes.TrimLeft(s.raw, "-0")
		if len(digits) == 0 {
			w.put('0')
		} else if s.raw[0] == '-' {
			w.put('-')
		}
		w.out = append(w.out, digits...)
	default:
		w.out = append(w.out, s.raw...)
	}
}

// asText returns a string's text, or any other value as JSON. It lasts until s or w is used again.
func (w *writer) asText(s *scanner) []byte {
	if s.token == stringValue {
		return s.text()
	}
	w.out = w.out[:0]
	w.copyValue(s)
	return w.out
}
