package csv

import (
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/etl-run/etl/datasource/cells"
)

// The values of the key emptyRows.
const (
	judgeEmpty = "auto"
	keepEmpty  = "keep"
	skipEmpty  = "skip"
)

// emptyRows counts the rows of bare separators whose fate no key has decided.
type emptyRows struct{ kept, skipped int64 }

func (e emptyRows) report(log *slog.Logger, file string) {
	if e.kept > 0 {
		log.Warn("rows of bare separators are read as NULLs; set emptyRows=skip if they are a spreadsheet's empty rows, or emptyRows=keep if not", "file", file, "rows", e.kept)
	}
	if e.skipped > 0 {
		log.Warn("rows of bare separators are skipped as a spreadsheet's empty rows; set emptyRows=keep if they are rows of NULLs, or emptyRows=skip if not", "file", file, "rows", e.skipped)
	}
}

// keepsEmpty decides about the record just read, which has the table's fields, all blank.
//
// Databases and this program write a row of NULLs so, and end it in LF. Excel
// writes an empty row so, and ends it in CRLF. Either needs the rest of the file to agree.
func (r *records) keepsEmpty(first int, line int64) (bool, error) {
	t := r.table
	if t.emptyRows != judgeEmpty {
		return t.emptyRows == keepEmpty, nil
	}
	size := r.pos - int(r.starts[first])
	likeDatabase := r.data[r.pos-1] == '\n' && size == (t.fields-1)*len(t.sep)+1
	switch {
	case likeDatabase && !t.framed:
		r.empty.kept++
		return true, nil
	case !likeDatabase && (t.framed || t.sep == ";" || t.hasByteOrderMark()):
		r.empty.skipped++
		return false, nil
	}
	return false, &cells.Error{Line: line, Err: errors.New("the row has nothing but separators; set emptyRows=skip if such rows are a spreadsheet's empty ones, or emptyRows=keep if they are rows of NULLs")}
}

// isFramed reports whether a table has empty cells above or beside it, as only a sheet does.
func isFramed(above []cells.Row, header cells.Row, named int) bool {
	return len(header.Cells) > named || slices.ContainsFunc(above, func(r cells.Row) bool {
		return len(r.Cells) > 1 && r.Cells[len(r.Cells)-1] == ""
	})
}

func (t *table) startsWithMark() bool {
	content, err := t.file.Open()
	if err != nil {
		return false
	}
	defer content.Close()
	var start [3]byte
	_, _ = io.ReadFull(content, start[:]) // Reading the rows reports a failure.
	return string(start[:]) == "\ufeff" || string(start[:2]) == "\xff\xfe"
}
