package json

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

type token uint8

const (
	broken token = iota // a syntax error, after which there is no other token until resume
	empty               // no value at all
	endObject
	endArray
	startObject
	startArray
	fieldName
	stringValue
	wholeNumber
	realNumber
	trueValue
	falseValue
	nullValue
)

// leniency is what a scanner accepts beyond JSON.
type leniency struct {
	singleQuotes, controlCharacters, nonNumbers, bareNames, leadingZeros, comments, anyEscape bool
}

// pathLeniency is that of all functions but from_json and schema_of_json.
var pathLeniency = leniency{singleQuotes: true, controlCharacters: true}

// scanner reads the tokens that Jackson, Spark's parser, does. It is our own
// because no library accepts the same malformed JSON.
type scanner struct {
	leniency
	input []byte
	at    int
	token token
	// previous is the token before this one.
	previous token
	// raw is the token as written, without quotes.
	raw     []byte
	escaped bool
	// closer ends the innermost open value, and outer the others.
	closer  byte
	outer   []byte
	scratch []byte
}

// start reads the first token of input. What follows its first value is never read.
func (s *scanner) start(input []byte) token {
	s.input, s.at, s.closer, s.outer = input, 0, 0, s.outer[:0]
	if c := s.peek(); s.at == len(input) {
		s.token = empty
	} else {
		s.token = s.value(c)
	}
	return s.token
}

func (s *scanner) clone() scanner {
	clone := *s
	clone.outer = slices.Clone(s.outer)
	return clone
}

// peek skips space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.at < len(s.input) {
		if c := s.input[s.at]; c > ' ' && c != '/' {
			return c
		}
	}
	return s.skipSpace()
}

func (s *scanner) skipSpace() byte {
	for ; s.at < len(s.input); s.at++ {
		switch c, rest := s.input[s.at], s.input[s.at+1:]; {
		case c == ' ' || c == '\n' || c == '\t' || c == '\r':
		case c != '/' || !s.comments || len(rest) == 0:
			return c
		case rest[0] == '/' && bytes.ContainsAny(rest, "\r\n"):
			s.at += bytes.IndexAny(rest, "\r\n")
		case rest[0] == '*' && bytes.Contains(rest[1:], []byte("*/")):
			s.at += bytes.Index(rest[1:], []byte("*/")) + 3
		default:
			return c
		}
	}
	return 0
}

// next reads a token inside an open object or array.
func (s *scanner) next() token {
	if s.token != broken {
		s.previous = s.token
		s.token = s.read()
	}
	return s.token
}

// reject takes the byte that cannot stand where it does.
func (s *scanner) reject() token {
	s.at = min(s.at+1, len(s.input))
	return broken
}

// resume goes on after a syntax error as Jackson does: behind the fault, with a comma due.
func (s *scanner) resume() {
	if s.token = nullValue; s.previous == startObject || s.previous == startArray {
		if c := s.input[s.at-1]; c != s.closer && (c == ']' || c == '}') { // The wrong bracket does not count as a member.
			s.token = s.previous
		}
		s.leave()
	}
}

func (s *scanner) read() token {
	c := s.peek()
	switch {
	case s.closer == 0:
		return broken
	case s.token == fieldName:
		if c != ':' {
			return broken
		}
		s.at++
		return s.value(s.peek())
	case c == s.closer:
		s.at++
		s.closer, s.outer = s.outer[len(s.outer)-1], s.outer[:len(s.outer)-1]
		if c == '}' {
			return endObject
		}
		return endArray
	case s.token != startObject && s.token != startArray:
		if c != ',' {
			return s.reject()
		}
		s.at++
		c = s.peek()
	}
	switch {
	case s.closer == ']':
		return s.value(c)
	case c == '"' || c == '\'' && s.singleQuotes:
		return s.quoted(c, fieldName)
	case s.bareNames && s.word():
		return fieldName
	}
	return s.reject()
}

// more reads the next token, and reports whether it is neither the end of what is open nor broken.
func (s *scanner) more() bool { return s.next() > endArray }

// skip moves to the end of the object or array that has just started, if one has.
func (s *scanner) skip() {
	if s.token == startObject || s.token == startArray {
		s.leave()
	}
}

// leave moves to the end of the innermost open value.
func (s *scanner) leave() {
	for depth := len(s.outer); len(s.outer) >= depth && s.next() != broken; {
		continue
	}
}

func (s *scanner) value(c byte) token {
	switch {
	case c == '"' || c == '\'' && s.singleQuotes:
		return s.quoted(c, stringValue)
	case c == '{' || c == '[':
		s.at++
		s.outer, s.closer = append(s.outer, s.closer), c+2 // } or ]
		if c == '{' {
			return startObject
		}
		return startArray
	case isDigit(c) || c == '-' && s.at+1 < len(s.input) && isDigit(s.input[s.at+1]):
		return s.number()
	}
	start := s.at
	if c == '-' || c == '+' {
		s.at++
	}
	s.word()
	switch s.raw = s.input[start:s.at]; string(s.raw) {
	case "", "-", "+":
		return s.reject()
	case "true":
		return trueValue
	case "false":
		return falseValue
	case "null":
		return nullValue
	case "NaN", "Infinity", "-Infinity", "+Infinity", "-INF", "+INF":
		if s.nonNumbers {
			return realNumber
		}
	}
	return broken
}

func isDigit(c byte) bool { return c-'0' < 10 }

func (s *scanner) word() bool {
	start := s.at
	for ; s.at < len(s.input); s.at++ {
		if c := s.input[s.at]; (c|0x20)-'a' >= 26 && !isDigit(c) && c != '_' && c != '$' && c < utf8.RuneSelf {
			break
		}
	}
	s.raw, s.escaped = s.input[start:s.at], false
	return s.at > start
}

func (s *scanner) take(a, b byte) bool {
	found := s.at < len(s.input) && (s.input[s.at] == a || s.input[s.at] == b)
	if found {
		s.at++
	}
	return found
}

func (s *scanner) digits() int {
	start, at := s.at, s.at
	for at < len(s.input) && isDigit(s.input[at]) {
		at++
	}
	s.at = at
	return at - start
}

func (s *scanner) number() token {
	start, kind := s.at, wholeNumber
	s.take('-', '-')
	if first := s.input[s.at]; s.digits() > 1 && first == '0' && !s.leadingZeros {
		return broken
	}
	if s.take('.', '.') {
		if kind = realNumber; s.digits() == 0 {
			return broken
		}
	}
	if s.take('e', 'E') {
		if s.take('+', '-'); s.digits() == 0 {
			return broken
		}
		kind = realNumber
	}
	if s.raw = s.input[start:s.at]; s.closer == 0 && s.at < len(s.input) && s.input[s.at] > ' ' {
		return broken
	}
	return kind
}
