package mysql

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
)

// chunk is rows spelt as "(1,'a',NULL),", which both INSERT and LOAD DATA read.
type chunk struct {
	data []byte
	// starts has the offset of each row, and of the end.
	starts []int
	// first is the number of its first row in the stream.
	first int64
}

func (c *chunk) len() int { return len(c.starts) - 1 }

func (c *chunk) reset(first int64) {
	c.data, c.starts, c.first = c.data[:0], append(c.starts[:0], 0), first
}

// encoder appends a value that is not NULL, or says why the column would not keep it.
type encoder func(dst []byte, row int) ([]byte, error)

var errNull = errors.New("the column cannot be NULL; to have it take its default or next number, leave it out of the result")

// encode fills chunks with the rows of in, and swaps each for an empty one.
func (l *loader) encode(in rows.Stream, into *chunk, swap func(*chunk) (*chunk, error)) error {
	number := int64(1)
	into.reset(number)
	encoders, nullable := make([]encoder, len(l.columns)), make([]arrow.Array, len(l.columns))
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return err
		}
		for i, values := range batch.Columns() {
			encoders[i], nullable[i] = l.encoder(l.columns[i], values), nil
			if values.NullN() > 0 {
				nullable[i] = values
			}
		}
		for row := range int(batch.NumRows()) {
			data := into.data
			data = append(data, '(')
			for i, encode := range encoders {
				switch {
				case nullable[i] == nil || nullable[i].IsValid(row):
					data, err = encode(data, row)
				case l.columns[i].takesNull:
					data = append(data, "NULL"...)
				default:
					err = errNull
				}
				if err != nil {
					return &rows.ValueError{Row: number, Column: l.names[i], Err: err}
				}
				data = append(data, ',')
			}
			data = append(data[:len(data)-1], ')', ',')
			into.data, into.starts = data, append(into.starts, len(data))
			if number++; len(into.data) >= loadBytes {
				if into, err = swap(into); err != nil {
					return err
				}
				into.reset(number)
			}
		}
	}
	_, err := swap(into)
	return err
}

func (l *loader) encoder(c column, values arrow.Array) encoder {
	switch c.Type.Kind {
	case rows.Text, rows.JSON:
		texts, check := values.(*array.String), textCheck(c)
		return func(dst []byte, row int) ([]byte, error) {
			text := texts.Value(row)
			if check != nil {
				if err := check(text); err != nil {
					return nil, err
				}
			}
			return appendQuoted(dst, text), nil
		}
	case rows.Binary:
		return l.binaryEncoder(c, values.(*array.Binary))
	case rows.Float32:
		floats := values.(*array.Float32).Values()
		return func(dst []byte, row int) ([]byte, error) { return appendFloat(dst, c, float64(floats[row]), 32) }
	case rows.Float64:
		floats := values.(*array.Float64).Values()
		return func(dst []byte, row int) ([]byte, error) { return appendFloat(dst, c, floats[row], 64) }
	case rows.Date, rows.Timestamp, rows.TimestampTZ:
		return l.dateEncoder(c, values)
	}
	format := rows.NewFormatter(c.Type, values, time.UTC)
	switch {
	case c.declared.Name == "year":
		years := values.(*array.Int16).Values()
		return func(dst []byte, row int) ([]byte, error) {
			if year := years[row]; year != 0 && year < 1901 {
				return nil, fmt.Errorf("%d is not a year from 1901 to 2155", year)
			}
			return fmt.Appendf(dst, "%04d", years[row]), nil // A lone 0 is read as 2000.
		}
	case c.Type.Kind == rows.Time || c.Type.Kind == rows.UUID || c.Type.Kind == rows.Numeric:
		return func(dst []byte, row int) ([]byte, error) { return append(format(append(dst, '\''), row), '\''), nil }
	}
	return func(dst []byte, row int) ([]byte, error) { return format(dst, row), nil }
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '\'')
	done := 0
	for i := range len(text) {
		if text[i] == '\'' || text[i] == '\\' {
			dst = append(append(dst, text[done:i]...), '\\')
			done = i
		}
	}
	return append(append(dst, text[done:]...), '\'')
}

// binaryEncoder writes hex, since LOAD DATA reads every field as UTF-8.
func (l *loader) binaryEncoder(c column, values *array.Binary) encoder {
	return func(dst []byte, row int) ([]byte, error) {
		switch value := values.Value(row); {
		case c.declared.Name == "binary" && len(value) != c.declared.Size:
			return nil, fmt.Errorf("%d bytes do not fill %s exactly; use varbinary", len(value), c.Native.Type)
		case 2*len(value) >= l.maxPacket:
			return nil, fmt.Errorf("%d bytes take twice that to send; raise the server's max_allowed_packet from %d", len(value), l.maxPacket)
		case len(value) == 0:
			return append(dst, "''"...), nil
		default:
			return hex.AppendEncode(append(dst, "0x"...), value), nil
		}
	}
}

// appendFloat writes a float as a double too, because the server reads it through one.
func appendFloat(dst []byte, c column, v float64, bits int) ([]byte, error) {
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return nil, fmt.Errorf("MySQL has no %v", v)
	case c.declared.Sized && roundTo(v, c.declared.Scale, bits) != v:
		return nil, fmt.Errorf("%s would round %s", c.Native.Type, strconv.FormatFloat(v, 'g', -1, bits))
	}
	return strconv.AppendFloat(dst, v, 'e', -1, 64), nil
}

// The first day of the year 1 and of the year 10000, in days since 1970.
const firstDay, endDay = -719162, 2932897

func (l *loader) dateEncoder(c column, values arrow.Array) encoder {
	format := rows.NewFormatter(c.Type, values, l.offset)
	var inRange func(row int) bool
	if c.Type.Kind == rows.Date {
		days := rows.Fixed[int32](values)
		inRange = func(row int) bool { return firstDay <= days[row] && days[row] < endDay }
	} else {
		micros := rows.Fixed[int64](values)
		inRange = func(row int) bool {
			return firstDay*rows.MicrosPerDay <= micros[row] && micros[row] < endDay*rows.MicrosPerDay
		}
	}
	return func(dst []byte, row int) ([]byte, error) {
		if !inRange(row) {
			return nil, fmt.Errorf("%s is outside MySQL's years 1 to 9999", format(nil, row))
		}
		dst = format(append(dst, '\''), row)
		if c.Type.Kind == rows.TimestampTZ {
			// The offset is the session's, and MariaDB would not read it.
			dst = dst[:len(dst)-len("+00:00")]
		}
		return append(dst, '\''), nil
	}
}
