package jobs

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// mayRead returns whether the job may read a column of the temp table that step fills from
// a file, or nil where it may read all. Only Spark's dialect is simple enough to tell.
func (r *run) mayRead(step *parser.Step) func(column string) bool {
	if r.Job.Dialect != sql.Spark || r.Rehearsal != nil || r.endless || r.workspace.onCluster() ||
		step.Target.Connector != local.Temp || !isFetched(step) || step.SQL != "" || step.SelectExpr.Value != "" {
		return nil
	}
	table := strings.ToLower(local.TempName(step.Target.Value("tableName")))
	var readers string
	for _, other := range r.Job.Steps {
		text := strings.ToLower(other.SQL + "\n" + other.SelectExpr.Value)
		if mayReachByKeys(other, table, other == step) || mayReadWhole(text, table) {
			return nil
		}
		if strings.Contains(text, table) {
			readers += text
		}
	}
	return func(column string) bool {
		return strings.Contains(readers, strings.ToLower(column)) || strings.Contains(column, "`")
	}
}

// mayReachByKeys reports whether a step may get at a temp table other than by its SQL.
func mayReachByKeys(step *parser.Step, table string, fillsIt bool) bool {
	names := []string{step.LoopOver}
	for _, end := range []parser.Endpoint{step.Source, step.Target} {
		switch connector := end.Connector; {
		case connector == local.Temp && fillsIt:
		case connector == local.Temp || connector.InCatalog:
			names = append(names, end.Value("tableName"))
		case !isPlain(connector):
			return true
		}
	}
	return len(step.Checks.Rules) > 0 || step.Checks.Quality != nil || strings.ContainsAny(table, "$#") ||
		slices.ContainsFunc(names, func(name string) bool {
			return strings.EqualFold(local.TempName(name), table) || strings.ContainsAny(name, "$#")
		})
}

// mayReadWhole reports whether SQL in lower case may use columns of the table that it does not name.
func mayReadWhole(text, table string) bool {
	tokens, err := sql.Spark.Lex(text)
	tokens = slices.DeleteFunc(tokens, sql.Token.IsBlank)
	hasVariable := slices.ContainsFunc(tokens, func(t sql.Token) bool { return t.Kind != sql.String && strings.ContainsAny(t.Text, "$#") })
	if err != nil || hasVariable || strings.Contains(text, "${raw:") {
		return true
	}
	is := func(i int, texts ...string) bool {
		return i >= 0 && i < len(tokens) && slices.ContainsFunc(texts, tokens[i].Is)
	}
	mentioned, wholesale := false, !is(0, "select", "with")
	inQuery := []bool{true} // for each open parenthesis
	for i, token := range tokens {
		switch {
		case is(i, "("):
			inQuery = append(inQuery, is(i+1, "select", "with"))
		case is(i, ")") && len(inQuery) > 1:
			inQuery = inQuery[:len(inQuery)-1]
		case (token.Kind == sql.Word || token.Kind == sql.QuotedName) && token.Unquoted() == table:
			// A list of aliases names columns by their positions. It may also follow a join in parentheses.
			hasAliases := is(i+1, "(") || is(i+2, "(") || is(i+1, "as") && is(i+3, "(")
			mentioned, wholesale = true, wholesale || hasAliases || !inQuery[len(inQuery)-1] && !is(i+1, ".")
		}
		isStar := is(i, "*") && (is(i-1, "select", "distinct", "all", ",", ".") || is(i-1, "(") && !is(i-2, "count"))
		isPattern := token.Kind == sql.QuotedName && strings.ContainsAny(token.Text, `*+?|.[\`)
		wholesale = wholesale || isStar || isPattern || token.Kind == sql.Hint ||
			is(i, "natural", "pivot", "unpivot", "table", "insert") || is(i, ";") && i < len(tokens)-1
	}
	return mentioned && wholesale
}
