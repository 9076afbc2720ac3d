package sql

import (
	"slices"
	"strings"
)

// Code returns the tokens of script without spaces and comments, as far as it lexes.
func (d Dialect) Code(script string) []Token {
	tokens, _ := d.Lex(script) // What follows a mistake has no meaning.
	return slices.DeleteFunc(tokens, Token.IsBlank)
}

// Unquoted returns the name that a Word or QuotedName stands for.
func (t Token) Unquoted() string {
	if t.Kind == QuotedName {
		return strings.ReplaceAll(t.Body(), t.Close+t.Close, t.Close)
	}
	return t.Text
}

// ColumnNames returns the names of a query's columns, or nil unless its select list spells out all
// of them. Without exactCase, some may take their letter case from the table that they come from.
func (d Dialect) ColumnNames(query string) (names []string, exactCase bool) {
	tokens := d.Code(query)
	expands := func(t Token) bool { return t.isOneOf("unnest", "columns", "unlist") && d == DuckDB }
	if !d.IsQuery(query) || slices.ContainsFunc(tokens, expands) {
		return nil, false
	}
	var item []Token
	depth, inList, exactCase := 0, false, true
	for i, token := range append(tokens, Token{Kind: Symbol, Text: ";"}) {
		ends := token.isOneOf(";", "from", "where", "group", "order", "limit", "union", "except", "intersect", "into")
		switch {
		case token.isOneOf("(", "[", "{"):
			depth++
		case token.isOneOf(")", "]", "}"):
			depth--
		case depth > 0:
		case !inList && ends:
			return nil, false
		case !inList && token.Is("select"), inList && token.Is("distinct") && tokens[i-1].Is("select"):
			inList = true
			continue
		case inList && (ends || token.Is(",")):
			name, aliased := itemName(item)
			if name.Kind == 0 || ends && unitesByName(tokens[i:]) {
				return nil, false
			} else if d == Postgres && name.Kind == Word {
				name.Text = strings.ToLower(name.Text)
			}
			if names, item, exactCase = append(names, name.Unquoted()), nil, exactCase && (aliased || d == Postgres); ends {
				return names, exactCase
			}
			continue
		}
		if inList {
			item = append(item, token)
		}
	}
	return nil, false
}

// itemName returns the name in "… as name", "name" or "table.name", or else no token.
func itemName(item []Token) (name Token, aliased bool) {
	n := len(item)
	if n == 0 || item[n-1].Kind != Word && item[n-1].Kind != QuotedName {
		return Token{}, false
	}
	if aliased = n > 2 && item[n-2].Is("as"); aliased || n == 1 || n == 3 && item[1].Is(".") {
		return item[n-1], aliased
	}
	return Token{}, false
}

func unitesByName(tokens []Token) bool {
	for i := 2; i < len(tokens); i++ {
		if tokens[i].Is("name") && tokens[i-1].Is("by") && tokens[i-2].isOneOf("union", "all", "distinct") {
			return true
		}
	}
	return false
}
