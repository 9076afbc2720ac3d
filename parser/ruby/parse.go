package ruby

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
)

const (
	maxNesting = 100
	maxLength  = 64 << 10
)

var (
	methods = []string{"length", "to_s", "to_i", "nil?", "empty?", "upcase", "downcase", "include?"}
	// operators go from the loosest to the tightest.
	operators = [][]string{{"||"}, {"&&"}, {"==", "!="}, {"<=", ">=", "<", ">"}}

	namePattern  = lazy.Regexp(`^[\pL_][\pL\pM\pN_]*\??`)
	indexPattern = lazy.Regexp(`^-?(0|[1-9]\d{0,8})\b`)
	tokenPattern = lazy.Regexp(`^([\pL\pN_]{1,30}|[-+*/%=~<>&|^!]{1,3}|.)`)
)

// ParseCondition parses a filter, whose first character is at the given place.
// The error is a parser.Diagnostic.
func ParseCondition(text string, at parser.Pos) (Expr, error) {
	r := newReader(text, at)
	e := r.binary(0)
	if r.skipSpace(); r.rest != "" {
		r.expected("one of == != < <= > >= && || or the end")
	}
	if r.err != nil {
		return nil, r.err
	}
	return e, nil
}

// ParseTemplate parses text with #{…} in it. All else is taken as written.
// The error is a parser.Diagnostic.
func ParseTemplate(text string, at parser.Pos) (*Template, error) {
	r := newReader(text, at)
	template := &Template{}
	for r.rest != "" {
		plain, rest, found := strings.Cut(r.rest, "#{")
		r.rest = rest
		if plain != "" {
			template.Parts = append(template.Parts, Part{Text: plain})
		}
		if found {
			template.Parts = append(template.Parts, Part{Expr: r.binary(0)})
			r.expect("}")
		}
	}
	if r.err != nil {
		return nil, r.err
	}
	return template, nil
}

// reader keeps its first error and then has no text left, which ends every loop.
type reader struct {
	text, rest string
	start      parser.Pos
	depth      int
	err        error
}

func newReader(text string, at parser.Pos) *reader {
	r := &reader{text: text, rest: text, start: at}
	if len(text) > maxLength {
		r.fail("this Ruby code is longer than %d bytes: shorten it", maxLength)
	}
	return r
}

func (r *reader) pos() parser.Pos { return r.start.After(r.text[:len(r.text)-len(r.rest)]) }

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = parser.Diagnostic{Pos: r.pos(), Message: fmt.Sprintf(format, args...)}
	}
	r.rest = ""
}

func (r *reader) expected(what string) {
	found := "the end"
	if r.rest != "" {
		found = strconv.Quote(tokenPattern().FindString(r.rest))
	}
	r.fail("expected %s, found %s: only a part of Ruby is supported", what, found)
}

func (r *reader) skipSpace() { r.rest = strings.TrimLeft(r.rest, " \t\r\n") }

// adjacent takes token if it comes next, with no space before it.
func (r *reader) adjacent(token string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, token)
	return found
}

// take takes token if it comes next, and otherwise leaves even the space.
func (r *reader) take(token string) bool {
	before := r.rest
	if r.skipSpace(); r.adjacent(token) {
		return true
	}
	r.rest = before
	return false
}

func (r *reader) expect(token string) {
	if r.skipSpace(); !r.adjacent(token) {
		r.expected(strconv.Quote(token))
	}
}

func (r *reader) binary(level int) Expr {
	if level == len(operators) {
		return r.unary()
	}
	left := r.binary(level + 1)
	for count := 0; ; count++ {
		before := r.rest
		i := slices.IndexFunc(operators[level], r.take)
		if i < 0 {
			return left
		}
		operator := operators[level][i]
		if count > 0 && operator != "||" && operator != "&&" {
			r.rest = before
			r.skipSpace()
			r.fail("comparisons cannot be chained: join them with &&")
		}
		left = &Binary{operator, left, r.binary(level + 1)}
	}
}

func (r *reader) unary() Expr {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > maxNesting {
		r.fail("this Ruby code is nested more than %d deep: simplify it", maxNesting)
	}
	if r.take("!") {
		return &Not{r.unary()}
	}
	e := r.primary()
	for {
		switch {
		case r.adjacent("["):
			e = r.slice(e)
		case r.take("."):
			e = r.call(e)
		default:
			return e
		}
	}
}

func (r *reader) primary() Expr {
	if r.take("(") {
		e := r.binary(0)
		r.expect(")")
		return e
	}
	r.skipSpace()
	if literal := r.literal(); literal != nil {
		return literal
	}
	if namePattern().FindString(r.rest) != "ctx" {
		r.expected("ctx.FIELD, a string, a number, true, false or nil")
		return nil
	}
	pos := r.pos()
	r.adjacent("ctx")
	r.expect(".")
	name := namePattern().FindString(r.rest)
	if name == "" || strings.HasSuffix(name, "?") {
		r.expected("the name of a mapped field")
	}
	r.adjacent(name)
	return &Field{name, pos}
}

func (r *reader) call(receiver Expr) Expr {
	call := &Call{Receiver: receiver, Method: namePattern().FindString(r.rest)}
	if !slices.Contains(methods, call.Method) {
		r.expected("one of the methods " + strings.Join(methods, " "))
	}
	r.adjacent(call.Method)
	takesArgument := call.Method == "include?"
	switch {
	case r.adjacent("("):
		if takesArgument {
			call.Argument = r.binary(0)
		}
		r.expect(")")
	case takesArgument:
		r.fail("put the argument in parentheses, as in include?('a')")
	}
	return call
}

func (r *reader) slice(receiver Expr) Expr {
	slice := &Slice{Receiver: receiver, From: r.index()}
	if r.take("..") {
		slice.Exclusive = r.adjacent(".")
		slice.To = r.index()
	} else {
		slice.Single = true
	}
	r.expect("]")
	return slice
}

func (r *reader) index() int {
	r.skipSpace()
	digits := indexPattern().FindString(r.rest)
	index, err := strconv.Atoi(digits)
	if err != nil {
		r.expected("a whole number, as in [0..5]")
	}
	r.adjacent(digits)
	return index
}
