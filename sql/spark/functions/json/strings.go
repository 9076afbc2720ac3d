package json

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// halfPairLead is the first byte of half a surrogate pair, and of some characters.
const halfPairLead = 0xed

const escapes, escapedBytes = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

func (s *scanner) quoted(quote byte, kind token) token {
	input, start := s.input, s.at+1
	s.escaped = false
	for at := start; at < len(input); at++ {
		switch c := input[at]; {
		case c > '\'' && c != '\\':
		case c == quote:
			s.raw, s.at = input[start:at], at+1
			return kind
		case c == '\\':
			if at, s.escaped = at+1, true; !s.isEscape(input[at:]) {
				return s.badString(at, kind)
			}
		case c < ' ' && !s.controlCharacters:
			return s.badString(at, kind)
		}
	}
	return s.badString(len(input), kind)
}

// badString rejects the byte at a fault. Jackson has a value's token before it reads its text.
func (s *scanner) badString(at int, kind token) token {
	if s.at = at; kind == stringValue {
		s.previous = stringValue
	}
	return s.reject()
}

func (s *scanner) isEscape(rest []byte) bool {
	if len(rest) > 0 && rest[0] == 'u' {
		return unit(rest[1:]) >= 0
	}
	return len(rest) > 0 && (strings.IndexByte(escapes, rest[0]) >= 0 || s.anyEscape || rest[0] == '\'' && s.singleQuotes)
}

// unit returns the UTF-16 unit whose four digits start text, or -1.
func unit(text []byte) rune {
	var pair [2]byte
	if n, _ := hex.Decode(pair[:], text[:min(4, len(text))]); n < 2 {
		return -1
	}
	return rune(pair[0])<<8 | rune(pair[1])
}

// text returns the current name or string, which lasts until the next call.
func (s *scanner) text() []byte {
	if !s.escaped {
		return s.raw
	}
	return s.unescape(false)
}

// unescape turns half a surrogate pair into a question mark, as Java does, or
// keeps it in the three bytes that UTF-8 would have for it.
func (s *scanner) unescape(keepHalves bool) []byte {
	s.scratch = s.scratch[:0]
	for rest := s.raw; ; {
		before, after, found := bytes.Cut(rest, []byte(`\`))
		if s.scratch = append(s.scratch, before...); !found {
			return s.scratch
		}
		if c := after[0]; c != 'u' {
			if i := strings.IndexByte(escapes, c); i >= 0 {
				c = escapedBytes[i]
			}
			s.scratch, rest = append(s.scratch, c), after[1:]
			continue
		}
		c := unit(after[1:])
		if rest = after[5:]; utf16.IsSurrogate(c) {
			low, found := bytes.CutPrefix(rest, []byte(`\u`))
			switch whole := utf16.DecodeRune(c, unit(low)); {
			case found && whole != utf8.RuneError:
				c, rest = whole, low[4:]
			case keepHalves:
				s.scratch = append(s.scratch, halfPairLead, byte(c>>6)&0x3f|0x80, byte(c)&0x3f|0x80)
				continue
			default:
				c = '?'
			}
		}
		s.scratch = utf8.AppendRune(s.scratch, c)
	}
}

// exact is text with halves of surrogate pairs kept.
func (s *scanner) exact() []byte {
	if !s.escaped {
		return s.raw
	}
	return s.unescape(true)
}
