package excel

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/xuri/excelize/v2"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

// frame is the parts that describe a workbook, once they know the sheet that is
// written and its styles. Excelize edits just these: it would hold the other
// parts in memory, and they are safest when copied byte for byte.
type frame struct {
	*workbook
	sheet sheet
	cells styles
}

// calcChainEntry finds references to the cached order of formulas. That must
// not name a cell that has been overwritten, and Excel rebuilds it.
var calcChainEntry = lazy.Regexp(`<(Override|Relationship) [^>]*/calcChain[^>]*>(</(Override|Relationship)>)?`)

// describing lists the parts of a frame that come from the old workbook.
func (w *workbook) describing() []string {
	return []string{"[Content_Types].xml", relationshipsOf(""), w.main, relationshipsOf(w.main), w.styles}
}

// edit opens the parts that describe w, or a new workbook if w is nil.
func (w *workbook) edit(sheetName string) (*excelize.File, error) {
	if w == nil {
		file := excelize.NewFile()
		return file, file.SetSheetName(file.GetSheetName(0), sheetName)
	}
	if w.strict || w.styles != "xl/styles.xml" {
		return nil, errors.New("the workbook is in Strict Open XML or another layout that cannot be changed; save it from Excel as a plain .xlsx, or write another file")
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range w.describing() {
		data, err := w.readAll(name)
		if err != nil {
			return nil, err
		}
		part, err := archive.CreateHeader(&zip.FileHeader{Name: name})
		if err != nil {
			return nil, err
		}
		if _, err := part.Write(calcChainEntry().ReplaceAll(data, nil)); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	file, err := excelize.OpenReader(&packed)
	if err != nil {
		return nil, damaged(err)
	}
	if _, exists := w.named(sheetName); !exists {
		if _, err := file.NewSheet(sheetName); err != nil {
			return nil, err
		}
	}
	// Formulas on other sheets may depend on this one.
	return file, file.SetCalcProps(&excelize.CalcPropsOptions{FullCalcOnLoad: new(true)})
}

func newFrame(old *workbook, sheetName string, schema rows.Schema) (*frame, error) {
	file, err := old.edit(sheetName)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f := &frame{workbook: &workbook{}}
	if f.cells, err = addStyles(file, schema); err != nil {
		return nil, err
	}
	packed, err := file.WriteToBuffer()
	if err != nil {
		return nil, err
	}
	if f.archive, err = zip.NewReader(bytes.NewReader(packed.Bytes()), int64(packed.Len())); err != nil {
		return nil, err
	}
	if err := f.describe(); err != nil {
		return nil, err
	}
	f.sheet, _ = f.named(sheetName)
	if old != nil && len(f.sheets) > len(old.sheets) && old.part(f.sheet.part) != nil {
		return nil, fmt.Errorf("the workbook's parts are numbered so that no sheet can be added; add the sheet %q in Excel first", sheetName)
	}
	return f, nil
}

func addStyles(file *excelize.File, schema rows.Schema) (s styles, failure error) {
	add := func(style excelize.Style) int {
		id, err := file.NewStyle(&style)
		failure = errors.Join(failure, err)
		return id
	}
	const textFormat = 49 // "@", so that the cell stays text when someone edits it
	s.header = add(excelize.Style{NumFmt: textFormat, Font: &excelize.Font{Bold: true}})
	s.text = add(excelize.Style{NumFmt: textFormat})
	s.nullRow = add(excelize.Style{CustomNumFmt: new(nullRowCode)})
	s.columns = make([]int, len(schema))
	for i, column := range schema {
		if code := numberFormat(column.Type); code != "" {
			s.columns[i] = add(excelize.Style{CustomNumFmt: &code})
		}
	}
	return s, failure
}

// copyParts writes every part but the sheet's own. A replaced sheet loses its links to charts, tables and comments.
func (f *frame) copyParts(archive *zip.Writer, old *workbook, replaced bool) error {
	var parts []*zip.File
	for _, part := range f.archive.File {
		if old == nil || old.part(part.Name) == nil || slices.Contains(old.describing(), part.Name) {
			parts = append(parts, part)
		}
	}
	if old != nil {
		parts = append(parts, slices.DeleteFunc(slices.Clone(old.archive.File), func(part *zip.File) bool {
			return path.Base(part.Name) == "calcChain.xml" || replaced && samePart(part.Name, relationshipsOf(f.sheet.part)) ||
				slices.ContainsFunc(old.describing(), func(name string) bool { return samePart(part.Name, name) })
		})...)
	}
	for _, part := range parts {
		if !samePart(part.Name, f.sheet.part) && !part.FileInfo().IsDir() {
			if err := archive.Copy(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// splice copies a sheet without its stated size, and has insert write what takes the place of gap.
func splice(w io.Writer, sheet io.Reader, dimension, gap span, insert func() error) error {
	var at int64
	for _, cut := range []span{dimension, gap} {
		if _, err := io.CopyN(w, sheet, cut.start-at); err != nil {
			return err
		}
		if _, err := io.CopyN(io.Discard, sheet, cut.end-cut.start); err != nil {
			return err
		}
		at = cut.end
	}
	if err := insert(); err != nil {
		return err
	}
	_, err := io.Copy(w, sheet)
	return err
}
