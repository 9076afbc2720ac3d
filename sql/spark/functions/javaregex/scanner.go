package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const end rune = -1

// flags are Java's inline flags, by the letters of flagLetters.
type flags uint8

const flagLetters = "imsdux"

const (
	ignoreCase flags = 1 << iota
	multiline
	dotAll
	unixLines
	unicodeCase
	comments
)

// scanner reads characters, escapes and classes. After its first error it sees only the end.
type scanner struct {
	rest  string
	flags flags
	depth int
	err   error
}

func (s *scanner) fail(format string, arguments ...any) {
	if s.err == nil {
		s.err = fmt.Errorf(format, arguments...)
	}
	s.rest = ""
}

// nest counts a bracket and returns what ends it.
func (s *scanner) nest() func() {
	if s.depth++; s.depth > maxDepth {
		s.fail("brackets are nested more than %d deep", maxDepth)
	}
	return func() { s.depth-- }
}

// raw takes the next character, even where (?x) would skip it.
func (s *scanner) raw() rune {
	c, size := utf8.DecodeRuneInString(s.rest)
	if s.rest = s.rest[size:]; size == 0 {
		return end
	}
	return c
}

func (s *scanner) peek() rune {
	for s.flags&comments != 0 {
		if s.rest = strings.TrimLeft(s.rest, " \t\n\v\f\r"); !strings.HasPrefix(s.rest, "#") {
			break
		}
		s.rest = strings.TrimLeftFunc(s.rest, func(c rune) bool { return c != '\n' && c != '\r' })
	}
	ahead := *s
	return ahead.raw()
}

func (s *scanner) take(prefix string) (found bool) {
	s.peek()
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) until(closer string) string {
	inside, rest, found := strings.Cut(s.rest, closer)
	if s.rest = rest; !found {
		s.fail("a %s is missing", closer)
	}
	return inside
}

// unquote replaces each \Q…\E with escapes, so that nothing else needs to know of it.
func unquote(pattern string) string {
	var b strings.Builder
	for {
		before, after, found := strings.Cut(pattern, `\`)
		if b.WriteString(before); !found {
			return b.String()
		}
		if !strings.HasPrefix(after, "Q") {
			next := min(1, len(after))
			b.WriteString(`\` + after[:next])
			pattern = after[next:]
			continue
		}
		var quoted string
		quoted, pattern, _ = strings.Cut(after[1:], `\E`)
		for _, c := range quoted {
			fmt.Fprintf(&b, `\x{%x}`, c)
		}
	}
}

// shorthand reads \d, \p{…} and their like, if one comes next.
func (s *scanner) shorthand() (class set, found bool) {
	if s.peek() != '\\' || len(s.rest) < 2 || !isLetter(rune(s.rest[1])) {
		return nil, false
	}
	letter := rune(s.rest[1])
	switch lower := unicode.ToLower(letter); {
	case shorthands[lower] != "":
		s.rest, class = s.rest[2:], spans(shorthands[lower])
	case lower == 'p':
		s.rest = s.rest[2:]
		name := string(s.raw())
		if name == "{" {
			name = s.until("}")
		}
		if class, found = property(name, s.flags&ignoreCase != 0); !found {
			s.fail(`\p{%s} is not supported`, name)
		}
	default:
		return nil, false
	}
	if unicode.IsUpper(letter) {
		class = class.negated()
	}
	return class, true
}

// character reads one character, plain or escaped.
func (s *scanner) character() rune {
	s.peek()
	c := s.raw()
	if c != '\\' {
		return c
	}
	c = s.raw()
	switch i := strings.IndexRune("tnrfae", c); {
	case c == end:
		s.fail("it ends with a backslash")
	case i >= 0:
		return rune("\t\n\r\f\a\x1b"[i])
	case c == 'c' && s.rest != "":
		return s.raw() ^ 64
	case c == '0':
		count := min(3, len(s.rest)-len(strings.TrimLeft(s.rest, "01234567")))
		if count == 3 && s.rest[0] > '3' {
			count = 2
		}
		return s.code(count, 8)
	case c == 'x' && s.take("{"):
		defer s.take("}")
		return s.code(strings.IndexByte(s.rest, '}'), 16)
	case c == 'x':
		return s.code(2, 16)
	case c == 'u':
		c = s.code(4, 16)
		if ahead := *s; utf16.IsSurrogate(c) && ahead.take(`\u`) {
			if whole := utf16.DecodeRune(c, ahead.code(4, 16)); whole != utf8.RuneError {
				*s, c = ahead, whole
			}
		}
	case isLetter(c) || isDigit(c):
		s.fail(`\%c is not supported`, c)
	}
	return c
}

func (s *scanner) code(digits, base int) rune {
	if digits > 0 && digits <= len(s.rest) {
		if n, err := strconv.ParseUint(s.rest[:digits], base, 32); err == nil && n <= unicode.MaxRune {
			s.rest = s.rest[digits:]
			return rune(n)
		}
	}
	s.fail("an escape lacks its character code")
	return 0
}

func (s *scanner) cased(r span) set {
	if s.flags&ignoreCase == 0 {
		return set{r}
	}
	return r.ignoringCase(s.flags&unicodeCase != 0)
}

// class reads what follows a [.
func (s *scanner) class() set {
	defer s.nest()()
	negate := strings.HasPrefix(s.rest, "^") && s.take("^")
	// Only the sides of && that have members narrow the class.
	whole, side, members := set(nil).negated(), set(nil), 0
	for first := true; s.err == nil; first = false {
		closed := !first && s.take("]")
		if !closed && !s.take("&&") {
			side, members = side.union(s.member()), members+1
			continue
		}
		if members > 0 {
			whole, side, members = whole.intersection(side), nil, 0
		} else {
			s.fail("a side of && is empty")
		}
		if closed {
			break
		}
	}
	if negate {
		return whole.negated()
	}
	return whole
}

func (s *scanner) member() set {
	if s.peek() == end {
		s.fail("a ] is missing")
		return nil
	}
	if s.take("[") {
		return s.class()
	}
	if class, ok := s.shorthand(); ok {
		return class
	}
	low := s.character()
	high := low
	if s.peek() == '-' && !strings.HasPrefix(s.rest, "-]") && !strings.HasPrefix(s.rest, "-[") {
		s.raw()
		if high = s.character(); high < low {
			s.fail("a range of characters ends before it starts")
		}
	}
	return s.cased(span{low, high})
}
