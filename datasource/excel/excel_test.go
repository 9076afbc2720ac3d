package excel

import (
	"archive/zip"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

var subject = conformance.Subject{
	Connector: Connector,
	Keys:      func(name string) []string { return []string{"filePath=" + name + ".xlsx"} },
	Native:    []rows.Kind{rows.Text, rows.Bool, rows.Int64},
	MayRefuse: []string{"long text"},
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

func TestConformance(t *testing.T) { conformance.Run(t, subject) }

// book is the workbook book.xlsx in a project folder of its own.
type book struct {
	*conformance.Harness
	t    testing.TB
	path string
}

func newBook(t testing.TB) book {
	h := subject.Harness(t)
	return book{h, t, filepath.Join(h.Env.Dir, "book.xlsx")}
}

func (b book) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// formatted is a cell with a number format: a code, or the number of a built-in one.
type formatted struct{ value, format any }

type grid = [][]any

// save has excelize, as another program, write the workbook.
func (b book) save(cells grid, change func(*excelize.File) error, options ...excelize.Options) {
	file := excelize.NewFile()
	for r, row := range cells {
		for c, value := range row {
			name := cellName(c, r+1)
			if f, ok := value.(formatted); ok {
				var style excelize.Style
				if code, ok := f.format.(string); ok {
					style.CustomNumFmt = &code
				} else {
					style.NumFmt = f.format.(int)
				}
				id, err := file.NewStyle(&style)
				b.must(err)
				b.must(file.SetCellStyle("Sheet1", name, name, id))
				value = f.value
			}
			if value != nil {
				b.must(file.SetCellValue("Sheet1", name, value))
			}
		}
	}
	if change != nil {
		b.must(change(file))
	}
	b.must(file.SaveAs(b.path, options...))
}

// saveXML writes a workbook whose sheet is exactly this.
func (b book) saveXML(sheet string) {
	packed, err := excelize.NewFile().WriteToBuffer()
	b.must(err)
	empty, err := zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
	b.must(err)
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, part := range empty.File {
		if !strings.HasSuffix(part.Name, "sheet1.xml") {
			b.must(archive.Copy(part))
			continue
		}
		w, err := archive.Create(part.Name)
		b.must(err)
		_, err = w.Write([]byte(sheet))
		b.must(err)
	}
	b.must(archive.Close())
	b.must(os.WriteFile(b.path, out.Bytes(), 0o600))
}

// read returns the columns and rows on one line, or the error.
func (b book) read(declared rows.Schema, settings ...string) string {
	schema, data, err := b.ReadAll(b.t.Context(), datasource.Read{Declared: declared}, append([]string{"filePath=book.xlsx"}, settings...)...)
	if err != nil {
		return "error: " + err.Error()
	}
	var columns []string
	for _, column := range schema {
		columns = append(columns, fmt.Sprint(column.Name, " ", column.Type))
	}
	lines := []string{strings.Join(columns, ", ")}
	for _, row := range data {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "; ")
}

func (b book) write(mode datasource.WriteMode, columns string, data []conformance.Row, settings ...string) error {
	in := conformance.Stream(b.t, conformance.Schema(b.t, columns), b.Env.Zone, data...)
	_, err := b.Write(b.t.Context(), mode, in, append([]string{"filePath=book.xlsx"}, settings...)...)
	return err
}

// check compares a result whole, and an error by the part that is wanted.
func check(t testing.TB, got, want string) {
	t.Helper()
	if part, isError := strings.CutPrefix(want, "error: "); got != want && (!isError || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, part)) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
