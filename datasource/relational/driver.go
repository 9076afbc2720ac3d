package relational

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

// Lookup returns the whole of a small result, such as a catalogue's, as text.
// NULL is the empty string.
func Lookup(ctx context.Context, conn driver.QueryerContext, query string) (table [][]string, err error) {
	result, err := conn.QueryContext(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	values := make([]driver.Value, len(result.Columns()))
	for {
		if err := result.Next(values); rows.Ended(err) {
			return table, nil
		} else if err != nil {
			return nil, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			if text, ok := value.([]byte); ok {
				row[i] = string(text)
			} else if value != nil {
				row[i] = fmt.Sprint(value)
			}
		}
		table = append(table, row)
	}
}

// EmitRows emits, in batches, the rows that add puts into the builders, until
// it returns io.EOF. Add is told the row's number, from 1, and returns its bytes.
func EmitRows(schema rows.Schema, emit rows.Emit, add func(columns []*rows.Builder, row int64) (int, error)) error {
	batch := rows.NewBatch(schema)
	var count, size int
	for row := int64(1); ; row++ {
		n, err := add(batch.Columns, row)
		if rows.Ended(err) {
			return emit(batch.Finish(count))
		} else if err != nil {
			return err
		}
		count, size = count+1, size+n
		if count == rows.BatchRows || size >= rows.BatchBytes {
			if err := emit(batch.Finish(count)); err != nil {
				return err
			}
			count, size = 0, 0
		}
	}
}

// Declaration is a column's declared type, such as decimal(12,2), taken apart.
type Declaration struct {
	// Name is the first word, in lower case.
	Name string
	// Sized says that numbers follow it. Scale is the second.
	Sized       bool
	Size, Scale int
}

var declarationPattern = lazy.Regexp(`^(\w*)\s*(?:\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\))?`)

// ParseDeclaration reads the start of a declared type.
func ParseDeclaration(text string) Declaration {
	parts := declarationPattern().FindStringSubmatch(strings.ToLower(text))
	size, err := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	return Declaration{Name: parts[1], Sized: err == nil, Size: size, Scale: scale}
}

// Decimal returns the type that holds the values of a decimal so declared.
func (d Declaration) Decimal() rows.Type {
	if d.Size < max(d.Scale, 1) || d.Size > rows.MaxPrecision {
		return rows.Of(rows.Numeric)
	}
	return rows.DecimalOf(d.Size, d.Scale)
}

// AsDouble returns the double that prints as the same number as text, if there is one.
func AsDouble(text []byte) (float64, bool) {
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, false
	}
	// Every number of 15 digits is told from the others by its double.
	if len(text) <= 15 && bytes.IndexByte(text, 'e') < 0 && bytes.IndexByte(text, 'E') < 0 {
		return value, true
	}
	var printed, want, got [32]byte
	// Parsing keeps the magnitude, so only the digits can differ.
	return value, string(significand(want[:0], text)) == string(significand(got[:0], strconv.AppendFloat(printed[:0], value, 'e', -1, 64)))
}

// significand appends the digits of number without the zeros at either end.
func significand(dst, number []byte) []byte {
	end := 0
	for _, c := range number {
		switch {
		case c == 'e' || c == 'E':
			return dst[:end]
		case '1' <= c && c <= '9':
			dst = append(dst, c)
			end = len(dst)
		case c == '0' && end > 0:
			dst = append(dst, c)
		}
	}
	return dst[:end]
}
