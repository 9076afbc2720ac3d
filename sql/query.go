package sql

import "slices"

// IsQuery reports whether script is one statement that starts as a select does.
func (d Dialect) IsQuery(script string) bool {
	statements, err := d.Split(script)
	if err != nil || len(statements) != 1 {
		return false
	}
	first, _ := d.NewLexer(statements[0].Text).Next()
	return first.isOneOf("select", "with", "from", "values", "table", "pivot", "(")
}

// OnlyReads reports whether script is a query that changes no data, unless a function in it does.
func (d Dialect) OnlyReads(script string) bool {
	tokens, _ := d.Lex(script) // What does not lex is no query.
	return d.IsQuery(script) && !slices.ContainsFunc(tokens, func(t Token) bool { return t.isOneOf("insert", "update", "delete", "merge", "into") })
}

// ReturnsDeleted reports whether a statement of script is or holds a delete that returns its rows.
func (d Dialect) ReturnsDeleted(script string) bool {
	tokens, _ := d.Lex(script) // The parser has reported what does not lex.
	deleting := false
	for _, token := range tokens {
		if deleting && token.Is("returning") {
			return true
		}
		deleting = token.Is("delete") || deleting && !token.Is(";")
	}
	return false
}
