package cells_test

import (
	"flag"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// column is values with what is known about them.
type column struct {
	keys     cells.Keys
	comma    bool   // from a comma-separated file
	declared string // or else inferred
	values   []string
	beside   []string // another column
	split    int      // the values before it are surveyed apart
}

// read returns "type: value|value", or the error.
func (c column) read() string {
	style, err := c.keys.Style(time.UTC, c.comma)
	if err != nil {
		return err.Error()
	}
	survey, early := style.NewSurvey(2), style.NewSurvey(2)
	for i, value := range c.values {
		if i < c.split {
			early.Column(0).Add([]byte(value), int64(i+1))
		} else {
			survey.Column(0).Add([]byte(value), int64(i+1))
		}
	}
	for i, value := range c.beside {
		survey.Column(1).Add([]byte(value), int64(i+1))
	}
	survey.Merge(early)
	t, err := survey.Type(0)
	if c.declared != "" {
		t, err = rows.ParseType(c.declared)
	}
	if err != nil {
		return err.Error()
	}
	b, parse := rows.NewBuilder(t), style.Parser(t, 0, func() (*cells.Survey, error) { return survey, nil })
	for _, value := range c.values {
		if err := parse(b, []byte(value)); err != nil {
			return err.Error()
		}
	}
	values, texts := b.Finish(), make([]string, len(c.values))
	format := rows.NewFormatter(t, values, time.UTC)
	for i := range texts {
		if values.IsValid(i) {
			texts[i] = string(format(nil, i))
		}
	}
	return t.String() + ": " + strings.Join(texts, "|")
}

func TestValuesThatStayText(t *testing.T) {
	for _, values := range []string{
		"007|8", "04109|80331", "+4930123|+4940456", "00.5", "1|x", "1|n/a", "€5|6", "5%", "００７|3", "5 kg|6", "1|true", "1.5|2,5", "1.2.3", "1.2.10", "12-10-09",
		"192.168.100.200", "123 456 789", "(1)|(2)", "12E3", "3:45|4:10", "Nan", "2025-02-30|2025-01-01", "1,23,4", "1.|2.",
		"2025-01-01|12:00", "2025-01-01 00:00:00.1234567Z", "May", " ", "25:00",
	} {
		if got := (column{values: strings.Split(values, "|")}).read(); got != "varchar: "+values {
			t.Errorf("%s: got %s", values, got)
		}
	}
	if got := (column{}).read(); got != "varchar: " {
		t.Errorf("no values: got %s", got)
	}
}

func TestSpellings(t *testing.T) {
	for values, want := range map[string]string{
		"１２．５|－３":                                     "decimal(18,1): 12.5|-3.0",
		"２０２５／０４／０３":                                  "date: 2025-04-03",
		"1|-2|0":                                      "bigint: 1|-2|0",
		"9223372036854775807|-9223372036854775808":    "bigint: 9223372036854775807|-9223372036854775808",
		"9223372036854775808":                         "decimal(38,0): 9223372036854775808",
		"0.10|3|.5":                                   "decimal(18,2): 0.10|3.00|0.50",
		"700000000000000123.45":                       "decimal(38,2): 700000000000000123.45",
		"1234567890123456789012345678901234567890.5":  "numeric: 1234567890123456789012345678901234567890.5",
		"1.5E+03|2.5e-2":                              "decimal(18,3): 1500.000|0.025",
		"1.5|NaN|-inf":                                "double: 1.5|NaN|-Infinity",
		"NaN|12345678901234567.891":                   "numeric: NaN|12345678901234567.891",
		"12,5|1.234|1.234.567,25":                     "decimal(18,2): 12.50|1234.00|1234567.25",
		"1,234|1,234.5|12,34,567":                     "decimal(18,1): 1234.0|1234.5|1234567.0",
		"1\u00a0234,5|1 000|0,125":                    "decimal(18,3): 1234.500|1000.000|0.125",
		"1'234.50|(2.5)|3.5-|\u22124":                 "decimal(18,2): 1234.50|-2.50|-3.50|-4.00",
		" 1 |\u00a02| ":                               "bigint: 1|2|",
		"TRUE|False| true":                            "boolean: true|false|true",
		"2024-02-29|infinity":                         "date: 2024-02-29|infinity",
		"03/04/2025|13/04/2025":                       "date: 2025-04-03|2025-04-13",
		"3/4/2025|4/13/2025":                          "date: 2025-03-04|2025-04-13",
		"3.4.2025|30.4.2025|2025-01-02":               "date: 2025-04-03|2025-04-30|2025-01-02",
		"01/01/2025":                                  "date: 2025-01-01",
		"2025/04/03|3 Apr 2025|Apr 3, 2025":           "date: 2025-04-03|2025-04-03|2025-04-03",
		"03-APR-2025|3. April 2025|Sept. 3 2025":      "date: 2025-04-03|2025-04-03|2025-09-03",
		"09:15|9:15 PM|12:00:01.5 am":                 "time: 09:15:00|21:15:00|00:00:01.5",
		"2025-02-03|2025-02-03T09:15":                 "timestamp: 2025-02-03 00:00:00|2025-02-03 09:15:00",
		"4/13/2025 12:30 PM|Apr 3, 2025, 1:02:03 am":  "timestamp: 2025-04-13 12:30:00|2025-04-03 01:02:03",
		"2025-02-03T09:15Z|2025-02-03 14:45:00 +0530": "timestamptz: 2025-02-03 09:15:00+00|2025-02-03 09:15:00+00",
		"2025-02-03 09:15:00.123456789":               "timestamp_ns: 2025-02-03 09:15:00.123456789",
	} {
		c := column{values: strings.Split(values, "|")}
		inferred := c.read()
		c.declared, _, _ = strings.Cut(want, ":")
		if declared := c.read(); strings.ReplaceAll(inferred, "+00:00", "+00") != want || declared != inferred {
			t.Errorf("%s:\ninferred %s\ndeclared %s\nwant     %s", values, inferred, declared, want)
		}
	}
}

func TestEvidenceAndKeys(t *testing.T) {
	list := func(values ...string) []string { return values }
	for _, test := range []struct {
		column
		want string
	}{
		{column{values: list("1", "1.234")}, `line 2: "1.234" is ambiguous: set decimalSeparator=. to read it as 1.234, or decimalSeparator=, to read it as 1234`},
		{column{values: list("1.234"), declared: "double"}, `line 1: "1.234" is ambiguous`},
		{column{values: list("1,234"), comma: true}, `line 1: "1,234" is ambiguous`},
		{column{values: list("1.234"), comma: true, beside: list("2,5")}, "decimal(18,3): 1.234"},
		{column{values: list("1.234"), beside: list("2,5")}, "bigint: 1234"},
		{column{values: list("1,234"), beside: list("2.5")}, "bigint: 1234"},
		{column{values: list("1.234"), beside: list("2,5", "text")}, "ambiguous"},
		{column{values: list("1.234", "2,5"), comma: true, declared: "double"}, `line 1: "1.234" is ambiguous`},
		{column{values: list("1.5", "2,5"), declared: "double"}, `line 2: "2,5" and "1.5" on line 1 have different decimal separators`},
		{column{values: list("+1,5", "007"), declared: "double"}, "double: 1.5|7"},
		{column{values: list("1.234"), keys: cells.Keys{DecimalSeparator: ","}, comma: true}, "bigint: 1234"},
		{column{values: list("1,234"), keys: cells.Keys{DecimalSeparator: ","}}, "decimal(18,3): 1.234"},
		{column{values: list("1.5"), keys: cells.Keys{DecimalSeparator: ","}, declared: "double"}, `"1.5" does not have the column's decimal separator`},
		{column{values: list("2,5"), declared: "bigint"}, `"2,5": "2.5" is not a whole number`},
		{column{values: list("01/01/2025", "03/04/2025")}, `line 2: "03/04/2025" is ambiguous, and no date in the column shows whether the day or the month comes first: set dateFormat=dd/MM/yyyy or dateFormat=MM/dd/yyyy`},
		{column{values: list("3.4.2025 9:15"), declared: "timestamp"}, "timestampFormat=dd.MM.yyyy HH:mm"},
		{column{values: list("13/04/2025", "04/13/2025")}, `line 2: "04/13/2025" and "13/04/2025" on line 1 have different orders`},
		{column{values: list("13/4/25")}, "its year has two digits: set dateFormat to its pattern, such as d/M/yy"},
		{column{values: list("13/4/25"), keys: cells.Keys{DateFormat: "d/M/yy"}}, "date: 2025-04-13"},
		{column{values: list("3/4/2025", "03/04/2025 10:00"), keys: cells.Keys{DateFormat: "dd/MM/yyyy"}}, "timestamp: 2025-04-03 00:00:00|2025-04-03 10:00:00"},
		{column{values: list("04/13/2025"), keys: cells.Keys{DateFormat: "dd/MM/yyyy"}}, "starts with the month"},
		{column{values: list("2025-04-03"), keys: cells.Keys{DateFormat: "yyyy-dd-MM"}}, "date: 2025-03-04"},
		{column{values: list("20250403"), keys: cells.Keys{DateFormat: "yyyyMMdd"}}, "date: 2025-04-03"},
		{column{values: list("20250403", "7"), keys: cells.Keys{DateFormat: "yyyyMMdd"}}, "bigint: 20250403|7"},
		{column{values: list("04-03-2025 10h15"), keys: cells.Keys{TimestampFormat: "MM-dd-yyyy HH'h'mm"}}, "timestamp: 2025-04-03 10:15:00"},
		{column{keys: cells.Keys{DecimalSeparator: ";"}}, "decimalSeparator is"},
	} {
		if got := test.read(); !strings.Contains(got, test.want) {
			t.Errorf("%+v:\ngot  %s\nwant %s", test.column, got, test.want)
		}
	}
}

func TestCanonicalValuesNeedNoSurvey(t *testing.T) {
	style, _ := cells.Keys{}.Style(time.UTC, false)
	for value, kind := range map[string]rows.Kind{"12.50": rows.Float64, " 7 ": rows.Int64, "2025-04-03": rows.Date, "3 Apr 2025": rows.Date} {
		parse := style.Parser(rows.Of(kind), 0, func() (*cells.Survey, error) { return nil, os.ErrInvalid })
		if err := parse(rows.NewBuilder(rows.Of(kind)), []byte(value)); err != nil {
			t.Errorf("%q: %v", value, err)
		}
	}
}

func TestInferredNumbersAreExact(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?(e[-+][0-9]{1,2})?`)
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(number, 1, 4).Draw(t, "values")
		kind, read, _ := strings.Cut(column{values: values, comma: true}.read(), ": ")
		for i, text := range strings.Split(read, "|") {
			want, _ := new(big.Rat).SetString(values[i])
			if got, ok := new(big.Rat).SetString(text); !ok || kind == "varchar" || got.Cmp(want) != 0 {
				t.Fatalf("%s became %s: %s", values[i], kind, text)
			}
		}
	})
}

func TestInferredTypeHoldsEveryValueHoweverSurveyed(t *testing.T) {
	value := rapid.OneOf(
		rapid.StringMatching(`[-(]?[0-9]{1,3}([., ][0-9]{3}){0,2}([.,][0-9]{1,4})?[-)]?`),
		rapid.StringMatching(`([0-3]?[0-9][/.][01]?[0-9][/.]202[45]|202[45]-[01][0-9]-[0-3][0-9])( [0-2]?[0-9]:[0-6]0(:00\.[0-9]{1,10})?( PM|Z|\+01)?)?`),
	)
	rapid.Check(t, func(t *rapid.T) {
		c := column{values: rapid.SliceOfN(value, 1, 3).Draw(t, "values"), comma: rapid.Bool().Draw(t, "comma")}
		whole := c.read()
		if _, err := rows.ParseType(strings.Split(whole, ":")[0]); err != nil && !strings.HasPrefix(whole, "line ") {
			t.Fatal(whole)
		}
		if c.split = rapid.IntRange(0, len(c.values)).Draw(t, "split"); c.read() != whole {
			t.Fatalf("whole %s, merged %s", whole, c.read())
		}
	})
}

func TestLayout(t *testing.T) {
	for pattern, want := range map[string]string{
		"yyyyMMdd":                     "20060102",
		"d MMM yy, h:mm a":             "2 Jan 06, 3:04 PM",
		"uuuu-MM-dd'T'HH:mm:ss.SSSXXX": "2006-01-02T15:04:05.000Z07:00",
		"HH 'o''clock'":                "15 o'clock",
		"dd/mm/yyyy":                   "the month is MM",
		"yyyy-MM-dd hh:mm":             "the 24-hour clock is HH",
		"yyyy-ww":                      "ww is not supported",
		"'Q1' yyyy":                    "fixed text",
		"yyyy 'at":                     "not closed",
	} {
		if got, err := cells.Layout(pattern); got != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %s", pattern, got, err, want)
		}
	}
}

func TestFindTable(t *testing.T) {
	for text, want := range map[string]string{
		"a,b/1,2":                       "0 [a b]",
		"/,/ a ,b,,/1,2,,":              "2 [a b]",
		"Report,/,/a,b/x,y":             "2 [a b]",
		"Report/a,b/1,2":                "1 [a b]",
		"# by me, today/a,b,c/x,y,z":    "1 [a b c]",
		"#id,name/1,x":                  "0 [#id name]",
		"Report//land,2020,2021/DE,1,2": "2 [land 2020 2021]",
		",a,/0,1,2":                     "0 [_c0 a _c2]",
		"id,ID,id_2,id/1,2,3,4":         "0 [id ID_3 id_2 id_4]",
		"name,/bob,/ann,x":              "0 [name _c1]",
		"price/12,5/3,75":               "0 [price]",
		"a,b/1,2/c,d,e/1,2,3":           "0 [a b]",
		"/,":                            "-1 []",
		"Report,/a,b/x,y":               "line 2 looks like the header",
		"Who,,Values/id,name,n/1,x,2":   "line 2 looks like the header",
		"name,weight/,kg/x,1":           "line 2: this row looks like units",
	} {
		var head []cells.Row
		for i, line := range strings.Split(text, "/") {
			head = append(head, cells.Row{Line: int64(i + 1), Cells: strings.Split(line, ",")})
		}
		table, err := cells.FindTable(head, true)
		if got := fmt.Sprint(table.Header, table.Names); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
		if skipped := slices.DeleteFunc(head[:max(table.Header, 0)], cells.Row.Blank); len(skipped) != len(table.Titles) {
			t.Errorf("%s: titles are %v", text, table.Titles)
		}
	}
}
