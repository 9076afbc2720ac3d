package cells

import (
	"bytes"
	"net/netip"
	"strconv"

	"github.com/etl-run/etl/internal/rows"
)

// mark is a set of decimal separators.
type mark uint8

const (
	point mark = 1 << iota
	comma
	eitherMark = point | comma
)

// respellNumber appends the canonical spelling of text, read with this decimal
// separator. It fails unless any thousands separators stand where they belong.
func respellNumber(dst, text []byte, decimal mark) ([]byte, bool) {
	separator, grouper := byte('.'), byte(',')
	if decimal == comma {
		separator, grouper = grouper, separator
	}
	text, negative := cutMinus(text)
	if negative {
		dst = append(dst, '-')
	} else if len(text) > 0 && text[0] == '+' {
		dst, text = append(dst, '+'), text[1:]
	}
	whole := countDigits(text)
	dst, text = append(dst, text[:whole]...), text[whole:]
	if group := groupSeparator(text, grouper); group != nil {
		if whole == 0 || whole > 3 || dst[len(dst)-whole] == '0' {
			return dst, false
		}
		size := 0
		for bytes.HasPrefix(text, group) {
			text = text[len(group):]
			previous := size
			size = countDigits(text)
			// India writes groups of two before the last: 12,34,567.
			if size != 3 && (size != 2 || previous == 3 || whole == 3 || group[0] != ',') {
				return dst, false
			}
			dst, text = append(dst, text[:size]...), text[size:]
		}
		if size != 3 || bytes.ContainsAny(text, "eE") {
			return dst, false
		}
	}
	if len(text) > 1 && text[0] == separator && isDigit(text[1]) {
		if whole == 0 {
			dst = append(dst, '0')
		}
		end := 1 + countDigits(text[1:])
		dst, text = append(append(dst, '.'), text[1:end]...), text[end:]
	} else if whole == 0 {
		return dst, false
	}
	return append(dst, text...), len(text) == 0 || isExponent(text)
}

// cutMinus also knows the typographic sign and the two ways of accountants.
func cutMinus(text []byte) (rest []byte, negative bool) {
	switch last := len(text) - 1; {
	case last < 1:
		return text, false
	case text[0] == '-':
		return text[1:], true
	case text[last] == '-':
		return text[:last], true
	case text[0] == '(' && text[last] == ')':
		return text[1:last], true
	}
	return bytes.CutPrefix(text, []byte("\u2212"))
}

func groupSeparator(text []byte, grouper byte) []byte {
	if len(text) == 0 {
		return nil
	}
	if c := text[0]; c == grouper || c == ' ' || c == '\'' {
		return text[:1]
	}
	for _, wide := range [...]string{"\u00a0", "\u202f", "\u2009", "\u2019"} {
		if len(text) >= len(wide) && string(text[:len(wide)]) == wide {
			return text[:len(wide)]
		}
	}
	return nil
}

func isExponent(text []byte) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' {
		return false
	}
	if text = text[1:]; text[0] == '+' || text[0] == '-' {
		text = text[1:]
	}
	return len(text) > 0 && len(text) <= 3 && countDigits(text) == len(text)
}

func countDigits(text []byte) int {
	for i, c := range text {
		if !isDigit(c) {
			return i
		}
	}
	return len(text)
}

func isNonFinite(text []byte) bool {
	if isWord(text, "nan") {
		return true
	}
	text = bytes.TrimPrefix(text, []byte("-"))
	return isWord(text, "inf") || isWord(text, "infinity")
}

// mayBeGrouped reports whether a plain decimal, such as 1.234, is also a whole
// number with a thousands point.
func mayBeGrouped(text []byte) bool {
	n := len(text)
	if n < 5 || text[n-4] != '.' {
		return false
	}
	whole := bytes.TrimLeft(text[:n-4], "+-")
	return len(whole) > 0 && len(whole) <= 3 && whole[0] != '0' && countDigits(whole) == len(whole) && countDigits(text[n-3:]) == 3
}

// isIdentifier reports whether reading a canonical number as one would lose
// part of it, as for 007 and +4930123.
func isIdentifier(number []byte) bool {
	number = bytes.TrimPrefix(number, []byte("-"))
	return number[0] == '+' || len(number) > 1 && number[0] == '0' && isDigit(number[1])
}

// mayBeCode reports whether text, which reads as this canonical number, is as
// likely something else: a footnote (1), a phone number, an address, part 12E3.
func mayBeCode(text, number []byte) bool {
	if bytes.IndexByte(number, '.') >= 0 {
		return false
	}
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		return isDigit(number[e+1]) && (e > 1 || number[e] == 'E')
	}
	if bytes.Count(text, []byte(".")) == 3 {
		_, err := netip.ParseAddr(string(text))
		return err == nil
	}
	return !isDigit(text[len(text)-1]) || bytes.IndexByte(text, ' ') >= 0
}

// extent is the room that numbers need.
type extent struct {
	whole, scale int  // digits before and after the point
	exponent     bool // some were written with one
	overInt64    bool
	overFloat64  bool // some would print differently from a double
}

// safeDigits is the number of digits that every double keeps.
const safeDigits = 15

// add makes room for a canonical number.
func (x *extent) add(number []byte) {
	digits := bytes.TrimPrefix(number, []byte("-"))
	whole, scale, shift := countDigits(digits), 0, 0
	rest := digits[whole:]
	if len(rest) > 0 && rest[0] == '.' {
		scale = countDigits(rest[1:])
		rest = rest[1+scale:]
	}
	if len(rest) > 0 {
		shift, _ = strconv.Atoi(string(rest[1:]))
		x.exponent = true
	}
	x.whole, x.scale = max(x.whole, whole+shift), max(x.scale, scale-shift)
	if whole+shift > 18 && !x.overInt64 {
		_, err := strconv.ParseInt(string(number), 10, 64)
		x.overInt64 = err != nil
	}
	if (whole+scale > safeDigits || shift > 290 || shift < -290) && !x.overFloat64 {
		var buffer [32]byte
		double, err := strconv.ParseFloat(string(number), 64)
		x.overFloat64 = err != nil || !sameDigits(number, strconv.AppendFloat(buffer[:0], double, 'e', -1, 64))
	}
}

func (x extent) union(y extent) extent {
	return extent{
		max(x.whole, y.whole), max(x.scale, y.scale),
		x.exponent || y.exponent, x.overInt64 || y.overInt64, x.overFloat64 || y.overFloat64,
	}
}

func sameDigits(a, b []byte) bool {
	var bufferA, bufferB [40]byte
	return bytes.Equal(rows.SignificantDigits(bufferA[:0], a), rows.SignificantDigits(bufferB[:0], b))
}
