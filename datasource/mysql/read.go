package mysql

import (
	"bytes"
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

// result is the driver's rows.
type result interface {
	driver.RowsColumnTypeDatabaseTypeName
	driver.RowsColumnTypePrecisionScale
}

func (c *conn) Query(ctx context.Context, query string) (_ rows.Stream, err error) {
	if c.mode == datasource.Execute {
		if query, err = c.enterZone(ctx, query); err != nil {
			return nil, err
		}
	}
	return c.query(ctx, query, false)
}

// query reads by a prepared statement, because the text protocol rounds a
// FLOAT to six digits. If last, the stream ends the session.
func (c *conn) query(ctx context.Context, query string, last bool) (rows.Stream, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	ctx, abandon := context.WithCancel(ctx)
	forDriver, release := c.watch(ctx)
	statement, opened, err := c.start(forDriver, query)
	if err != nil {
		release()
		defer abandon()
		if last && hasCode(err, codeReadOnly) {
			err = fmt.Errorf("%w; a source only reads, so run this in a step with target=mysql and writeMode=execute", err)
		}
		return nil, c.explain(ctx, err)
	}
	finish := sync.OnceValue(func() error {
		defer release()
		defer statement.Close()
		if err := opened.Close(); err != nil {
			return err
		}
		if err := c.checkWarnings(forDriver, cutsResult); err != nil || !last {
			return err
		}
		_, err := c.link.ExecContext(forDriver, "rollback", nil)
		return err
	})
	schema, decoders := c.decoders(opened)
	values := make([]driver.Value, len(schema))
	complete := false
	produce := func(_ context.Context, emit rows.Emit) error {
		err := relational.EmitRows(schema, emit, func(columns []*rows.Builder, row int64) (int, error) {
			if err := opened.Next(values); err != nil {
				return 0, err
			}
			return decodeRow(columns, decoders, values, row)
		})
		if err == nil {
			err = finish()
		}
		if err == nil {
			err = ctx.Err() // A killed query can end as if it were complete.
		}
		complete = err == nil
		return c.explain(ctx, err)
	}
	return &closer{Stream: rows.Generate(ctx, schema, produce, nil), abandon: abandon, cleanup: func() {
		// Its error has been reported by Next, or is that of the kill.
		if finish() != nil || !complete {
			c.spoilt = true
		}
		if last {
			_ = c.Close()
		}
	}}, nil
}

// closer kills a query before it waits for the goroutine that reads it.
type closer struct {
	rows.Stream
	abandon, cleanup func()
}

func (c *closer) Close() error {
	c.abandon()
	defer c.cleanup()
	return c.Stream.Close()
}

func (c *conn) start(forDriver context.Context, query string) (driver.Stmt, result, error) {
	statement, err := c.link.PrepareContext(forDriver, query)
	if err != nil {
		return nil, nil, err
	}
	opened, err := statement.(driver.StmtQueryContext).QueryContext(forDriver, nil)
	if err != nil {
		defer statement.Close()
		return nil, nil, err
	}
	return statement, opened.(result), nil
}

// decoder adds the values of one column.
type decoder struct {
	name string
	kind rows.Kind
	// parse takes what the driver gives as bytes.
	parse rows.Parser
	// decimals is the d of a double(m,d), or -1.
	decimals int
}

func decodeRow(columns []*rows.Builder, decoders []decoder, values []driver.Value, row int64) (size int, err error) {
	for i, value := range values {
		b, d := columns[i], &decoders[i]
		switch v := value.(type) {
		case []byte:
			size += len(v)
			if err := d.parse(b, v); err != nil {
				return 0, &rows.ValueError{Row: row, Column: d.name, Err: err}
			}
		case int64:
			switch d.kind {
			case rows.Int8, rows.Uint8:
				b.Int8(int8(v))
			case rows.Int16, rows.Uint16:
				b.Int16(int16(v))
			case rows.Int32, rows.Uint32:
				b.Int32(int32(v))
			default:
				b.Int64(v)
			}
		case float32:
			b.Float32(v)
		case float64:
			b.Float64(asDeclared(v, d.decimals))
		default:
			b.Null()
		}
	}
	return size + 8*len(values), nil
}

// asDeclared returns the number that a double(m,d) shows. The server adds the
// rounded fraction to the whole part, which makes 1.14 1.1400000000000001.
func asDeclared(v float64, decimals int) float64 {
	if decimals < 0 {
		return v
	}
	whole, scale := math.Floor(v), math.Pow10(decimals)
	if whole+math.RoundToEven((v-whole)*scale)/scale != v {
		return v
	}
	return roundTo(v, decimals, 64)
}

func roundTo(v float64, decimals, bits int) float64 {
	var text [64]byte
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(text[:0], v, 'f', decimals, bits)), bits)
	return rounded
}

