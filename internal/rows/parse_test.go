package rows

import (
	"flag"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var berlin = must(time.LoadLocation("Europe/Berlin"))

// check compares a result whole, and an error with the part that follows "!" in want.
func check(t *testing.T, what, got string, err error, want string) {
	t.Helper()
	part, wantError := strings.CutPrefix(want, "!")
	if wantError != (err != nil) || wantError && !strings.Contains(err.Error(), part) || !wantError && got != want {
		t.Errorf("%s: got %q, error %v; want %s", what, got, err, want)
	}
}

//nolint:gocritic // The spaces in the keys are under test.
func TestParse(t *testing.T) {
	for name, cases := range map[string]map[string]string{
		"bigint": {
			"2.0": "2", "1e3": "1000", " +007 ": "7", "1200E-2": "12", "-0": "0", "0e999999999999": "0", "-9223372036854775808": "-9223372036854775808",
			"2.6": "!not a whole number", "9223372036854775808": "!out of range", "1e99999999999999999999": "!out of range",
			"": "!not a number", "-": "!not a number", ".": "!not a number", "1e": "!not a number", "1_000": "!not a number", "0x10": "!not a number", "1.2.3": "!not a number",
		},
		"tinyint":        {"-128": "-128", "128": "!out of range"},
		"uinteger":       {"4294967295": "4294967295", "-1": "!out of range"},
		"ubigint":        {"18446744073709551615": "18446744073709551615", "18446744073709551616": "!out of range", "-1": "!out of range"},
		"decimal(5,2)":   {"1.230": "1.23", "-.5": "-0.50", "5.": "5.00", "999.99": "999.99", "1.235": "!more digits", "1000": "!out of range", "NaN": "!not a number"},
		"decimal(38,2)":  {"700000000000000123.45": "700000000000000123.45", "1e36": "!out of range"},
		"decimal(38,38)": {"1e-38": "0." + strings.Repeat("0", 37) + "1", "1": "!out of range"},
		"numeric":        {"-012.50": "-12.50", "1.5e3": "1500", "15e-4": "0.0015", "-0.00": "0.00", "nan": "NaN", "-inf": "-Infinity", "1e999999": "!out of range"},
		"double": {
			"0.1": "0.1", "0.10000000000000001": "0.1", "9007199254740992": "9007199254740992", "-0": "-0", "5e-324": "5e-324", "1e23": "1e+23",
			"5.684341886080802e-14": "5.684341886080802e-14", "+Infinity": "Infinity", "NaN": "NaN",
			"9007199254740993": "!more digits", "700000000000000123.45": "!more digits", "1e309": "!out of range", "1e-400": "!out of range", "0x1p4": "!not a number",
		},
		"float":   {"0.1": "0.1", "16777216": "16777216", "0.10000000149011612": "0.1", "16777217": "!more digits", "1e39": "!out of range"},
		"boolean": {"TRUE": "true", " Yes": "true", "f": "false", "0": "false", "2": "!true or false"},
		"text":    {" é ": " é ", "": "", "\xff": "!UTF-8"},
		"blob":    {`\x00Ff`: `\x00ff`, "ab": `\x6162`, `\x`: `\x`, `\x0`: `\x5c7830`},
		"json":    {`{"a": 1.0}`: `{"a": 1.0}`, "{a}": "!not valid JSON", "\"\xff\"": "!not valid JSON"},
		"uuid":    {"123E4567E89B12D3A456426614174000": "123e4567-e89b-12d3-a456-426614174000", "123e4567": "!hexadecimal"},
		"date": {
			"2024-02-29": "2024-02-29", "2024-3-1": "2024-03-01", "2024-03-01T00:00": "2024-03-01", "12345-01-01": "12345-01-01", "-Infinity": "-infinity",
			"0044-03-15 BC": "0044-03-15 BC", "0044-03-15 (BC)": "0044-03-15 BC", "-0043-03-15": "0044-03-15 BC",
			"2024-02-30": "!not a day", "1900-02-29": "!not a day", "0000-00-00": "!not a day", "2024-03-01 00:00:01": "!time of day",
			"24-03-01": "!expected a date", "03/04/2025": "!expected a date", "9999999-01-01": "!out of range",
		},
		"time":    {"9:15": "09:15:00", "24:00:00": "24:00:00", "01:02:03.4500000": "01:02:03.45", "24:00:01": "!expected", "23:59:60": "!expected", "10:00+01": "!expected", "00:00:00.0000001": "!more digits"},
		"time(0)": {"10:00:01": "10:00:01", "10:00:01.5": "!finer than the 1s"},
		"timestamp": {
			"2024-03-01": "2024-03-01 00:00:00", "2024-03-01T14:20:00.250": "2024-03-01 14:20:00.25", "2025-02-03T09:15Z": "2025-02-03 10:15:00",
			"2024-03-01 24:00:00": "2024-03-02 00:00:00", "1969-12-31 23:59:59.999999": "1969-12-31 23:59:59.999999",
			"2024-03-01 14:20:00.0000001": "!more digits", "300000-01-01": "!out of range", "2024-03-01 25:00:00": "!expected",
		},
		"timestamp(3)": {"2024-03-01 14:20:00.123": "2024-03-01 14:20:00.123", "2024-03-01 14:20:00.1234": "!finer than the 1ms"},
		"timestamp_ns": {"2024-03-01 14:20:00.123456789": "2024-03-01 14:20:00.123456789", "2263-01-01": "!out of range", "2024-03-01 14:20:00.1234567891": "!more digits"},
		"timestamptz": {
			"2024-07-01 12:00": "2024-07-01 12:00:00+02:00", "2024-01-01 12:00:00 UTC": "2024-01-01 13:00:00+01:00", "2024-01-01 12:00+01": "2024-01-01 12:00:00+01:00",
			"2024-01-01 12:00:00 -0130": "2024-01-01 14:30:00+01:00", "1880-01-01 00:00:00+00:53:28": "1880-01-01 00:00:00+00:53:28",
			"0044-03-15 10:00:00+00 BC": "0044-03-15 10:53:28+00:53:28 BC", "2024-10-27 03:00": "2024-10-27 03:00:00+01:00", "infinity": "infinity",
			"2024-10-27 02:30": "!happens twice", "2024-03-31 02:30": "!does not exist", "2024-01-01 12:00 CET": "!expected", "2024-01-01 12:00 UTC+02": "!expected",
		},
		"interval": {
			"P1Y2M3DT4H5M6.5S": "1 year 2 months 3 days 04:05:06.5", "-P1W": "-7 days", "PT0S": "00:00:00", "1 year 2 mons -3 days +04:05:06": "1 year 2 months -3 days 04:05:06",
			"-838:59:59": "-838:59:59", "@ 1.5 Hours ago": "-01:30:00", "P": "!expected", "3": "!expected", "1.5 days": "!more digits", "3000000000 days": "!out of range",
		},
		"int[]":   {"[1, null ,3]": "[1,null,3]", "{1,NULL, 3}": "[1,null,3]", "{}": "[]", "[ ]": "[]", "[1,2.5]": "!whole number", "{1,}": "!JSON array", "[1": "!JSON array", "5": "!JSON array"},
		"text[]":  {`{a,"b,\"c","","NULL"}`: `["a","b,\"c","","NULL"]`, `["\ud83d\ude00\n\/"]`: `["😀\n/"]`, `["\ud83d"]`: "!surrogate", `{"a}`: "!JSON array", "{{a}}": "!JSON array"},
		"int[][]": {"{{1,2},{3,4}}": "[[1,2],[3,4]]"},
		"struct(a date, b double[])": {
			`{"B": ["NaN", 1]}`: `{"a":null,"b":["NaN",1]}`, `{"b":[1],"c":1}`: `!"c" has no place`, `{"a":null,"a":null}`: "!twice", `{"b":[1],"a":"x"}`: `!field "a"`,
		},
		"map(int, json)": {"{\"1\": {\"a\":\n\"]\"}}": `{"1":{"a":"]"}}`, `{"1":1,"1":2}`: "!twice", `{"x":1}`: "!not a number"},
	} {
		typ := must(ParseType(name))
		for text, want := range cases {
			b, got := NewBuilder(typ), ""
			empty := b.Size()
			err := NewParser(typ, berlin)(b, []byte(text))
			if err == nil {
				got, _ = Cell(typ, b.Finish(), 0, berlin)
			} else if b.Len() != 0 || b.Size() != empty {
				t.Errorf("%s %q: the failure left something behind", name, text)
			}
			check(t, name+" "+text, got, err, want)
		}
	}
}

func TestFormatJSON(t *testing.T) {
	for _, c := range [][3]string{
		{"text", "a\"\\\x00\né", `"a\"\\\u0000\né"`},
		{"decimal(38,2)", "700000000000000123.40", "700000000000000123.40"},
		{"double", "-inf", `"-Infinity"`},
		{"numeric", "NaN", `"NaN"`},
		{"blob", "a", `"\\x61"`},
		{"json", "{\r\n \"a\": \"<\"}", `{"a":"<"}`},
		{"timestamp", "2024-03-01 14:20", `"2024-03-01T14:20:00"`},
		{"timestamptz", "2024-03-01 14:20", `"2024-03-01T14:20:00+01:00"`},
		{"timestamptz", "1880-01-01 00:00Z", `"1880-01-01T00:00:00+00:00"`},
		{"date", null, "null"},
	} {
		typ := must(ParseType(c[0]))
		check(t, c[0], string(NewJSONFormatter(typ, column(typ, c[1]), berlin)(nil, 0)), nil, c[2])
	}
}

func TestParseSchema(t *testing.T) {
	for text, want := range map[string]string{
		"id BIGINT, price numeric(12, 2)":                    `struct("id" bigint, "price" decimal(12,2))`,
		"\"a \"\"b\" varchar(9)[], `größe` double precision": `struct("a ""b" varchar[], "größe" double)`,
		"a timestamp(6) with time zone, b numeric(50)":       `struct("a" timestamptz, "b" numeric)`,
		"a array<struct<x:long>>, b map(string, date)":       `struct("a" struct("x" bigint)[], "b" map(varchar, date))`,
		"a bigin":        `!column "a": unknown type "bigin"`,
		"a":              "!expected a type",
		"":               "!expected a column name",
		"a int, a int":   "!two columns",
		"a decimal(2,3)": "!precision",
		"a decimal(2":    `!expected ")"`,
		"a int unsigned": `!found "unsigned"`,
	} {
		schema, err := ParseSchema(text)
		check(t, text, StructOf(schema).String(), err, want)
	}
}

func TestQuoteCutsBetweenCharacters(t *testing.T) {
	check(t, "long", Quote("a"+strings.Repeat("é", 40)), nil, `"a`+strings.Repeat("é", 29)+`"…`)
}

var usual = [][2]string{
	{"bigint", "1234567"}, {"decimal(15,2)", "21168.23"}, {"double", "21168.23"}, {"date", "1996-03-13"},
	{"timestamp", "1996-03-13 14:20:00"}, {"timestamptz", "1996-03-13 14:20:00.25"}, {"text", "DELIVER IN PERSON"},
}

func TestNoAllocationPerValue(t *testing.T) {
	for _, c := range append(usual, [][2]string{
		{"decimal(38,2)", "700000000000000123.45"}, {"double", "0.30000000000000004"}, {"boolean", "false"}, {"time", "14:20:00"},
		{"uuid", "123e4567-e89b-12d3-a456-426614174000"}, {"numeric", "1.50"}, {"blob", `\x00`},
	}...) {
		typ, text := must(ParseType(c[0])), []byte(c[1])
		b, parse, format := NewBuilder(typ), NewParser(typ, berlin), NewFormatter(typ, column(typ, c[1]), berlin)
		if n := testing.AllocsPerRun(100, func() {
			b.Truncate(0)
			_ = parse(b, text)
			text = format(text[:0], 0)
		}); n > 0 {
			t.Errorf("%s: %v allocations", c[0], n)
		}
	}
}

func BenchmarkText(b *testing.B) {
	for _, c := range usual {
		typ, text := must(ParseType(c[0])), []byte(c[1])
		builder, parse, format := NewBuilder(typ), NewParser(typ, berlin), NewFormatter(typ, column(typ, c[1]), berlin)
		b.Run("parse "+c[0], func(b *testing.B) {
			for b.Loop() {
				if _ = parse(builder, text); builder.Len() == BatchRows {
					builder.Truncate(0)
				}
			}
		})
		b.Run("format "+c[0], func(b *testing.B) {
			for out := []byte(nil); b.Loop(); {
				out = format(out[:0], 0)
			}
		})
	}
}
