// Package table lays out text in columns for a terminal.
package table

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// maxPadding keeps one long value from widening its column in every row. The value itself is never cut.
const maxPadding = 60

// Table is header rows, a rule, and body rows, all of one length.
type Table struct {
	Header, Body [][]string
	// Right says which columns are aligned to the right. It may be nil.
	Right []bool
}

// Write prints the table. Control characters are shown as escapes, so that data cannot steer the terminal.
func (t Table) Write(to io.Writer) error {
	widths := make([]int, len(t.Header[0]))
	for _, part := range [][][]string{t.Header, t.Body} {
		for _, row := range part {
			for i, cell := range row {
				widths[i] = max(widths[i], min(runewidth.StringWidth(Printable(cell)), maxPadding))
			}
		}
	}
	rule := make([]string, len(widths))
	for i, width := range widths {
		rule[i] = strings.Repeat("-", width)
	}
	out := bufio.NewWriter(to)
	for _, part := range [][][]string{t.Header, {rule}, t.Body} {
		for _, row := range part {
			_, _ = out.WriteString(t.line(row, widths)) // Flush reports the error.
		}
	}
	return out.Flush()
}

func (t Table) line(row []string, widths []int) string {
	cells := make([]string, len(row))
	for i, cell := range row {
		if t.Right != nil && t.Right[i] {
			cells[i] = runewidth.FillLeft(Printable(cell), widths[i])
		} else {
			cells[i] = runewidth.FillRight(Printable(cell), widths[i])
		}
	}
	return strings.TrimRight(strings.Join(cells, "  "), " ") + "\n"
}

// Printable writes the control characters of text as escapes such as \n.
func Printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
