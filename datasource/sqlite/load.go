package sqlite

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/mattn/go-sqlite3"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// insertValues is about how many values one insert takes.
const insertValues = 2048

// loader inserts into one table.
type loader struct {
	*conn
	into *relational.Table
	// names are those of the stream's columns.
	names []string
	// inserts are prepared statements, by their number of rows.
	inserts map[int]driver.Stmt
}

func (c *conn) Load(ctx context.Context, into *relational.Table, in rows.Stream, meter *rows.Meter) (count int64, err error) {
	l := &loader{conn: c, into: into, names: in.Schema().Names(), inserts: map[int]driver.Stmt{}}
	defer func() {
		for _, insert := range l.inserts {
			_ = insert.Close() // It can only repeat the error of its last run.
		}
	}()
	most := max(insertValues/len(into.Columns), 1)
	arguments := make([]driver.NamedValue, 0, most*len(into.Columns))
	binders := make([]binder, len(into.Columns))
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return 0, err
		}
		for i, column := range into.Columns {
			binders[i] = withNulls(newBinder(column, batch.Column(i)), batch.Column(i), slices.Contains(into.PrimaryKey, column.Name))
		}
		for from, end := 0, int(batch.NumRows()); from < end; {
			// Halving keeps the number of distinct statements small.
			size := most
			for size > end-from {
				size /= 2
			}
			arguments = arguments[:0]
			for row := from; row < from+size; row++ {
				for i, bind := range binders {
					value, err := bind(row)
					if err != nil {
						return 0, &rows.ValueError{Row: count + int64(row) + 1, Column: l.names[i], Err: err}
					}
					arguments = append(arguments, driver.NamedValue{Ordinal: len(arguments) + 1, Value: value})
				}
			}
			if err := l.insert(ctx, arguments); err != nil {
				return 0, l.locate(ctx, arguments, count+int64(from)+1, err)
			}
			from += size
		}
		count += batch.NumRows()
		meter.Add(batch.NumRows())
	}
	return count, nil
}

var errSkipped = errors.New("the table did not take every row; it is a view, or a trigger skips rows")

func (l *loader) insert(ctx context.Context, arguments []driver.NamedValue) (err error) {
	size := len(arguments) / len(l.names)
	if l.inserts[size] == nil {
		row := ",(" + strings.Repeat(",?", len(l.names))[1:] + ")"
		// "Or abort" overrides a table's own ON CONFLICT clause.
		statement, err := l.db.Prepare(fmt.Sprintf("insert or abort into %s (%s) values %s",
			l.into.Name.Quote(sql.SQLite), sql.SQLite.QuoteNames(l.into.Columns.Names()), strings.Repeat(row, size)[1:]))
		if err != nil {
			return err
		}
		l.inserts[size] = statement
	}
	// Query binds all values in one call to C, where Exec makes one for each.
	result, err := l.inserts[size].(driver.StmtQueryContext).QueryContext(ctx, arguments)
	if err != nil {
		return err
	}
	if err := result.Close(); err != nil {
		return err
	}
	stored, _, err := l.changes()
	if err == nil && stored != int64(size) {
		return errSkipped
	}
	return err
}

// locate repeats a refused insert row by row, to learn which one broke a constraint.
func (l *loader) locate(ctx context.Context, arguments []driver.NamedValue, row int64, cause error) error {
	if failure, _ := errors.AsType[sqlite3.Error](cause); failure.Code != sqlite3.ErrConstraint || l.db.AutoCommit() {
		return cause
	}
	for values := range slices.Chunk(arguments, len(l.names)) {
		for i := range values {
			values[i].Ordinal = i + 1
		}
		if err := l.insert(ctx, values); err != nil {
			var names []string
			for i, column := range l.into.Columns {
				if strings.Contains(err.Error()+",", "."+column.Name+",") {
					names = append(names, l.names[i])
				}
			}
			if names == nil {
				return fmt.Errorf("row %d: %w", row, err)
			}
			return &rows.ValueError{Row: row, Column: strings.Join(names, ", "), Err: err}
		}
		row++
	}
	return cause
}

// binder returns a value as the driver takes it, or says why the column would not keep it.
type binder func(row int) (driver.Value, error)

// withNulls refuses NULL in a key, which SQLite would store or replace by a number.
func withNulls(bind binder, values arrow.Array, key bool) binder {
	if values.NullN() == 0 {
		return bind
	}
	return func(row int) (driver.Value, error) {
		switch {
		case values.IsValid(row):
			return bind(row)
		case key:
			return nil, errors.New("a key cannot be NULL; to have the rows numbered, leave the column out of the result")
		}
		return nil, nil
	}
}

var looksNumeric = lazy.Regexp(`^[\s\v]*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?[\s\v]*(\x00|$)`)

func newBinder(column rows.Column, values arrow.Array) binder {
	switch values := values.(type) {
	case *array.Boolean:
		return func(row int) (driver.Value, error) { return values.Value(row), nil }
	case *array.Int64:
		return func(row int) (driver.Value, error) { return values.Value(row), nil }
	case *array.Float64:
		return func(row int) (driver.Value, error) {
			if math.IsNaN(values.Value(row)) {
				return nil, errors.New("SQLite would store NaN as NULL; replace it in the query, or write the column as text")
			}
			return values.Value(row), nil
		}
	case *array.Binary:
		return func(row int) (driver.Value, error) {
			if values.ValueLen(row) == 0 {
				return []byte{}, nil // The driver takes a nil slice for NULL.
			}
			return values.Value(row), nil
		}
	}
	keepsText := affinityOf(column.Native.Type) == textAffinity
	if texts, ok := values.(*array.String); ok && keepsText {
		return func(row int) (driver.Value, error) { return texts.Value(row), nil }
	}
	// In UTC, instants sort as their text does.
	format, kind := rows.NewFormatter(column.Type, values, time.UTC), column.Type.Kind
	var buffer []byte
	return func(row int) (driver.Value, error) {
		buffer = format(buffer[:0], row)
		switch {
		case keepsText:
		case kind == rows.Decimal || kind == rows.Numeric:
			return asNumber(buffer, column)
		case (kind == rows.Text || kind == rows.JSON) && looksNumeric().Match(buffer):
			// It becomes a number, and has to print as it was.
			number, err := asNumber(buffer, column)
			if err != nil || fmt.Sprint(number) != string(buffer) {
				return nil, fmt.Errorf("a column declared %s would turn the text %s into a number; declare it text", column.Native.Type, rows.Quote(buffer))
			}
			return number, nil
		}
		return string(buffer), nil
	}
}

// asNumber returns a decimal as the integer or double that it is read back from.
func asNumber(decimal []byte, column rows.Column) (driver.Value, error) {
	if whole, fraction, _ := bytes.Cut(decimal, []byte(".")); len(bytes.TrimRight(fraction, "0")) == 0 {
		if number, err := strconv.ParseInt(string(whole), 10, 64); err == nil {
			return number, nil
		}
	}
	if number, ok := relational.AsDouble(decimal); ok && !math.IsNaN(number) {
		return number, nil
	}
	return nil, fmt.Errorf("a column declared %s holds floats, and would alter %s; declare it decimal_text", column.Native.Type, rows.Quote(decimal))
}
