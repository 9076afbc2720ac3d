package syntax

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
)

// dump writes a tree without its offsets and zero fields. Expressions are bracketed.
func dump(tree any) string {
	switch n := tree.(type) {
	case *Literal:
		if n == nil {
			return "dynamic"
		}
		return fmt.Sprintf([]string{Null: "null%s", Boolean: "%s", Number: "%s", String: "%q", Date: "date:%s", Timestamp: "timestamp:%s", Binary: "x:%s", Interval: "interval:%s"}[n.Kind], n.Text)
	case *Name:
		return strings.Join(n.Parts, ".")
	case *Star:
		return strings.Join(append(n.Qualifier, "*"), ".")
	case *Operation:
		return "(" + dump(n.Left) + " " + n.Op + " " + dump(n.Right) + ")"
	case *Unary:
		return "(" + n.Op + " " + dump(n.Operand) + ")"
	case Item:
		if n.Alias == "" && n.Aliases == nil {
			return dump(n.Expr)
		}
		return dump(n.Expr) + "@" + n.Alias + strings.Join(n.Aliases, "@")
	case PartitionValue:
		return n.Column + "=" + dump(n.Value)
	case expr.Type, TableName, *TableName:
		return fmt.Sprint(n)
	}
	v, parts := reflect.Indirect(reflect.ValueOf(tree)), []string{}
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i).Interface()))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch {
			case field.Name == "At" || !field.IsExported() || value.IsZero():
			case value.Kind() == reflect.Bool:
				parts = append(parts, field.Name)
			default:
				parts = append(parts, dump(value.Interface()))
			}
		}
		if v.Type() == reflect.TypeFor[Query]() && len(parts) == 1 {
			return parts[0]
		}
		return v.Type().Name() + "{" + strings.Join(parts, " ") + "}"
	default:
		return fmt.Sprint(v)
	}
}

var expressions = [][2]string{
	{"a or b and not c = 1", "(a or (b and (not (c = 1))))"},
	{"1 | 2 ^ 3 & 4 + 5 * -x div 2 || 'a'", `(1 | (2 ^ (3 & ((4 + ((5 * (- x)) div 2)) || "a"))))`},
	{"a == b != c !> d", "(((a = b) <> c) <= d)"},
	{"- 1L-1.5bd - -.5f", "((-1L - 1.5bd) - -.5f)"},
	{`'it''s' "\"" r'\n' '\u00e9\ud83d\ude00\U00000041\101\0\Z\f\%\é\u12'`, `"its\"\\né😀AA\x00\x1af\\%éu12"`},
	{"array(date '2020-01-01', timestamp'x', X'0a', null, TRUE, date)", "Call{array [date:2020-01-01 timestamp:x x:0a null true date]}"},
	{"interval 1 DAY -2 hours + interval -'1-2' year to month - interval '1 day' + 2", "(((interval:1 day -2 hours + interval:-'1-2' year to month) - interval:1 day) + 2)"},
	{"t.1st.`a``b`[0].c", "Field{Subscript{t.1st.a`b 0} c}"},
	{"a not between 1 and 2 and b is not null", "((not Between{a 1 2}) and (not Is{b null}))"},
	{"a < 1 is distinct from b", "(not ((a < 1) <=> b))"},
	{"(a, b) not in (select 1, 2)", "(not In{Row{[a b]} Select{[1 2]}})"},
	{"a in ((select 1))", "In{a [Subquery{Select{[1]}}]}"},
	{"((select 1) + 1) * ((select 1) union select 2)", "((Subquery{Select{[1]}} + 1) * Subquery{SetOperation{union Select{[1]} Select{[2]}}})"},
	{"not exists (select 1) or exists(a, (x, i) -> x > i)", "((not Exists{Select{[1]}}) or Call{exists [a Lambda{[x i] (x > i)}]})"},
	{"a not like all ('x', b)", `((not Call{like [a "x"]}) and (not Call{like [a b]}))`},
	{"a ilike b escape '!' or a regexp b", `(Call{ilike [a b "!"]} or Call{rlike [a b]})`},
	{"case(a) when 1 then 2 else 3 end", "Case{a [When{1 2}] 3}"},
	{"try_cast(a as map<string,array<struct<`x y`:dec(3) not null, b interval day to hour>>>)", "Cast{a map<string,array<struct<x y:decimal(3,0),b:interval day to hour>>> Try}"},
	{"trim(leading 'x' from substring(a from position(b in c) for 2))", `Call{ltrim ["x" Call{substring [a Call{position [b c]} 2]}]}`},
	{"extract(YEAR from dateadd(day, 1, t)) + datediff(day, b)", `(Call{date_part ["year" Call{timestampadd ["day" 1 t]}]} + Call{datediff [day b]})`},
	{"overlay(a placing b from 1)", "Call{overlay [a b 1]}"},
	{"struct(t.*, 1 as a, 2 b)", "Row{[t.* 1@a 2@b]}"},
	{"COUNT(distinct a) filter (where b) + first(a ignore nulls)", "(Call{count [a] Distinct b} + Call{first [a] IgnoreNulls})"},
	{"percentile_cont(0.5) within group (order by a desc)", "Call{percentile_cont [0.5] SortItem{a Descending}}"},
	{"lag(a) ignore nulls over (partition by b order by c rows 2 preceding)", "Call{lag [a] IgnoreNulls Window{[b] [SortItem{c NullsFirst}] Frame{Rows Bound{1 2} Bound{2}}}}"},
}

