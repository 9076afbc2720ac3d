package sql

import (
	"slices"
	"strings"
)

// TableUse is one mention of a table in a script.
type TableUse struct {
	// Name has the parts between its dots, without quotes. Where the dialect
	// ignores the letter case of a part, that is in lower case.
	Name []string
	// File says that Name is a path, which DuckDB reads like a table.
	File bool
	// Written says that the statement creates or changes the table, and Temporary that it creates it as such.
	Written, Temporary bool
	Offset             int
}

// Tables returns the tables that script names, in order, without its common
// table expressions. It goes by the words around a name, and sees through no view.
func (d Dialect) Tables(script string) []TableUse {
	tokens, _ := d.Lex(script) // What follows a mistake has no meaning.
	s := &tableScan{dialect: d, tokens: slices.DeleteFunc(tokens, Token.IsBlank), levels: []level{{}}, ctes: map[string]bool{}}
	for ; s.at < len(s.tokens); s.at++ {
		s.step()
	}
	return s.uses
}

type tableScan struct {
	dialect Dialect
	tokens  []Token
	at      int
	levels  []level
	ctes    map[string]bool
	uses    []TableUse
}

// level is the state inside one pair of brackets.
type level struct {
	// query tells the FROM of a statement from that of extract or substring.
	query, inFrom, inWith, recursive, temporary bool
	// defining is the common table expression whose body has not ended, where its name is still a table's.
	defining string
}

func (s *tableScan) token(offset int) Token {
	if i := s.at + offset; 0 <= i && i < len(s.tokens) {
		return s.tokens[i]
	}
	return Token{Kind: Symbol, Text: ";"}
}

func (s *tableScan) step() {
	here, token, previous := &s.levels[len(s.levels)-1], s.token(0), s.token(-1)
	starts := previous.isOneOf(";", "(", ")")
	if here.defining != "" && (here.recursive || previous.Is(")") && !token.Is("as")) {
		s.ctes[here.defining], here.defining = true, ""
	}
	switch {
	case token.Is(";"):
		s.levels, s.ctes = []level{{}}, map[string]bool{}
	case token.isOneOf("(", "[", "{"):
		joined := token.Is("(") && here.inFrom && previous.isOneOf("from", "join", ",", "(")
		if s.levels = append(s.levels, level{inFrom: joined}); joined {
			s.read()
		}
	case token.isOneOf(")", "]", "}") && len(s.levels) > 1:
		s.levels = s.levels[:len(s.levels)-1]
	case previous.Is("."):
	case token.Is("with") && (starts || previous.Is("as") || !s.token(1).isOneOf("time", "ordinality", "rollup", "cube", "ties")),
		here.inWith && token.isOneOf(",", "recursive"):
		*here = level{inWith: true, recursive: token.Is("recursive") || token.Is(",") && here.recursive, defining: s.part(s.token(1))}
	case token.Is("select"):
		*here = level{query: true}
	case token.isOneOf("temp", "temporary") && previous.isOneOf("create", "replace", "global", "local"):
		here.temporary = true
	case token.Is("into") && !s.token(1).isOneOf("outfile", "@"), token.Is("overwrite") && previous.Is("insert"), token.Is("from") && previous.Is("delete"),
		token.isOneOf("update", "truncate") && starts,
		token.isOneOf("table", "view") && previous.isOneOf("create", "replace", "temp", "temporary", "external", "unlogged", "materialized", "alter", "drop"):
		s.written(here)
	case token.Is("from") && (here.query || starts) && !previous.Is("distinct"), token.Is("join"),
		token.Is("table") && (starts || previous.isOneOf("union", "all", "except", "intersect")),
		token.Is("using") && here.query && !here.inFrom, token.Is(",") && here.inFrom:
		here.query, here.inFrom, here.inWith = true, true, false
		s.read()
	case token.isOneOf("where", "group", "order", "having", "limit", "window", "qualify", "set", "returning", "values", "view", "conflict", "duplicate", "sort", "distribute", "cluster"):
		here.inFrom = false
	}
}

func (s *tableScan) written(here *level) {
	for s.token(1).isOneOf("table", "only", "if", "not", "exists") {
		s.at++
	}
	if use, ok := s.name(); ok {
		use.Written, use.Temporary = true, here.temporary
		s.uses = append(s.uses, use)
	}
	*here = level{query: true}
}

func (s *tableScan) read() {
	if s.token(1).isOneOf("only", "lateral") {
		s.at++
	}
	if s.token(1).isOneOf("select", "values", "with", "from", "table", "pivot", "unpivot", "describe", "summarize") {
		return
	}
	use, ok := s.name()
	path := s.token(1)
	if ok && path.Is("(") {
		if ok, path = false, s.token(2); !strings.HasPrefix(use.Name[0], "read_") {
			return
		}
	}
	switch {
	case !ok && path.Kind == String && s.dialect == DuckDB:
		s.uses = append(s.uses, TableUse{Name: []string{path.Body()}, File: true, Offset: path.Offset})
	case ok && (len(use.Name) > 1 || !s.ctes[use.Name[0]]):
		s.uses = append(s.uses, use)
	}
}

// name moves on over the dotted name that follows.
func (s *tableScan) name() (use TableUse, ok bool) {
	use.Offset = s.token(1).Offset
	for kind := s.token(1).Kind; kind == Word || kind == QuotedName; kind = s.token(1).Kind {
		s.at++
		if use.Name = append(use.Name, s.part(s.token(0))); !s.token(1).Is(".") {
			break
		}
		s.at++
	}
	return use, use.Name != nil
}

func (s *tableScan) part(token Token) string {
	text := token.Text
	if token.Kind == QuotedName {
		text = strings.ReplaceAll(token.Body(), token.Close+token.Close, token.Close)
	}
	if s.dialect == MySQL || s.dialect == Postgres && token.Kind == QuotedName {
		return text
	}
	return strings.ToLower(text)
}
