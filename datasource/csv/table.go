package csv

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

// table is the layout of one file.
type table struct {
	// emptyIsNull says that "" is NULL in a column of text too.
	emptyIsNull bool
	dialect
	file     files.File
	encoding files.Encoding
	style    *cells.Style
	// schema is empty for a file without rows. Its types are text until they are decided.
	schema rows.Schema
	// fields is the number in each row. Those beyond the schema are empty.
	fields       int
	offset, line int64 // of the first row of data
	titles       []cells.Row
	// These two are signs that a spreadsheet saved the file.
	framed           bool
	hasByteOrderMark func() bool

	emptyRows  string
	totalRow   string
	chunkBytes int
}

// inspect learns a file's layout from its first rows. Positional names the columns if no header does.
func (s *source) inspect(file files.File, zone *time.Location, positional rows.Schema) (*table, error) {
	content, err := file.OpenText(s.Encoding)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	t := &table{file: file, encoding: s.Encoding, emptyRows: s.EmptyRows, totalRow: s.TotalRow, chunkBytes: s.chunkBytes}
	t.hasByteOrderMark = sync.OnceValue(t.startsWithMark)
	first, err := s.sample(&head{in: content, line: 1}, file)
	if err != nil {
		return nil, t.locate(err)
	}
	t.dialect = first.dialect
	if s.Header {
		err = t.nameByHeader(first)
	} else {
		err = t.nameByPosition(first, positional, len(s.Columns.Schema) > 0)
	}
	if err != nil {
		return nil, t.locate(err)
	}
	if t.style, err = s.Style(zone, t.sep == ","); err == nil && s.SparkTypes {
		t.style.InferAsSpark()
	}
	t.emptyIsNull = s.SparkTypes
	return t, err
}

// sample finds a file's dialect and returns its first rows.
func (s *source) sample(h *head, file files.File) (*sample, error) {
	d, err := s.dialect()
	if err != nil {
		return nil, err
	}
	if err := h.grow(int(min(file.Size+1, headBytes))); err != nil {
		return nil, err
	}
	if !h.ended && len(h.data) < headBytes { // it was compressed or encoded
		if err := h.grow(headBytes - len(h.data)); err != nil {
			return nil, err
		}
	}
	if err := checkText(h.data); err != nil {
		return nil, &cells.Error{Line: 1, Err: err}
	}
	if d.newline, err = h.findNewline(d.quote); err != nil {
		return nil, err
	}
	skip := s.SkipRows
	if sep := h.separatorLine(d.newline); sep != "" && (s.Header || d.sep == "") {
		if skip = max(skip, 1); d.sep == "" {
			d.sep = sep
		}
	}
	if err := h.skipLines(skip, d.newline); err != nil {
		return nil, err
	}
	if d.sep != "" {
		return s.sampleAs(h, d)
	}
	d.sep = usualSeparator(file.Path)
	usual, err := s.sampleAs(h, d)
	if err != nil {
		return nil, err
	}
	samples := []*sample{usual}
	for _, d.sep = range h.candidates(d.sep)[1:] {
		other, err := s.sampleAs(h, d)
		if err != nil {
			return nil, err
		}
		samples = append(samples, other)
	}
	return choose(samples)
}

func (s *source) sampleAs(h *head, d dialect) (*sample, error) {
	first, err := h.read(d)
	if err != nil {
		return nil, err
	}
	first.table, first.tableErr = cells.FindTable(first.rows, s.Header && s.SkipRows == findHeader)
	// A header typed as "id, name, city" shows that the space belongs to the separator.
	if at := first.table.Header; s.Header && !d.trimLeft && at >= 0 && at < len(first.rows) && first.padded[at] {
		d.trimLeft = true
		return s.sampleAs(h, d)
	}
	return first, nil
}

// checkText refuses the files that are most often taken for CSV.
func checkText(start []byte) error {
	switch text := string(start[:min(len(start), 4)]); {
	case text == "PK\x03\x04" || text == "\xd0\xcf\x11\xe0":
		return errors.New("this is a workbook or a ZIP archive, not text; read a workbook with source=excel")
	case strings.HasPrefix(text, "\x1f\x8b"):
		return errors.New("the file is compressed; its name has to end in .gz")
	}
	return nil
}

func (t *table) nameByHeader(first *sample) error {
	at := first.table.Header
	switch {
	case first.tableErr != nil:
		return fmt.Errorf("%w (with skipRows set, even to 0, the next row is taken as the header)", first.tableErr)
	case at < 0 && first.err == nil && len(first.rows) >= headBytes:
		return &cells.Error{Line: first.rows[0].Line, Err: fmt.Errorf("there is no header in %d rows; set skipRows", len(first.rows))}
	case at < 0:
		return first.err
	}
	header := first.rows[at]
	for i, name := range first.table.Names {
		if !utf8.ValidString(name) || strings.ContainsRune(name, 0) {
			return &syntaxError{header.Line, i, notUTF8([]byte(name)).Error()}
		}
	}
	t.name(first.table.Names)
	t.titles, t.fields = first.table.Titles, len(header.Cells)
	t.framed = isFramed(first.rows[:at], header, len(t.schema))
	t.offset, t.line = first.offsets[at+1], first.lines[at+1]
	// Some programs end the header with a separator and not the rows, or the
	// reverse. A single row like that may instead have a separator in a value.
	body := first.body()[1:]
	width := commonWidth(body)
	hasLast := func(r cells.Row) bool { return strings.TrimSpace(r.Cells[width-1]) != "" }
	if width >= len(t.schema) && width < t.fields || width == t.fields+1 && len(body) > 1 && !slices.ContainsFunc(body, hasLast) {
		t.fields = width
	}
	return nil
}

// nameByPosition names the columns of a file without a header. With exact, it must have just those given.
func (t *table) nameByPosition(first *sample, given rows.Schema, exact bool) error {
	if len(first.rows) == 0 {
		return first.err
	}
	t.offset, t.line = first.offsets[0], first.lines[0]
	// A row of bare separators still shows the width.
	at := slices.IndexFunc(first.rows, func(r cells.Row) bool { return len(r.Cells) > 1 || !r.Blank() })
	row := first.rows[max(at, 0)]
	t.fields = len(row.Cells)
	names := make([]string, t.fields)
	copy(names, given.Names())
	if len(given) > 0 && t.fields > len(given) && (cells.Row{Cells: row.Cells[len(given):]}).Blank() {
		names = names[:len(given)]
	}
	if exact && len(names) != len(given) {
		return &cells.Error{Line: row.Line, Err: fmt.Errorf("the row has %d fields, but the key columns names %d", t.fields, len(given))}
	}
	t.name(cells.Names(names))
	return nil
}

func (t *table) name(names []string) {
	t.schema = make(rows.Schema, len(names))
	for i, name := range names {
		t.schema[i].Name = name
	}
}
