package cells

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// HeadRows is the number of rows that FindTable wants to see, if there are that many.
const HeadRows = 100

// maxTitleRows is the most rows with text that are skipped above a header.
const maxTitleRows = 20

// Row is one of a table's first rows. An empty line has no cells.
type Row struct {
	Line  int64
	Cells []string
}

// Blank reports whether the row has no value.
func (r Row) Blank() bool { return r.width() == 0 }

// width counts the cells up to the last with a value.
func (r Row) width() int {
	width := len(r.Cells)
	for width > 0 && isBlank(r.Cells[width-1]) {
		width--
	}
	return width
}

func (r Row) filled() int {
	count := 0
	for _, cell := range r.Cells {
		if !isBlank(cell) {
			count++
		}
	}
	return count
}

// IsTotal reports whether the row is a word such as Total and then only numbers.
func (r Row) IsTotal() bool {
	if r.filled() < 2 {
		return false
	}
	switch strings.ToLower(strings.Trim(r.Cells[0], " :")) {
	case "total", "totals", "grand total", "sum", "summe", "gesamt":
		return !slices.ContainsFunc(r.Cells[1:], func(cell string) bool { return !isBlank(cell) && !isValue(cell) })
	}
	return false
}

func (r Row) isComment() bool {
	return len(r.Cells) > 0 && strings.HasPrefix(r.Cells[0], "#") && len(r.Cells[0]) > 1
}

// Table says where a table starts and what its columns are called.
type Table struct {
	// Header is the index of the header among the rows given, or -1 if they are all blank.
	Header int
	// Names leaves out columns at the end that have no name and, so far, no
	// value. The reader has to refuse a value that it later finds in one.
	Names []string
	// Titles are the rows with text above the header, for the reader to log.
	Titles []Row
}

// FindTable finds the header among the first rows of a file. It skips a row
// only if that cannot be data, and fails with an *Error if the header is in
// doubt. With skipTitles false, the header is the first row that is not blank.
func FindTable(head []Row, skipTitles bool) (Table, error) {
	filled := slices.DeleteFunc(slices.Clone(head), Row.Blank)
	if len(filled) == 0 {
		return Table{Header: -1}, nil
	}
	titles := 0
	if skipTitles {
		titles = countTitles(filled)
		if err := checkHeader(filled[titles:]); err != nil {
			return Table{}, err
		}
	}
	header, width := filled[titles], 0
	for _, row := range filled[titles:] {
		width = max(width, min(row.width(), len(header.Cells)))
	}
	return Table{
		Header: slices.IndexFunc(head, func(r Row) bool { return r.Line == header.Line }),
		Names:  Names(header.Cells[:width]),
		Titles: filled[:titles],
	}, nil
}

// countTitles counts the rows of a single cell, or comments, that stand above a
// row of names. Since a column of text looks the same, something more has to
// set them apart: a gap, a # or typed values below the names.
func countTitles(filled []Row) int {
	at := slices.IndexFunc(filled, func(r Row) bool {
		return r.filled() > 1 && (!r.isComment() || r.width() >= filled[len(filled)-1].width())
	})
	if at <= 0 || at > maxTitleRows || at == len(filled)-1 || !isNames(filled[at]) {
		return 0
	}
	above := filled[at-1]
	if above.isComment() || above.Line+1 < filled[at].Line || headsValues(filled[at:]) {
		return at
	}
	return 0
}

// checkHeader refuses a first row that is probably only a part of the header.
func checkHeader(filled []Row) error {
	header := filled[0]
	for i := 1; i < min(len(filled), maxTitleRows); i++ {
		row := filled[i]
		if row.filled() <= header.filled() {
			continue
		}
		gap := filled[i-1].Line+1 < row.Line
		lone := i == 1 && header.filled() == 1 && !isBlank(header.Cells[0])
		if row.width() <= len(header.Cells) && isNames(row) && (lone || gap || headsValues(filled[i:])) {
			return &Error{header.Line, fmt.Errorf("this row leaves columns without a name, and line %d looks like the header: "+
				"skip the rows above that, or name every column", row.Line)}
		}
		break
	}
	if len(filled) > 2 && isUnits(filled[1]) && headsValues(filled[1:]) {
		return &Error{filled[1].Line, errors.New("this row looks like units or a second header, not data: " +
			"remove it, or skip both rows and name the columns in the job")}
	}
	return nil
}

// isUnits reports whether the row holds nothing but units of measure.
func isUnits(row Row) bool {
	return row.filled() < len(row.Cells) && !slices.ContainsFunc(row.Cells, func(cell string) bool {
		return !isBlank(cell) && !isUnit(strings.Trim(cell, " ()[]"))
	})
}

var units = strings.Fields("- % ° °c °f kg g mg t lb km m cm mm ms s min h l ml hz v w kw kwh mb gb pcs usd eur gbp jpy cny $ € £ ¥")

func isUnit(text string) bool { return slices.Contains(units, strings.ToLower(text)) }

// isNames reports whether every cell could name a column, as text and years can.
func isNames(row Row) bool {
	return !slices.ContainsFunc(row.Cells, func(cell string) bool {
		year, _ := strconv.Atoi(strings.TrimSpace(cell))
		return isValue(cell) && (year < 1900 || year > 2100)
	}) && slices.ContainsFunc(row.Cells, func(cell string) bool { return !isBlank(cell) && !isValue(cell) })
}

// headsValues reports whether some text in the first row has only typed values below it.
func headsValues(table []Row) bool {
	for column, name := range table[0].Cells {
		values, texts := 0, 0
		for _, row := range table[1:] {
			switch {
			case column >= len(row.Cells) || isBlank(row.Cells[column]):
			case isValue(row.Cells[column]):
				values++
			default:
				texts++
			}
		}
		if !isBlank(name) && !isValue(name) && values > 0 && texts == 0 {
			return true
		}
	}
	return false
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// isValue reports whether the cell is digits, a number, a date, a time or a boolean.
func isValue(cell string) bool {
	text := trim([]byte(cell))
	e := Evidence{style: &Style{}, possible: anyClass}
	e.Add(text, 0)
	return e.possible&e.likely != 0 || len(text) > 0 && countDigits(text) == len(text)
}

// Names makes column names of a header's cells. They are trimmed, an empty one
// is named by its position (_c0, _c1…), and a repeated one is numbered: id, id_2.
// Names that differ only in letter case count as repeated, as they do in SQL.
func Names(header []string) []string {
	names := make([]string, len(header))
	written := make(map[string]bool, len(header))
	for i, cell := range header {
		if names[i] = strings.TrimSpace(cell); names[i] == "" {
			names[i] = "_c" + strconv.Itoa(i)
		}
		written[strings.ToLower(names[i])] = true
	}
	uses := make(map[string]int, len(header))
	for i, name := range names {
		key := strings.ToLower(name)
		for uses[key]++; uses[key] > 1; uses[key]++ {
			if suffix := "_" + strconv.Itoa(uses[key]); !written[key+suffix] {
				names[i] += suffix
				break
			}
		}
	}
	return names
}
