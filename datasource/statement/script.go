package statement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// wholeRecord is the index of %{*} among the fields.
const wholeRecord = -1

// script is a sink's SQL, taken apart.
type script struct {
	// setUp runs once on each connection, and statements for each record.
	setUp      []string
	statements []*relational.BoundStatement
	// fields has the index of the field for each parameter.
	fields []int
	calls  bool
}

var placeholderPattern = lazy.Regexp(`%\{([^{}]*)\}`)

func parseScript(dialect sql.Dialect, text string, fields rows.Schema) (*script, error) {
	s := &script{}
	marked, err := s.mark(dialect, text, fields)
	if err != nil {
		return nil, err
	}
	parts, err := dialect.Split(marked)
	if err != nil {
		return nil, err
	}
	codes := make([]code, len(parts))
	for i, part := range parts {
		codes[i] = lex(dialect, part.Text)
	}
	// Each record is all or nothing as it is.
	if last := len(parts) - 1; last > 1 && codes[0].opensTransaction() && codes[last].is(0, "commit", "end") {
		parts, codes = parts[1:last], codes[1:last]
	}
	unused := s.fields
	for i, c := range codes {
		statement := &relational.BoundStatement{Text: parts[i].Text}
		for range strings.Count(statement.Text, relational.Marker) {
			parameter := relational.Parameter{Field: "*", Type: rows.Of(rows.JSON)}
			if field := unused[0]; field != wholeRecord {
				parameter.Field, parameter.Type = fields[field].Name, fields[field].Type
			}
			statement.Parameters, unused = append(statement.Parameters, parameter), unused[1:]
		}
		switch {
		case len(s.statements) == 0 && len(statement.Parameters) == 0 && c.setsUp():
			s.setUp = append(s.setUp, statement.Text)
		case c.controlsTransaction():
			return nil, fmt.Errorf("%s cannot run for each record, because it would end or change the sink's transaction; "+
				"remove it, or run it in an earlier step", strings.ToUpper(c.tokens[0].Text))
		default:
			c.describe(statement)
			s.statements, s.calls = append(s.statements, statement), s.calls || c.is(0, "call")
		}
	}
	if len(s.statements) == 0 {
		return nil, errors.New("there is no statement to run for each record")
	}
	return s, nil
}

// mark puts a Marker in the place of each placeholder, and notes its field.
func (s *script) mark(dialect sql.Dialect, text string, fields rows.Schema) (string, error) {
	if strings.Contains(text, relational.Marker) {
		return "", errors.New("it holds a NUL character")
	}
	find := func(name string) (int, bool) {
		name = strings.TrimSpace(name)
		i := slices.Index(fields.Names(), name)
		return i, i != wholeRecord || name == "*" || name == "*:json"
	}
	var marked strings.Builder
	lexer := dialect.NewLexer(text)
	for token, more := lexer.Next(); more; token, more = lexer.Next() {
		name, length := "", 0
		switch rest := text[token.Offset:]; {
		case token.Is("%") && strings.HasPrefix(rest, "%{"):
			var closed bool
			if name, _, closed = strings.Cut(rest[len("%{"):], "}"); !closed {
				return "", errors.New("a placeholder is never closed with }")
			}
			length = len(name) + len("%{}")
		case token.Kind == sql.String, token.Kind == sql.QuotedName:
			for _, match := range placeholderPattern().FindAllStringSubmatch(token.Text, -1) {
				if _, found := find(match[1]); !found {
					continue // It may be a pattern for LIKE.
				}
				if token.Text != "'"+match[0]+"'" {
					return "", fmt.Errorf("%s is inside quotes, where no value can be bound; write it outside them, and join texts with concat()", match[0])
				}
				name, length = match[1], len(token.Text)
			}
		case token.Is("?") && dialect != sql.Postgres, token.Is("$") && dialect == sql.Postgres:
			return "", fmt.Errorf("%s is a parameter without a value; write %%{field} in its place", token.Text)
		}
		if length == 0 {
			marked.WriteString(token.Text)
			continue
		}
		field, found := find(name)
		if !found {
			return "", fmt.Errorf("%%{%.60s} names no mapped field; use %%{*} or one of %q", name, fields.Names())
		}
		s.fields = append(s.fields, field)
		marked.WriteString(relational.Marker)
		// A field's name may hold what would open a string or a comment.
		text = text[token.Offset+length:]
		lexer = dialect.NewLexer(text)
	}
	return marked.String(), lexer.Err()
}

func (c code) opensTransaction() bool { return c.is(0, "begin", "start") && len(c.tokens) <= 3 }

// setsUp reports whether running the statement once means the same as running it for each record.
func (c code) setsUp() bool {
	condition := c.find(0, "if")
	return c.is(0, "create") && c.is(condition+1, "not") && c.is(condition+2, "exists") || c.is(0, "pragma", "use") ||
		c.dialect == sql.Postgres && c.is(0, "set") && !c.is(1, "local", "constraints", "transaction")
}

func (c code) controlsTransaction() bool {
	return c.opensTransaction() || c.is(0, "start", "commit", "end", "rollback", "abort", "savepoint", "release") ||
		c.dialect == sql.MySQL && c.is(0, "create", "alter", "drop", "rename", "truncate", "lock", "unlock") && !c.is(1, "temporary")
}
