package excel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

// table is where the rows are in one sheet of one file.
type table struct {
	*source
	file  files.File
	sheet sheet
	// asked is the part of the sheet that is looked at, and data the values in it.
	asked, data area
	// schema is empty for a sheet without values. Its types are text until they are decided.
	schema rows.Schema
	titles []cells.Row
	merged []area // those that reach into data, from the top

	// What the typed cells and the text cells show. Only text has local spellings.
	typed, texts *cells.Survey
	kinds        []kinds
}

// locate adds the file and the sheet to an error.
func (t *table) locate(err error) error {
	if err == nil {
		return nil
	}
	if located, ok := err.(*cells.Error); ok { //nolint:errorlint // A wrapped one has its place already.
		err = fmt.Errorf("row %d: %w", located.Line, located.Err)
	}
	return fmt.Errorf("%s, sheet %q: %w", t.file.Name, t.sheet.name, err)
}

func (t *table) cellError(field, row int, err error) error {
	if located := new(cells.Error); errors.As(err, &located) {
		row, err = int(located.Line), located.Err
	}
	return fmt.Errorf("cell %s, column %q: %w", cellName(t.data.left+field, row), t.schema[field].Name, err)
}

// scan visits the rows inside an area, without the cells that are outside it.
func (t *table) scan(ctx context.Context, book *workbook, inside area, visit func(*row) (bool, error)) (*sheetReader, error) {
	reader, err := book.openSheet(t.sheet)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return reader, reader.each(ctx, func(r *row) (bool, error) {
		r.cells = slices.DeleteFunc(r.cells, func(c cell) bool { return c.column < inside.left || c.column > inside.right })
		if r.number < inside.top || r.number > inside.bottom || len(r.cells) == 0 && !r.nulls {
			return true, nil
		}
		return visit(r)
	})
}

// spread lays a row out from the column left on, for package cells.
func (r *row) spread(left int) cells.Row {
	spread := cells.Row{Line: int64(r.number)}
	for _, c := range r.cells {
		if c.column >= left {
			spread.Cells = append(append(spread.Cells, make([]string, c.column-left-len(spread.Cells))...), string(c.text))
		}
	}
	return spread
}

// findColumns finds the header, or else the first row. Positional names the columns if no header does.
func (t *table) findColumns(ctx context.Context, book *workbook, positional rows.Schema) error {
	var head []cells.Row
	width, left := 0, t.asked.right
	_, err := t.scan(ctx, book, t.asked, func(r *row) (bool, error) {
		head = append(head, r.spread(t.asked.left))
		if width = max(width, len(head[len(head)-1].Cells)); len(r.cells) > 0 {
			left = min(left, r.cells[0].column)
		}
		return len(head) < cells.HeadRows, nil
	})
	if err != nil || len(head) == 0 {
		return err
	}
	t.data = t.asked
	if t.Header {
		if !t.placed() && width > 0 {
			t.data.left = left
		}
		for i, r := range head {
			head[i].Cells = append(r.Cells, make([]string, width-len(r.Cells))...)[t.data.left-t.asked.left:]
		}
		return t.nameByHeader(head)
	}
	if !t.placed() && width > 0 && len(positional) < width {
		t.data.left = min(left, width-len(positional))
	}
	names := make([]string, max(width-(t.data.left-t.asked.left), len(t.Columns.Schema), 1))
	copy(names, positional.Names())
	if len(t.Columns.Schema) > 0 {
		names = names[:len(t.Columns.Schema)]
	}
	t.data.top = int(head[0].Line)
	t.name(cells.Names(names))
	return nil
}

func (t *table) nameByHeader(head []cells.Row) error {
	found, err := cells.FindTable(head, !t.placed())
	if located := new(cells.Error); errors.As(err, &located) {
		return fmt.Errorf("row %d: %w (with dataAddress set, as in dataAddress=%s, its first row is taken as the header)",
			located.Line, located.Err, cellName(t.data.left, int(located.Line)))
	}
	if err != nil || found.Header < 0 {
		return err
	}
	body := head[found.Header:]
	margin := 0 // A title may start further left than its table.
	for !t.placed() && !slices.ContainsFunc(body, func(r cells.Row) bool { return strings.TrimSpace(r.Cells[margin]) != "" }) {
		margin++
	}
	names := cells.Names(body[0].Cells[margin:len(found.Names)])
	t.titles, t.data.top, t.data.left = found.Titles, int(body[0].Line)+1, t.data.left+margin
	if i := slices.IndexFunc(names, func(name string) bool { return !utf8.ValidString(name) }); i >= 0 {
		return damaged(fmt.Errorf("cell %s is not valid UTF-8", cellName(t.data.left+i, t.data.top-1)))
	}
	t.name(names)
	return nil
}

