package excel

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

type data = []conformance.Row

func (b book) open() *excelize.File {
	file, err := excelize.OpenFile(b.path)
	b.must(err)
	b.t.Cleanup(func() { b.must(file.Close()) })
	return file
}

func TestCellsAsAnotherProgramSeesThem(t *testing.T) {
	for _, c := range []struct {
		column, value, shown string
		isText               bool
	}{
		{"text", "=1+1", "=1+1", true},
		{"text", " a\x01\r\n_x0041_ ", " a\x01\r\n_x0041_ ", true},
		{"bigint", "999999999999999", "999999999999999", false},
		{"bigint", "1234567890123456", "1234567890123456", true},
		{"decimal(9,2)", "0.10", "0.10", false},
		{"decimal(20,2)", "700000000000000123.45", "700000000000000123.45", true},
		{"double", "0.25", "0.25", false},
		{"double", "NaN", "NaN", true},
		{"boolean", "true", "TRUE", false},
		{"date", "2024-03-01", "2024-03-01", false},
		{"date", "1899-12-31", "1899-12-31", true},
		{"time", "14:20:00", "14:20:00", false},
		{"timestamp", "2024-03-01 14:20:00", "2024-03-01 14:20:00", false},
		{"timestamp", "2024-03-01 14:20:00.250777", "2024-03-01 14:20:00.250777", true},
		{"timestamptz", "2024-07-01 12:00:00Z", "2024-07-01 14:00:00", false},
		{"timestamptz", "2024-10-27 00:30:00Z", "2024-10-27 02:30:00+02:00", true},
	} {
		b := newBook(t)
		var err error
		b.Env.Zone, err = time.LoadLocation("Europe/Berlin")
		b.must(err)
		b.must(b.write(datasource.Overwrite, "v "+c.column, data{{c.value}}))
		file := b.open()
		shown, _ := file.GetCellValue("Sheet1", "A2")
		stored, _ := file.GetCellType("Sheet1", "A2")
		formula, _ := file.GetCellFormula("Sheet1", "A2")
		if shown != c.shown || (stored == excelize.CellTypeInlineString) != c.isText || formula != "" {
			t.Errorf("%s %q is shown as %q, with type %d and formula %q", c.column, c.value, shown, stored, formula)
		}
	}
}

func TestRowOfNullsIsKept(t *testing.T) {
	b := newBook(t)
	b.must(b.write(datasource.Overwrite, "v text", data{{"∅"}, {""}, {"∅"}}))
	b.must(b.write(datasource.Append, "v text", data{{"a"}}))
	check(t, b.read(nil), "v varchar; ∅; ; ∅; a")
}

func TestOtherSheetsAreKept(t *testing.T) {
	b := newBook(t)
	b.save(column(formatted{45352, 14}, "shared"), nil)
	b.must(b.write(datasource.Overwrite, "n int", data{{"1"}, {"2"}}, "sheet=New & more"))
	b.must(b.write(datasource.Overwrite, "m int", data{{"3"}}, "sheet=new & more"))
	b.must(b.write(datasource.Append, "k int", data{{"4"}}, "sheet=Third"))
	check(t, b.read(nil), "v varchar; 2024-03-01; shared")
	check(t, b.read(nil, "sheet=New & more"), "m bigint; 3")
	check(t, b.read(nil, "sheet=Third"), "k bigint; 4")
	check(t, fmt.Sprint(b.open().GetSheetList()), "[Sheet1 New & more Third]")
	check(t, fmt.Sprint("error: ", b.write(datasource.Overwrite, "n int", nil)), "error: set sheet")
}

func TestAppendToATableMadeByHand(t *testing.T) {
	b := newBook(t)
	b.save(grid{{"Report"}, nil, {nil, "id", "day"}, {nil, 1, formatted{43890, 14}}, {formatted{nil, 2}}}, func(f *excelize.File) error {
		return f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)})
	})
	b.must(b.write(datasource.Append, "day date, id int", data{{"2024-03-02", "2"}}))
	check(t, b.read(nil), "id bigint, day date; 1|2024-03-01; 2|2024-03-02")
	shown, _ := b.open().GetCellValue("Sheet1", "C5")
	check(t, shown, "2024-03-02")
}

func TestAppendUnderANamespacePrefix(t *testing.T) {
	b := newBook(t)
	b.saveXML(`<x:worksheet xmlns:x="` + excelize.NameSpaceSpreadSheet.Value + `"><x:dimension ref="A1"/><x:sheetData>` +
		`<x:row><x:c t="str"><x:v>v</x:v></x:c></x:row></x:sheetData></x:worksheet>`)
	b.must(b.write(datasource.Append, "v int", data{{"1"}}))
	check(t, b.read(nil), "v bigint; 1")
}

func TestLimitsLeaveTheFileAlone(t *testing.T) {
	b := newBook(t)
	b.saveXML(sheetStart + `<row r="1048575"><c><v>1</v></c></row>` + sheetEnd)
	before, err := os.ReadFile(b.path)
	b.must(err)
	wide := make([]string, excelize.MaxColumns+1)
	for i := range wide {
		wide[i] = fmt.Sprintf("c%d text", i)
	}
	for want, err := range map[string]error{
		"holds 1048576 rows":              b.write(datasource.Append, "v int", data{{"2"}, {"3"}}),
		"holds 16384 columns":             b.write(datasource.Overwrite, strings.Join(wide, ","), nil),
		"32768 characters":                b.write(datasource.Overwrite, "v text", data{{strings.Repeat("😀", 16384)}}),
		`sheet "a/b"`:                     b.write(datasource.Overwrite, "v text", nil, "sheet=a/b"),
		"the file has the columns [\"v\"": b.write(datasource.Append, "w int", data{{"2"}}),
	} {
		check(t, fmt.Sprint("error: ", err), "error: "+want)
	}
	if after, _ := os.ReadFile(b.path); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func BenchmarkSheet(bench *testing.B) {
	b, schema := newBook(bench), conformance.Schema(bench, "id bigint, price decimal(12,2), day date, name text")
	sample := make(data, 50_000)
	for i := range sample {
		sample[i] = conformance.Row{fmt.Sprint(i), fmt.Sprintf("%d.%02d", i%977, i%100), fmt.Sprintf("2024-03-%02d", i%28+1), fmt.Sprint("name ", i*7919)}
	}
	batch := conformance.Batch(bench, schema, time.UTC, sample...)
	bench.Run("write", func(bench *testing.B) {
		for bench.Loop() {
			_, err := b.Write(bench.Context(), datasource.Overwrite, rows.FromBatches(schema, batch), "filePath=book.xlsx")
			b.must(err)
		}
	})
	bench.Run("read", func(bench *testing.B) {
		for bench.Loop() {
			in, err := b.Read(bench.Context(), datasource.Read{}, "filePath=book.xlsx")
			b.must(err)
			_, err = rows.Drain(in)
			b.must(err)
			b.must(in.Close())
		}
	})
}