func TestExpressions(t *testing.T) {
	for _, c := range expressions {
		if tree, err := ParseExpression(c[0]); err != nil {
			t.Errorf("%s: %v", c[0], err)
		} else if got := dump(tree); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

var statements = [][2]string{
	{"select /*+ broadcast(t) */ distinct order, from, 1 where, 2 left, f(a) as (x, y) from 1t group where all", "Select{Distinct [order from 1@where 2@left Call{f [a]}@x@y] Table{1t Alias{group}} all}"},
	{"select 1 from a, b left anti join c using (k) natural full outer join d", "Select{[1] Join{4 Join{6 Join{1 Table{a} Table{b}} Table{c} [k]} Table{d} Natural}}"},
	{"select 1 from ((select 2) x join (b semi join c on p) on q), lateral (select 3) l(n)", "Select{[1] Join{1 Join{Derived{Select{[2]} Alias{x}} Join{5 Table{b} Table{c} p} q} Derived{Select{[3]} Alias{l [n]} Lateral}}}"},
	{"select 1 from (values (1, 2), (3, 4) t(a, b) join range(2)) x", "Select{[1] Derived{Select{[*] Join{Values{[[1 2] [3 4]] Alias{t [a b]}} TableFunction{Call{range [2]}}}} Alias{x}}}"},
	{"select 1 from t lateral view outer explode(m) e as k, v lateral view explode(v) as w where k", "Select{[1] LateralView{LateralView{Table{t} Outer Call{explode [m]} Alias{e [k v]}} Call{explode [v]} Alias{as [w]}} k}"},
	{"select * from t pivot (sum(a) s for (b, c) in ((1, 2) as x))", "Select{[*] Pivot{Table{t} [Call{sum [a]}@s] [b c] [Row{[1 2]}@x]}}"},
	{"with c(a) as (table spark_catalog.d.t) select 1 minus select 2 intersect all values 3 order by 1 nulls last limit 5", "Query{[CTE{c [a] Select{[*] Table{d.t}}}] SetOperation{except Select{[1]} SetOperation{intersect All Select{[2]} Values{[[3]]}}} [SortItem{1}] 5}"},
	{"from t select a having b cluster by a limit all", "Query{Select{[a] Table{t} b} [SortItem{a NullsFirst}] [a]}"},
	{"select f() over v window w as (partition by a), v as w", "Select{[Call{f Window{[a]}}]}"},
	{"select 1 group by a, b with rollup", "Select{[1] GroupBy{[a b] [[0 1] [0] []]}}"},
	{"select 1 group by a, cube((b, c), (d) + 1)", "Select{[1] GroupBy{[a b c (d + 1)] [[0 1 2 3] [0 1 2] [0 3] [0]]}}"},
	{"select 1 group by b grouping sets (a, (), rollup(b))", "Select{[1] GroupBy{[b a b] [[1] [] [2] []]}}"},
	{"; SET a.b-c = x=y, 'z' -- why\n; set `k`; set time zone 'UTC'; set time zone local; reset; use schema d;", "Set{a.b-c x=y, 'z'} Set{k} Set{spark.sql.session.timeZone UTC} Reset{spark.sql.session.timeZone} Reset{} Use{d}"},
	{"create or replace global temp view v (a comment 'x') as select  1", "CreateView{global_temp.v Temporary Replace [a] Select{[1]} select  1}"},
	{"cache lazy table t select 1; uncache table if exists t; analyze table t compute statistics", "CreateView{t Temporary Select{[1]} select 1} Maintenance{uncache t IfExists} Maintenance{analyze t}"},
	{"create schema if not exists d comment 'c' with dbproperties (a.b = 1); drop database if exists d cascade", "CreateDatabase{d IfNotExists c [Property{a.b 1}]} DropDatabase{d IfExists Cascade}"},
	{"create external table d.t (a char(2) not null comment 'c') partitioned by (p int) row format delimited fields terminated by ',' stored as TEXTFILE location '/x'", "CreateTable{d.t External [ColumnDefinition{a string NotNull c 2 Padded} ColumnDefinition{p int}] [p] textfile row format delimited fields terminated by ',' /x}"},
	{"create table t using DELTA partitioned by (a) tblproperties ('k' 'v') as (select 1); create table u like t", "CreateTable{t [a] delta [Property{k v}] Select{[1]}} CreateTable{u t}"},
	{"drop view if exists v; truncate table t partition (p = 1); msck repair table t sync partitions", "Drop{v View IfExists} Truncate{t [p=1]} Repair{t Add Drop}"},
	{"alter table t add if not exists partition (p = 'a') location 'l' partition (p = -1); alter table t drop partition (p = 1), partition (p = 2)", `AddPartitions{t IfNotExists [Partition{[p="a"] l} Partition{[p=-1]}]} DropPartitions{t [Partition{[p=1]} Partition{[p=2]}]}`},
	{"alter table t add columns (a int); alter table t rename to u; alter table t unset tblproperties ('k')", "AddColumns{t [ColumnDefinition{a int}]} Rename{t u} SetProperties{t [k]}"},
	{"with c as (select 1) insert overwrite table t partition (p = 1, q) (a, q) select 2", "Insert{t Overwrite [p=1 q=dynamic] [a q] Query{[CTE{c Select{[1]}}] Select{[2]}}}"},
	{"insert into t (select 1); from s insert into t select a where b", "Insert{t Select{[1]}} Insert{t Select{[a] Table{s} b}}"},
	{"update t x set x.a = 1 where b; delete from t", "Update{Table{t Alias{x}} [Assignment{x.a 1}] b} Delete{Table{t}}"},
	{"merge into t using s on p when matched and q then delete when matched then update set * when not matched then insert (a) values (1)", "Merge{Table{t} Table{s} p [MergeClause{1 q} MergeClause{} MergeClause{2 [Assignment{a 1}]}]}"},
	{"show schemas like 'a*'; show columns in t from d; show partitions t; desc formatted t; describe select 1", "Show{databases a*} Show{columns d.t} Show{partitions t} Describe{t Extended} Describe{Select{[1]}}"},
}

func TestStatements(t *testing.T) {
	for _, c := range statements {
		if tree, err := Parse(c[0]); err != nil {
			t.Errorf("%s: %v", c[0], err)
		} else if got := dump(tree); got != "["+c[1]+"]" {
			t.Errorf("%s\n got %s\nwant [%s]", c[0], got, c[1])
		}
	}
}

func TestParseType(t *testing.T) {
	for text, want := range map[string]string{
		"ARRAY<long>":                 "array<bigint>",
		"date date, `b c` varchar(3)": "struct<date:date,b c:string>",
		"a: decimal":                  "struct<a:decimal(10,0)>",
		"interval year":               "interval year",
		"array<text>":                 `Spark 3.3 has no type "text"`,
		"a int, b":                    "expected a type, but the text ends here",
	} {
		parsed, err := ParseType(text)
		got := parsed.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestErrorsPointAtTheText(t *testing.T) {
	for marked, want := range map[string]string{
		"select a, §from t":                                  `expected an expression, found "from"`,
		"select 1; select (1 + 2§ -- c":                      `expected "," or ")", but the text ends here`,
		"select a from t where§":                             "expected an expression, but the text ends here",
		"select case when a then b §from t":                  `expected END, found "from"`,
		"select a §'x'":                                      "expected the end of the statement, found a string",
		"select §'a":                                         "never closed",
		"select a§::int":                                     "Spark 3.3 has no ::; write cast",
		"select a from t §qualify a = 1":                     "Spark 3.3 has no QUALIFY",
		"select cast(a as §varchar)":                         "needs a length",
		"select §interval n day":                             "only constants",
		"select f() over §w":                                 "no WINDOW clause of this query defines w",
		"select * from §my-db.t":                             "backticks",
		"select * from t §tablesample (1 rows)":              "TABLESAMPLE is not supported",
		"select §transform(a) using 'cat' from t":            "TRANSFORM … USING is not supported",
		"§create temporary function f as 'x'":                "CREATE TEMPORARY FUNCTION is not supported",
		"§load data inpath 'x' into table t":                 "LOAD DATA is not supported",
		"alter table t §drop column a":                       "ALTER TABLE … DROP COLUMN is not supported",
		"§insert overwrite directory 'x' table t":            "DIRECTORY is not supported",
		"§selct 1":                                           `expected a statement such as SELECT, INSERT or CREATE, found "selct"`,
		"select 1 §group by cube(a,b,c,d,e,f,g,h,i,j,k,l,m)": "more than 4096 grouping sets",
	} {
		before, after, _ := strings.Cut(marked, "§")
		_, err := Parse(before + after)
		if fault, ok := errors.AsType[*sql.SyntaxError](err); !ok || fault.Offset != len(before) || !strings.Contains(fault.Message, want) {
			t.Errorf("%s: got %#v", marked, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, c := range [][3]string{
		{"(", "1", ")"}, {"not ", "a", ""}, {"- ", "a", ""}, {"", "1", " + 1"}, {"", "a", "[0]"}, {"x -> ", "1", ""},
		{"case when a then 1 else ", "1", " end"}, {"", "1", " union select 1"}, {"", "1 from t", " join t"}, {"", "1 from t", ", t"},
	} {
		for n, allowed := range map[int]bool{900: true, maxHeight + 1: false} {
			_, err := Parse("select " + strings.Repeat(c[0], n) + c[1] + strings.Repeat(c[2], n))
			if allowed != (err == nil) || !allowed && !strings.Contains(err.Error(), "split this") {
				t.Errorf("%q %d times: %v", c, n, err)
			}
		}
	}
}

// checkOutcome fails unless text gives a tree, or an error with a place in it.
func checkOutcome(text string, fail func(format string, arguments ...any)) {
	_, scriptErr := Parse(text)
	_, typeErr := ParseType(text)
	for _, err := range []error{scriptErr, typeErr} {
		if fault, ok := errors.AsType[*sql.SyntaxError](err); err != nil && (!ok || fault.Offset < 0 || fault.Offset > len(text)) {
			fail("%q: %#v", text, err)
		}
	}
}

func samples() (scripts []string) {
	for _, c := range statements {
		scripts = append(scripts, c[0])
	}
	for _, c := range expressions {
		scripts = append(scripts, "select "+c[0])
	}
	return scripts
}

func seed(t *testing.T, checks string) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", checks)); err != nil {
		t.Fatal(err)
	}
}

func TestSplicedScriptsGiveATreeOrAPlace(t *testing.T) {
	seed(t, "5000")
	scripts := rapid.SampledFrom(samples())
	rapid.Check(t, func(t *rapid.T) {
		head, tail := scripts.Draw(t, "head"), scripts.Draw(t, "tail")
		checkOutcome(head[:rapid.IntRange(0, len(head)).Draw(t, "end")]+tail[rapid.IntRange(0, len(tail)).Draw(t, "start"):], t.Fatalf)
	})
}

func TestPrintedOperatorsAndStringsReadBack(t *testing.T) {
	seed(t, "500")
	ops := strings.Fields("or and = <=> < | ^ & + - || * / % div")
	rapid.Check(t, func(t *rapid.T) {
		// grow returns a tree, and its text with only the brackets that it needs.
		var grow func(depth, needed int) (Expr, string)
		grow = func(depth, needed int) (Expr, string) {
			if depth == 0 || rapid.Bool().Draw(t, "leaf") {
				text := rapid.String().Draw(t, "text")
				return &Literal{Kind: String, Text: text}, sql.Spark.QuoteString(text)
			}
			op := rapid.SampledFrom(ops).Draw(t, "op")
			left, leftText := grow(depth-1, levels[op])
			right, rightText := grow(depth-1, levels[op]+1)
			text := leftText + " " + op + " " + rightText
			if levels[op] < needed {
				text = "(" + text + ")"
			}
			return &Operation{Op: op, Left: left, Right: right}, text
		}
		want, text := grow(5, 0)
		if got, err := ParseExpression(text); err != nil || dump(got) != dump(want) {
			t.Fatalf("%s: got %v, %v", text, got, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, script := range samples() {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, text string) { checkOutcome(text, t.Fatalf) })
}
