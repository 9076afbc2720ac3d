package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
)

const userTypes = `create type mood as enum ('sad', 'ok'); create type pair as (a int, b text);
	create domain price as numeric(8,2) check (value >= 0); create domain short as varchar(3); create domain flags as bit(3);
	create extension hstore; create extension citext`

// Each type is read, and written back by both paths; the server judges whether anything changed.
func TestTypes(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.keepConnections()
	d.sql(userTypes)
	cases := []struct {
		native, kind string
		// values are SQL text, and the first reads as first.
		values []string
		first  string
	}{
		{"boolean", "boolean", []string{"t", "f"}, "true"},
		{"smallint", "smallint", []string{"-32768", "32767"}, "-32768"},
		{"bigint", "bigint", []string{"-9223372036854775808", "9223372036854775807"}, "-9223372036854775808"},
		{"oid", "uinteger", []string{"4294967295"}, "4294967295"},
		{"real", "float", []string{"0.1", "NaN", "-Infinity", "-0", "1e-45"}, "0.1"},
		{"double precision", "double", []string{"0.30000000000000004", "Infinity", "5e-324"}, "0.30000000000000004"},
		{"numeric", "numeric", []string{"12345678901234567.891", "NaN", "Infinity", "-Infinity", "0", "0.000", "-0.00001", "1e131071", "1e-16383"}, "12345678901234567.891"},
		{"numeric(12,2)", "decimal(12,2)", []string{"-0.10", "9999999999.99", "10000", "0"}, "-0.10"},
		{"numeric(38,37)", "decimal(38,37)", []string{"-9." + strings.Repeat("9", 37)}, "-9." + strings.Repeat("9", 37)},
		{"numeric(50,1)", "numeric", []string{"1.5", "NaN", strings.Repeat("9", 49)}, "1.5"},
		{"numeric(3,-2)", "decimal(5,0)", []string{"99900", "0", "-100"}, "99900"},
		{"numeric(2,5)", "decimal(5,5)", []string{"0.00012"}, "0.00012"},
		{"text", "varchar", []string{"", "é\t\\N\n", `\.`}, ""},
		{"character varying(2)", "varchar", []string{"é ", "日本"}, "é "},
		{"character(3)", "varchar", []string{"a"}, "a  "},
		{"name", "varchar", []string{"n"}, "n"},
		{"bytea", "blob", []string{`\x41`, `\x00ff`, ""}, `\x41`},
		{"uuid", "uuid", []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"json", "json", []string{`{"b": 1,  "b": "\u0000"}`, "null"}, `{"b": 1,  "b": "\u0000"}`},
		{"jsonb", "json", []string{`{"a":12345678901234567.891}`}, `{"a": 12345678901234567.891}`},
		{"date", "date", []string{"infinity", "-infinity", "4713-01-01 BC", "5874897-12-31", "1999-12-31"}, "infinity"},
		{"time(3) without time zone", "time", []string{"01:02:03.456", "24:00"}, "01:02:03.456"},
		{"timestamp without time zone", "timestamp", []string{"-infinity", "infinity", "0044-03-15 12:00 BC", "1969-12-31 23:59:59.999999"}, "-infinity"},
		{"timestamp(0) with time zone", "timestamptz", []string{"infinity", "2024-03-31 01:30+05:45"}, "infinity"},
		{"interval", "interval", []string{"3 days", "-1 year 2 days -00:00:00.000001", "2000000 hours"}, ""},
		{"interval day to minute", "interval", []string{"1 day 02:03"}, ""},
		{"integer[]", "integer[]", []string{"{1,NULL}", "{}"}, "[1,null]"},
		{"numeric(5,2)[]", "decimal(5,2)[]", []string{"{1.5}"}, "[1.50]"},
		{"text[]", "varchar[]", []string{`{"",NULL,"NULL"}`}, `["",null,"NULL"]`},
		{"jsonb[]", "json[]", []string{`{"[1]"}`}, "[[1]]"},
		{"mood", "varchar", []string{"ok"}, "ok"},
		{"mood[]", "varchar[]", []string{"{ok,sad}"}, `["ok","sad"]`},
		{"price", "decimal(8,2)", []string{"1.5"}, "1.50"},
		{"price[]", "decimal(8,2)[]", []string{"{1.5}"}, "[1.50]"},
		{"flags", "varchar", []string{"101"}, "101"},
		{"inet", "varchar", []string{"10.0.0.1", "10.0.0.0/8", "::1"}, "10.0.0.1"},
		{"inet[]", "varchar", []string{"{{10.0.0.1},{NULL}}"}, "{{10.0.0.1},{NULL}}"},
		{"cidr", "varchar", []string{"10.0.0.0/8"}, "10.0.0.0/8"},
		{"macaddr", "varchar", []string{"08:00:2b:01:02:03"}, "08:00:2b:01:02:03"},
		{"money", "varchar", []string{"-1234.5"}, "-$1,234.50"},
		{"time(1) with time zone", "varchar", []string{"01:02:03.4+05:30"}, "01:02:03.4+05:30"},
		{"bit varying(5)", "varchar", []string{"101", ""}, "101"},
		{`"char"`, "varchar", []string{"x"}, "x"},
		{"tstzrange", "varchar", []string{"[2024-01-01Z,)", "empty"}, `["2024-01-01 00:00:00+00",)`},
		{"int4multirange", "varchar", []string{"{[1,3),[5,6)}"}, "{[1,3),[5,6)}"},
		{"pair", "varchar", []string{"(,)", `(1,"a b")`}, "(,)"},
		{"xml", "varchar", []string{"<a>é</a>"}, "<a>é</a>"},
		{"box", "varchar", []string{"(1.1,2),(0,0)"}, "(1.1,2),(0,0)"},
		{"tsvector", "varchar", []string{"a:1 b"}, "'a':1 'b'"},
		{"regclass", "varchar", []string{"pg_class"}, "pg_class"},
		{"hstore", "varchar", []string{"a=>NULL"}, `"a"=>NULL`},
		{"citext", "varchar", []string{"Ab"}, "Ab"},
	}
	for _, c := range cases {
		t.Run(c.native, func(t *testing.T) {
			d := *d
			d.t = t
			d.sql(fmt.Sprintf("drop table if exists a, b, made; create table a (id serial, v %s); create table b (like a); insert into a (v) values ($v$%s$v$), (null)",
				c.native, strings.Join(c.values, "$v$), ($v$")))
			schema, got, err := d.read("select v from a order by id")
			must(t, err)
			if schema[0].Type.String() != c.kind || c.kind != "interval" && got[0][0] != c.first || got[len(got)-1][0] != null {
				t.Errorf("got %s %.80q, want %s starting with %q", schema[0].Type, got, c.kind, c.first)
			}
			want := d.sql("select v from a order by id")
			d.eachPath(func(open opener) {
				for _, table := range []string{"b", "made"} {
					must(t, d.write(datasource.Overwrite, table, open("table a")))
					d.expect("select v from "+table+" order by id", want)
				}
			})
			if native := schema[0].Native.Type; native != "" {
				d.expect("select format_type(atttypid, atttypmod) from pg_attribute where attrelid = 'made'::regclass and attname = 'v'", native)
			}
		})
	}
}

