package syntax

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
)

// These keep the stack of the parser, and of what walks the tree, bounded.
const (
	maxNesting = 1000
	maxHeight  = 10_000 // a chain of operators, joins or unions adds one for each
)

// Parse reads the statements of script. An error is a *sql.SyntaxError.
func Parse(script string) ([]Statement, error) {
	return run(script, func(p *parser) (statements []Statement) {
		for p.peek(0).Kind != end {
			if p.accept(";") {
				continue
			}
			statements = append(statements, p.statement())
			p.resolveWindows(0, nil, true)
			if !p.atStatementEnd() {
				p.expected("the end of the statement")
			}
		}
		return statements
	})
}

// ParseExpression reads one expression.
func ParseExpression(text string) (Expr, error) { return run(text, (*parser).expression) }

// ParseItems reads a select list.
func ParseItems(text string) ([]Item, error) { return run(text, (*parser).items) }

// ParseType reads a type, or a list of columns such as "a int, b string" as a struct.
func ParseType(text string) (expr.Type, error) {
	single, err := run(text, (*parser).dataType)
	if err == nil {
		return single, nil
	}
	return run(text, func(p *parser) expr.Type {
		if next := p.peek(1); next.Kind != sql.Word && next.key != ":" {
			return p.dataType() // Not a column, so the first error stands.
		}
		return expr.StructOf(list(p, p.field)...)
	})
}

// end is the kind of the token past the last.
const end sql.TokenKind = 0

type token struct {
	sql.Token
	// key is a word in lower case, or a symbol. Other tokens have none.
	key string
	// closer is, for "(", the index of its ")".
	closer int
}

func (t *token) isName() bool { return t.Kind == sql.Word || t.Kind == sql.QuotedName }

func (t *token) in(keys ...string) bool { return slices.Contains(keys, t.key) }

// parser descends recursively. It stops at the first fault by a panic, which run recovers.
type parser struct {
	text   string
	tokens []token
	next   int
	// depth is how many nest calls are open, and height that of the tallest tree under the innermost.
	depth, height int
	// named are the uses of named windows that await their definitions.
	named []*Window
	// quantified is the index of the token after the last LIKE ANY or LIKE ALL.
	quantified int
}

func run[T any](text string, parse func(*parser) T) (result T, err error) {
	defer func() {
		switch fault := recover().(type) {
		case nil:
		case *sql.SyntaxError:
			err = fault
		default:
			panic(fault)
		}
	}()
	p := &parser{text: text}
	if err := p.scan(); err != nil {
		return result, err
	}
	parsed := parse(p)
	if p.peek(0).Kind != end {
		p.expected("nothing more")
	}
	p.resolveWindows(0, nil, true)
	return parsed, nil
}

// scan collects the tokens but for blanks and hints, and pairs the brackets.
func (p *parser) scan() error {
	lexer, inHint, last := sql.Spark.NewLexer(p.text), false, 0
	var open []int
	for t := range lexer.Tokens() {
		if t.Kind == sql.Hint {
			inHint = !inHint
			continue
		}
		if inHint || t.IsBlank() {
			continue
		}
		scanned := token{Token: t}
		if t.Kind == sql.Word || t.Kind == sql.Symbol {
			scanned.key = strings.ToLower(t.Text)
		}
		switch {
		case scanned.key == "(":
			if open = append(open, len(p.tokens)); len(open) > maxNesting {
				p.fail(At(t.Offset), "brackets are nested more than %d deep; split this into several steps", maxNesting)
			}
		case scanned.key == ")" && len(open) > 0:
			p.tokens[open[len(open)-1]].closer = len(p.tokens)
			open = open[:len(open)-1]
		}
		p.tokens, last = append(p.tokens, scanned), t.End()
	}
	for _, unclosed := range open {
		p.tokens[unclosed].closer = len(p.tokens)
	}
	p.tokens = append(p.tokens, token{Token: sql.Token{Offset: last}})
	return lexer.Err()
}

func (p *parser) token(index int) *token { return &p.tokens[min(index, len(p.tokens)-1)] }

func (p *parser) peek(ahead int) *token { return p.token(p.next + ahead) }

// afterBrackets returns the token past the brackets that open here.
func (p *parser) afterBrackets() *token { return p.token(p.peek(0).closer + 1) }

func (p *parser) here() At { return At(p.peek(0).Offset) }

func (p *parser) take() *token {
	p.next++
	return p.peek(-1)
}

