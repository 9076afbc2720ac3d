package warehouse

import (
	"errors"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql"
)

var (
	// clauseWords start what may follow a where clause, and byWords do so before "by".
	clauseWords = []string{"having", "window", "qualify", "limit", "offset", "fetch", "for", "union", "intersect", "except", "minus", ";"}
	byWords     = []string{"group", "order", "sort", "cluster", "distribute"}
	// After these comes an operand, such as a column named offset, and no clause.
	operandWords = []string{"where", "and", "or", "not", "between", "like", "when", "then", "else", "case"}
)

// lastCondition returns the condition of the last where clause of script that lies in no other's, with
// its names quoted for the dialect to. It goes by tokens, as script may be in any database's dialect.
func lastCondition(script string, from, to sql.Dialect) (string, error) {
	tokens, err := from.Lex(script)
	if err != nil {
		return "", err
	}
	tokens = slices.DeleteFunc(tokens, sql.Token.IsBlank)
	var found []sql.Token
	for i := 0; i < len(tokens); i++ {
		// A where right after a bracket is an aggregate's filter.
		if tokens[i].Is("where") && i > 0 && !tokens[i-1].Is("(") {
			found = tokens[i+1 : conditionEnd(tokens, i+1)]
			i += len(found)
		}
	}
	if len(found) == 0 {
		return "", errors.New("mergewrite replaces the rows that the step's last where condition chooses, and its SQL has none; add one, or use overwrite")
	}
	var condition strings.Builder
	for i, token := range found {
		if i > 0 && token.Offset > found[i-1].End() {
			condition.WriteByte(' ')
		}
		if token.Kind == sql.QuotedName && from != to {
			token.Text = to.QuoteName(strings.ReplaceAll(token.Body(), token.Close+token.Close, token.Close))
		}
		condition.WriteString(token.Text)
	}
	return condition.String(), nil
}

func conditionEnd(tokens []sql.Token, start int) int {
	depth := 0
	for i := start; i < len(tokens); i++ {
		token, before := tokens[i], tokens[i-1]
		isOperand := slices.ContainsFunc(operandWords, before.Is) || before.Kind == sql.Symbol && !before.Is(")") && !before.Is("]")
		switch {
		case token.Is("("):
			depth++
		case token.Is(")") && depth > 0:
			depth--
		case depth > 0 || isOperand:
		case token.Is(")"), slices.ContainsFunc(clauseWords, token.Is),
			slices.ContainsFunc(byWords, token.Is) && i+1 < len(tokens) && tokens[i+1].Is("by"):
			return i
		}
	}
	return len(tokens)
}
