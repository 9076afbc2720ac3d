package sqlite

import (
	"bufio"
	"context"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/mattn/go-sqlite3"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

const spoolBuffer = 256 << 10

// Query copies the whole result to a scratch file before it returns. Only then
// are the types known, and the read lock, which outside WAL mode would block a
// step that writes the same file, is gone before the write begins.
func (c *conn) Query(ctx context.Context, query string) (_ rows.Stream, err error) {
	dir, err := c.env.Scratch()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "sqlite-")
	if err != nil {
		return nil, err
	}
	remove := func() error { return errors.Join(file.Close(), os.Remove(file.Name())) }
	result, err := c.start(ctx, query)
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	if c.db.AutoCommit() {
		c.hold(true)
		defer c.hold(false)
	}
	columns, count, err := spool(result, file)
	if err = errors.Join(err, result.Close()); err != nil {
		return nil, errors.Join(err, remove())
	}
	schema := make(rows.Schema, len(columns))
	for i := range columns {
		schema[i] = columns[i].settle(c.env.Zone)
	}
	return rows.Generate(ctx, schema, func(_ context.Context, emit rows.Emit) error {
		in := &spoolReader{Reader: bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), spoolBuffer)}
		return relational.EmitRows(schema, emit, func(builders []*rows.Builder, row int64) (int, error) {
			if row > count {
				return 0, io.EOF
			}
			return in.readRow(builders, columns, row)
		})
	}, remove), nil
}

// spool writes each value as its class and eight bytes: the number, or the length of what follows.
func spool(result *sqlite3.SQLiteRows, file io.Writer) (columns []resultColumn, count int64, err error) {
	declared := result.DeclTypes()
	for i, name := range result.Columns() {
		columns = append(columns, resultColumn{name: name, declared: declared[i], promised: typeOf(declared[i])})
	}
	// The driver converts dates and booleans by this very slice, and makes the
	// zero time of what it cannot read. Without it we get what is stored.
	clear(declared)

	values := make([]driver.Value, len(columns))
	var out []byte
	for ; ; count++ {
		err := result.Next(values)
		if len(out) >= spoolBuffer || rows.Ended(err) {
			if _, err := file.Write(out); err != nil {
				return nil, 0, err
			}
			out = out[:0]
		}
		if rows.Ended(err) {
			return columns, count, nil
		} else if err != nil {
			return nil, 0, err
		}
		for i, value := range values {
			column := &columns[i]
			switch v := value.(type) {
			case nil:
				out = column.appendHead(out, null, 0)
			case int64:
				column.wide = column.wide || v > 1<<53 || v < -1<<53
				out = column.appendHead(out, integer, uint64(v))
			case float64:
				out = column.appendHead(out, float, math.Float64bits(v))
			case string:
				column.seeText(v)
				out = append(column.appendHead(out, text, uint64(len(v))), v...)
			case []byte:
				out = append(column.appendHead(out, blob, uint64(len(v))), v...)
			default:
				return nil, 0, fmt.Errorf("internal error: the driver made a %T of column %q", v, column.name)
			}
		}
	}
}

const headSize = 9

func (c *resultColumn) appendHead(out []byte, stored class, word uint64) []byte {
	c.seen |= stored
	return binary.LittleEndian.AppendUint64(append(out, byte(stored)), word)
}

type spoolReader struct {
	*bufio.Reader
	value []byte
}

func (r *spoolReader) readRow(builders []*rows.Builder, columns []resultColumn, row int64) (size int, err error) {
	for i, b := range builders {
		head, err := r.Peek(headSize)
		if err != nil {
			return 0, fmt.Errorf("reading the scratch file: %w", err)
		}
		stored, word, column := class(head[0]), binary.LittleEndian.Uint64(head[1:]), &columns[i]
		_, _ = r.Discard(headSize) // They are in the buffer.
		r.value = r.value[:0]
		if stored == text || stored == blob {
			r.value = slices.Grow(r.value, int(word))[:word]
			if _, err := io.ReadFull(r, r.value); err != nil {
				return 0, fmt.Errorf("reading the scratch file: %w", err)
			}
		}
		size += headSize + len(r.value)
		if err := r.add(b, column, stored, word); err != nil {
			return 0, &rows.ValueError{Row: row, Column: column.name, Err: fmt.Errorf("%w; correct it, or select the column with a cast() or round()", err)}
		}
	}
	return size, nil
}

var errMixed = errors.New("the column holds both blobs and other values")

func (r *spoolReader) add(b *rows.Builder, column *resultColumn, stored class, word uint64) error {
	switch kind := column.kind; {
	case stored == null:
		b.Null()
	case stored == integer && kind == rows.Int64, stored == float && kind == rows.Float64:
		b.Int64(int64(word))
	case stored == integer && kind == rows.Float64:
		b.Float64(float64(int64(word)))
	case (stored == blob) != (kind == rows.Binary):
		return errMixed
	case stored == blob:
		b.Bytes(r.value)
	case stored == integer:
		r.value = strconv.AppendInt(r.value, int64(word), 10)
		return column.parse(b, r.value)
	case stored == float:
		r.value = appendFloat(r.value, math.Float64frombits(word))
		return column.parse(b, r.value)
	default:
		return column.parse(b, r.value)
	}
	return nil
}

func appendFloat(dst []byte, v float64) []byte {
	switch {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, v, 'f', -1, 64)
}
