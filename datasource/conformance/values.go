package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// valueCase is values that go into one column together. Those that some system
// cannot hold have a case of their own, so that refusing them excuses no others.
type valueCase struct {
	name, columnType string
	values           []string
}

var nines = strings.Repeat("9", rows.MaxPrecision)

var valueCases = []valueCase{
	{"text", "varchar", []string{
		"plain", " padded ", `"`, `say "hi"`, "it's", "a,b;c|d", "tab\there", `\`, `C:\new\table`, `ends in \`, `\N`, `\.`, "NULL", "null",
		"two\nlines", "\n", "größe 日本語", "😀👩‍👩‍👧", "=1+1", "'); drop table t; --", "${x} %s ? $1", "<a>&amp;</a>", "_x000A_", "#1",
	}},
	{"empty text", "varchar", []string{"", "a", " ", ""}},
	{"text like other types", "varchar", []string{"04109", "1.50", "1e5", "+1", "true", "2024-01-02", "NaN", "[1]", `{"a":1}`}},
	{"control characters", "varchar", []string{"a\rb", "a\r\nb", "\x01\x1a\x1b\x7f", "\ufeffmark", "\u2028"}},
	{"NUL character", "varchar", []string{"a\x00b"}},
	{"long text", "varchar", []string{strings.Repeat("long \"é\",\n", 1<<20/10)}},
	{"boolean", "boolean", []string{"true", "false"}},
	{"tinyint", "tinyint", []string{"-128", "0", "1", "12", "127"}},
	{"smallint", "smallint", []string{"-32768", "0", "32767"}},
	{"integer", "integer", []string{"-2147483648", "0", "2147483647"}},
	{"bigint", "bigint", []string{"-9223372036854775808", "0", "9007199254740993", "9223372036854775807"}},
	{"utinyint", "utinyint", []string{"0", "255"}},
	{"usmallint", "usmallint", []string{"0", "65535"}},
	{"uinteger", "uinteger", []string{"0", "4294967295"}},
	{"ubigint", "ubigint", []string{"0", "9223372036854775807"}},
	{"ubigint past bigint", "ubigint", []string{"9223372036854775808", "18446744073709551615"}},
	{"float", "float", []string{"0", "0.1", "-1.5", "16777215", "1.2345678"}},
	{"float limits", "float", []string{"3.4028235e38", "-3.4028235e38", "1.1754944e-38", "1e-45"}},
	{"double", "double", []string{"0", "0.1", "0.30000000000000004", "-1e100", "9007199254740992"}},
	{"double limits", "double", []string{"1.7976931348623157e308", "-1.7976931348623157e308", "2.2250738585072014e-308", "5e-324"}},
	{"NaN", "double", []string{"NaN"}},
	{"infinite double", "double", []string{"Infinity", "-Infinity"}},
	{"decimal", "decimal(12,2)", []string{"0.00", "0.10", "-0.01", "9999999999.99", "-9999999999.99", "10000.00"}},
	{"decimal of 18 digits", "decimal(18,3)", []string{"999999999999999.999", "-123456789012345.678"}},
	{"decimal of 38 digits", "decimal(38,0)", []string{nines, "-" + nines, "0"}},
	{"decimal of 38 digits with a point", "decimal(38,10)", []string{nines[10:] + "." + nines[:10], "-0.0000000001", "700000000000000123.45"}},
	{"decimal of 38 places", "decimal(38,38)", []string{"0." + nines, "-0." + strings.Repeat("0", 37) + "1"}},
	{"numeric", "numeric", []string{"0", "-12.50", "12345678901234567.891"}},
	{"numeric of 80 digits", "numeric", []string{nines + "12." + nines + "34"}},
	{"numeric NaN", "numeric", []string{"NaN", "Infinity", "-Infinity"}},
	{"blob", "blob", []string{`\x00`, `\xfffe005c0a0d0922272c`, "text"}},
	{"empty blob", "blob", []string{"", "a"}},
	{"json", "json", []string{`{"a":[1,null,{"b":"é\n\"\\"}],"c":true}`, `[]`, `{}`, `{"n":9007199254740993}`}},
	{"json scalars", "json", []string{`"text"`, `""`, `12`, `true`}},
	{"json null", "json", []string{`null`}},
	{"uuid", "uuid", []string{"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", "123e4567-e89b-12d3-a456-426614174000"}},
	{"date", "date", []string{"1970-01-01", "1969-12-31", "2024-02-29", "9999-12-31"}},
	{"early date", "date", []string{"0001-01-01", "1582-10-10", "1899-12-31", "1900-02-28"}},
	{"infinite date", "date", []string{"infinity", "-infinity"}},
	{"time", "time", []string{"00:00:00", "12:34:56.000001", "23:59:59.999999"}},
	// The suite's zone skips 02:30 on 31 March 2024 and repeats it on 27 October.
	{"timestamp", "timestamp", []string{"1970-01-01 00:00:00", "1969-12-31 23:59:59.999999", "2024-03-31 02:30:00", "2024-10-27 02:30:00", "2025-01-02 08:00:00.250777"}},
	{"timestamp limits", "timestamp", []string{"0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"}},
	{"infinite timestamp", "timestamp", []string{"infinity", "-infinity"}},
	{"timestamp_ns", "timestamp_ns", []string{"1969-12-31 23:59:59.999999", "2024-01-02 03:04:05.123456"}},
	{"nanoseconds", "timestamp_ns", []string{"1969-12-31 23:59:59.999999999", "2024-01-02 03:04:05.123456789"}},
	{"timestamptz", "timestamptz", []string{"2024-01-15T12:00:00.250777Z", "2024-07-15T12:00:00+05:30", "2024-03-31T00:59:59.999999Z", "2024-03-31T01:00:00Z"}},
	{"timestamptz in a repeated hour", "timestamptz", []string{"2024-10-27T00:30:00Z", "2024-10-27T01:30:00Z"}},
	{"timestamptz limits", "timestamptz", []string{"0001-01-02T00:00:00Z", "1880-06-01T12:00:00Z", "1969-12-31T23:59:59.999999Z", "9999-12-30T23:59:59.999999Z"}},
	{"interval", "interval", []string{"P1Y2M3DT4H5M6.000007S", "PT0S", "P-1M2DT-3H", "PT1000H"}},
	{"list", "bigint[]", []string{"[1,null,9223372036854775807]", "[]", "[null]"}},
	{"list of text", "varchar[]", []string{`["","NULL",null,"a,b","{\"}\\"," é\n"]`}},
	{"list of lists", "integer[][]", []string{"[[1,2],[],null,[3]]"}},
	{"struct", "struct(n decimal(20,2), s varchar, d date[])", []string{`{"n":700000000000000123.45,"s":"\"","d":["2024-02-29"]}`, `{"n":null,"s":null,"d":null}`}},
	{"struct of plain values", "struct(n integer, s varchar)", []string{`{"n":1,"s":""}`, `{"n":null,"s":null}`}},
	{"map", "map(varchar, integer)", []string{`{"a":1,"b":null}`, `{}`}},
}

// nullCases are rows that a format of lines or cells may mistake for no row.
var nullCases = []struct {
	name, columns string
	data          []Row
}{
	{"rows of NULL", "v varchar, n bigint", table("∅|∅", "a|1", "∅|∅", "b|2", "∅|∅")},
	{"one column with NULL", "v varchar", table("∅", "a", "∅", "red;blue", "∅")},
	{"column of NULL", "id bigint, v date", table("1|∅", "2|∅")},
}

func (s *suite) values(t *testing.T) {
	var names []string
	for _, c := range valueCases {
		names = append(names, c.name)
		s.test(t, c.name, "id bigint, v "+c.columnType, func(p *place) {
			// The first row is sliced off, so that every array has an offset.
			values := slices.Concat(c.values[:1], []string{Null}, c.values, []string{Null})
			data := numbered(len(values))
			for i, value := range values {
				data[i] = append(data[i], value)
			}
			batch := Batch(p.t, p.schema, p.env.Zone, data...)
			if p.roundTrip(c.name, batch.NewSlice(1, batch.NumRows()), data[1:], `"v"`) {
				p.expectNative()
			}
		})
	}
	for _, c := range nullCases {
		names = append(names, c.name)
		s.test(t, c.name, c.columns, func(p *place) {
			p.roundTrip(c.name, Batch(p.t, p.schema, p.env.Zone, c.data...), c.data, "NULL")
		})
	}
	for _, name := range s.MayRefuse {
		if !slices.Contains(names, name) {
			t.Errorf("MayRefuse names %q, which is none of %q", name, names)
		}
	}
}

// roundTrip reports whether batch was stored. A refusal has to mention word.
func (p *place) roundTrip(name string, batch arrow.RecordBatch, want []Row, word string) bool {
	p.t.Helper()
	mayRefuse := slices.Contains(p.MayRefuse, name)
	var before []string
	if mayRefuse {
		before = p.inventory()
	}
	_, err := p.try(datasource.Overwrite, rows.FromBatches(p.schema, batch))
	if err != nil && mayRefuse {
		p.expectError(err, word)
		p.expectInventory(before)
		return false
	}
	p.must(err)
	p.expect(want)
	return true
}

func (p *place) expectNative() {
	p.t.Helper()
	written := p.schema[1].Type
	if !slices.Contains(p.Native, written.Kind) {
		return
	}
	in := p.open(datasource.Read{})
	defer in.Close()
	if written.Kind == rows.Decimal && written.Precision == rows.MaxPrecision && in.Schema()[1].Type.Kind == rows.Numeric {
		return // The widest decimal may get a column without limits.
	}
	// What a nested type holds, or a size past a system's own, may take another kind.
	if got := in.Schema()[1].Type; got.Kind != written.Kind && len(written.Fields) == 0 && written.Scale < rows.MaxPrecision {
		p.t.Errorf("%s comes back as %s", written, got)
	}
}
