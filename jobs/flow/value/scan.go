package value

import (
	"fmt"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/jsonscan"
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

// skip passes white space, and returns the byte after it.
func (s *scanner) skip(i int) (int, byte) {
	for jsonscan.IsSpace(jsonscan.At(s.body, i)) {
		s.flags |= spaced
		i++
	}
	return i, jsonscan.At(s.body, i)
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
			if i = jsonscan.PlainEnd(b, name); jsonscan.At(b, i) != '"' {
				if i, escapes = s.stringEnd(i); i < 0 {
					return -1
				}
				if escapes {
					s.flags, escapes = s.flags|escapedNames, false
				}
			}
			nameLen, tag = i-name, tag|nameTag(b[name:i])
			if i++; jsonscan.At(b, i) != ':' {
				if i, c = s.skip(i); c != ':' {
					return s.fail(i, "a colon")
				}
			}
			i++
			if c = jsonscan.At(b, i); c <= ' ' {
				i, c = s.skip(i)
			}
		}

		start, before := i, len(s.tape)
		switch {
		case c == '"':
			if i = jsonscan.PlainEnd(b, i+1); jsonscan.At(b, i) != '"' {
				if i, escapes = s.stringEnd(i); i < 0 {
					return -1
				}
			}
			i++
		case c-'0' <= 9 || c == '-':
			if i = jsonscan.NumberEnd(b, i); i < 0 {
				return s.fail(start, "a number")
			}
		case c == '{' || c == '[':
			if i = s.content(i+1, c+2, depth+1); i < 0 { // in ASCII each closer is two after its opener
				return -1
			}
		default:
			if i = jsonscan.WordEnd(b, i); i < 0 {
				return s.fail(start, "a value")
			}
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
		if c = jsonscan.At(b, i); c <= ' ' {
			i, c = s.skip(i)
		}
		if c != ',' {
			if c == closer {
				return i + 1
			}
			return s.fail(i, "a comma or "+string(rune(closer)))
		}
		i++
		if c = jsonscan.At(b, i); c <= ' ' {
			i, c = s.skip(i)
		}
	}
}

// stringEnd returns the position of the closing quote, and whether it has passed an escape.
func (s *scanner) stringEnd(i int) (end int, escapes bool) {
	end, escapes = jsonscan.StringEnd(s.body, i)
	switch c := jsonscan.At(s.body, end); {
	case c == '"':
		return end, escapes
	case c == '\\':
		return s.fail(end, "a valid escape"), false
	case c >= utf8.RuneSelf:
		return s.fail(end, "UTF-8 text"), false
	}
	return s.fail(end, "a closing quote"), false
}
