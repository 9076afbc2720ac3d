package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

// records is a run of a table's rows, which all have the same number of fields.
type records struct {
	tokenizer
	table *table
	lines []int64 // where each starts
	// skipped counts the rows of bare separators that were judged to be empty.
	skipped int64
}

// next replaces the run with up to a batch of rows. Those before an error are kept.
func (r *records) next() error {
	r.starts, r.lines = r.starts[:0], r.lines[:0]
	fields, named := r.table.fields, len(r.table.schema)
	for r.pos < len(r.data) && len(r.lines) < rows.BatchRows {
		first, line := len(r.starts), r.line
		if err := r.record(); err != nil {
			return err
		}
		count := len(r.starts) - first - 1
		switch blank := fields > 1 && r.blank(first, count); {
		case blank && count != fields:
			r.starts = r.starts[:first]
			continue
		case blank:
			if keep, err := r.keepsEmpty(first, line); err != nil {
				return err
			} else if !keep {
				r.starts = r.starts[:first]
				continue
			}
		case count != fields:
			return r.ragged(line, count)
		case r.table.totalRow == skipTotal && r.isTotal(first):
			r.starts = r.starts[:first]
			continue
		}
		for field := named; field < fields; field++ {
			if text, _ := r.value(r.raw(first + field)); len(bytes.TrimSpace(text)) > 0 {
				return &syntaxError{line, field, fmt.Sprintf("%.60q stands in a column that has no name; name the column, or quote the value that holds a separator", text)}
			}
		}
		r.lines = append(r.lines, line)
	}
	return nil
}

func (r *records) ragged(line int64, count int) error {
	advice := "a value may be missing, or hold a line break without quotes"
	if count > r.table.fields {
		advice = fmt.Sprintf("quote any value that holds %q; if the first lines are a title, set skipRows, and if that is not the separator, set sep", r.sep)
	}
	return &syntaxError{line, min(count, r.table.fields), fmt.Sprintf("the number of fields is %d in this row, but %d in the table: %s", count, r.table.fields, advice)}
}

func (r *records) isTotal(first int) bool {
	return cells.Row{Cells: r.texts(first, r.table.fields)}.IsTotal()
}

func (r *records) row(i int) cells.Row {
	return cells.Row{Line: r.lines[i], Cells: r.texts(i*(r.table.fields+1), r.table.fields)}
}

// column is a cursor over one field of each record.
type column struct {
	data    []byte
	starts  []uint32
	stride  int
	sepSize uint32
	quote   byte
	plain   bool // a field without quotes is its own value
}

func (r *records) column(field int) column {
	return column{r.data, r.starts[field:], r.table.fields + 1, uint32(len(r.sep)), r.quote, !r.trimLeft && !r.trimRight && r.null == ""}
}

// at returns a row's raw field, and whether that is its value as it stands.
func (c *column) at(row int) (raw []byte, isValue bool) {
	i := row * c.stride
	raw = c.data[c.starts[i] : c.starts[i+1]-c.sepSize]
	return raw, len(raw) > 0 && raw[0] != c.quote && c.plain
}

// tileRows are handled in every column before the next, while they are in the nearest cache.
const tileRows = 128

// survey adds a field of a tile's rows to its evidence.
func (r *records) survey(field, from int, evidence *cells.Evidence) {
	c := r.column(field)
	for row := from; row < min(from+tileRows, len(r.lines)); row++ {
		text, isValue := c.at(row)
		if len(text) == 0 {
			continue
		} else if !isValue {
			var null bool
			if text, null = r.value(text); null {
				continue
			}
		}
		evidence.Add(text, r.lines[row])
	}
}

// convert adds a field of these rows to b, and returns the row that failed.
// Without a parser it adds the values as they are, for text known to be valid.
func (r *records) convert(field, from, to int, b *rows.Builder, parse rows.Parser, isText bool) (int, error) {
	c := r.column(field)
	for row := from; row < to; row++ {
		text, isValue := c.at(row)
		if len(text) == 0 {
			b.Null()
			continue
		} else if !isValue {
			var null bool
			if text, null = r.value(text); null || len(text) == 0 && (!isText || r.table.emptyIsNull) {
				b.Null()
				continue
			}
		}
		if parse == nil {
			b.Bytes(text)
		} else if err := parse(b, text); err != nil {
			if !utf8.Valid(text) {
				err = notUTF8(text)
			} else if field == 0 && r.row(row).IsTotal() {
				err = fmt.Errorf("%w; set totalRow=skip if this row is a total of others", err)
			}
			return row, err
		}
	}
	return to, nil
}

func notUTF8(text []byte) error {
	return fmt.Errorf("%.60q is not UTF-8; set encoding to the file's, such as windows-1252", text)
}

// newConverter returns a worker that emits these columns.
func (t *table) newConverter(columns []int, emit rows.Emit, survey func() (*cells.Survey, error)) worker {
	schema := t.schema.Select(columns)
	batch := rows.NewBatch(schema)
	parsers := make([]rows.Parser, len(columns))
	for i, field := range columns {
		parsers[i] = t.style.Parser(schema[i].Type, field, survey)
	}
	hasText := slices.ContainsFunc(schema, func(c rows.Column) bool { return c.Type.Kind == rows.Text })
	return func(r *records) (func() error, error) {
		// One check of all the bytes is much cheaper than one for each value.
		valid := hasText && utf8.Valid(r.data[r.starts[0]:r.pos])
		for from := 0; from < len(r.lines); from += tileRows {
			to := min(from+tileRows, len(r.lines))
			var failure error
			for i, field := range columns {
				parse, kind := parsers[i], schema[i].Type.Kind
				if kind == rows.Text && valid {
					parse = nil
				}
				// Later columns go only as far as an error, which leaves the first in the file.
				if row, err := r.convert(field, from, to, batch.Columns[i], parse, kind == rows.Text || kind == rows.Binary); err != nil {
					to, failure = row, t.valueError(r.lines[row], field, err)
				}
			}
			if failure != nil {
				batch = rows.NewBatch(schema)
				return nil, failure
			}
		}
		finished := batch.Finish(len(r.lines))
		return func() error { return emit(finished) }, nil
	}
}

// placedError names its file and line.
type placedError struct{ error }

func (e placedError) Unwrap() error { return e.error }

// valueError places err at a field, unless it knows better.
func (t *table) valueError(line int64, field int, err error) error {
	if _, placed := errors.AsType[placedError](err); placed {
		return err
	}
	if other, ok := errors.AsType[*cells.Error](err); ok {
		line, err = other.Line, other.Err
	}
	name := fmt.Sprint(field + 1)
	if field < len(t.schema) {
		name = fmt.Sprintf("%q", t.schema[field].Name)
	}
	return placedError{fmt.Errorf("%s, line %d, column %s: %w", t.file.Name, line, name, err)}
}

// locate names the file in an error about one of its lines.
func (t *table) locate(err error) error {
	if _, placed := errors.AsType[placedError](err); placed {
		return err
	}
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		return t.valueError(syntax.line, syntax.field, err)
	}
	if _, ok := errors.AsType[*cells.Error](err); ok {
		return placedError{fmt.Errorf("%s, %w", t.file.Name, err)}
	}
	return err
}
