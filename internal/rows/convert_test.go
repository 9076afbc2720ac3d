package rows

import (
	"errors"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const null = "∅"

// column parses values into a slice that starts inside a larger array.
func column(t Type, values ...string) arrow.Array {
	b, parse := NewBuilder(t), NewParser(t, berlin)
	for _, value := range append([]string{values[len(values)-1], null}, values...) {
		if value == null {
			b.Null()
		} else if err := parse(b, []byte(value)); err != nil {
			panic(err)
		}
	}
	return array.NewSlice(b.Finish(), 2, int64(2+len(values)))
}

func streamOf(t Type, columns ...arrow.Array) Stream {
	schema := Schema{{Name: "v", Type: t}}
	var batches []arrow.RecordBatch
	for _, values := range columns {
		batches = append(batches, array.NewRecordBatch(schema.Arrow(), []arrow.Array{values}, int64(values.Len())))
	}
	return FromBatches(schema, batches...)
}

// lastConverted returns the text of the last of values, converted.
func lastConverted(from, to Type, values arrow.Array) (string, error) {
	out := must(Convert(streamOf(from, values), []Type{to}, berlin))
	defer out.Close()
	batch, err := out.Next()
	if err != nil {
		return "", err
	}
	if text, isNull := Cell(to, batch.Column(0), values.Len()-1, berlin); !isNull {
		return text, nil
	}
	return null, nil
}

func TestConvert(t *testing.T) {
	const id = "123e4567-e89b-12d3-a456-426614174000"
	for _, c := range [][4]string{
		{"bigint", "-300", "smallint", "-300"},
		{"bigint", "300", "tinyint", "!out of range"},
		{"ubigint", "18446744073709551615", "bigint", "!out of range"},
		{"ubigint", "18446744073709551615", "decimal(20,0)", "18446744073709551615"},
		{"bigint", "9007199254740993", "double", "!more digits"},
		{"decimal(5,2)", "1.50", "decimal(9,2)", "1.50"},
		{"decimal(5,2)", "1.50", "decimal(2,1)", "1.5"},
		{"decimal(5,2)", "1.50", "int", "!whole number"},
		{"double", "0.1", "decimal(5,2)", "0.10"},
		{"double", "0.3333333333333333", "decimal(5,2)", "!round or cast it in SQL"},
		{"double", "NaN", "numeric", "NaN"},
		{"float", "0.1", "double", "0.1"},
		{"boolean", "true", "decimal(3,1)", "1.0"},
		{"decimal(3,1)", "1.0", "boolean", "true"},
		{"int", "-1", "boolean", "!neither 0 nor 1"},
		{"int", "12", "boolean", "!neither 0 nor 1"},
		{"timestamp", "2024-07-01 12:00", "timestamptz", "2024-07-01 12:00:00+02:00"},
		{"timestamp", "2024-10-27 02:30", "timestamptz", "!happens twice"},
		{"timestamptz", "2024-06-30 22:00Z", "date", "2024-07-01"},
		{"timestamp", "2024-07-01 12:00", "date", "!time of day"},
		{"date", "-infinity", "timestamp_ns", "-infinity"},
		{"timestamp", "2024-07-01 12:00:00.5", "timestamp(0)", "!finer"},
		{"time", "12:00:00.5", "time(0)", "!finer"},
		{"interval", "PT90M", "time", "01:30:00"},
		{"text", `\x41`, "blob", "!spells bytes in hex"},
		{"text", `\x4`, "blob", `\x5c7834`},
		{"blob", `\x41`, "text", "A"},
		{"blob", `\xff`, "text", "!UTF-8"},
		{"uuid", id, "blob", `\x123e4567e89b12d3a456426614174000`},
		{"blob", `\x123e4567e89b12d3a456426614174000`, "uuid", id},
		{"blob", "a", "uuid", "!has 1 bytes"},
		{"text", "a", "json", "!not valid JSON"},
		{"json", ` "2024-03-01"`, "date", "2024-03-01"},
		{"json", "null", "int", null},
		{"date", "2024-03-01", "json", `"2024-03-01"`},
		{"json", `{"a":[1]}`, "struct(a int[])", `{"a":[1]}`},
		{"int[]", "[1,null]", "text", "[1,null]"},
		{"int[]", "[1,null]", "text[]", `["1",null]`},
		{"int[]", "[1,300]", "tinyint[]", "!out of range"},
		{"struct(a int, b int, c int)", `{"a":1,"b":2}`, "struct(B text, d int, a bigint)", `{"B":"2","d":null,"a":1}`},
		{"struct(a int, b int)", `{"a":1,"b":2}`, "struct(a int)", `!"b" has no place`},
		{"map(int, int)", `{"1":2}`, "map(text, double)", `{"1":2}`},
		{"map(text, int)", `{"a":2}`, "struct(a int)", `{"a":2}`},
		{"date", "2024-03-01", "int", "!does not convert"},
		{"date", null, "int", null},
	} {
		from, to := must(ParseType(c[0])), must(ParseType(c[2]))
		got, err := lastConverted(from, to, column(from, null, c[1]))
		check(t, c[0]+" "+c[1]+" to "+c[2], got, err, c[3])
	}
}

func TestConvertCountsRowsOverBatches(t *testing.T) {
	text := Of(Text)
	_, err := Drain(must(Convert(streamOf(text, column(text, "1", "2"), column(text, "3", "x")), []Type{Of(Int32)}, nil)))
	if located := new(ValueError); !errors.As(err, &located) || located.Row != 4 || located.Column != "v" {
		t.Errorf("got %v", err)
	}
}

func TestConvertLeavesEqualTypesAlone(t *testing.T) {
	in := streamOf(Of(Text))
	if must(Convert(in, []Type{Of(Text)}, nil)) != in {
		t.Error("the stream was wrapped")
	}
	_, err := Convert(in, nil, nil)
	check(t, "too few types", "", err, "!1 columns to 0 types")
}
