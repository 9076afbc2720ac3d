package csv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

const (
	headBytes  = 64 << 10
	maxColumns = 20_000
)

// head is the start of a file, from which its layout is learnt.
type head struct {
	in     io.Reader
	data   []byte
	offset int64 // of data
	line   int64 // of data
	ended  bool
}

func (h *head) grow(size int) (err error) {
	if h.data, err = readMore(h.in, h.data, size); rows.Ended(err) {
		h.ended = true
	} else if err != nil {
		return &cells.Error{Line: h.line + int64(bytes.Count(h.data, []byte{'\n'})), Err: err}
	}
	return nil
}

// canGrow reports whether there is more to read, and room for it.
func (h *head) canGrow() bool { return !h.ended && len(h.data) <= maxRecordBytes }

// findNewline returns what ends the first line outside quotes. Only old Macs write CR.
func (h *head) findNewline(quote byte) (byte, error) {
	quoted := false
	for i := 0; i < len(h.data); i++ {
		if i == len(h.data)-1 && h.canGrow() {
			if err := h.grow(max(len(h.data), headBytes)); err != nil {
				return 0, err
			}
		}
		switch c := h.data[i]; {
		case c == quote:
			quoted = !quoted && (i == 0 || !isAlphanumeric(h.data[i-1]))
		case quoted:
		case c == '\n':
			return c, nil
		case c == '\r' && (i+1 == len(h.data) || h.data[i+1] != '\r' && h.data[i+1] != '\n'):
			return c, nil
		}
	}
	return '\n', nil
}

func isAlphanumeric(c byte) bool { return c-'0' < 10 || c|0x20-'a' < 26 }

func (h *head) skipLines(count int, newline byte) error {
	for count > 0 && (len(h.data) > 0 || !h.ended) {
		size := bytes.IndexByte(h.data, newline) + 1
		if size > 0 {
			count--
			h.line++
		} else {
			size = len(h.data)
		}
		if h.data, h.offset = h.data[size:], h.offset+int64(size); len(h.data) < headBytes/2 && !h.ended {
			if err := h.grow(headBytes); err != nil {
				return err
			}
		}
	}
	return nil
}

// separatorLine returns the separator of the line "sep=;" that Excel understands, if the data starts with one.
func (h *head) separatorLine(newline byte) string {
	line, _, _ := bytes.Cut(h.data, []byte{newline})
	if line = bytes.TrimRight(line, "\r"); len(line) == len("sep=;") && bytes.EqualFold(line[:4], []byte("sep=")) && line[4] < 0x80 && line[4] != '"' && !isAlphanumeric(line[4]) {
		return string(line[4:])
	}
	return ""
}

// sample is the first rows of a file as one dialect reads them.
type sample struct {
	dialect
	rows   []cells.Row
	padded []bool // for each row: a space follows every separator
	// offsets and lines are where each row starts, and then where the next would.
	offsets, lines []int64
	err            error // ended the rows

	table    cells.Table
	tableErr error
}

