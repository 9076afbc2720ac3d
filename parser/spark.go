package parser

import (
	"errors"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// SparkHint is advice for SQL that fails in DuckDB's dialect and looks like Spark's.
const SparkHint = `if this is Spark SQL, add "--  dialect=spark" to the job's header`

func (e *side) readsFiles() bool {
	return e.declares(directive{name: "filePaths"}) || e.declares(directive{name: "filePath"}) && e.connector.Dialect == 0
}

func (p *parser) parseSelectExpr(s *draft, d directive) {
	if s.SelectExpr = (Setting{}); d.value == "*" || d.value == "" {
		return
	}
	s.SelectExpr = p.setting(d)
	_, err := syntax.ParseItems(d.value)
	if fault, ok := errors.AsType[*sql.SyntaxError](err); ok && !hasVariable(d.value) {
		p.fail(d.valueAt+fault.Offset, "selectExpr: %s", fault.Message)
	}
}

// ignoresSQL reports whether SharpETL would pass over script below this source,
// and the script does not ask for the source's rows either.
func ignoresSQL(source *datasource.Connector, script string) bool {
	if source.Dialect != 0 || source.TakesSQL || source.InCatalog || source.Name == tempType {
		return false
	}
	tokens, err := sql.Spark.Lex(script)
	return err == nil && !slices.ContainsFunc(tokens, func(t sql.Token) bool { return t.Is("input") || t.Text == "`input`" })
}