func (t *table) name(names []string) {
	for _, name := range names {
		t.schema = append(t.schema, rows.Column{Name: name})
	}
	t.data.right = t.data.left + len(names) - 1
}

// below is the area that may hold data.
func (t *table) below() area {
	below := t.asked
	below.top = t.data.top
	return below
}

// survey reads every row, to gather evidence for the types and to find where the table ends.
func (t *table) survey(ctx context.Context, book *workbook, canonical, local *cells.Style) error {
	t.typed, t.texts, t.kinds = canonical.NewSurvey(len(t.schema)), local.NewSurvey(len(t.schema)), make([]kinds, len(t.schema))
	last, total, notes := t.data.top-1, 0, 0
	reader, err := t.scan(ctx, book, t.below(), func(r *row) (bool, error) {
		if t.isTotal(r) {
			if total = r.number; t.TotalRow == skipTotal {
				return true, nil
			}
		}
		switch lone := len(r.cells) == 1 && r.cells[0].kind == text && len(t.schema) > 1; {
		case !lone:
			notes = 0
		case notes == 0 && r.number > last+1 && last >= t.data.top:
			notes = r.number
		}
		last = r.number
		return true, t.addEvidence(r)
	})
	switch open := t.asked.bottom == wholeSheet.bottom; {
	case err != nil:
		return err
	case open && total == last && total > 0 && t.TotalRow == failTotal:
		return fmt.Errorf("row %d looks like a total, not data; set totalRow=skip to leave it out, or totalRow=keep", total)
	case open && notes > 0:
		return fmt.Errorf("row %d looks like a note below the table, not data; give the table's range, as in dataAddress=%s",
			notes, area{max(t.data.top-1, 1), t.data.left, notes - 2, t.data.right})
	}
	t.data.bottom = last
	t.merged = slices.DeleteFunc(reader.merged, func(a area) bool { return !a.overlaps(t.data) })
	slices.SortFunc(t.merged, func(a, b area) int { return a.top - b.top })
	if len(t.merged) > 0 && t.MergedCells == failMerged {
		return fmt.Errorf("the cells %s are merged; set mergedCells=repeat to give each of them the value, or mergedCells=once to leave all but the first NULL", t.merged[0])
	}
	return nil
}

func (t *table) isTotal(r *row) bool {
	if len(r.cells) < 2 || r.cells[0].kind != text || slices.ContainsFunc(r.cells[1:], func(c cell) bool { return c.kind == text }) {
		return false
	}
	// Asking about the label alone spares most rows the copying.
	return cells.Row{Cells: []string{string(r.cells[0].text), "0"}}.IsTotal() && r.spread(t.data.left).IsTotal()
}

func (t *table) addEvidence(r *row) error {
	for _, c := range r.cells {
		field := c.column - t.data.left
		switch {
		case t.isNull(c):
			continue
		case c.kind == text && isBlank(c.text):
			if c.column >= t.data.left && c.column <= t.data.right {
				t.texts.Column(field).Add(c.text, int64(r.number)) // a value, though of no type
			}
			continue
		case c.column < t.data.left || c.column > t.data.right:
			return fmt.Errorf("cell %s holds %s, but is outside the table's columns; name its column, or leave it out with dataAddress=%s:%s",
				cellName(c.column, r.number), rows.Quote(c.text), cellName(t.data.left, max(t.data.top-1, 1)), appendColumnName(nil, t.data.right))
		case c.kind >= failed: // an error only if the column is read
			continue
		case c.kind == text:
			t.texts.Column(field).Add(c.text, int64(r.number))
		default:
			t.typed.Column(field).Add(c.text, int64(r.number))
		}
		t.kinds[field] |= 1 << c.kind
	}
	return nil
}

func isBlank(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c > ' ' })
}

func (t *table) isNull(c cell) bool {
	if c.kind != text && c.kind != broken {
		return false
	}
	return len(c.text) == 0 && t.EmptyAsNull || slices.ContainsFunc(t.NullValue, func(null string) bool { return null == string(c.text) })
}
