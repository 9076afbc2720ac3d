package excel

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"log/slog"
	"os"
	"testing"

	"github.com/etl-run/etl/datasource"
)

func FuzzParts(f *testing.F) {
	link := func(id, kind, target string) string {
		return `<Relationship Id="` + id + `" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/` + kind + `" Target="` + target + `"/>`
	}
	f.Add(`<worksheet><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c><c t="inlineStr"><is><t>b&amp;_x000D_</t></is></c></row>`+
		`<row><c s="1"><f>1</f><v>45352.5</v></c><c r="B2" s="2"><v>7</v></c></row><row r="3"><c r="A3" t="d"><v>2024-03-01T10:00:00</v></c></row></sheetData>`+
		`<mergeCells><mergeCell ref="B2:B3"/></mergeCells></worksheet>`,
		`<sst><si><r><t><![CDATA[a]]></t></r><rPh><t>x</t></rPh></si><!-- c --></sst>`,
		`<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[Red]000\-0&quot;d&quot;"/></numFmts><cellXfs><xf/><xf numFmtId="22"/><xf numFmtId="164"/></cellXfs></styleSheet>`)
	f.Fuzz(func(t *testing.T, sheet, shared, styles string) {
		b := newBook(t)
		b.Env.Log = slog.New(slog.DiscardHandler)
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		for name, text := range map[string]string{
			"_rels/.rels":         "<Relationships>" + link("a", "officeDocument", "book.xml") + "</Relationships>",
			"_rels/book.xml.rels": "<Relationships>" + link("a", "worksheet", "a.xml") + link("b", "sharedStrings", "b.xml") + link("c", "styles", "c.xml") + "</Relationships>",
			"book.xml":            `<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"><sheets><sheet name="S" r:id="a"/></sheets></workbook>`,
			"a.xml":               sheet, "b.xml": shared, "c.xml": styles,
		} {
			part, err := archive.CreateHeader(&zip.FileHeader{Name: name})
			b.must(err)
			_, err = io.WriteString(part, text)
			b.must(err)
		}
		b.must(errors.Join(archive.Close(), os.WriteFile(b.path, content.Bytes(), 0o600)))
		_, _, err := b.ReadAll(t.Context(), datasource.Read{}, "filePath=book.xlsx", "mergedCells=repeat")
		t.Log(err)
	})
}
