package parser

import (
	"fmt"

	"github.com/etl-run/etl/sql"
)

// DuckDB's parser takes about 2 kB for each token, outside its memory limit, and checks the depth only afterwards.
const (
	maxTokens   = 1_000_000
	maxBrackets = 10_000
)

// checkSize refuses a statement that DuckDB would take gigabytes to parse. Its error is a *sql.SyntaxError.
func checkSize(statement sql.Statement) error {
	var count, depth int
	for token := range sql.DuckDB.NewLexer(statement.Text).Tokens() {
		if token.IsBlank() {
			continue
		}
		switch token.Text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		switch count++; {
		case depth > maxBrackets:
			return &sql.SyntaxError{Offset: statement.Offset + token.Offset, Message: fmt.Sprintf("brackets are nested more than %d deep; split this into several steps", maxBrackets)}
		case count > maxTokens:
			return &sql.SyntaxError{Offset: statement.Offset, Message: fmt.Sprintf("a statement has at most %d words, values and symbols; keep data in a file of its own and read that", maxTokens)}
		}
	}
	return nil
}
