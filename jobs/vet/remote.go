package vet

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// querier is the source of a database.
type querier interface {
	Query(read datasource.Read, dialect sql.Dialect, defaultSchema string) (string, error)
}

// remote checks SQL that a database runs, for the mistakes that are such on any version of it.
func (w *walk) remote(step *parser.Step, source datasource.Source, q query) shape {
	if q.form == guessed {
		return shape{}
	}
	if database, ok := source.(querier); ok {
		at := step.Source.Pos
		if step.SQL != "" {
			at = step.SQLPos
		}
		if _, err := database.Query(datasource.Read{SQL: q.Text}, q.dialect, ""); err != nil && (step.SQL != "" || w.vars.doubt(keyText(step.Source)) == exact) {
			w.Add(at, q.Locate(err, 0))
			return shape{}
		}
	}
	if q.dialect == sql.DuckDB && step.SQL != "" && w.Ahead {
		w.parses(q, "", "")
	} else if fault := certainMistake(q.dialect, q.Text); fault != nil {
		w.Add(q.at, q.Locate(fault, 0))
		return shape{}
	}
	if q.form != exact || step.Mode == datasource.Execute {
		return shape{}
	}
	names, _ := q.dialect.ColumnNames(q.Text)
	return named(names)
}

func certainMistake(dialect sql.Dialect, script string) *sql.SyntaxError {
	tokens := dialect.Code(script)
	var open []sql.Token
	for i, token := range tokens {
		fault := func(message string) *sql.SyntaxError { return &sql.SyntaxError{Offset: token.Offset, Message: message} }
		switch {
		case token.Is("("):
			open = append(open, token)
		case token.Is(")") && len(open) == 0:
			return fault("this parenthesis closes none; remove it, or add the one that opens it")
		case token.Is(")"):
			open = open[:len(open)-1]
		case token.Is(",") && dialect != sql.DuckDB && i+1 < len(tokens) && slices.ContainsFunc([]string{"from", "where"}, tokens[i+1].Is):
			return fault("the database takes no comma before " + strings.ToUpper(tokens[i+1].Text) + "; remove it")
		}
	}
	if len(open) > 0 {
		return &sql.SyntaxError{Offset: open[len(open)-1].Offset, Message: "this parenthesis is never closed; add the one that closes it"}
	}
	if fault := misspelt(dialect, script); fault != nil {
		fault.Message = "the statement cannot start so; " + fault.Message
		return fault
	}
	return nil
}

// commonVerbs are so far from all other words that start statements that what is near one is a slip.
var commonVerbs = []string{"select", "insert", "update", "delete", "create"}

// misspelt finds a script's first word to be a slip, or returns nil.
func misspelt(dialect sql.Dialect, script string) *sql.SyntaxError {
	tokens := dialect.Code(script)
	if len(tokens) < 2 || tokens[0].Kind != sql.Word || tokens[1].Is(":") || slices.ContainsFunc(commonVerbs, tokens[0].Is) || tokens[0].Is("repeat") {
		return nil
	}
	if verb := suggest.Closest(tokens[0].Text, commonVerbs); verb != "" && len(tokens[0].Text) >= len(verb)-1 && !tokens[0].Is("reset") {
		return &sql.SyntaxError{Offset: tokens[0].Offset, Message: `did you mean "` + verb + `"?`}
	}
	return nil
}
