// Package jsonscan finds the parts of JSON that is in memory, several times as
// fast as a decoder of streams. It leaves the wording of errors to its callers.
package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// At returns the byte at i, or 0 past the end.
func At(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

// IsSpace reports whether c may stand between tokens.
func IsSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// PlainEnd returns the position of the first quote, backslash, control character or byte outside ASCII.
func PlainEnd(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(b); i += 8 {
		w := binary.LittleEndian.Uint64(b[i : i+8])
		// A byte that is too small borrows and so gets its high bit. Only the lowest such byte is certain.
		if found := (w | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ')) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	for i < len(b) && b[i]-' ' < utf8.RuneSelf-' ' && b[i] != '"' && b[i] != '\\' {
		i++
	}
	return i
}

// StringEnd goes on inside a string to its closing quote, and reports whether it has passed an escape.
// Where the string is not valid, end is the place of the fault, which is no quote.
func StringEnd(b []byte, i int) (end int, escapes bool) {
	for {
		switch c := At(b, i); {
		case c == '"' || c < ' ':
			return i, escapes
		case c == '\\':
			escapes = true
			switch {
			case Unescaped[At(b, i+1)] != 0:
				i += 2
			case UnicodeEscape(b[i:]) >= 0:
				i += 6
			default:
				return i, escapes
			}
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 {
				return i, escapes
			}
			i += size
		default:
			i = PlainEnd(b, i)
		}
	}
}

// Unescaped is the byte that a backslash and a letter stand for, or 0.
var Unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// UnicodeEscape returns the code of the \uXXXX that b starts with, or -1.
func UnicodeEscape(b []byte) (r rune) {
	if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
		return -1
	}
	for _, c := range b[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case c|0x20-'a' <= 5:
			r = r<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return r
}

// NumberEnd returns the end of the JSON number at i, or -1.
func NumberEnd(b []byte, i int) int {
	if At(b, i) == '-' {
		i++
	}
	if At(b, i) == '0' {
		i++
	} else {
		i = digitsEnd(b, i)
	}
	if At(b, i) == '.' {
		i = digitsEnd(b, i+1)
	}
	if At(b, i)|0x20 == 'e' {
		if i++; At(b, i) == '+' || At(b, i) == '-' {
			i++
		}
		i = digitsEnd(b, i)
	}
	return i
}

// digitsEnd returns the end of the digits at start, or -1 if there are none.
func digitsEnd(b []byte, start int) int {
	i := start
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return -1
	}
	return i
}

// WordEnd returns the end of the true, false or null at i, or -1.
func WordEnd(b []byte, i int) int {
	switch rest := b[i:]; {
	case len(rest) >= 4 && (string(rest[:4]) == "null" || string(rest[:4]) == "true"):
		return i + 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		return i + 5
	}
	return -1
}

// NestedEnd returns the end of the object or array at i, or -1 if b ends first.
// It checks nothing, and so is for text that is checked before or after.
func NestedEnd(b []byte, i int) int {
	for depth := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			for i = PlainEnd(b, i+1); i < len(b) && b[i] != '"'; i = PlainEnd(b, i+1) {
				if b[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}
