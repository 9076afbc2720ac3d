package sql

import (
	"iter"
	"slices"
	"strings"
)

// Lexer cuts a script into tokens, one at a time.
type Lexer struct {
	dialect Dialect
	script  string
	offset  int
	// hint is the offset of the open Hint, or -1.
	hint int
	// continuesEscapes says that only blanks have followed an E'' string, whose
	// rules carry over to a string that continues it on a later line.
	continuesEscapes bool
	err              error
}

// NewLexer returns a lexer at the start of script.
func (d Dialect) NewLexer(script string) *Lexer {
	return &Lexer{dialect: d, script: script, hint: -1}
}

// Lex returns every token of script. With a *SyntaxError, it returns those before it.
func (d Dialect) Lex(script string) ([]Token, error) {
	// Counting first is cheaper than growing the slice, which for a large script takes five times its memory.
	count := 0
	for range d.NewLexer(script).Tokens() {
		count++
	}
	lexer := d.NewLexer(script)
	tokens := slices.AppendSeq(slices.Grow([]Token(nil), count), lexer.Tokens())
	return tokens, lexer.Err()
}

// Tokens yields the remaining tokens. Check Err afterwards.
func (l *Lexer) Tokens() iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for {
			if token, ok := l.Next(); !ok || !yield(token) {
				return
			}
		}
	}
}

// Err returns the *SyntaxError that stopped the lexer, if any.
func (l *Lexer) Err() error { return l.err }

// Next returns the next token, or false at the end or at an error.
func (l *Lexer) Next() (Token, bool) {
	if l.err != nil {
		return Token{}, false
	}
	if l.offset == len(l.script) {
		if l.hint >= 0 {
			l.err = &SyntaxError{l.hint, "this comment is never closed with */"}
		}
		return Token{}, false
	}
	token := l.scan(l.script[l.offset:])
	if l.err != nil {
		return Token{}, false
	}
	token.Offset = l.offset
	l.offset += len(token.Text)
	if !token.IsBlank() {
		l.continuesEscapes = l.dialect.likePostgres() && token.Escaping&Backslashes != 0
	}
	return token, true
}

func (d Dialect) likePostgres() bool { return d == Postgres || d == DuckDB }

func (l *Lexer) scan(rest string) Token {
	switch {
	case isSpace(rest[0]):
		return Token{Kind: Space, Text: rest[:span(rest, 0, isSpace)]}
	case l.dialect.opensLineComment(rest):
		return Token{Kind: LineComment, Text: rest[:l.dialect.lineCommentEnd(rest)]}
	case strings.HasPrefix(rest, "/*"):
		return l.blockComment(rest)
	case l.hint >= 0 && strings.HasPrefix(rest, "*/"):
		l.hint = -1
		return Token{Kind: Hint, Text: rest[:2]}
	}
	if token, ok := l.opening(rest); ok {
		return l.quoted(rest, token)
	}
	if n := numberEnd(rest); n > 0 {
		if l.dialect == Spark {
			return sparkNumber(rest, n)
		}
		// MySQL allows names such as 2024_sales.
		if word := span(rest, 0, isNamePart); word > n && l.dialect == MySQL {
			return Token{Kind: Word, Text: rest[:word]}
		}
		return Token{Kind: Number, Text: rest[:n]}
	}
	if isNameStart(rest[0]) {
		return Token{Kind: Word, Text: rest[:span(rest, 0, func(c byte) bool {
			return isNamePart(c) || c == '$' && l.dialect != Spark
		})]}
	}
	for _, operator := range longOperators {
		if strings.HasPrefix(rest, operator) {
			return Token{Kind: Symbol, Text: rest[:len(operator)]}
		}
	}
	return Token{Kind: Symbol, Text: rest[:1]}
}

var longOperators = []string{"<=>", "->>", "->", "<=", ">=", "<>", "!=", "==", "=>", ":=", "::", "||"}

func (d Dialect) opensLineComment(rest string) bool {
	dashes := strings.HasPrefix(rest, "--")
	if d == MySQL {
		return rest[0] == '#' || dashes && (len(rest) == 2 || rest[2] <= ' ' || rest[2] == 0x7f)
	}
	return dashes
}

func (d Dialect) lineCommentEnd(rest string) int {
	for i := range len(rest) {
		switch {
		case rest[i] == '\n' && (d != Spark || rest[i-1] != '\\'),
			rest[i] == '\r' && d != MySQL && d != SQLite:
			return i
		}
	}
	return len(rest)
}

func (l *Lexer) blockComment(rest string) Token {
	if n := l.dialect.hintOpening(rest); n > 0 && l.hint < 0 {
		l.hint = l.offset
		return Token{Kind: Hint, Text: rest[:n]}
	}
	nests := l.dialect != MySQL && l.dialect != SQLite
	for i, depth := 2, 1; i+1 < len(rest); i++ {
		switch pair := rest[i : i+2]; {
		case pair == "*/" && depth == 1:
			return Token{Kind: BlockComment, Text: rest[:i+2]}
		case pair == "*/":
			depth--
			i++
		case pair == "/*" && nests:
			depth++
			i++
		}
	}
	l.err = &SyntaxError{l.offset, "this comment is never closed with */"}
	return Token{}
}

