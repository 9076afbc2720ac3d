package excel

import (
	"archive/zip"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource/conformance"
)

func column(values ...any) grid {
	cells := grid{{"v"}}
	for _, value := range values {
		cells = append(cells, []any{value})
	}
	return cells
}

func TestRead(t *testing.T) {
	const clean = "id bigint, name varchar; 1|Ann; 2|Bo"
	head, ann, bo := []any{"id", "name"}, []any{1, "Ann"}, []any{2, "Bo"}
	merge := func(f *excelize.File) error { return f.MergeCell("Sheet1", "B2", "B3") }
	second := func(f *excelize.File) error {
		if _, err := f.NewSheet("It's two"); err != nil {
			return err
		}
		return f.SetSheetCol("It's two", "B2", &[]any{"n", 7})
	}
	for _, c := range []struct {
		name, keys string
		cells      grid
		change     func(*excelize.File) error
		want       string
	}{
		{name: "decimals", cells: column(0.1, formatted{1234.567, "#,##0.0"}, formatted{0.15, "0%"}), want: "v decimal(18,3); 0.100; 1234.567; 0.150"},
		{name: "doubles", cells: column(0.1, 1e300), want: "v double; 0.1; 1e+300"},
		{name: "long integer", cells: column(9007199254740993), want: "v bigint; 9007199254740993"},
		{name: "booleans", cells: column(true, false), want: "v boolean; true; false"},
		{name: "zeros", cells: column(formatted{4109, "00000"}, formatted{80331, "00000"}, formatted{1234567, `00000\-0000`}), want: "v varchar; 04109; 80331; 00123-4567"},
		{name: "text stays text", cells: column("12", "1.50", "2024-03-01", "03/04/2025"), want: "v varchar; 12; 1.50; 2024-03-01; 03/04/2025"},
		{name: "numbers stored as text", cells: column("12", "1.234,50"), want: "v decimal(18,2); 12.00; 1234.50"},
		{name: "dates stored as text", cells: column("03/04/2025", "13/04/2025"), want: "v date; 2025-04-03; 2025-04-13"},
		{name: "ambiguous dates stored as text", cells: column("03/04/2025"), want: "error: set dateFormat="},
		{name: "codes stored as text", cells: column("007", "12"), want: "v varchar; 007; 12"},
		{name: "date serial", keys: "columns=v date", cells: column(45352), want: "error: serial number for a date"},
		{name: "a number stored as text", cells: column(1, "2"), want: "v bigint; 1; 2"},
		{name: "a code among numbers", cells: column(1, "007"), want: "v varchar; 1; 007"},
		{name: "ambiguous text among numbers", cells: column(1.5, "1,234"), want: `error: cell A3, column "v": "1,234" is ambiguous`},
		{name: "local spelling of text only", keys: "decimalSeparator=,", cells: column(1.234, "1,234"), want: "v decimal(18,3); 1.234; 1.234"},
		{name: "dates", cells: column(formatted{45352, 14}, formatted{59, "d-mmm"}, formatted{61, `[$-409]mmmm\ yyyy;@`}), want: "v date; 2024-03-01; 1900-02-28; 1900-03-01"},
		{name: "time hidden by the format", cells: column(formatted{45352.5972222222, 14}), want: "v timestamp; 2024-03-01 14:20:00"},
		{name: "letters that are no date", cells: column(formatted{3, `0 "days"`}, formatted{4, "[Red]0.0E+00"}, formatted{5, "General"}), want: "v bigint; 3; 4; 5"},
		{name: "false leap day", cells: column(formatted{60, 14}), want: "error: cell A2"},
		{name: "times", cells: column(formatted{0.25, "h:mm AM/PM"}, formatted{0, 21}), want: "v time; 06:00:00; 00:00:00"},
		{name: "durations", cells: column(formatted{1.5, "[h]:mm"}, formatted{0.25, 46}), want: "v interval; 36:00:00; 06:00:00"},
		{name: "1904", cells: column(formatted{43890, 14}, formatted{0, 14}), want: "v date; 2024-03-01; 1904-01-01",
			change: func(f *excelize.File) error {
				return f.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)})
			}},
		{name: "pattern", keys: "timestampFormat=MM-dd-yyyy HH:mm:ss", cells: column("03-04-2025 10:00:00"), want: "v timestamp; 2025-03-04 10:00:00"},
		{name: "no inference", keys: "inferSchema=false", cells: column(0.1, formatted{45352, 14}), want: "v varchar; 0.1; 2024-03-01"},
		{name: "declared", keys: "columns=v decimal(5,2)", cells: column(3.3, "1.5"), want: "v decimal(5,2); 3.30; 1.50"},
		{name: "declared too narrow", keys: "columns=v int", cells: column(2.6), want: `error: book.xlsx, sheet "Sheet1": cell A2, column "v": "2.6" is not a whole number`},
		{name: "declared but absent", keys: "columns=w int", cells: column(1), want: `error: names "w"`},
		{name: "empty string", cells: grid{head, {1, ""}, {2}}, want: "id bigint, name varchar; 1|; 2|∅"},
		{name: "empty string as NULL", keys: "treatEmptyValuesAsNulls=true", cells: grid{head, {1, ""}}, want: "id bigint, name varchar; 1|∅"},
		{name: "stand-in", keys: "nullValue=n/a", cells: column(1, "n/a"), want: "v bigint; 1; ∅"},
		{name: "formula without result", cells: column(1), want: `error: cell A3, column "v": its formula has no stored result`,
			change: func(f *excelize.File) error { return f.SetCellFormula("Sheet1", "A3", "A2*2") }},

		{name: "title and gaps", cells: grid{{"Report"}, nil, head, ann, nil, bo}, want: clean},
		{name: "margin", cells: grid{{"Report"}, nil, {nil, nil, "id", "name"}, {nil, nil, 1, "Ann"}, {nil, nil, 2, "Bo"}}, want: clean},
		{name: "total", cells: grid{{"name", "n"}, {"Ann", 1}, {"Total", 1}}, want: "error: row 3 looks like a total"},
		{name: "total skipped", keys: "totalRow=skip", cells: grid{{"name", "n"}, {"Ann", 1}, {"Total", 1}}, want: "name varchar, n bigint; Ann|1"},
		{name: "note", cells: grid{head, ann, bo, nil, {"Source: sales"}}, want: "error: dataAddress=A1:B3"},
		{name: "range", keys: "dataAddress=A1:B3", cells: grid{head, ann, {2, "Bo", "aside"}, nil, {"Source: sales"}}, want: clean},
		{name: "late stray cell", cells: append(column(), append(repeated(120, []any{1}), []any{1, "x"})...), want: "error: cell B122"},
		{name: "merged", cells: grid{head, ann, {2}}, change: merge, want: "error: B2:B3 are merged"},
		{name: "merged repeated", keys: "mergedCells=repeat", cells: grid{head, ann, {2}}, change: merge, want: "id bigint, name varchar; 1|Ann; 2|Ann"},
		{name: "merged once", keys: "mergedCells=once", cells: grid{head, ann, {2}}, change: merge, want: "id bigint, name varchar; 1|Ann; 2|∅"},
		{name: "no header", keys: "header=false", cells: grid{ann, bo}, want: "_c0 bigint, _c1 varchar; 1|Ann; 2|Bo"},
		{name: "named columns", keys: "header=false&columns=id bigint, name text", cells: grid{ann, bo}, want: clean},
		{name: "file name", keys: "includeFileName=true", cells: column(1), want: "file_name varchar, v bigint; book.xlsx|1"},

		{name: "first sheet", cells: grid{head, ann, bo}, change: second, want: clean},
		{name: "empty first sheet", change: second, want: "error: set sheet"},
		{name: "cover sheet", cells: column("by Ann"), want: "error: as a cover or notes do", change: func(f *excelize.File) error {
			return errors.Join(second(f), f.SetCellValue("It's two", "C2", "m"))
		}},
		{name: "sheet by name", keys: "sheet=it's TWO", change: second, want: "n bigint; 7"},
		{name: "sheet in address", keys: "dataAddress='It''s two'!B2:B9", change: second, want: "n bigint; 7"},
		{name: "sheet by position", keys: "dataAddress=1!B2", change: second, want: "n bigint; 7"},
		{name: "no such sheet", keys: "sheet=Shet1", want: `error: did you mean "Sheet1"`},
		{name: "bad address", keys: "dataAddress=Sales", want: "error: no cell or range"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBook(t)
			b.save(c.cells, c.change)
			check(t, b.read(nil, strings.FieldsFunc(c.keys, func(r rune) bool { return r == '&' })...), c.want)
		})
	}
}

