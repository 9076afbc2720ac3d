package excel

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/xuri/excelize/v2"

	"github.com/etl-run/etl/internal/rows"
)

// numberFormat returns the format for a column's typed cells, or "" for General.
func numberFormat(t rows.Type) string {
	switch k := t.Kind; {
	case k == rows.Date:
		return "yyyy-mm-dd"
	case k == rows.Time:
		return "hh:mm:ss"
	case k == rows.Timestamp || k == rows.TimestampNS || k == rows.TimestampTZ:
		return "yyyy-mm-dd hh:mm:ss"
	case k == rows.Decimal && t.Scale > 0 && t.Scale <= excelDigits:
		return "0." + strings.Repeat("0", t.Scale)
	case k.IsInteger() || k == rows.Decimal && t.Scale == 0:
		return "0" // General shows twelve digits as 1.23457E+11.
	default:
		return ""
	}
}

// styles are the numbers of the cell styles that a workbook has for the encoder.
type styles struct {
	header, text, nullRow int
	columns               []int
}

// encoder writes the XML of rows.
type encoder struct {
	schema rows.Schema
	styles styles
	zone   *time.Location
	epoch  int64
	left   int
	// namespace is an attribute for each row, where the sheet's is not the default one.
	namespace string

	row           int // the last one written
	out, scratch  []byte
	rowNumber     []byte
	columnOpeners [][]byte
}

func (e *encoder) openRow() error {
	if e.row++; e.row > wholeSheet.bottom {
		return fmt.Errorf("a sheet holds %d rows, and there are more; write fewer, or use partitionBy, CSV or Parquet", wholeSheet.bottom)
	}
	e.rowNumber = strconv.AppendInt(e.rowNumber[:0], int64(e.row), 10)
	e.out = append(append(append(append(append(e.out, `<row r="`...), e.rowNumber...), '"'), e.namespace...), '>')
	return nil
}

func (e *encoder) openCell(field, style int) {
	e.out = append(append(append(e.out, e.columnOpeners[field]...), e.rowNumber...), `" s="`...)
	e.out = append(strconv.AppendInt(e.out, int64(style), 10), '"')
}

// addText writes a string, which Excel never takes for a formula or a number.
func (e *encoder) addText(field, style int, text []byte) error {
	if len(text) > excelize.TotalCellChars {
		if length := len(utf16.Encode(bytes.Runes(text))); length > excelize.TotalCellChars {
			return fmt.Errorf("%s has %d characters, and a cell holds %d; shorten it in SQL, or use another format", rows.Quote(text), length, excelize.TotalCellChars)
		}
	}
	e.openCell(field, style)
	e.out = append(appendEscaped(append(e.out, ` t="inlineStr"><is><t xml:space="preserve">`...), text), `</t></is></c>`...)
	return nil
}

func (e *encoder) encode(ctx context.Context, w io.Writer, in rows.Stream, header bool) error {
	if e.left+len(e.schema) > excelize.MaxColumns {
		return fmt.Errorf("a sheet holds %d columns, and the result has %d", excelize.MaxColumns, len(e.schema))
	}
	for field := range e.schema {
		e.columnOpeners = append(e.columnOpeners, appendColumnName([]byte(`<c r="`), e.left+field))
	}
	if header {
		if err := e.addHeader(); err != nil {
			return err
		}
	}
	before := e.row
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return err
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := e.addBatch(batch, before); err != nil {
			return err
		}
		if _, err := w.Write(e.out); err != nil {
			return err
		}
		e.out = e.out[:0]
	}
	_, err := w.Write(e.out)
	return err
}

func (e *encoder) addHeader() error {
	if err := e.openRow(); err != nil {
		return err
	}
	for field, column := range e.schema {
		if err := e.addText(field, e.styles.header, []byte(column.Name)); err != nil {
			return err
		}
	}
	e.out = append(e.out, "</row>"...)
	return nil
}