func (c *conn) decoders(opened result) (rows.Schema, []decoder) {
	var schema rows.Schema
	var decoders []decoder
	for i, name := range opened.Columns() {
		native, unsigned := strings.CutPrefix(strings.ToLower(opened.ColumnTypeDatabaseTypeName(i)), "unsigned ")
		precision, scale, _ := opened.ColumnTypePrecisionScale(i)
		d := decoder{name: name, decimals: -1}
		switch {
		case unsigned:
			native += " unsigned"
		case native == "decimal":
			// An expression can report more digits than a column may have.
			native = fmt.Sprintf("decimal(%d,%d)", min(max(precision, scale, 1), 65), scale)
		case native == "time" || native == "datetime" || native == "timestamp":
			native += fmt.Sprintf("(%d)", min(scale, 6))
		case native == "double" && scale <= maxScale:
			d.decimals, c.rounded = int(scale), append(c.rounded, name)
		}
		column := rows.Column{Name: name, Type: typeOf(native)}
		column.Type.Tick = 0
		// A result does not report the lengths of these.
		if kind := column.Type.Kind; kind != rows.Text && kind != rows.Binary && native != "bit" || native == "geometry" {
			column.Native = rows.Native{System: c.system, Type: native}
		}
		d.kind, d.parse = column.Type.Kind, c.parser(column.Type, native)
		schema, decoders = append(schema, column), append(decoders, d)
	}
	return schema, decoders
}

func (c *conn) parser(t rows.Type, native string) rows.Parser {
	parse := rows.NewParser(t, c.wireZone())
	switch {
	case native == "bit":
		return func(b *rows.Builder, bits []byte) error {
			var v int64
			for _, next := range bits {
				v = v<<8 | int64(next)
			}
			b.Int64(v)
			return nil
		}
	case t.Kind == rows.Binary || t.Kind == rows.JSON:
		return func(b *rows.Builder, v []byte) error {
			b.Bytes(v)
			return nil
		}
	case t.Kind == rows.Time:
		return func(b *rows.Builder, text []byte) error {
			if parse(b, text) != nil {
				return fmt.Errorf("%s is not a time of day; select it with time_to_sec() or as text with cast(… as char)", text)
			}
			return nil
		}
	case t.Kind == rows.Date || t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ:
		return func(b *rows.Builder, text []byte) error {
			err := parse(b, text)
			if err == nil {
				return nil
			}
			return c.badDate(b, t.Kind, text, err)
		}
	}
	return parse
}

// badDate adds NULL for a zero date if that is asked for, and else says what to do.
func (c *conn) badDate(b *rows.Builder, kind rows.Kind, text []byte, cause error) error {
	switch zero := bytes.Contains(text, []byte("-00")); {
	case zero && c.zeroDatesAreNull:
		b.Null()
		return nil
	case zero:
		return fmt.Errorf("%s is not a date; set zeroDates=null on the source to read such values as NULL", text)
	case kind == rows.TimestampTZ:
		return fmt.Errorf("%s happens twice in %s, and the server does not say which it means; select unix_timestamp() of the column, or select plain columns and compute in a later step, or set timezone=UTC", text, c.job)
	}
	return cause
}
