package variables

import (
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql"
)

// delimited is the place and form of a string, quoted name, comment or hint.
type delimited struct {
	start, end int
	escaping   sql.Escaping
}

func appendDelimited(list []delimited, token sql.Token, start int) []delimited {
	if token.Open == "" && !token.IsComment() && token.Kind != sql.Hint {
		return list
	}
	return append(list, delimited{start, start + len(token.Text), token.Escaping})
}

// escape returns value as it has to be written in token, after the body text
// before. If it cannot be, problem says why.
func escape(value string, token sql.Token, before string) (escaped, problem string) {
	prefix := strings.ToLower(token.Open[:len(token.Open)-len(token.Close)])
	if (prefix == "x" || prefix == "b") && strings.Trim(value, "0123456789abcdefABCDEF") != "" {
		return "", "stands in a binary string, and its value is not only digits"
	}
	if token.Escaping&sql.Backslashes != 0 || prefix == "u&" {
		if (len(before)-len(strings.TrimRight(before, `\`)))%2 == 1 {
			return "", `follows a backslash, which would change its first character; write \\ for a backslash`
		}
		value = strings.ReplaceAll(value, `\`, `\\`)
	}
	switch {
	case token.Escaping&sql.Doubling != 0:
		return strings.ReplaceAll(value, token.Close, token.Close+token.Close), ""
	case token.Escaping&sql.Backslashes != 0:
		return strings.ReplaceAll(value, token.Close, `\`+token.Close), ""
	case token.Close[0] != '$' && strings.Contains(value, token.Close):
		return "", "holds a " + token.Close + ", which cannot be written between " + token.Open + " and " + token.Close + "; use ordinary quotes"
	}
	return value, ""
}

var closingBrackets = map[string]string{"(": ")", "[": "]", "{": "}"}

var plainName = lazy.Regexp(`^[\pL\pN_]+(\.[\pL\pN_]+)*$`)

// lexFragment returns the tokens of a value that stands outside quotes, or else
// what is wrong with it.
func lexFragment(v variable, dialect sql.Dialect) (tokens []sql.Token, problem string) {
	tokens, err := dialect.Lex(v.value)
	if err != nil {
		return nil, "opens a quote or comment that it does not close"
	}
	var open []string // the closing brackets that are due
	for _, token := range tokens {
		switch {
		case token.IsComment() || token.Kind == sql.Hint:
			return nil, "holds a comment"
		case token.Is(";"):
			return nil, "would end the statement"
		case token.Is("("), token.Is("["), token.Is("{"):
			open = append(open, closingBrackets[token.Text])
		case token.Is(")"), token.Is("]"), token.Is("}"):
			if len(open) == 0 || open[len(open)-1] != token.Text {
				return nil, "has unbalanced brackets"
			}
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		return nil, "has unbalanced brackets"
	}
	if v.origin == Fetched && !plainName().MatchString(v.value) && !isLiteralList(tokens) {
		return nil, "came from outside and is not a number, a name or a list of literals"
	}
	return tokens, ""
}

var literalList = lazy.Regexp(`^(?:(?:-?n|l)(?:,(?:-?n|l))*|\((?:-?n|l)(?:,(?:-?n|l))*\))$`)

// isLiteralList reports whether tokens are like 1, -2 or ('a', null).
func isLiteralList(tokens []sql.Token) bool {
	var shape strings.Builder // n for a number, l for another literal
	for _, token := range tokens {
		switch {
		case token.Kind == sql.Number:
			shape.WriteByte('n')
		case token.Kind == sql.String, token.Is("null"), token.Is("true"), token.Is("false"):
			shape.WriteByte('l')
		case token.Kind == sql.Symbol:
			shape.WriteString(token.Text)
		case token.Kind != sql.Space:
			return false
		}
	}
	return literalList().MatchString(shape.String())
}
