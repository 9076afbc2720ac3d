package cluster

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// macros are SharpETL's functions, as the text before, between and after their arguments.
// Spark's SQL functions would fix the types, and are not allowed in every clause. flatten is Spark's own.
var macros = map[string][]string{
	"powernullcheck": {"coalesce(rlike(string(", `), '(?i)\\A[\\x00- ]*null[\\x00- ]*\\z'), true)`},
	"ifempty":        {"coalesce(nullif(string(", "), ''), string(", "))"},
	"arrayjoin": {
		"array_join(coalesce(cast(", " as array<string>), raise_error('arrayJoin: argument 1 is NULL')), coalesce(string(", "), 'null'), 'null')",
	},
	"top": {
		"slice(coalesce(", ", raise_error('top: argument 1 is NULL')), 1, greatest(coalesce(int(", "), raise_error('top: argument 2 is NULL')), 0))",
	},
}

// literalTypes start the literals whose string cannot be a parameter.
var literalTypes = []string{"date", "timestamp", "timestamp_ltz", "timestamp_ntz", "interval"}

// statement is a statement as it is sent: with macros expanded, and secrets as parameters.
type statement struct {
	text      string
	arguments map[string]*wire.Expression
	// secrets are those that it holds.
	secrets []string
	// origins has the offset in the script of each token of text.
	origins []origin
}

type origin struct{ sent, written int }

func prepare(written sql.Statement, secrets []string) statement {
	tokens, _ := sql.Spark.Lex(written.Text) // It has been split, so it lexes.
	var code []*sql.Token
	for i := range tokens {
		if !tokens[i].IsBlank() {
			code = append(code, &tokens[i])
		}
	}
	s := statement{arguments: map[string]*wire.Expression{}}
	for _, secret := range secrets {
		if strings.Contains(written.Text, secret) {
			s.secrets = append(s.secrets, secret)
		}
	}
	for i, token := range code {
		switch {
		case token.Kind == sql.String && i > 0 && slices.ContainsFunc(literalTypes, code[i-1].Is):
		case token.Kind == sql.String && len(secrets) > 0:
			s.hide(token, secrets)
		case token.Kind == sql.Word && (i == 0 || !slices.ContainsFunc([]string{".", "with", "as", "table", "view", "into", "exists", "function", ")"}, code[i-1].Is)):
			expandMacro(code[i:])
		}
	}
	var text strings.Builder
	for _, token := range tokens {
		s.origins = append(s.origins, origin{text.Len(), written.Offset + token.Offset})
		text.WriteString(token.Text)
	}
	s.text = text.String()
	return s
}

// hide turns a string that holds a secret into a parameter.
func (s *statement) hide(token *sql.Token, secrets []string) {
	parsed, _ := syntax.ParseExpression(token.Text) // What does not parse is left to Spark.
	literal, ok := parsed.(*syntax.Literal)
	if !ok || literal.Kind != syntax.String {
		return
	}
	for _, secret := range secrets {
		if strings.Contains(literal.Text, secret) {
			name := "etl_" + strconv.Itoa(token.Offset)
			s.arguments[name] = &wire.Expression{Literal: &wire.Literal{String_: &literal.Text}}
			s.secrets, token.Text = append(s.secrets, secret), " :"+name+" "
		}
	}
}

// expandMacro rewrites the call that code starts with, if it is one of a macro.
func expandMacro(code []*sql.Token) {
	parts := macros[strings.ToLower(code[0].Text)]
	if parts == nil || len(code) < 2 || !code[1].Is("(") {
		return
	}
	delimiters, depth := []*sql.Token{code[1]}, 0
	for i, token := range code[2:] {
		switch {
		case token.Is("(") || token.Is("["):
			depth++
		case depth > 0 && (token.Is(")") || token.Is("]")):
			depth--
		case depth == 0 && token.Is(","):
			delimiters = append(delimiters, token)
		case token.Is(")"):
			// In `, top(a, b) as (select …)` it is the name of a common table expression.
			after := code[i+3:]
			if len(delimiters)+1 != len(parts) || len(after) > 1 && after[0].Is("as") && after[1].Is("(") {
				return
			}
			code[0].Text = ""
			for i, delimiter := range append(delimiters, token) {
				delimiter.Text = parts[i]
			}
			return
		}
	}
}

func (s statement) relation() *wire.Relation {
	return &wire.Relation{Sql: &wire.Relation_SQL{Text: s.text, Arguments: s.arguments}}
}

// locate places an error of Spark's in the script, if it has a position.
func (s statement) locate(err error) error {
	f, ok := errors.AsType[*failure](err)
	lines := strings.SplitAfter(s.text, "\n")
	if !ok || f.line < 1 || f.line > len(lines) {
		return err
	}
	line := []rune(lines[f.line-1])
	sent := len(strings.Join(lines[:f.line-1], "")) + len(string(line[:min(max(f.column, 0), len(line))]))
	at := s.origins[0]
	for _, next := range s.origins {
		if next.sent <= sent && next.sent > at.sent {
			at = next
		}
	}
	return &sql.SyntaxError{Offset: at.written, Message: f.message}
}
