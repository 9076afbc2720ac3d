package csv

import (
	"errors"
	"io"
	"slices"

	"github.com/etl-run/etl/datasource/cells"
)

// The values of the key emptyRows.
const (
	judgeEmpty = "auto"
	keepEmpty  = "keep"
	skipEmpty  = "skip"
)

// keepsEmpty decides about the record just read, which has the table's fields, all blank.
//
// A spreadsheet writes an empty row so, and a database a row of NULLs. Only a
// sheet has a frame. Databases and this program can write semicolons and a byte
// order mark too, but then end the row in LF.
func (r *records) keepsEmpty(first int, line int64) (bool, error) {
	t := r.table
	if t.emptyRows != judgeEmpty {
		return t.emptyRows == keepEmpty, nil
	}
	size := r.pos - int(r.starts[first])
	likeDatabase := r.data[r.pos-1] == '\n' && size == (t.fields-1)*len(t.sep)+1
	if t.framed || !likeDatabase && (t.sep == ";" || t.hasByteOrderMark()) {
		r.skipped++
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
