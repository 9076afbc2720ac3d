package tr

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
)

type tokenKind uint8

const (
	end tokenKind = iota
	word
	variable
	quoted
	number
	symbol
)

type token struct {
	kind       tokenKind
	text       string // of a variable without $, and of a string without quotes and escapes
	pos        parser.Pos
	startsLine bool
}

// String describes the token without the content of a string, which may be a secret.
func (t token) String() string {
	switch t.kind {
	case end:
		return "the end"
	case quoted:
		return "a string"
	case variable:
		return fmt.Sprintf("%.60q", "$"+t.text)
	}
	return fmt.Sprintf("%.60q", t.text)
}

// failure ends parsing, as a panic that the entry points recover.
type failure struct{ parser.Diagnostic }

func fail(at parser.Pos, format string, args ...any) {
	panic(failure{parser.Diagnostic{Pos: at, Message: fmt.Sprintf(format, args...)}})
}

type lexer struct {
	rest string
	pos  parser.Pos
}

func (l *lexer) take(n int) string {
	text := l.rest[:n]
	l.rest, l.pos = l.rest[n:], l.pos.After(text)
	return text
}

// span returns the length of the longest start of text whose characters all pass.
func span(text string, pass func(rune) bool) int {
	return len(text) - len(strings.TrimLeftFunc(text, pass))
}

func isNamePart(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func (l *lexer) skipBlanks() {
	for {
		l.take(span(l.rest, unicode.IsSpace))
		switch {
		case strings.HasPrefix(l.rest, "//"):
			l.take(span(l.rest, func(r rune) bool { return r != '\n' }))
		case strings.HasPrefix(l.rest, "/*"):
			length := strings.Index(l.rest[2:], "*/")
			if length < 0 {
				fail(l.pos, "this comment is never closed with */")
			}
			l.take(length + 4)
		default:
			return
		}
	}
}

var symbols = []string{"==", "!=", "<=", ">=", "||", "<", ">", "=", "+", "-", "*", "/", "%", "(", ")", "[", "]", "{", "}", ",", ";", ":", "."}

var numberPattern = lazy.Regexp(`^\d+(\.\d+)?([eE][+-]?\d+)?`)

func (l *lexer) next() token {
	line := l.pos.Line
	l.skipBlanks()
	t := token{pos: l.pos, startsLine: l.pos.Line > line}
	if l.rest == "" {
		return t
	}
	switch c := l.rest[0]; {
	case c == '"' || c == '\'':
		t.kind, t.text = quoted, l.quoted()
	case '0' <= c && c <= '9':
		n := len(numberPattern().FindString(l.rest))
		t.kind, t.text = number, l.take(n+span(l.rest[n:], isNamePart))
	case c == '$' && span(l.rest[1:], isNamePart) > 0:
		t.kind, t.text = variable, l.take(1 + span(l.rest[1:], isNamePart))[1:]
	case (c == '@' || c == '#') && span(l.rest[1:], isNamePart) > 0: // the attributes and text of XML
		t.kind, t.text = word, l.take(1+span(l.rest[1:], isNamePart))
	case span(l.rest, isNamePart) > 0:
		t.kind, t.text = word, l.take(span(l.rest, isNamePart))
	default:
		t.kind, t.text = symbol, l.symbol()
	}
	return t
}

var symbolHints = map[rune]string{'&': `; write "and"`, '!': `; write "not"`, '|': `; write "or", or || to join texts`, '#': "; a comment starts with //"}

func (l *lexer) symbol() string {
	for _, s := range symbols {
		if strings.HasPrefix(l.rest, s) {
			return l.take(len(s))
		}
	}
	r := []rune(l.rest)[0]
	fail(l.pos, "unexpected character %q%s", r, symbolHints[r])
	return ""
}

var escapes = map[byte]rune{'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', '"': '"', '\'': '\'', '\\': '\\', '/': '/'}

func (l *lexer) quoted() string {
	start := l.pos
	quote := l.take(1)
	var text strings.Builder
	for {
		n := strings.IndexAny(l.rest, quote+"\\\n")
		if n < 0 || l.rest[n] == '\n' || l.rest[n:] == `\` {
			fail(start, "this string is not closed with %s on its line", quote)
		}
		text.WriteString(l.take(n))
		if l.rest[0] != '\\' {
			l.take(1)
			return text.String()
		}
		text.WriteRune(l.escape())
	}
}

func (l *lexer) escape() rune {
	at := l.pos
	if r, ok := escapes[l.rest[1]]; ok {
		l.take(2)
		return r
	}
	r := l.codeUnit()
	if r < 0 {
		fail(at, `unknown escape; write \\ for a backslash`)
	}
	if utf16.IsSurrogate(r) {
		if r = utf16.DecodeRune(r, l.codeUnit()); r == unicode.ReplacementChar {
			fail(at, "this escape is half of a surrogate pair")
		}
	}
	return r
}

// codeUnit takes \uXXXX, or returns -1.
func (l *lexer) codeUnit() rune {
	if len(l.rest) >= 6 && strings.HasPrefix(l.rest, `\u`) {
		if n, err := strconv.ParseUint(l.rest[2:6], 16, 16); err == nil {
			l.take(6)
			return rune(n)
		}
	}
	return -1
}

// numberLiteral checks a number's token against its suffix.
func numberLiteral(t token, sign string) *Literal {
	digits := numberPattern().FindString(t.text)
	literal := &Literal{place: place{t.pos}, Kind: Exact, Text: sign + digits}
	var err error
	var typeName string
	switch suffix := t.text[len(digits):]; suffix {
	case "", "d":
	case "s", "S":
		_, err = strconv.ParseInt(literal.Text, 10, 16)
		typeName = "a short"
	case "i":
		_, err = strconv.ParseInt(literal.Text, 10, 32)
		typeName = "an int"
	case "l", "L":
		_, err = strconv.ParseInt(literal.Text, 10, 64)
		typeName = "a long"
	case "I", "bI", "BI":
		if strings.ContainsAny(digits, ".eE") {
			err, typeName = strconv.ErrSyntax, "a big integer"
		}
	case "D":
		_, err = strconv.ParseFloat(digits, 64)
		literal.Kind, typeName = Double, "a double"
	case "f", "F":
		_, err = strconv.ParseFloat(digits, 32)
		literal.Kind, typeName = Float, "a float"
	default:
		fail(t.pos, "the number %s has an unknown suffix; the suffixes are s, i, l, I, d, D and f", t)
	}
	if err != nil {
		fail(t.pos, "the number %s does not fit %s; without a suffix a number is exact at any size", t, typeName)
	}
	return literal
}