// at reports whether these words and symbols come next, in this order.
func (p *parser) at(keys ...string) bool {
	for i, key := range keys {
		if p.peek(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) atStatementEnd() bool { return p.peek(0).Kind == end || p.at(";") }

// accept takes the sequence of keys if it comes next.
func (p *parser) accept(keys ...string) bool {
	found := p.at(keys...)
	if found {
		p.next += len(keys)
	}
	return found
}

// acceptOne takes one of the keys and returns it, or else returns "".
func (p *parser) acceptOne(keys ...string) string {
	if !p.peek(0).in(keys...) {
		return ""
	}
	return p.take().key
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		p.expectOne(key)
	}
}

func (p *parser) expectOne(keys ...string) string {
	key := p.acceptOne(keys...)
	if key == "" {
		shown := make([]string, len(keys))
		for i, key := range keys {
			if shown[i] = strings.ToUpper(key); shown[i] == key {
				shown[i] = `"` + key + `"`
			}
		}
		p.expected(strings.Join(shown, " or "))
	}
	return key
}

// bracketsHold reports whether key stands directly in the brackets that open here.
func (p *parser) bracketsHold(key string) bool {
	for i := p.next + 1; i < p.peek(0).closer; i = max(i, p.tokens[i].closer) + 1 {
		if p.tokens[i].key == key {
			return true
		}
	}
	return false
}

// since returns the text from start to the end of the last token taken.
func (p *parser) since(start At) string { return p.text[start:max(int(start), p.peek(-1).End())] }

func (p *parser) fail(at At, format string, arguments ...any) {
	panic(&sql.SyntaxError{Offset: int(at), Message: fmt.Sprintf(format, arguments...)})
}

func (p *parser) unsupported(at At, construct string) {
	p.fail(at, "%s is not supported in the Spark dialect", construct)
}

// foreign has advice for what people bring along from other dialects.
var foreign = map[string]string{
	"::":      "write cast(value as type)",
	"->>":     "write get_json_object(value, path)",
	"qualify": "filter on the window function in an outer query",
	"offset":  "filter on row_number() in an outer query",
	"fetch":   "write LIMIT",
}

func (p *parser) expected(what string) {
	found := p.peek(0)
	switch advice := foreign[found.key]; {
	case advice != "":
		p.fail(p.here(), "Spark 3.3 has no %s; %s", strings.ToUpper(found.key), advice)
	case found.Kind == end:
		p.fail(p.here(), "expected %s, but the text ends here", what)
	case found.Kind == sql.String: // It may be a secret.
		p.fail(p.here(), "expected %s, found a string", what)
	default:
		p.fail(p.here(), "expected %s, found %.60q", what, found.Text)
	}
}

// nest opens a level of recursion. Use it as "defer p.unnest(p.nest())".
func (p *parser) nest() (outerHeight int) {
	if p.depth++; p.depth > maxHeight {
		p.tooTall()
	}
	outerHeight, p.height = p.height, 0
	return outerHeight
}

func (p *parser) unnest(outerHeight int) {
	p.depth--
	p.height = max(outerHeight, p.height)
}

// grow counts a node put on top of what the current level has parsed.
func (p *parser) grow() {
	if p.height++; p.height > maxHeight {
		p.tooTall()
	}
}

func (p *parser) tooTall() {
	p.fail(p.here(), "more than %d operators, joins or queries are chained or nested here; split this into several steps", maxHeight)
}

// list reads one or more elements between commas.
func list[T any](p *parser, element func() T) []T {
	elements := []T{element()}
	for p.accept(",") {
		elements = append(elements, element())
	}
	return elements
}

// bracketed reads a list in brackets.
func bracketed[T any](p *parser, element func() T) []T {
	p.expect("(")
	elements := list(p, element)
	if !p.accept(")") {
		p.expected(`"," or ")"`)
	}
	return elements
}

func (p *parser) name() string {
	if !p.peek(0).isName() {
		p.expected("a name")
	}
	t := p.take()
	if t.Kind == sql.QuotedName {
		return strings.ReplaceAll(t.Body(), "``", "`")
	}
	return t.Text
}

func (p *parser) qualifiedName() *Name {
	name := &Name{At: p.here(), Parts: []string{p.name()}}
	for p.at(".") && p.peek(1).isName() {
		p.next++
		name.Parts = append(name.Parts, p.name())
	}
	name.Quoted = p.peek(-1).Kind == sql.QuotedName
	return name
}

func (p *parser) tableName() TableName {
	name := p.qualifiedName()
	if p.at("-") {
		p.fail(name.At, "a name with a hyphen has to be in backticks")
	}
	parts := name.Parts
	if len(parts) == 3 && strings.EqualFold(parts[0], "spark_catalog") {
		parts = parts[1:]
	}
	switch len(parts) {
	case 1:
		return TableName{At: name.At, Name: parts[0]}
	case 2:
	default:
		p.unsupported(name.At, "a catalog other than spark_catalog")
	}
	return TableName{At: name.At, Database: parts[0], Name: parts[1]}
}
