package value

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// Limits of one body, read or written.
const (
	MaxDepth  = 500
	MaxBytes  = 64 << 20
	MaxValues = 4_000_000
)

// Errors for a body past the limits.
var (
	ErrTooDeep  = fmt.Errorf("the value is nested more than %d levels deep", MaxDepth)
	ErrTooLarge = fmt.Errorf("the value has more than %d MiB or %d parts", MaxBytes>>20, MaxValues)
)

// token says where a value lies in a body. A container's token follows those of its content.
type token struct {
	name, nameLen int32
	start, end    int32
	size          int32  // tokens, with those of its content, or 0 for a string with escapes
	tag           uint32 // its depth and the nameTag of its name, by which a search passes other tokens
	built         *Value
}

func (t *token) span() int { return max(1, int(t.size)) }

const depthShift = 22

func nameTag(name []byte) uint32 {
	if len(name) == 0 {
		return 0
	}
	return uint32(len(name)&63)<<16 | uint32(name[0])<<8 | uint32(name[len(name)-1])
}

// scanner checks JSON and notes its tokens. Its methods return the position after what they have read, or -1.
type scanner struct {
	body  []byte
	tape  []token
	first int // the body's first token
	flags flags
	err   error
}

func (s *scanner) fail(i int, expected string) int {
	if i >= len(s.body) {
		s.err = fmt.Errorf("invalid JSON: it ends after %d bytes, where %s should follow", len(s.body), expected)
	} else {
		s.err = fmt.Errorf("invalid JSON at byte %d: expected %s", i+1, expected)
	}
	return -1
}

// at returns the byte at i, or 0 past the end.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// skip passes white space, and returns the byte after it.
func (s *scanner) skip(i int) (int, byte) {
	for isSpace(at(s.body, i)) {
		s.flags |= spaced
		i++
	}
	return i, at(s.body, i)
}

// content reads up to and including closer: the members of an object or array, or with 0 the body's one value.
func (s *scanner) content(i int, closer byte, depth int) int {
	if depth > MaxDepth {
		s.err = ErrTooDeep
		return -1
	}
	b := s.body
	i, c := s.skip(i)
	if c == closer && depth > 0 {
		return i + 1
	}
	for {
		var name, nameLen int
		var escapes bool
		tag := uint32(depth) << depthShift
		if closer == '}' {
			if c != '"' {
				return s.fail(i, "a field name in double quotes")
			}
			name = i + 1
			if i = plainEnd(b, name); at(b, i) != '"' {
				if i, escapes = s.stringEnd(i); i < 0 {
					return -1
				}
				if escapes {
					s.flags, escapes = s.flags|escapedNames, false
				}
			}
			nameLen, tag = i-name, tag|nameTag(b[name:i])
			if i++; at(b, i) != ':' {
				if i, c = s.skip(i); c != ':' {
					return s.fail(i, "a colon")
				}
			}
			i++
			if c = at(b, i); c <= ' ' {
				i, c = s.skip(i)
			}
		}

		start, before := i, len(s.tape)
		switch {
		case c == '"':
			if i = plainEnd(b, i+1); at(b, i) != '"' {
				if i, escapes = s.stringEnd(i); i < 0 {
					return -1
				}
			}
			i++
		case c-'0' <= 9 || c == '-':
			if i = numberEnd(b, i); i < 0 {
				return s.fail(start, "a number")
			}
		case c == '{' || c == '[':
			if i = s.content(i+1, c+2, depth+1); i < 0 { // in ASCII each closer is two after its opener
				return -1
			}
		case len(b)-i >= 4 && (string(b[i:i+4]) == "true" || string(b[i:i+4]) == "null"):
			i += 4
		case len(b)-i >= 5 && string(b[i:i+5]) == "false":
			i += 5
		default:
			return s.fail(i, "a value")
		}

		n := len(s.tape)
		if n-s.first >= MaxValues {
			s.err = ErrTooLarge
			return -1
		}
		s.tape = append(s.tape, token{})
		t := &s.tape[n]
		t.name, t.nameLen, t.start, t.end = int32(name), int32(nameLen), int32(start), int32(i)
		if t.tag = tag; !escapes {
			t.size = int32(n + 1 - before)
		}

		if depth == 0 {
			return i
		}
		if c = at(b, i); c <= ' ' {
			i, c = s.skip(i)
		}
		if c != ',' {
			if c == closer {
				return i + 1
			}
			return s.fail(i, "a comma or "+string(rune(closer)))
		}
		i++
		if c = at(b, i); c <= ' ' {
			i, c = s.skip(i)
		}
	}
}

// plainEnd returns the position of the first quote, backslash, control character or byte outside ASCII.
func plainEnd(b []byte, i int) int {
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

// stringEnd returns the position of the closing quote, and whether it has passed an escape.
func (s *scanner) stringEnd(i int) (end int, escapes bool) {
	for b := s.body; ; {
		switch c := at(b, i); {
		case c == '"':
			return i, escapes
		case c == '\\':
			escapes = true
			switch {
			case unescaped[at(b, i+1)] != 0:
				i += 2
			case unicodeEscape(b[i:]) >= 0:
				i += 6
			default:
				return s.fail(i, "a valid escape"), false
			}
		case c >= utf8.RuneSelf:
			_, size := utf8.DecodeRune(b[i:])
			if size == 1 {
				return s.fail(i, "UTF-8 text"), false
			}
			i += size
		case c < ' ':
			return s.fail(i, "a closing quote"), false
		default:
			i = plainEnd(b, i)
		}
	}
}

var unescaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unicodeEscape returns the code of the \uXXXX that b starts with, or -1.
func unicodeEscape(b []byte) (r rune) {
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

// numberEnd returns the end of the JSON number at i, or -1.
func numberEnd(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else {
		i = digitsEnd(b, i)
	}
	if at(b, i) == '.' {
		i = digitsEnd(b, i+1)
	}
	if at(b, i)|0x20 == 'e' {
		if i++; at(b, i) == '+' || at(b, i) == '-' {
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
