package variables

import (
	"strings"
	"testing"

	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

func TestLocateLeadsBackToTheUsersText(t *testing.T) {
	vars := New()
	vars.Define("text", "it's\nlong", Supplied)
	vars.Define("sum", "1 + inside", Supplied)
	expanded, err := vars.SQL("before, '${text}', t_${sum}, é, between -- ${none}\n${sum}, after", parser.Pos{File: "j.sql", Line: 3, Column: 5}, sql.Spark)
	if err != nil {
		t.Fatal(err)
	}
	const head = "select "
	for word, want := range map[string]string{
		"before": "j.sql:3:5: no\n        before, '${text}',", "inside": "j.sql:3:26: no\n", "between": "j.sql:3:37: no\n",
		"after": "j.sql:4:9: no\n    ${sum}, after\n            ^",
	} {
		fault := &sql.SyntaxError{Offset: strings.Index(head+expanded.Text, word), Message: "no"}
		if got := expanded.Locate(fault, len(head)).Error(); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", word, got)
		}
	}
}
