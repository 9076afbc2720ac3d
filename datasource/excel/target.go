package excel

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"github.com/xuri/excelize/v2"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
)

type target struct {
	files.TargetKeys
	Sheet  string `key:"sheet" alias:"sheetName" help:"The sheet to write, which is added if it is missing. Other sheets are kept. By default the workbook's only sheet, or Sheet1."`
	Header bool   `key:"header" default:"true" help:"Start the sheet with the column names."`
}

// Validate implements datasource.Validator.
func (t *target) Validate(datasource.WriteMode) error {
	switch extension := strings.ToLower(filepath.Ext(string(t.FilePath))); extension {
	case ".xls", ".xlsb", ".ods", ".csv":
		return fmt.Errorf("filePath ends in %s, but the workbook that is written is an .xlsx", extension)
	}
	if t.Sheet == "" {
		return nil
	}
	trial := excelize.NewFile()
	defer trial.Close()
	if _, err := trial.NewSheet(t.Sheet); err != nil {
		return fmt.Errorf("sheet %q: %w", t.Sheet, err)
	}
	return nil
}

// Open implements datasource.Target.
func (t *target) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	format := files.Writer{
		Extension: ".xlsx",
		KeepsOld:  true,
		Write: files.Binary(func(ctx context.Context, w io.Writer, in rows.Stream, file *files.File) error {
			old, err := t.openOld(ctx, file, mode)
			if err != nil {
				return err
			}
			defer old.close()
			return t.write(ctx, env, w, in, old)
		}),
	}
	if mode == datasource.Append && t.Header {
		format.Columns = func(ctx context.Context, file files.File) ([]string, error) {
			old, err := t.openOld(ctx, &file, mode)
			if err != nil {
				return nil, err
			}
			if old.close(); old.table == nil {
				return nil, nil
			}
			return old.table.schema.Names(), nil
		}
	}
	return t.Sink(env, mode, format)
}

// existing is what is there before a write.
type existing struct {
	book      *workbook // nil for none
	sheetName string
	table     *table // nil unless there are rows or a header to append to
}

func (e existing) close() {
	if e.book != nil {
		_ = e.book.Close() // It was only read.
	}
}

func (t *target) openOld(ctx context.Context, file *files.File, mode datasource.WriteMode) (old existing, err error) {
	old.sheetName = cmp.Or(t.Sheet, "Sheet1")
	if file == nil {
		return old, nil
	}
	old.book, err = openWorkbook(*file, secret.Value{})
	switch {
	case errors.Is(err, errNotWorkbook) && mode == datasource.Overwrite:
		return old, nil
	case err != nil:
		return old, fmt.Errorf("the file that is there cannot be kept or changed, so remove it or write another: %w", err)
	case t.Sheet == "" && len(old.book.sheets) > 1:
		old.close()
		return old, fmt.Errorf("the workbook has the sheets %q; set sheet to the one to write", old.book.sheetNames())
	case t.Sheet == "":
		old.sheetName = old.book.sheets[0].name
	}
	found, exists := old.book.named(old.sheetName)
	if !exists || mode != datasource.Append {
		return old, nil
	}
	layout := &table{source: &source{Header: t.Header}, file: *file, sheet: found, asked: wholeSheet}
	if !t.Header {
		layout.Address.area = wholeSheet
	}
	if err := layout.findColumns(ctx, old.book, nil); err != nil {
		old.close()
		return old, layout.locate(err)
	}
	if len(layout.schema) > 0 {
		old.table = layout
	}
	return old, nil
}

func (t *target) write(ctx context.Context, env *datasource.Env, w io.Writer, in rows.Stream, old existing) error {
	if err := in.Schema().Distinct(); err != nil && t.Header {
		return err
	}
	frame, err := newFrame(old.book, old.sheetName, in.Schema())
	if err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 2) })
	if err := frame.copyParts(archive, old.book, old.table == nil); err != nil {
		return err
	}
	part, err := archive.Create(frame.sheet.part)
	if err != nil {
		return err
	}
	e := &encoder{schema: in.Schema(), styles: frame.cells, zone: env.Zone, epoch: frame.epoch()}
	if old.table != nil {
		err = appendRows(ctx, part, e, in, old)
	} else {
		err = t.writeSheet(ctx, part, e, in)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func (t *target) writeSheet(ctx context.Context, w io.Writer, e *encoder, in rows.Stream) error {
	e.out = fmt.Appendf(e.out, `<?xml version="1.0" encoding="UTF-8" standalone="yes"?>`+"\n"+`<worksheet xmlns="%s"><cols>`, excelize.NameSpaceSpreadSheet.Value)
	for i, column := range e.schema {
		// Excel shows ### for a date or number that is wider than its column.
		width := max(min(utf8.RuneCountInString(column.Name), 50), len(numberFormat(column.Type)), min(column.Type.Precision, excelDigits)+1, 15) + 2
		e.out = fmt.Appendf(e.out, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, width)
	}
	e.out = append(e.out, "</cols><sheetData>"...)
	if err := e.encode(ctx, w, in, t.Header); err != nil {
		return err
	}
	_, err := io.WriteString(w, "</sheetData></worksheet>")
	return err
}

// appendRows puts the rows after the last that holds anything, in place of any empty ones there.
func appendRows(ctx context.Context, w io.Writer, e *encoder, in rows.Stream, old existing) error {
	reader, err := old.book.openSheet(old.table.sheet)
	if err != nil {
		return err
	}
	defer reader.Close()
	var gap span
	var total bool
	if err := reader.each(ctx, func(r *row) (bool, error) {
		e.row, gap.start, total = r.number, reader.end, old.table.isTotal(r)
		return true, nil
	}); err != nil {
		return err
	}
	if total {
		return fmt.Errorf("row %d of sheet %q looks like a total, and new rows would stand below it; remove it, or overwrite the sheet", e.row, old.sheetName)
	}
	if e.left, gap.end = old.table.data.left, reader.dataEnd; reader.dataPrefixed {
		e.namespace = ` xmlns="` + excelize.NameSpaceSpreadSheet.Value + `"`
	}
	content, err := old.book.open(old.table.sheet.part, maxSheet)
	if err != nil {
		return err
	}
	defer content.Close()
	return splice(w, content, reader.dimension, gap, func() error { return e.encode(ctx, w, in, false) })
}
