package statement

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

// code is the tokens of a statement, without the blanks.
type code struct {
	dialect sql.Dialect
	tokens  []sql.Token
}

func lex(dialect sql.Dialect, statement string) code {
	tokens, _ := dialect.Lex(statement) // The whole script has been lexed.
	return code{dialect, slices.DeleteFunc(tokens, sql.Token.IsBlank)}
}

func (c code) is(i int, words ...string) bool {
	return 0 <= i && i < len(c.tokens) && slices.ContainsFunc(words, c.tokens[i].Is)
}

// find returns the first of words from i on that is not in further parentheses, or the end.
func (c code) find(i int, words ...string) int {
	for depth := 0; i < len(c.tokens) && (depth > 0 || !c.is(i, words...)); i++ {
		if c.is(i, "(", "[") {
			depth++
		} else if c.is(i, ")", "]") {
			depth--
		}
	}
	return i
}

// items returns where each item of the list from i to end starts, and end+1.
func (c code) items(i, end int) []int {
	starts := []int{i}
	for i < end {
		i = min(c.find(i, ","), end) + 1
		starts = append(starts, i)
	}
	return starts
}

// name returns the name at i as the database reads it, or "".
func (c code) name(i int) string {
	if i >= len(c.tokens) {
		return ""
	}
	switch token := c.tokens[i]; {
	case token.Kind == sql.QuotedName:
		return strings.ReplaceAll(token.Body(), token.Close+token.Close, token.Close)
	case token.Kind != sql.Word:
		return ""
	case c.dialect == sql.Postgres:
		return strings.Map(lowerASCII, token.Text)
	default:
		return token.Text
	}
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

var (
	modifiers = []string{"into", "only", "ignore", "low_priority", "high_priority", "delayed", "or", "replace", "rollback", "abort", "fail"}
	operators = []string{"+", "-", "*", "/", "%", "=", "<", ">", "<=", ">=", "<>", "!=", "<=>", "div", "mod", "between", "and"}
	// clauses end a list of values or assignments.
	clauses = []string{"from", "where", "returning", "on", "order", "limit", "union"}
)

// describe finds which columns the parameters go to, and whether the statement can be run in bulk.
func (c code) describe(s *relational.BoundStatement) {
	parameters := map[int]*relational.Parameter{}
	for i := range c.tokens {
		if c.is(i, relational.Marker) {
			p := &s.Parameters[len(parameters)]
			parameters[i], p.Operand = p, c.is(i-1, operators...) || c.is(i+1, operators...)
		}
	}
	verb := 0
	if c.is(0, "with") {
		verb = c.find(0, "insert", "update")
	}
	if !c.is(verb, "insert", "replace", "update") {
		return
	}
	i := verb + 1
	for c.is(i, modifiers...) {
		i++
	}
	for s.Table.Table, i = c.name(i), i+1; c.is(i, "."); i += 2 {
		s.Table = relational.Name{Schema: s.Table.Table, Table: c.name(i + 1)}
	}
	if !c.is(verb, "update") {
		c.describeInsert(s, i, parameters)
	}
	for i = c.find(i, "set", "update"); i < len(c.tokens); i = c.find(i+1, "set", "update") {
		starts := c.items(i+1, c.find(i+1, clauses...))
		for k, next := range starts[1:] {
			if at := starts[k]; next == at+4 && c.is(at+1, "=") && parameters[at+2] != nil {
				parameters[at+2].Column = c.name(at)
			}
		}
	}
}

// describeInsert reads what follows the table's name at i.
func (c code) describeInsert(s *relational.BoundStatement, i int, parameters map[int]*relational.Parameter) {
	if c.is(i, "as") {
		i += 2
	}
	var columns []string
	if c.is(i, "(") {
		end := c.find(i+1, ")")
		for i++; i < end; i += 2 {
			if columns = append(columns, c.name(i)); !c.is(i+1, ",", ")") {
				return
			}
		}
		i = end + 1
	}
	// place gives columns to the parameters that are whole items, and reports whether all items are such.
	place := func(from, end int) (all bool) {
		starts := c.items(from, end)
		all = columns == nil || len(columns) == len(starts)-1
		fits := all
		for k, next := range starts[1:] {
			switch p := parameters[starts[k]]; {
			case p == nil || next != starts[k]+2 || !fits:
				all = false
			case columns == nil:
				p.Position, p.Width = k+1, len(starts)-1
			default:
				p.Column = columns[k]
			}
		}
		return all
	}
	keyword := c.find(i, "values", "value", "select", "set", "on")
	if c.is(keyword, "select") {
		place(keyword+1, c.find(keyword, clauses...))
	}
	for open := keyword + 1; c.is(keyword, "values", "value") && c.is(open, "("); {
		end := c.find(open+1, ")")
		all := place(open+1, end)
		if end == len(c.tokens) {
			return
		}
		start, stop := c.tokens[open].Offset, c.tokens[end].End()
		// A subquery or a function could see whether the rows before it are stored yet.
		repeatable := !c.is(0, "with") && !c.is(end+1, ",") && open == keyword+1 && len(parameters) > 0 &&
			strings.Count(s.Text[start:stop], relational.Marker) == len(parameters) && c.isSelfContained(open+1, end)
		if repeatable {
			s.RowStart, s.RowEnd = start, stop
			s.Plain = all && keyword == i && end == len(c.tokens)-1
		}
		if !c.is(end+1, ",") {
			return
		}
		open = end + 2
	}
}

// pure are common functions whose results do not depend on the rows that were stored before.
var pure = strings.Fields("cast coalesce concat date datetime from_unixtime ifnull json lower now nullif round substr substring trim upper utc_timestamp")

func (c code) isSelfContained(from, end int) bool {
	for i := from; i < end; i++ {
		if c.is(i, "select", "@") || c.name(i) != "" && c.is(i+1, "(") && !c.is(i, pure...) {
			return false
		}
	}
	return true
}
