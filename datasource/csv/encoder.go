package csv

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

const flushBytes = 256 << 10

var errNeedsQuotes = errors.New("the value cannot be written without quotes; set the key quote")

// encoder writes rows so that they read back as they were.
type encoder struct {
	dialect
	schema rows.Schema
	env    *datasource.Env
	// special are the bytes that make a value need quotes.
	special   string
	isSpecial [256]bool
	written   int64
	scratch   []byte
}

func newEncoder(d dialect, schema rows.Schema, env *datasource.Env) *encoder {
	return &encoder{dialect: d, schema: schema, env: env}
}

func (e *encoder) setSpecial(more string) {
	e.special, e.isSpecial = "\r\n"+e.sep[:1], [256]bool{}
	if e.quote != 0 {
		e.special += string(e.quote) + more
	}
	for _, c := range []byte(e.special) {
		e.isSpecial[c] = true
	}
}

func (e *encoder) encode(ctx context.Context, w io.Writer, in rows.Stream, header bool) error {
	var out []byte
	// A reader looks for the separator in the header, or in a lone column's values.
	e.setSpecial(separators)
	if header {
		if err := e.schema.Distinct(); err != nil {
			return err
		}
		for _, column := range e.schema {
			start, fits := len(out), true
			if out = append(out, column.Name...); e.needsQuotes(out[start:]) || strings.HasPrefix(column.Name, " ") {
				out, fits = e.enquote(out, start)
			}
			if !fits {
				return errors.New("the column name " + column.Name + " cannot be written without quotes; set the key quote")
			}
			out = append(out, e.sep...)
		}
		out = append(bytes.TrimSuffix(out, []byte(e.sep)), '\n')
	}
	if len(e.schema) > 1 {
		e.setSpecial("")
	}
	fields := make([]field, len(e.schema))
	for batch, err := range rows.Batches(in) {
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
		for i := range fields {
			fields[i] = e.newField(e.schema[i].Type, batch.Column(i))
		}
		for row := range int(batch.NumRows()) {
			if out, err = e.appendRow(out, fields, row); err != nil {
				return err
			}
			if len(out) >= flushBytes {
				if _, err := w.Write(out); err != nil {
					return err
				}
				out = out[:0]
			}
		}
	}
	_, err := w.Write(out)
	return err
}

// field is one column of a batch.
type field struct {
	values   arrow.Array
	format   rows.Formatter
	hasNulls bool
	plain    bool // no value needs quotes
}

func (e *encoder) newField(t rows.Type, values arrow.Array) field {
	f := field{values: values, format: rows.NewFormatter(t, values, e.env.Zone), hasNulls: values.NullN() > 0}
	switch t.Kind {
	case rows.Text:
		f.plain = e.null == "" && e.isPlain(values.(*array.String))
	case rows.Binary, rows.JSON, rows.List, rows.Struct, rows.Map:
	default:
		f.plain = e.null == "" && !slices.ContainsFunc([]byte(e.special), func(c byte) bool {
			return isAlphanumeric(c) || strings.IndexByte(" +-.:()", c) >= 0
		})
	}
	return f
}

// isPlain is needsQuotes for a whole column, at the speed of a search for one byte.
func (e *encoder) isPlain(values *array.String) bool {
	data, offsets := values.ValueBytes(), values.ValueOffsets()
	for _, c := range []byte(e.special) {
		if bytes.IndexByte(data, c) >= 0 {
			return false
		}
	}
	for row, end := range offsets[1:] {
		if start := offsets[row]; start == end && values.IsValid(row) || start < end && suspect[data[start-offsets[0]]] {
			return false
		}
	}
	return true
}

// suspect are the first bytes of values that may need quotes whatever the dialect.
var suspect = [256]bool{' ': true, '\t': true, '\\': true, 0xef: true}

func (e *encoder) needsQuotes(value []byte) bool {
	if len(value) == 0 || string(value) == e.null {
		return true
	}
	if e.trimLeft && isBlank(value[0]) {
		return true
	}
	// Blanks alone make an empty row, \. ends PostgreSQL's COPY, and a byte order mark is dropped.
	if suspect[value[0]] && (len(bytes.TrimLeft(value, " \t")) == 0 || string(value) == `\.` || bytes.HasPrefix(value, []byte("\ufeff"))) {
		return true
	}
	for _, c := range value {
		if e.isSpecial[c] {
			return true
		}
	}
	return false
}

// enquote puts quotes around the value at the end of out, if the dialect has them.
func (e *encoder) enquote(out []byte, start int) ([]byte, bool) {
	e.scratch = append(e.scratch[:0], out[start:]...)
	out = append(out[:start], e.quote)
	rest := e.scratch
	for i := bytes.IndexByte(rest, e.quote); i >= 0; i = bytes.IndexByte(rest, e.quote) {
		out, rest = append(append(out, rest[:i+1]...), e.quote), rest[i+1:]
	}
	return append(append(out, rest...), e.quote), e.quote != 0
}

func (e *encoder) appendRow(out []byte, fields []field, row int) ([]byte, error) {
	e.written++
	sep, rest := e.sep[0], e.sep[1:]
	for i := range fields {
		f, start := &fields[i], len(out)
		if f.hasNulls && f.values.IsNull(row) {
			out = append(out, e.null...)
		} else if out = f.format(out, row); !f.plain && e.needsQuotes(out[start:]) {
			var fits bool
			if out, fits = e.enquote(out, start); !fits {
				return nil, &rows.ValueError{Row: e.written, Column: e.schema[i].Name, Err: errNeedsQuotes}
			}
		}
		if out = append(out, sep); rest != "" {
			out = append(out, rest...)
		}
	}
	return append(out[:len(out)-len(e.sep)], '\n'), nil
}
