package excel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/etl-run/etl/internal/rows"
)

// kind is what a cell holds.
type kind uint8

const (
	text   kind = iota
	code        // a number whose format adds leading zeros
	number      // a whole number, or one that Excel's digits hold
	double      // any other number, such as the result of a division
	boolean
	moment
	duration
	failed // has no value to read; the text says why
	broken // an error value such as #N/A
)

// excelDigits is the number of significant digits that Excel takes and shows.
const excelDigits = 15

// cell is a cell that is not blank. Its text is the canonical spelling of its value.
type cell struct {
	column int
	kind   kind
	text   []byte
}

type row struct {
	number int
	cells  []cell // from left to right
	nulls  bool   // written as a row of NULLs, so not a gap
}

type span struct{ start, end int64 }

// sheetReader streams a sheet's rows. Excelize's own iterator does not tell a
// cell's type or format, drops empty strings and ends quietly at damaged XML.
type sheetReader struct {
	*scanner
	io.Closer
	strings stringTable
	formats []format
	epoch   int64

	row          row
	buffer, raw  []byte
	merged       []area
	dimension    span // of the tag that states the sheet's size
	dataEnd      int64
	dataPrefixed bool
}

func (w *workbook) openSheet(s sheet) (r *sheetReader, err error) {
	r = &sheetReader{epoch: w.epoch()}
	if r.formats, err = w.readFormats(); err != nil {
		return nil, err
	}
	if r.strings, err = w.readStrings(); err != nil {
		return nil, err
	}
	content, err := w.open(s.part, maxSheet)
	r.scanner, r.Closer = newScanner(content), content
	return r, err
}

// each visits the rows that are not empty, until visit returns false. A row is
// valid during its visit only. Merged is complete once all have been visited.
func (r *sheetReader) each(ctx context.Context, visit func(*row) (more bool, err error)) error {
	for r.within("worksheet") {
		switch {
		case r.is("dimension"):
			r.dimension.start = r.start
			if !r.closes {
				r.next(nil)
			}
			r.dimension.end = r.end
		case r.is("mergeCell"):
			if merged, ok := parseArea(r.find("ref")); ok && len(r.merged) < 4*wholeSheet.bottom {
				r.merged = append(r.merged, merged)
			}
		case r.is("sheetData"):
			for open := !r.closes; open && r.within("sheetData"); {
				if err := r.readRow(); err != nil {
					return err
				}
				if err := context.Cause(ctx); err != nil {
					return err
				}
				if len(r.row.cells) > 0 || r.row.nulls {
					if more, err := visit(&r.row); !more || err != nil {
						return err
					}
				}
			}
			r.dataEnd, r.dataPrefixed = r.start, r.prefixed
		}
	}
	return r.finish()
}

func (r *sheetReader) readRow() error {
	previous := r.row.number
	r.row, r.buffer = row{number: previous + 1, cells: r.row.cells[:0]}, r.buffer[:0]
	if stated := r.find("r"); stated != nil {
		r.row.number, _ = wholeNumber(stated)
	}
	if !r.is("row") || r.row.number <= previous || r.row.number > wholeSheet.bottom {
		return damaged(fmt.Errorf("what follows row %d is not a later row within Excel's %d", previous, wholeSheet.bottom))
	}
	column := -1
	for open := !r.closes; open && r.within("row"); {
		if r.is("row") {
			return damaged(fmt.Errorf("row %d has no end", r.row.number))
		}
		if !r.is("c") {
			continue
		}
		c := r.readCell(column + 1)
		if c.column <= column || c.column > wholeSheet.right || len(r.buffer) > maxDescription {
			return damaged(fmt.Errorf("the cells of row %d are out of order or past Excel's limits", r.row.number))
		}
		if column = c.column; c.text != nil {
			r.row.cells = append(r.row.cells, c)
		}
	}
	return r.err
}

