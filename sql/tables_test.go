package sql

import (
	"strings"
	"testing"
)

func TestTables(t *testing.T) {
	for _, c := range []struct {
		dialect      Dialect
		script, want string
	}{
		{Postgres, `select extract(day from at), a is distinct from b from Shop."Orders" o, items join (x left join y using (id)) on f(a, b) where c in (select 1 from z) order by a, b`, "shop.Orders items x y z"},
		{Postgres, `with recursive a (n) as (select 1 from t), b as (select * from a) select * from b, generate_series(1, 2), lateral (select * from u) v`, "t u"},
		{Postgres, `insert into t (a, b) select a::timestamp with time zone, b from u on conflict (a) do update set a = 1, b = 2; select * from t for update`, ">t u t"},
		{Postgres, `update t set a = 1, b = 2 from u; delete from v using w; merge into x using y on true when matched then update set a = 1; truncate table z`, ">t u >v w >x y >z"},
		{Postgres, `with t (a) as (select a from t), u as (table t union all table u) select * from t, u; table v`, "t u v"},
		{MySQL, "select 'from x', `from` from `My Db`.T -- from y", "My Db.T"},
		{DuckDB, `create or replace temp table A as from 'in/a.csv', read_parquet('b/*.parquet'), range(3); from a select [1, x], y`, ">~a 'in/a.csv 'b/*.parquet a"},
		{Spark, "insert overwrite table d.t partition (p) select * from `D`.`2024_u` lateral view explode(m) e as k, v left semi join w on 1 = 1", ">d.t d.2024_u w"},
		{Spark, "create table if not exists d.t as with c as (select * from values (1), (2)) select * from c, u", ">d.t u"},
	} {
		var got []string
		for _, use := range c.dialect.Tables(c.script) {
			marks := map[bool]string{true: ">"}[use.Written] + map[bool]string{true: "~"}[use.Temporary] + map[bool]string{true: "'"}[use.File]
			got = append(got, marks+strings.Join(use.Name, "."))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s\n got %q\nwant %s", c.script, got, c.want)
		}
	}
}