func repeated(n int, row []any) (cells grid) {
	for range n {
		cells = append(cells, row)
	}
	return cells
}

func TestDeclaredBeatsInference(t *testing.T) {
	b := newBook(t)
	b.save(grid{{"zip", "day"}, {80331, "2024-03-01"}}, nil)
	check(t, b.read(conformance.Schema(t, "DAY date, zip text")), "zip varchar, day date; 80331|2024-03-01")
}

const (
	sheetStart = `<worksheet><sheetData><row><c t="inlineStr"><is><t>v</t></is></c></row>`
	sheetEnd   = `</sheetData></worksheet>`
)

func TestReadXML(t *testing.T) {
	for _, c := range []struct{ name, row, keys, want string }{
		{"17 digits", `<c><v>0.10000000000000001</v></c>`, "", "v decimal(18,1); 0.1"},
		{"computed", `<c><v>3.3000000000000003</v></c>`, "", "v double; 3.3000000000000003"},
		{"computed into a decimal", `<c><v>3.3000000000000003</v></c>`, "columns=v:decimal(5,2)", "v decimal(5,2); 3.30"},
		{"a third into a decimal", `<c><v>0.33333333333333331</v></c>`, "columns=v:decimal(5,2)", "error: more digits"},
		{"error", `<c t="e"><f>1/0</f><v>#DIV/0!</v></c>`, "", `error: cell A2, column "v": it shows the error #DIV/0!`},
		{"error as NULL", `<c t="e"><v>#N/A</v></c>`, "nullValue=#N/A", "v varchar; ∅"},
		{"formula", `<c><f>1+1</f><v>2</v></c>`, "", "v bigint; 2"},
		{"formula with empty result", `<c><f>1+1</f><v/></c>`, "", "error: no stored result"},
		{"formula that leaves a blank", `<c t="str"><f>""</f><v></v></c>`, "", "v varchar"},
		{"ISO date", `<c t="d"><v>2024-03-01T14:20:00Z</v></c>`, "", "v timestamp; 2024-03-01 14:20:00"},
		{"runs", `<c t='inlineStr'><is><r><rPr><b/></rPr><t>a&amp;&#233;&#x85;</t></r><!-- > --><r><t><![CDATA[<b>]]>_x0001_</t></r><rPh><t>no</t></rPh></is></c>`, "", "v varchar; a&é\u0085<b>\x01"},
		{"missing string", `<c t="s"><v>5</v></c>`, "", "error: damaged"},
		{"cells out of order", `<c r="B2"><v>1</v></c><c r="A2"><v>1</v></c>`, "", "error: out of order"},
		{"huge text", `<c t="str"><v>` + strings.Repeat("a", maxToken+1) + `</v></c>`, "", "error: far more than Excel allows"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b := newBook(t)
			b.saveXML(sheetStart + "<row>" + c.row + "</row>" + sheetEnd)
			check(t, b.read(nil, strings.Fields(c.keys)...), c.want)
		})
	}
}

