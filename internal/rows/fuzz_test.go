package rows

import (
	"testing"
	"time"
)

func FuzzParseSchema(f *testing.F) {
	f.Add(`id bigint, "unit price" decimal(12,2), at timestamp(3) with time zone, l text[], m map<string,struct<a:int>>`)
	f.Fuzz(func(t *testing.T, text string) {
		schema, _ := ParseSchema(text)
		for _, column := range schema {
			if again, err := ParseType(column.Type.String()); err != nil || again.String() != column.Type.String() {
				t.Fatalf("%s reads back as %s, %v", column.Type, again, err)
			}
		}
	})
}

func FuzzParser(f *testing.F) {
	seeds := [][2]string{
		{"boolean", "true"}, {"tinyint", "-128"}, {"ubigint", "1e3"}, {"float", "1.5e-3"}, {"double", "-Infinity"},
		{"decimal(9,2)", "12.500"}, {"decimal(38,10)", "-1.25e11"}, {"numeric", "0.10"}, {"text", "é"}, {"blob", `\x00ff`},
		{"uuid", "123e4567-e89b-12d3-a456-426614174000"}, {"json", `{"a": [1]}`}, {"date", "0001-03-01 BC"}, {"time", "23:59:59.5"},
		{"timestamp", "2024-03-01T10:00:00.123456"}, {"timestamp(9)", "2024-03-01 10:00:00.123456789"},
		{"timestamptz", "2024-03-01 10:00:00+05:30"}, {"interval", "1 year 2 mons -3 days 04:05:06.7"}, {"interval", "P1Y2M3DT4H5.5S"},
		{"int[][]", "[[1,null],[]]"}, {"struct(a date, b text[])", `{"a":"2024-03-01","b":["\u00e9"]}`}, {"map(int, double)", `{"1":2.5}`},
	}
	for i, seed := range seeds {
		f.Add(uint8(i), []byte(seed[1]))
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		to, err := ParseType(seeds[int(which)%len(seeds)][0])
		if err != nil {
			t.Fatal(err)
		}
		canonical := func(text []byte) (string, error) {
			b := NewBuilder(to)
			if err := NewParser(to, time.UTC)(b, text); err != nil {
				if b.Len() != 0 {
					t.Fatalf("a value was added despite %v", err)
				}
				return "", err
			}
			return string(NewFormatter(to, b.Finish(), time.UTC)(nil, 0)), nil
		}
		if first, err := canonical(text); err == nil {
			if second, err := canonical([]byte(first)); err != nil || second != first {
				t.Fatalf("the %s %q reads back as %q, %v", to, first, second, err)
			}
		}
	})
}