// read tokenizes the first rows, reading on until it has a few that are not blank.
func (h *head) read(d dialect) (*sample, error) {
	const few = 3
	for {
		s, filled := &sample{dialect: d}, 0
		t := tokenizer{dialect: d}
		end := len(h.data)
		if h.canGrow() {
			end = bytes.LastIndexByte(h.data, d.newline) + 1
		}
		t.reset(h.data[:end], h.line, h.ended)
		for {
			s.offsets, s.lines = append(s.offsets, h.offset+int64(t.pos)), append(s.lines, t.line)
			if t.pos == end || len(s.rows) >= cells.HeadRows && filled >= few || len(s.rows) >= headBytes {
				break
			}
			row := cells.Row{Line: t.line}
			t.starts = t.starts[:0]
			if s.err = t.record(); s.err != nil {
				break
			}
			count := len(t.starts) - 1
			if count > maxColumns {
				s.err = &syntaxError{row.Line, maxColumns, fmt.Sprintf("the row has %d fields, and the limit is %d", count, maxColumns)}
				break
			}
			if row.Cells = t.texts(0, count); !row.Blank() {
				filled++
			}
			padded := count > 1
			for i := 1; i < count; i++ {
				padded = padded && (bytes.HasPrefix(t.raw(i), []byte(" ")) || i > 1 && len(t.raw(i)) == 0)
			}
			s.rows, s.padded = append(s.rows, row), append(s.padded, padded)
		}
		if errors.Is(s.err, errUnfinished) {
			s.err = nil
		}
		if filled >= few || s.err != nil || !h.canGrow() || len(s.rows) >= headBytes {
			return s, nil //nolint:nilerr // It matters only if this dialect is chosen and the header is not in the rows.
		}
		if err := h.grow(max(len(h.data), headBytes)); err != nil {
			return nil, err
		}
	}
}

// body returns the rows that are not blank, from the header on.
func (s *sample) body() []cells.Row {
	return slices.DeleteFunc(slices.Clone(s.rows[max(s.table.Header, 0):]), cells.Row.Blank)
}

// width is the number of fields in the header, or without one in the first row.
func (s *sample) width() int {
	if body := s.body(); len(body) > 0 {
		return len(body[0].Cells)
	}
	return 0
}

// commonWidth returns the number of fields that all these rows have, or 0.
func commonWidth(body []cells.Row) int {
	if len(body) == 0 || slices.ContainsFunc(body, func(r cells.Row) bool { return len(r.Cells) != len(body[0].Cells) }) {
		return 0
	}
	return len(body[0].Cells)
}

// choose returns the sample whose separator makes a table of the rows. The
// first is the usual one. Any other has to split the header, not just values.
func choose(samples []*sample) (*sample, error) {
	var fitting []*sample
	for _, s := range samples {
		if s.err != nil || commonWidth(s.body()) < 2 {
			continue
		}
		// Beside another separator, a bar divides a list inside a value, and
		// one that leaves quotes in the header was itself inside them.
		inValue := s.sep == "|" || strings.IndexByte(strings.Join(s.body()[0].Cells, ""), s.quote) >= 0
		if len(fitting) == 0 || !inValue {
			fitting = append(fitting, s)
		}
	}
	switch {
	case len(fitting) == 1 || len(fitting) > 1 && samples[0].sep == "\t":
		return fitting[0], nil
	case len(fitting) > 1:
		a, b := fitting[0], fitting[1]
		return nil, &cells.Error{Line: a.body()[0].Line, Err: fmt.Errorf("both %q and %q could be the separator; set sep=%s or sep=%s",
			a.sep, b.sep, showSeparator(a.sep), showSeparator(b.sep))}
	}
	widest := slices.MaxFunc(samples, func(a, b *sample) int { return cmp.Compare(a.width(), b.width()) })
	if widest.width() > 1 {
		return widest, nil
	}
	// One column, unless a table has only a title in the way.
	for _, s := range samples[1:] {
		body := s.body()
		at := slices.IndexFunc(body, func(r cells.Row) bool { return len(r.Cells) > 1 })
		if below := len(body) - at; at > 0 && below > max(at, 2) && commonWidth(body[at:]) > 1 {
			return nil, &cells.Error{Line: body[at].Line, Err: fmt.Errorf("every row from here on holds %q, but the first does not: set skipRows=%d if that is a title, or sep=%s if the file has one column",
				s.sep, body[at].Line-1, showSeparator(samples[0].sep))}
		}
	}
	return samples[0], nil
}

// candidates lists the separators worth trying, the usual one first.
func (h *head) candidates(usual string) []string {
	list := []string{usual}
	for _, sep := range strings.Split(separators, "") {
		if sep != usual && bytes.Contains(h.data, []byte(sep)) {
			list = append(list, sep)
		}
	}
	return list
}