func TestCutSheetNeverReads(t *testing.T) {
	b, whole := newBook(t), sheetStart+`<row><c><v>12</v></c></row>`+sheetEnd
	for length := 0; length < len(whole); length += 3 {
		b.saveXML(whole[:length])
		check(t, b.read(nil), "error: damaged")
	}
}

func TestOtherFiles(t *testing.T) {
	for content, want := range map[string]string{
		"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1 old": "error: (.xls)",
		"id,name\n1,Ann\n":                     "error: source=csv",
		"PK\x03\x04 and no more":               "error: cut short",
	} {
		b := newBook(t)
		b.must(os.WriteFile(b.path, []byte(content), 0o600))
		check(t, b.read(nil), want)
	}
}

func TestPassword(t *testing.T) {
	b := newBook(t)
	b.save(column(1), nil, excelize.Options{Password: "sesame"})
	check(t, b.read(nil), "error: set workbookPassword")
	check(t, b.read(nil, "workbookPassword=sesame"), "v bigint; 1")
	check(t, b.read(nil, "workbookPassword=CANARY"), "error: book.xlsx: workbookPassword does not open the workbook")
}

func TestPartThatPacksTooWell(t *testing.T) {
	part := &zip.File{FileHeader: zip.FileHeader{Name: "sheet.xml", CompressedSize64: 1 << 20, UncompressedSize64: 1 << 30}}
	_, err := (&workbook{archive: &zip.Reader{File: []*zip.File{part}}}).open("sheet.xml", maxSheet)
	if err == nil || !strings.Contains(err.Error(), "past the limit") {
		t.Errorf("got %v", err)
	}
}

func TestEscapesRoundTrip(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"_", "x", "_x000D", "_x005F_", "_xD83D", "00", "\r", "\n", "\x00", "\x1f", "&", "amp;", "<", "]]>", "\uffff", "😀", " "})
	rapid.Check(t, func(t *rapid.T) {
		want := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		if got := decodeEscapes(appendUnescaped(nil, appendEscaped(nil, []byte(want))), 0); string(got) != want {
			t.Fatalf("%q came back as %q", want, got)
		}
	})
}
