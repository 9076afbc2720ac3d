package tr

import (
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/parser"
)

// Limits of one text.
const (
	maxBytes   = 1 << 20
	maxNesting = 100
	// maxChain limits the operators in a row, each of which is a level of the tree.
	maxChain = 10_000
)

// ParseProgram parses statements. An error is a parser.Diagnostic, counted from at.
func ParseProgram(text string, at parser.Pos) (*Program, error) {
	return parse(text, at, func(r *reader) *Program {
		statements := r.statements()
		if r.token.kind != end {
			fail(r.token.pos, "this } closes no block")
		}
		return &Program{Statements: statements, Variables: r.slots}
	})
}

// ParseExpression parses one expression, such as a condition. Errors are as ParseProgram's.
func ParseExpression(text string, at parser.Pos) (Expr, error) {
	return parse(text, at, func(r *reader) Expr {
		e := r.expression()
		if r.accept(";"); r.token.kind != end {
			r.unexpected("an operator or the end of the expression")
		}
		return e
	})
}

func parse[T any](text string, at parser.Pos, read func(*reader) T) (result T, err error) {
	defer func() {
		if caught := recover(); caught != nil {
			f, ok := caught.(failure)
			if !ok {
				panic(caught)
			}
			var none T
			result, err = none, f.Diagnostic
		}
	}()
	if len(text) > maxBytes {
		fail(at, "the rules are longer than %d MiB; split them over several steps", maxBytes>>20)
	}
	if !utf8.ValidString(text) {
		fail(at, "the rules are not UTF-8 text; save the file as UTF-8")
	}
	r := &reader{lexer: lexer{strings.TrimPrefix(text, "\ufeff"), at}, variables: map[string]int{}}
	r.advance()
	result = read(r)
	r.checkQueries()
	return result, nil
}

type reader struct {
	lexer
	token     token
	depth     int
	variables map[string]int // the slots of those in scope
	slots     int
	// What checkQueries looks at:
	queries     []*Call
	assignments []*Assign
}

// advance returns the current token and moves on.
func (r *reader) advance() token {
	t := r.token
	r.token = r.next()
	return t
}

// is reports whether the token is that symbol or keyword.
func (r *reader) is(text string) bool {
	return (r.token.kind == symbol || r.token.kind == word) && strings.EqualFold(r.token.text, text)
}

func (r *reader) accept(text string) bool {
	found := r.is(text)
	if found {
		r.advance()
	}
	return found
}

func (r *reader) expect(text string) {
	if !r.accept(text) {
		r.unexpected(`"` + text + `"`)
	}
}

func (r *reader) unexpected(expected string) {
	hint := ""
	if r.is("=") {
		hint = "; write == to compare"
	}
	fail(r.token.pos, "expected %s, found %s%s", expected, r.token, hint)
}

// nest counts a level until the function that it returns is called.
func (r *reader) nest() func() {
	if r.depth++; r.depth > maxNesting {
		fail(r.token.pos, "the rules are nested more than %d levels deep; move parts into variables", maxNesting)
	}
	return func() { r.depth-- }
}

// statements reads up to a closing brace or the end.
func (r *reader) statements() (list []Statement) {
	for r.token.kind != end && !r.is("}") {
		if !r.accept(";") {
			list = append(list, r.statement())
		}
	}
	return list
}

func (r *reader) block() []Statement {
	defer r.nest()()
	opened := r.token.pos
	if !r.accept("{") {
		return []Statement{r.statement()}
	}
	list := r.statements()
	if !r.accept("}") {
		fail(opened, "this block is never closed with }")
	}
	return list
}

func (r *reader) statement() Statement {
	at := place{r.token.pos}
	switch {
	case r.accept("if"):
		return r.ifStatement(at)
	case r.accept("for"):
		return r.forStatement(at)
	case r.accept("while"):
		return &While{at, r.branch()}
	case r.is("else"):
		fail(at.pos, "this else follows no if; put the statements before it in braces")
	}
	s := r.simpleStatement(at)
	if assignment, ok := s.(*Assign); ok {
		r.assignments = append(r.assignments, assignment)
	}
	if !r.accept(";") && !r.token.startsLine && r.token.kind != end && !r.is("}") && !r.is("else") {
		r.unexpected("an operator, a new line or a semicolon")
	}
	return s
}

func (r *reader) simpleStatement(at place) Statement {
	if r.accept("define") {
		name := r.variableName()
		r.expect("=")
		value := r.expression()
		if _, ok := r.variables[name]; !ok {
			r.declare(name)
		}
		return &Assign{at, &Path{place: at, Root: Variable, Slot: r.variables[name]}, value, true}
	}
	if r.token.kind != word && r.token.kind != variable {
		r.unexpected("a statement")
	}
	first := r.advance()
	if first.kind == word && r.is("(") {
		return r.call(first, asStatement)
	}
	target := r.path(first, true)
	r.expect("=")
	return &Assign{at, target, r.expression(), false}
}

func (r *reader) variableName() string {
	if r.token.kind != word && r.token.kind != variable {
		r.unexpected("the name of a variable")
	}
	return r.advance().text
}

func (r *reader) declare(name string) int {
	r.variables[name] = r.slots
	r.slots++
	return r.slots - 1
}

func (r *reader) branch() Branch {
	r.expect("(")
	condition := r.expression()
	r.expect(")")
	return Branch{condition, r.block()}
}

func (r *reader) ifStatement(at place) *If {
	s := &If{place: at, Branches: []Branch{r.branch()}}
	for r.accept("else") {
		if !r.accept("if") {
			s.Else = r.block()
			break
		}
		s.Branches = append(s.Branches, r.branch())
	}
	return s
}

func (r *reader) forStatement(at place) *For {
	r.expect("(")
	name := r.variableName()
	r.expect(":")
	s := &For{place: at, Items: r.expression()}
	r.expect(")")
	outer, shadows := r.variables[name]
	s.Slot = r.declare(name)
	r.assignments = append(r.assignments, &Assign{Target: &Path{Root: Variable, Slot: s.Slot}, Value: s.Items})
	s.Body = r.block()
	if delete(r.variables, name); shadows {
		r.variables[name] = outer
	}
	return s
}
