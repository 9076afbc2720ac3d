package sql

import (
	"slices"
	"strings"
)

// Statement is one statement of a script, without the comments around it and
// without its final semicolon.
type Statement struct {
	Text   string
	Offset int
}

// Split cuts script into its statements, dropping empty ones. The body of a
// trigger, procedure, function or event stays whole. An error is a *SyntaxError.
func (d Dialect) Split(script string) ([]Statement, error) {
	var (
		statements []Statement
		current    nesting
		start, end int
	)
	finish := func() {
		if current.tokens > 0 {
			statements = append(statements, Statement{Text: script[start:end], Offset: start})
		}
		current = nesting{}
	}
	lexer := d.NewLexer(script)
	token, more := lexer.nextCode()
	for more {
		var next Token
		next, more = lexer.nextCode()
		switch {
		case token.Is(";") && current.isOutermost():
			finish()
		case d == MySQL && current.tokens == 0 && token.Is("delimiter"):
			return nil, &SyntaxError{token.Offset, "DELIMITER belongs to the mysql client; " +
				"remove it and end each statement with a semicolon: BEGIN … END stays whole without it"}
		default:
			if current.tokens == 0 {
				start = token.Offset
			}
			end = token.End()
			current.advance(d, token, next)
		}
		token = next
	}
	if err := lexer.Err(); err != nil {
		return nil, err
	}
	finish()
	return statements, nil
}

func (l *Lexer) nextCode() (Token, bool) {
	for {
		if token, ok := l.Next(); !ok || !token.IsBlank() {
			return token, ok
		}
	}
}

// nesting follows one statement, to tell its last semicolon from those inside it.
type nesting struct {
	tokens   int
	previous Token
	parens   int
	inHint   bool
	// defining holds between CREATE and the word that says what is created.
	defining, routine bool
	blocks            []block
	// afterIf says that a THEN would open the body of an IF statement.
	afterIf, inCondition bool
}

// block is an open BEGIN, CASE, IF or loop.
type block struct {
	isCase bool
	// The state of the condition that a CASE expression interrupts.
	afterIf, inCondition bool
}

func (n *nesting) isOutermost() bool { return n.parens <= 0 && !n.inHint && len(n.blocks) == 0 }

func (t Token) isOneOf(words ...string) bool { return slices.ContainsFunc(words, t.Is) }

func (n *nesting) advance(d Dialect, token, next Token) {
	n.tokens++
	switch {
	case token.Kind == Hint:
		n.inHint = token.Text != "*/"
		return
	case token.Is("("):
		n.parens++
	case token.Is(")"):
		n.parens--
	case token.Is(";"):
		n.afterIf, n.inCondition = false, false
	case token.Kind != Word || n.parens > 0 || n.previous.isOneOf(".", "@"):
	case n.routine:
		n.inRoutine(d, token, next)
	case n.previous.Kind == 0 && d == MySQL && token.Is("begin") && next.Is("not"): // MariaDB's BEGIN NOT ATOMIC
		n.routine, n.blocks = true, []block{{}}
	case n.previous.Kind == 0:
		n.defining = d != DuckDB && d != Spark && token.isOneOf("create", "alter")
	case n.defining:
		n.routine = token.isOneOf("trigger", "procedure", "function", "event")
		n.defining = !token.isOneOf("table", "view", "index", "as")
	}
	n.previous = token
}

// inRoutine opens and closes blocks. BEGIN and END may also be names of
// columns, so their neighbours decide.
func (n *nesting) inRoutine(d Dialect, token, next Token) {
	if n.previous.Is("end") && token.isOneOf("case", "if", "loop", "while", "repeat") {
		return
	}
	open := func() { n.blocks = append(n.blocks, block{}) }
	switch word := strings.ToLower(token.Text); {
	case word == "begin":
		if opensBody(d, n.previous, next) {
			open()
		}
	case word == "case":
		n.blocks = append(n.blocks, block{true, n.afterIf, n.inCondition})
		n.afterIf, n.inCondition = false, false
	case word == "end" && len(n.blocks) > 0:
		last := n.blocks[len(n.blocks)-1]
		closes := last.isCase || n.previous.isOneOf(";", "begin", "atomic") || next.Is("repeat")
		if closes && !next.Is("for") { // MariaDB's FOR loop opens no block here
			n.blocks = n.blocks[:len(n.blocks)-1]
			n.afterIf, n.inCondition = last.afterIf, last.inCondition
		}
	case d != MySQL:
	case word == "loop", word == "while", word == "repeat" && !next.Is("("):
		open()
	case word == "if" && !n.inCondition:
		n.afterIf = true
	case word == "when", word == "elseif":
		n.afterIf, n.inCondition = false, true
	case word == "then":
		if n.afterIf {
			open()
		}
		n.afterIf, n.inCondition = false, false
	}
}

func opensBody(d Dialect, previous, next Token) bool {
	if d == Postgres {
		return next.Is("atomic")
	}
	return next.Kind != Symbol && !next.isOneOf("from", "as", "on", "is", "into") &&
		!previous.isOneOf(",", "=", "<", ">", "<=", ">=", "<>", "!=", "+", "-",
			"select", "declare", "of", "as", "by", "where", "and", "or")
}
