package sql

import "strings"

// TokenKind is the class of a token.
type TokenKind uint8

// The kinds of token.
const (
	Space TokenKind = iota + 1
	LineComment
	BlockComment
	// Hint opens or closes a comment whose content the server reads, such as
	// /*+ and MySQL's /*!. The content is lexed as code.
	Hint
	Word // a keyword or an unquoted name
	Number
	String
	QuotedName
	Symbol // an operator or punctuation
)

// Escaping is how a string or quoted name holds its own closing quote.
type Escaping uint8

// The ways of escaping. A token may allow both or, like $$text$$, neither.
const (
	Doubling Escaping = 1 << iota
	Backslashes
)

// Token is a piece of SQL. The texts of all tokens add up to the script.
type Token struct {
	Kind     TokenKind
	Escaping Escaping
	Text     string
	// Offset counts bytes from the start of the script.
	Offset int
	// Open and Close delimit a String or QuotedName, such as E' and '.
	Open, Close string
}

// End returns the offset just past the token.
func (t Token) End() int { return t.Offset + len(t.Text) }

// Body returns the text between Open and Close, escapes as written.
func (t Token) Body() string { return t.Text[len(t.Open) : len(t.Text)-len(t.Close)] }

// IsComment reports whether the token is a comment of either kind.
func (t Token) IsComment() bool { return t.Kind == LineComment || t.Kind == BlockComment }

// IsBlank reports whether the token is white space or a comment.
func (t Token) IsBlank() bool { return t.Kind == Space || t.IsComment() }

// Is reports whether the token is this word, in any letter case, or this symbol.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && strings.EqualFold(t.Text, text)
}

// SyntaxError is a fault at a place in a script.
type SyntaxError struct {
	Offset  int
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }
