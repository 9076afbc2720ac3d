package lookup

import (
	"context"
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/etl-run/etl/jobs/flow/value"
)

// driverConn is a connection to MySQL or SQLite. It does without database/sql, which hides the types of SQLite's values.
type driverConn struct {
	driver.Conn
	flavour
	statements map[string]driver.Stmt
	text       []byte
}

// flavour is what differs between those two.
type flavour interface {
	// exact returns the SQL and the value for a number that is no 64-bit integer.
	exact(number *value.Value) (parameter string, bound driver.Value, err error)
	// columnTypes is called before the first row.
	columnTypes(rows driver.Rows) []string
	// bytes converts what the driver returns as bytes, which last as the arena does.
	bytes(arena *value.Arena, columnType string, b []byte) (*value.Value, error)
	// aboutValues reports whether a statement that was prepared has failed on its values.
	aboutValues(err error) bool
}

func newDriverConn(opened driver.Conn, f flavour) *driverConn {
	return &driverConn{Conn: opened, flavour: f, statements: map[string]driver.Stmt{}}
}

func (c *driverConn) prepared() int { return len(c.statements) }

func (c *driverConn) Close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.Conn.Close())
}

func (c *driverConn) bind(v *value.Value) (parameter string, bound driver.Value, err error) {
	switch v.Kind() {
	case value.Absent, value.Null:
		return "?", nil, nil
	case value.Bool:
		return "?", v.Bool(), nil
	case value.Double, value.Float:
		f, _ := v.Float64()
		return "?", f, nil
	case value.Number:
		if n, scale, ok := v.Small(); ok && scale == 0 {
			return "?", n, nil
		}
		return c.exact(v)
	default:
		text, err := v.AppendText(nil)
		return "?", string(text), err
	}
}

func (c *driverConn) query(ctx context.Context, arena *value.Arena, pieces []string, args []*value.Value) (_ *value.Value, err error) {
	bound := make([]driver.NamedValue, len(args))
	c.text = join(c.text[:0], pieces, func(dst []byte, i int) []byte {
		parameter, v, bindErr := c.bind(args[i])
		bound[i], err = driver.NamedValue{Ordinal: i + 1, Value: v}, errors.Join(err, bindErr)
		return append(append(append(dst, ' '), parameter...), ' ')
	})
	if err != nil {
		return nil, eventFault{err}
	}
	statement := c.statements[string(c.text)]
	if statement == nil {
		if statement, err = c.Conn.(driver.ConnPrepareContext).PrepareContext(ctx, string(c.text)); err != nil {
			return nil, err
		}
		c.statements[string(c.text)] = statement
	}
	if statement.NumInput() != len(args) {
		return nil, errors.New("the SQL has a parameter that is not a plain ?")
	}
	var rows *value.Value
	result, err := statement.(driver.StmtQueryContext).QueryContext(ctx, bound)
	if err == nil {
		// After too many rows the pool closes the connection, which spares reading the rest.
		if rows, err = c.read(arena, result); !errors.Is(err, errTooManyRows) {
			if closeErr := result.Close(); err == nil {
				err = closeErr
			}
		}
	}
	if c.aboutValues(err) {
		return nil, eventFault{err}
	}
	return rows, err
}

func (c *driverConn) read(arena *value.Arena, result driver.Rows) (*value.Value, error) {
	columns, types := result.Columns(), c.columnTypes(result)
	if err := checkColumns(columns); err != nil {
		return nil, err
	}
	names, fields := make([][]byte, len(columns)), make([]driver.Value, len(columns))
	for i, name := range columns {
		names[i] = arena.CopyString(name)
	}
	for rows, start := arena.Array(), arena.Size(); ; {
		switch err := result.Next(fields); {
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, err
		}
		row := arena.Object()
		for i, field := range fields {
			v, err := c.convert(arena, types[i], field)
			if err != nil {
				return nil, eventFault{fmt.Errorf("column %q: %w", columns[i], err)}
			}
			row.Set(names[i], v)
		}
		if rows.Append(row); rows.Len() > maxRows || arena.Size()-start > value.MaxBytes {
			return nil, errTooManyRows
		}
	}
}

func (c *driverConn) convert(arena *value.Arena, columnType string, field driver.Value) (*value.Value, error) {
	switch field := field.(type) {
	case nil:
		return value.Nil, nil
	case int64:
		return arena.Int(field), nil
	case uint64:
		return arena.Number(strconv.AppendUint(nil, field, 10)), nil
	case float32:
		return arena.Float(field), nil
	case float64:
		return arena.Double(field), nil
	case string:
		return arena.String(arena.CopyString(field)), nil
	case []byte:
		return c.bytes(arena, columnType, arena.Copy(field))
	default:
		return nil, fmt.Errorf("internal error: the driver returned a %T", field)
	}
}

// hexString writes binary data as PostgreSQL does.
func hexString(arena *value.Arena, b []byte) *value.Value {
	return arena.String(hex.AppendEncode(append(arena.Buffer(2+2*len(b)), `\x`...), b))
}