func (e *encoder) addBatch(batch arrow.RecordBatch, before int) error {
	formats, typed := make([]rows.Formatter, len(e.schema)), make([]typedValue, len(e.schema))
	for field, column := range e.schema {
		formats[field] = rows.NewFormatter(column.Type, batch.Column(field), e.zone)
		typed[field] = e.typed(column.Type, batch.Column(field), formats[field])
	}
	for row := range int(batch.NumRows()) {
		if err := e.openRow(); err != nil {
			return err
		}
		start := len(e.out)
		for field, values := range batch.Columns() {
			if values.IsNull(row) {
				continue
			}
			var ok bool
			if e.scratch, ok = typed[field](e.scratch[:0], row); ok {
				if e.openCell(field, e.styles.columns[field]); e.schema[field].Type.Kind == rows.Bool {
					e.out = append(e.out, ` t="b"`...)
				}
				e.out = append(append(append(e.out, "><v>"...), e.scratch...), "</v></c>"...)
				continue
			}
			e.scratch = formats[field](e.scratch[:0], row)
			if err := e.addText(field, e.styles.text, e.scratch); err != nil {
				return &rows.ValueError{Row: int64(e.row - before), Column: e.schema[field].Name, Err: err}
			}
		}
		if len(e.out) == start {
			e.openCell(0, e.styles.nullRow)
			e.out = append(e.out, "/>"...)
		}
		e.out = append(e.out, "</row>"...)
	}
	return nil
}

// typedValue appends what a typed cell stores for a value, if such a cell keeps it exactly.
type typedValue func(dst []byte, row int) (_ []byte, exact bool)

func (e *encoder) typed(t rows.Type, values arrow.Array, format rows.Formatter) typedValue {
	switch k := t.Kind; {
	case k == rows.Bool:
		bools := values.(*array.Boolean)
		return func(dst []byte, row int) ([]byte, bool) {
			if bools.Value(row) {
				return append(dst, '1'), true
			}
			return append(dst, '0'), true
		}
	case k.IsNumber():
		isFloat := k == rows.Float32 || k == rows.Float64 // A cell is a double, though it shows 15 digits.
		return func(dst []byte, row int) ([]byte, bool) {
			dst = format(dst, row)
			if dst[len(dst)-1] > '9' || string(dst) == "-0" { // NaN, an infinity, or a zero that would lose its sign
				return dst, false
			}
			if isFloat && bytes.IndexByte(dst, 'e') >= 0 {
				v, _ := strconv.ParseFloat(string(dst), 64)
				return dst, math.Abs(v) >= 0x1p-1022
			}
			whole, _, _ := bytes.Cut(bytes.TrimPrefix(dst, []byte("-")), []byte("."))
			return dst, isFloat || significant(dst) <= excelDigits && len(whole) <= excelDigits && len(dst) < 300
		}
	case k == rows.Date:
		days := rows.Fixed[int32](values)
		return func(dst []byte, row int) ([]byte, bool) {
			return strconv.AppendInt(dst, int64(days[row])-e.epoch, 10), e.holdsDay(int64(days[row]))
		}
	case k == rows.Time:
		micros := rows.Fixed[int64](values)
		return func(dst []byte, row int) ([]byte, bool) {
			return appendSerial(dst, micros[row]), micros[row]%1000 == 0 && micros[row] < rows.MicrosPerDay
		}
	case k == rows.Timestamp || k == rows.TimestampNS || k == rows.TimestampTZ:
		return e.timestamps(k, rows.Fixed[int64](values))
	default:
		return func(dst []byte, _ int) ([]byte, bool) { return dst, false }
	}
}

func (e *encoder) timestamps(k rows.Kind, stamps []int64) typedValue {
	return func(dst []byte, row int) ([]byte, bool) {
		micros, exact := stamps[row], true
		if k == rows.TimestampNS {
			micros, exact = micros/1000, micros%1000 == 0
		}
		if !exact || micros%1000 != 0 {
			return dst, false
		}
		if k == rows.TimestampTZ {
			micros, exact = wallClock(time.UnixMicro(micros).In(e.zone))
		}
		since := micros - e.epoch*rows.MicrosPerDay
		return appendSerial(dst, since), exact && since >= 0 && e.holdsDay(since/rows.MicrosPerDay+e.epoch)
	}
}

// wallClock returns what the clock shows at t, and whether it shows that only once.
func wallClock(t time.Time) (micros int64, unique bool) {
	_, offset := t.Zone()
	unique = true
	for _, near := range [...]time.Duration{-24 * time.Hour, 24 * time.Hour} {
		if _, other := t.Add(near).Zone(); other != offset {
			_, there := t.Add(time.Duration(offset-other) * time.Second).Zone()
			unique = unique && there != other
		}
	}
	return t.UnixMicro() + int64(offset)*1e6, unique
}

func (e *encoder) holdsDay(day int64) bool {
	return day >= e.epoch && day > epoch1900+falseLeapDay && day <= lastDay
}

func appendSerial(dst []byte, micros int64) []byte {
	return strconv.AppendFloat(dst, float64(micros/1000)/millisPerDay, 'f', -1, 64)
}