// hintOpening returns the length of the Hint that rest starts with, or 0.
func (d Dialect) hintOpening(rest string) int {
	switch {
	case (d == MySQL || d == Spark) && strings.HasPrefix(rest, "/*+"):
		return 3
	case d == MySQL && (strings.HasPrefix(rest, "/*!") || strings.HasPrefix(rest, "/*M!")):
		return span(rest, strings.IndexByte(rest, '!')+1, isDigit)
	}
	return 0
}

// stringPrefixes are the letters that may stand before a quote.
var stringPrefixes = [...][]string{
	DuckDB:   {"e", "x", "b", "n", "u&"},
	Spark:    {"r", "x"},
	Postgres: {"e", "x", "b", "n", "u&"},
	MySQL:    {"x", "b", "n"},
	SQLite:   {"x"},
}

// opening describes the string or quoted name that rest starts with, but for its text.
func (l *Lexer) opening(rest string) (Token, bool) {
	d, prefix := l.dialect, ""
	for _, known := range stringPrefixes[d] {
		n := len(known)
		if len(rest) > n && (rest[n] == '\'' || rest[n] == '"' && (known == "r" || known == "u&")) &&
			strings.EqualFold(rest[:n], known) {
			prefix = known
		}
	}
	n := len(prefix)
	token := Token{Kind: String, Escaping: Doubling, Open: rest[:n+1], Close: rest[n : n+1]}
	quote := rest[n]
	switch {
	case d == Spark && (quote == '\'' || quote == '"'):
		token.Escaping = Backslashes
		if prefix == "r" {
			token.Escaping = 0
		}
	case d == MySQL && (quote == '\'' || quote == '"'),
		quote == '\'' && (prefix == "e" || prefix == "" && l.continuesEscapes):
		token.Escaping |= Backslashes
	case quote == '\'':
	case quote == '"', quote == '`' && d != Postgres:
		token.Kind = QuotedName
	case quote == '[' && d == SQLite:
		token = Token{Kind: QuotedName, Open: "[", Close: "]"}
	case quote == '$' && d.likePostgres():
		end := span(rest, 1, isNamePart)
		if end == len(rest) || rest[end] != '$' || isDigit(rest[1]) {
			return Token{}, false
		}
		token = Token{Kind: String, Open: rest[:end+1], Close: rest[:end+1]}
	default:
		return Token{}, false
	}
	return token, true
}

func (l *Lexer) quoted(rest string, token Token) Token {
	for i := len(token.Open); i < len(rest); i++ {
		switch {
		case rest[i] == '\\' && token.Escaping&Backslashes != 0:
			i++
		case rest[i] != token.Close[0] || !strings.HasPrefix(rest[i:], token.Close):
		case token.Escaping&Doubling != 0 && strings.HasPrefix(rest[i+1:], token.Close):
			i++
		default:
			token.Text = rest[:i+len(token.Close)]
			return token
		}
	}
	what := "string"
	if token.Kind == QuotedName {
		what = "quoted name"
	}
	l.err = &SyntaxError{l.offset, "this " + what + " is never closed with " + token.Close}
	return Token{}
}

// numberEnd returns the length of the decimal number that rest starts with, or 0.
func numberEnd(rest string) int {
	end := span(rest, 0, isDigit)
	if end < len(rest) && rest[end] == '.' {
		if fraction := span(rest, end+1, isDigit); fraction > 1 {
			end = fraction
		}
	}
	if end > 0 && end+1 < len(rest) && rest[end]|0x20 == 'e' {
		digits := end + 1
		if rest[digits] == '+' || rest[digits] == '-' {
			digits++
		}
		if exponent := span(rest, digits, isDigit); exponent > digits {
			end = exponent
		}
	}
	return end
}

// sparkNumber takes the number of length n with its suffix. What runs on into
// other letters is a name, or the dot before one: 2024_sales, db.1st.
func sparkNumber(rest string, n int) Token {
	digits, end := span(rest, 0, isDigit), span(rest, n, isNamePart)
	suffix := strings.ToLower(rest[n:end])
	if slices.Contains([]string{"", "d", "f", "bd"}, suffix) || digits == n && slices.Contains([]string{"l", "s", "y"}, suffix) {
		return Token{Kind: Number, Text: rest[:end]}
	}
	switch word := span(rest, 0, isNamePart); word {
	case 0:
		return Token{Kind: Symbol, Text: "."}
	case digits:
		return Token{Kind: Number, Text: rest[:word]}
	default:
		return Token{Kind: Word, Text: rest[:word]}
	}
}

// span returns the end of the run of bytes from start that belong.
func span(text string, start int, belongs func(byte) bool) int {
	for start < len(text) && belongs(text[start]) {
		start++
	}
	return start
}

func isSpace(c byte) bool     { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool     { return '0' <= c && c <= '9' }
func isNameStart(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
func isNamePart(c byte) bool  { return isNameStart(c) || isDigit(c) }
