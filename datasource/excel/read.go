package excel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

// columnReader turns one column's cells into values of its type.
type columnReader struct {
	field        int
	typed, local rows.Parser
	exact        bool // an integer or a decimal
	dated        bool
}

func (c *columnReader) add(b *rows.Builder, value cell) error {
	switch value.kind {
	case failed:
		return errors.New(string(value.text))
	case broken:
		return fmt.Errorf("it shows the error %s; correct it, or set nullValue=%[1]s to read it as NULL", value.text)
	case text:
		return c.local(b, value.text)
	}
	err := c.typed(b, value.text)
	if err != nil && c.dated {
		return cmp.Or(cells.RefuseSerial(value.text), err)
	}
	if err != nil && value.kind == double && c.exact {
		// 1.1*3 is stored as 3.3000000000000003. To Excel and its user that is 3.3.
		v, _ := strconv.ParseFloat(string(value.text), 64)
		if v > -1e12 && v < 1e12 && c.typed(b, strconv.AppendFloat(nil, v, 'e', excelDigits-1, 64)) == nil {
			return nil
		}
	}
	return err
}

// read emits the columns at these positions of the table's schema.
func (t *table) read(ctx context.Context, local *cells.Style, zone *time.Location, fields []int, emit rows.Emit) error {
	book, err := openWorkbook(t.file, t.Password)
	if err != nil {
		return err
	}
	defer book.Close()
	readers := make([]columnReader, len(fields))
	for i, field := range fields {
		to := t.schema[field].Type
		readers[i] = columnReader{
			field: field, typed: rows.NewParser(to, zone), exact: to.Kind.IsInteger() || to.Kind == rows.Decimal,
			dated: to.Kind == rows.Date || to.Kind == rows.Timestamp || to.Kind == rows.TimestampNS || to.Kind == rows.TimestampTZ,
			local: local.Parser(to, field, func() (*cells.Survey, error) { return t.texts, nil }),
		}
	}
	batch, count, size := rows.NewBatch(t.schema.Select(fields)), 0, 0
	values := make([]cell, len(t.schema))
	repeat := repeater{waiting: t.merged}
	_, err = t.scan(ctx, book, t.data, func(r *row) (bool, error) {
		if t.TotalRow == skipTotal && t.isTotal(r) {
			return true, nil
		}
		clear(values)
		for _, c := range r.cells {
			values[c.column-t.data.left] = c
		}
		if t.MergedCells == repeatMerged {
			repeat.fill(values, t.data.left, r.number)
		}
		for i := range readers {
			value := values[readers[i].field]
			if size += len(value.text); value.text == nil || t.isNull(value) {
				batch.Columns[i].Null()
			} else if err := readers[i].add(batch.Columns[i], value); err != nil {
				return false, t.cellError(readers[i].field, r.number, err)
			}
		}
		if count++; count < rows.BatchRows && size < rows.BatchBytes {
			return true, nil
		}
		full := batch.Finish(count)
		count, size = 0, 0
		return true, emit(full)
	})
	if err != nil {
		return err
	}
	return emit(batch.Finish(count))
}

// repeater gives every cell of a merged area the value of its first.
type repeater struct {
	waiting []area // from the top
	active  []mergedValue
}

type mergedValue struct {
	area
	value cell
}

func (m *repeater) fill(values []cell, left, row int) {
	for ; len(m.waiting) > 0 && m.waiting[0].top <= row; m.waiting = m.waiting[1:] {
		if a := m.waiting[0]; a.top == row && a.left >= left {
			first := values[a.left-left]
			first.text = bytes.Clone(first.text)
			m.active = append(m.active, mergedValue{a, first})
		}
	}
	m.active = slices.DeleteFunc(m.active, func(a mergedValue) bool { return a.bottom < row })
	for _, a := range m.active {
		for field := a.left - left; field <= min(a.right-left, len(values)-1); field++ {
			values[field] = a.value
		}
	}
}
