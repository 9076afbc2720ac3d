package sql

import (
	"strings"
	"testing"
)

func FuzzScript(f *testing.F) {
	for dialect := range uint8(SQLite) {
		f.Add(dialect, "with a as (select 'x''y', e'\\'' \"q\", $t$;$t$ from s.`t` join u on 1.5e3) select a.b c, * from a; -- x\n/* /* y */ */")
		f.Add(dialect, "create trigger t after insert on a begin update b set c = case when 1 then 2 end; end; delete from [a] returning *")
	}
	f.Fuzz(func(t *testing.T, dialect uint8, script string) {
		d := Dialect(dialect)%SQLite + 1
		if tokens, err := d.Lex(script); err == nil {
			var joined strings.Builder
			for _, token := range tokens {
				joined.WriteString(token.Text)
				_ = token.Unquoted()
			}
			if joined.String() != script {
				t.Fatalf("the tokens spell %q", joined.String())
			}
		}
		for _, quoted := range []string{d.QuoteString(script), d.QuoteName(script)} {
			if tokens, err := d.Lex(quoted); err != nil || len(tokens) != 1 {
				t.Fatalf("%s is %d tokens, %v", quoted, len(tokens), err)
			}
		}
		_, _ = d.Split(script)
		d.Tables(script)
		d.ColumnNames(script)
		d.IsQuery(script)
		d.OnlyReads(script)
		d.ReturnsDeleted(script)
	})
}
