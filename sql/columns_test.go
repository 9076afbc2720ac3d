package sql

import (
	"strings"
	"testing"
)

func TestColumnNames(t *testing.T) {
	for _, test := range []struct {
		dialect     Dialect
		query, want string
		exactCase   bool
	}{
		{Postgres, `select distinct Id, o.Total, max(a, b) as "Top", cast(x as int) as N from o`, "id total Top n", true},
		{MySQL, "with c as (select 1 as z) select a, b as `B c` from c union select 1, 2", "a B c", false},
		{DuckDB, "select extract(year from d) as Y;", "Y", true},
		{DuckDB, "select a, * from t", "", false},
		{DuckDB, "select a, b c from t", "", false},
		{DuckDB, "select a, b is distinct from c as d from t", "", false},
		{DuckDB, "select a from t union all by name select b from u", "", false},
		{DuckDB, "from t union select b from u", "", false},
		{DuckDB, "select unnest(s) as a from t", "", false},
		{Postgres, "select a, count(*) from t", "", false},
		{Postgres, "delete from t returning a", "", false},
	} {
		names, exactCase := test.dialect.ColumnNames(test.query)
		if got := strings.Join(names, " "); got != test.want || exactCase != test.exactCase {
			t.Errorf("%s: got %q, %t", test.query, got, exactCase)
		}
	}
}
