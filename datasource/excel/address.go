package excel

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// area is a rectangle of cells. Rows count from 1 and columns from 0; both ends are inside.
type area struct{ top, left, bottom, right int }

var wholeSheet = area{top: 1, bottom: excelize.TotalRows, right: excelize.MaxColumns - 1}

func (a area) overlaps(b area) bool {
	return a.top <= b.bottom && b.top <= a.bottom && a.left <= b.right && b.left <= a.right
}

func (a area) String() string { return cellName(a.left, a.top) + ":" + cellName(a.right, a.bottom) }

func appendColumnName(dst []byte, column int) []byte {
	if column >= 26 {
		dst = appendColumnName(dst, column/26-1)
	}
	return append(dst, byte('A'+column%26))
}

func cellName(column, row int) string {
	return string(appendColumnName(nil, column)) + strconv.Itoa(row)
}

// wholeNumber reads up to nine digits.
func wholeNumber(digits []byte) (n int, ok bool) {
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + int(c-'0')
	}
	return n, len(digits) > 0 && len(digits) <= 9
}

// cutColumn reads the letters of a name such as B2. Without any, the column is -1.
func cutColumn(name []byte) (column int, rest []byte) {
	for i := 0; i < 3 && len(name) > 0 && name[0]|0x20-'a' < 26; i++ {
		column, name = column*26+int(name[0]|0x20-'a')+1, name[1:]
	}
	return column - 1, name
}

// parseArea reads B2:F9, or B2, B2:F and B:F, which are open towards the end.
func parseArea(text []byte) (a area, ok bool) {
	corner := func(name []byte, column, row *int) bool {
		var digits []byte
		valid := true
		if *column, digits = cutColumn(name); len(digits) > 0 {
			*row, valid = wholeNumber(digits)
		}
		return valid && *column >= 0 && *column <= wholeSheet.right && *row >= 1 && *row <= wholeSheet.bottom
	}
	a = wholeSheet
	from, to, closed := bytes.Cut(bytes.ReplaceAll(text, []byte("$"), nil), []byte(":"))
	named := closed || bytes.ContainsAny(from, "0123456789")
	ok = named && corner(from, &a.left, &a.top) && (!closed || corner(to, &a.right, &a.bottom))
	return a, ok && a.top <= a.bottom && a.left <= a.right
}

// address is the key dataAddress.
type address struct {
	sheet string
	area  area // zero if the key is not set
}

func (a *address) UnmarshalText(text []byte) error {
	bang := bytes.LastIndexByte(text, '!')
	a.sheet = string(text[:max(bang, 0)])
	if n := len(a.sheet); n > 2 && a.sheet[0] == '\'' && a.sheet[n-1] == '\'' {
		a.sheet = strings.ReplaceAll(a.sheet[1:n-1], "''", "'")
	}
	var ok bool
	if a.area, ok = parseArea(text[bang+1:]); !ok {
		return fmt.Errorf("%q is no cell or range; write it as A1, 'My sheet'!B2:F9 or 0!A1, or name only a sheet with the key sheet", text)
	}
	return nil
}