func TestValuesThatCannotBeDecoded(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	for _, c := range []struct{ native, good, bad, message string }{
		{"numeric(5,2)", "1", "NaN", "NaN does not fit"},
		{"int[]", "{1}", "{{1},{2}}", "2 dimensions"},
		{"int[]", "{1}", "[0:1]={1,2}", "starts at index 0"},
		{"timestamp", "epoch", "294276-01-01", "out of range"},
		{"interval", "1 day", "3000000 hours", "out of range"},
	} {
		d.sql(fmt.Sprintf("drop table if exists a, b; create table a (v %s); insert into a values ('%s'), ('%s')", c.native, c.good, c.bad))
		_, _, err := d.read("table a")
		wantValueError(t, err, 2, "v", c.message)

		in, err := d.open("table a")
		must(t, err)
		must(t, d.write(datasource.Append, "b", in))
		d.expect("table b", d.sql("table a")) // forwarded, so never decoded
	}
}

func TestValuesThatAColumnWouldChange(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	d.sql(userTypes)
	const changed = "round, pad or cut"
	for _, c := range []struct{ native, kind, good, bad, message string }{
		{"text", "varchar", "a", "a\x00b", `\u0000`},
		{"text[]", "varchar[]", `["a"]`, `["a\u0000b"]`, `\u0000`},
		{"jsonb", "json", "1", `"a\u0000b"`, `\u0000`},
		{"varchar(3)", "varchar", "ééé", "abc ", "too long"},
		{"short[]", "varchar[]", `["abc"]`, `["abc "]`, "too long"},
		{"char(2)", "varchar", "ab", "abc", "too long"},
		{"name", "varchar", "a", strings.Repeat("a", 64), "too long"},
		{`"char"`, "varchar", "a", "ab", changed},
		{"mood", "varchar", "ok", "glad", "glad"},
		{"price", "decimal(8,2)", "1", "-1", "check constraint"},
		{"int not null", "integer", "1", null, "not-null"},
		{"numeric(5,2)", "numeric", "1.50", "1.505", "1.505"},
		{"numeric(50,2)", "numeric", "1.500", "1.505", "rounded"},
		{"numeric(3,-2)", "integer", "100", "150", "rounded"},
		{"numeric(2,5)", "numeric", "0.00099", "0.001", "overflow"},
		{"money", "numeric", "1234.5", "1.005", changed},
		{"money", "varchar", "$1,234.50", "12,5", changed},
		{"timestamp(0)", "timestamp", "2024-01-01 00:00:00", "2024-01-01 00:00:00.5", "00.5"},
		{"time(0)[]", "time[]", `["01:00:00"]`, `["01:00:00.5"]`, "00.5"},
		{"timetz(0)", "varchar", "01:00+00", "01:00:00.5+00", changed},
		{"interval(1)", "varchar", "00:00:00.1", "00:00:00.15", "finer"},
		{"interval hour", "varchar", "1 day 02:00:00", "00:30:00", "finer"},
		{"interval day", "varchar", "1 month 1 day", "24:00:00", "finer"},
		{"interval month", "varchar", "13 months", "1 day", "finer"},
		{"interval year", "varchar", "24 months", "13 months", "finer"},
		{"flags", "varchar", "101", "1011", changed},
		{"inet", "varchar", "::1", "nowhere", "nowhere"},
	} {
		t.Run(c.native, func(t *testing.T) {
			d.sql("drop table if exists a; create table a (id int, v " + c.native + ")")
			columns := "id integer, v " + c.kind
			wantValueError(t, d.write(datasource.Append, "a", d.rows(columns, row{"1", c.good}, row{"2", c.bad})), 2, "v", c.message)
			if left := d.sql("table a"); left != "" {
				t.Errorf("the table has %s", left)
			}
		})
	}
}