// readCell returns a cell with nil for its text if it is blank.
func (r *sheetReader) readCell(column int) cell {
	var f format
	stored := byte('n')
	for name, value := r.attribute(); name != nil; name, value = r.attribute() {
		switch string(name) {
		case "r":
			column, _ = cutColumn(value)
		case "s":
			if style, _ := wholeNumber(value); style < len(r.formats) {
				f = r.formats[style]
			}
		case "t":
			if string(value) == "str" {
				stored = 'f'
			} else if len(value) > 0 {
				stored = value[0]
			}
		}
	}
	var formula, hasValue bool
	r.raw = r.raw[:0]
	for open := !r.closes; open && r.within("c"); {
		switch string(r.name) {
		case "f":
			formula = true
		case "v":
			r.raw, hasValue = r.appendText(r.raw[:0]), true
		case "is":
			r.raw, stored = r.appendString(r.raw[:0], "is"), 'i'
		case "c":
			r.err = damaged(fmt.Errorf("cell %s has no end", cellName(column, r.row.number)))
		}
	}
	switch {
	case len(r.raw) > 0 || stored == 'i' && !formula || stored == 'f' && hasValue && !formula:
	case formula && (stored != 'f' || !hasValue):
		return cell{column, failed, []byte("its formula has no stored result; open the workbook in Excel or LibreOffice and save it")}
	default: // A formula that gives "" is how a sheet leaves a cell blank.
		r.row.nulls = r.row.nulls || f.nullRow
		return cell{column: column}
	}
	k, value, err := r.interpret(stored, f)
	if err != nil {
		return cell{column, failed, []byte(err.Error())}
	}
	if value == nil {
		value = []byte{}
	}
	return cell{column, k, value}
}

// interpret spells the value in r.raw, given the first letter of its type, or f for a formula's text.
func (r *sheetReader) interpret(stored byte, f format) (k kind, value []byte, err error) {
	start := len(r.buffer)
	switch raw := bytes.TrimSpace(r.raw); stored {
	case 's':
		i, ok := wholeNumber(raw)
		if !ok || i+1 >= len(r.strings.ends) {
			return failed, nil, damaged(errors.New("the cell's text is missing"))
		}
		return text, r.strings.text[r.strings.ends[i]:r.strings.ends[i+1]], nil
	case 'i':
		r.buffer = append(r.buffer, r.raw...)
	case 'f':
		r.buffer = decodeEscapes(append(r.buffer, r.raw...), start)
	case 'b':
		k, r.buffer = boolean, strconv.AppendBool(r.buffer, string(raw) == "1" || bytes.EqualFold(raw, []byte("true")))
	case 'e':
		k, r.buffer = broken, append(r.buffer, raw...)
	case 'd':
		if raw = bytes.TrimSuffix(raw, []byte("Z")); f.date && !f.clock {
			raw = bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte(".000")), []byte("T00:00:00"))
		}
		k, r.buffer = moment, append(r.buffer, raw...)
	default:
		r.buffer, k, err = appendNumber(r.buffer, raw, f, r.epoch)
	}
	return k, r.buffer[start:], err
}

func appendNumber(dst, raw []byte, f format, epoch int64) ([]byte, kind, error) {
	whole := isWhole(raw)
	if whole && f == (format{}) {
		return append(dst, raw...), number, nil
	}
	v, err := strconv.ParseFloat(string(raw), 64)
	switch {
	case err != nil || math.IsNaN(v) || math.IsInf(v, 0):
		return dst, failed, damaged(fmt.Errorf("%s is stored as a number", rows.Quote(raw)))
	case f.date || f.clock || f.elapsed:
		return appendMoment(dst, v, f, epoch)
	case f.digits != "" && v >= 0 && v == math.Trunc(v):
		if !whole {
			raw = strconv.AppendFloat(raw[:0], v, 'f', 0, 64)
		}
		return appendCode(dst, raw, f.digits), code, nil
	case v == 0:
		return append(dst, '0'), number, nil
	case math.Abs(v) < 1e-15 || math.Abs(v) >= 1e18:
		return strconv.AppendFloat(dst, v, 'e', -1, 64), double, nil
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, v, 'f', -1, 64); significant(dst[start:]) > excelDigits {
		return dst, double, nil
	}
	return dst, number, nil
}

// isWhole reports whether raw is canonical and no longer than a 64-bit integer.
func isWhole(raw []byte) bool {
	digits := bytes.TrimPrefix(raw, []byte("-"))
	for _, c := range digits {
		if c-'0' > 9 {
			return false
		}
	}
	return len(digits) > 0 && len(digits) <= 20 && (digits[0] != '0' || len(raw) == 1)
}

// significant counts the digits of a plain number from the first to the last that is not zero.
func significant(number []byte) int {
	digits := bytes.Trim(number, "-0.")
	return len(digits) - bytes.Count(digits, []byte("."))
}
