package json

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

func project(t testing.TB, texts ...string) *conformance.Harness {
	h := subject.Harness(t)
	for i, text := range texts {
		if err := os.WriteFile(filepath.Join(h.Env.Dir, fmt.Sprintf("%d.json", i)), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return h
}

// expect compares with rows such as "1|a", separated by spaces.
func expect(t *testing.T, h *conformance.Harness, read datasource.Read, columns, want string, settings ...string) {
	t.Helper()
	schema, table, err := h.ReadAll(t.Context(), read, append(settings, "filePath=*.json")...)
	if err != nil {
		t.Fatal(err)
	}
	var types, lines []string
	for _, column := range schema {
		types = append(types, column.Name+" "+column.Type.String())
	}
	for _, row := range table {
		lines = append(lines, strings.Join(row, "|"))
	}
	if gotColumns, got := strings.Join(types, ", "), strings.Join(lines, " "); gotColumns != columns || got != want {
		t.Errorf("got  %s: %.300q\nwant %s: %.300q", gotColumns, got, columns, want)
	}
}

func manyKeys(count int) string {
	members := make([]string, count)
	for i := range members {
		members[i] = fmt.Sprintf(`"k%d":1`, i)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestInference(t *testing.T) {
	long := strings.Repeat("9", 40)
	deep := strings.Repeat("[", 100) + strings.Repeat("]", 100)
	for _, c := range []struct{ values, wantType, want string }{
		{`1 -9223372036854775808 null`, "bigint", "1 -9223372036854775808 ∅"},
		{`1 9223372036854775808`, "decimal(38,0)", "1 9223372036854775808"},
		{`3 0.10`, "decimal(18,2)", "3.00 0.10"},
		{`700000000000000123.45`, "decimal(38,2)", "700000000000000123.45"},
		{long, "numeric", long},
		{`1e3 0.30000000000000004`, "double", "1000 0.30000000000000004"},
		{`1e3 9007199254740993`, "numeric", "1000 9007199254740993"},
		{`"007" "" "2024-01-02" "a\u0000b" "\ud83d\ude00"`, "varchar", "007  2024-01-02 a\x00b 😀"},
		{`null`, "varchar", "∅"},
		{`true false`, "boolean", "true false"},
		{`1 "1" [1] null`, "json", `1 "1" [1] ∅`},
		{`[] [1,null] [2.5]`, "decimal(18,1)[]", `[] [1.0,null] [2.5]`},
		{`[1,"a"]`, "json[]", `[1,"a"]`},
		{`{"a":1} {"b":{"c":true}} {}`, `struct("a" bigint, "b" struct("c" boolean))`, `{"a":1,"b":null} {"a":null,"b":{"c":true}} {"a":null,"b":null}`},
		{`{}`, "json", `{}`},
		{`{"Fee":1,"fee":2}`, "json", `{"Fee":1,"fee":2}`},
		{manyKeys(maxStructKeys + 2), "json", manyKeys(maxStructKeys + 2)},
		{deep, "json" + strings.Repeat("[]", maxStructDepth), deep},
	} {
		var lines []string
		for value := range strings.FieldsSeq(c.values) {
			lines = append(lines, `{"v":`+value+"}\n")
		}
		expect(t, project(t, strings.Join(lines, "")), datasource.Read{}, "v "+c.wantType, c.want)
		expect(t, project(t, lines...), datasource.Read{}, "v "+c.wantType, c.want)
	}
}

func TestLayouts(t *testing.T) {
	for _, text := range []string{
		"{\"Fee\":1}\n{\"fee\":2,\"Fee\":3}",
		"\ufeff{\"Fee\":1}\r\n\r\n{\"fee\":2,\"F\\u0065e\":3}\r\n",
		`{"Fee":1}{"fee":2,"Fee":3}`,
		"[\n{\n\"Fee\": 1\n},\n{\n\"fee\": 2, \"Fee\": 3\n}\n]\n",
		`[{"Fee":1}] [] [{"fee":2,"Fee":3}]`,
	} {
		expect(t, project(t, text, "", "[]"), datasource.Read{}, "file_name varchar, Fee bigint, fee bigint", "0.json|1|∅ 0.json|3|2", "includeFileName=true")
	}
}

func TestDeclaredTypes(t *testing.T) {
	h := project(t, `{"id":7,"At":"2024-03-01T10:00:00Z","doc":{"a": 1},"n":"12"}`)
	expect(t, h, datasource.Read{Declared: conformance.Schema(t, "id varchar, at timestamptz, doc varchar, n double, unused date")},
		"id varchar, At timestamptz, doc varchar, n smallint, later date", `7|2024-03-01 10:00:00+00:00|{"a":1}|12|∅`, "columns=n smallint, later date")
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ text, columns, want string }{
		{text: "{\"a\":1}\n{\"é\":1,\"é\":2}", want: `0.json: line 2, column 8: the key "é" is twice`},
		{text: "{\"a\":1}\n{\"a\":{\"b\":1,\"b\":2}}", want: `line 2, column 13: the key "b" is twice`},
		{text: `{"a":"\ud800x"}`, want: "line 1, column 7: not valid JSON: invalid surrogate pair"},
		{text: "{\"a\":\"\xe9\"}", want: "set encoding"},
		{text: "{\"a\":1}\n{\"a\":", want: "line 2, column 6: not valid JSON: the text ends"},
		{text: `[{"a":1},{"a":2}`, want: "the text ends"},
		{text: `[{"a":1},]`, want: "not after the last"},
		{text: `[]`, want: "0.json is empty"},
		{text: `{"a":1}]`, want: "column 8: not valid JSON"},
		{text: `{"a":007}`, want: "not valid JSON"},
		{text: `{"a":NaN}`, want: "JSON has no NaN"},
		{text: "{\"a\":1}\nnull", want: "line 2, column 1: a row has to be an object"},
		{text: `[[1]]`, want: "a row has to be an object"},
		{text: `{}`, want: "no keys"},
		{text: `{"a":1e999999999}`, want: "out of range"},
		{text: `{"a":` + strings.Repeat("[", 20_000), want: "nest more than"},
		{text: manyKeys(maxColumns + 1), want: "different keys"},
		{text: "{\"a\":[1]}\n{\"a\":[2.6]}", columns: "a int[]", want: `line 2, column 7: column "a[]": "2.6" is not a whole number`},
		{text: `{"a":{"x":1,"y":2}}`, columns: "a struct(x int)", want: `the key "y" has no place`},
	} {
		_, _, err := project(t, c.text).ReadAll(t.Context(), datasource.Read{}, "filePath=0.json", "columns="+c.columns)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestFileOfManyBlocks(t *testing.T) {
	const count = 3 * blockSize / 100
	padding := strings.Repeat(`}\n{`, 20)
	var documents, want []string
	for i := range count {
		documents, want = append(documents, fmt.Sprintf("{\"n\":%d,\"s\":[\n{\"t\":\"%s\"}\n]}", i, padding)), append(want, fmt.Sprint(i))
	}
	documents, want = append(documents, `{"n":-1,"last":true}`), append(want, "-1")
	for _, text := range []string{strings.Join(documents, "\n"), "[" + strings.Join(documents, ",\n") + "]"} {
		h := project(t, text, text+"\n?")
		in, err := h.Read(t.Context(), datasource.Read{}, "filePath=0.json")
		if err != nil {
			t.Fatal(err)
		}
		numbers, _ := in.(rows.Rescanner).Rescan([]int{0})
		table, err := conformance.Collect(numbers, nil)
		var got []string
		for _, row := range table {
			got = append(got, row[0])
		}
		if names := in.Schema().Names(); err != nil || in.Close() != nil || !reflect.DeepEqual(got, want) || len(names) != 3 {
			t.Errorf("got %d rows of %q, %v", len(got), names, err)
		}
		_, err = h.Read(t.Context(), datasource.Read{}, "filePath=1.json")
		if place := fmt.Sprintf("line %d, column 1", 3*count+2); err == nil || !strings.Contains(err.Error(), place) {
			t.Errorf("got %v, want an error at %s", err, place)
		}
	}
}

func TestRowsOfAnySizeInAnyLayout(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, layout := range [][3]string{{"", "\n", "\n"}, {"", "", ""}, {"[", ",", "]"}, {"[\n", " ,\r\n", "\n]\n"}, {"[", "] [] [", "]"}} {
		var documents, want []string
		for size := 0; size < 5*blockSize; size += len(documents[len(documents)-1]) {
			padding := strings.Repeat(`]}\\\"{`, random.IntN(1<<random.IntN(20)))
			documents, want = append(documents, fmt.Sprintf(`{"n":%d,"s":["%s"]}`, len(want), padding)), append(want, fmt.Sprint(len(want)))
		}
		text := layout[0] + strings.Join(documents, layout[1]) + layout[2]
		h := project(t, text, strings.TrimSpace(text)[:len(strings.TrimSpace(text))-1])
		_, table, err := h.ReadAll(t.Context(), datasource.Read{}, "filePath=0.json")
		if err != nil || !slices.EqualFunc(table, want, func(row conformance.Row, n string) bool { return row[0] == n }) {
			t.Errorf("%q: got %d of %d rows, %v", layout, len(table), len(want), err)
		}
		if _, err := h.Read(t.Context(), datasource.Read{}, "filePath=1.json"); err == nil || !strings.Contains(err.Error(), "the text ends") {
			t.Errorf("%q without its end: got %v", layout, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte(`"`+strings.Repeat("x", 997)+`",`), len(p)/1000)), nil
}

func TestEndlessRowIsRefused(t *testing.T) {
	p, _ := (&splitter{text: io.MultiReader(strings.NewReader(`{"data":[`), bufio.NewReaderSize(endless{}, blockSize))}).next()
	if err := infer(p, func(*shape) error { return nil }); !errors.Is(err, errLongRow) {
		t.Errorf("got %v", err)
	}
}

func TestAppendReadsOnlyTheFirstRow(t *testing.T) {
	long := strings.Repeat("x", 3*blockSize)
	h := project(t, `{"b":"`+long+`","a":1}`+"\n"+`{"c":}`, "\n"+`{"b":"x","a":}`)
	for name, want := range map[string]string{"0.json": "<nil>", "1.json": "line 2, column 14"} {
		in := conformance.Stream(t, conformance.Schema(t, "a bigint, b varchar"), nil, conformance.Row{"1", "x"})
		if _, err := h.Write(t.Context(), datasource.Append, in, "filePath="+name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestWriting(t *testing.T) {
	h := project(t, `{"b":"old","a":1}`, `[{"a":1,"b":"old"}]`)
	add := func(name string) error {
		in := conformance.Stream(t, conformance.Schema(t, "a decimal(5,2), b varchar"), nil, conformance.Row{"0.10", "x\n"}, conformance.Row{conformance.Null, ""})
		_, err := h.Write(t.Context(), datasource.Append, in, "filePath="+name)
		return err
	}
	err := add("0.json")
	text, _ := os.ReadFile(filepath.Join(h.Env.Dir, "0.json"))
	if want := `{"b":"old","a":1}` + "\n" + `{"b":"x\n","a":0.10}` + "\n" + `{"b":"","a":null}` + "\n"; err != nil || string(text) != want {
		t.Errorf("wrote %q, %v", text, err)
	}
	if err := add("1.json"); err == nil || !strings.Contains(err.Error(), "not JSON lines") {
		t.Errorf("appending to an array: %v", err)
	}
}
