package guest

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/wire"
)

// column reads one column of a batch into Go values.
type column struct {
	kind    rows.Kind
	values  arrow.Array
	format  rows.Formatter
	scratch []byte
}

func unpack(packed wire.Batch, schema rows.Schema) (columns []*column, size int) {
	batch, err := packed.Unpack()
	check(err)
	for i, declared := range schema {
		c := &column{kind: declared.Type.Kind, values: batch.Column(i)}
		switch {
		case c.kind == rows.Binary:
			raw := rows.StringsOf(c.values)
			c.format = func(dst []byte, row int) []byte { return append(dst, raw.At(row)...) }
		case c.kind.IsNested():
			c.format = rows.NewJSONFormatter(declared.Type, c.values, time.Local)
		default:
			c.format = rows.NewFormatter(declared.Type, c.values, time.Local)
		}
		columns = append(columns, c)
	}
	return columns, int(batch.NumRows())
}

func (c *column) isDocument() bool { return c.kind.IsNested() || c.kind == rows.JSON }

func takesNull(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer || t.Kind() == reflect.Interface || t.Kind() == reflect.Slice || t.Kind() == reflect.Map
}

func (c *column) read(row int, into reflect.Value) error {
	t := into.Type()
	switch null := c.values.IsNull(row); {
	case null && !takesNull(t):
		return fmt.Errorf("NULL does not fit %s; read it into a *%[1]s, or use coalesce", t)
	case null:
		into.SetZero()
		return nil
	case t.Kind() == reflect.Pointer:
		into.Set(reflect.New(t.Elem()))
		return c.read(row, into.Elem())
	case t.Kind() == reflect.Interface && !c.isDocument():
		natural := reflect.New(c.naturalType(row)).Elem()
		err := c.read(row, natural)
		into.Set(natural)
		return err
	}
	c.scratch = c.format(c.scratch[:0], row)
	if err := c.parse(row, c.scratch, into); err != nil {
		if _, plain := errors.AsType[*strconv.NumError](err); plain {
			return fmt.Errorf("%s does not fit %s", rows.Quote(c.scratch), t)
		}
		return fmt.Errorf("%s does not fit %s: %w", rows.Quote(c.scratch), t, err)
	}
	return nil
}

// naturalType holds any value of the column without change.
func (c *column) naturalType(row int) reflect.Type {
	switch c.kind {
	case rows.Bool:
		return reflect.TypeFor[bool]()
	case rows.Uint64:
		return reflect.TypeFor[uint64]()
	case rows.Float32:
		return reflect.TypeFor[float32]()
	case rows.Float64:
		return reflect.TypeFor[float64]()
	case rows.Binary:
		return reflect.TypeFor[[]byte]()
	case rows.Decimal, rows.Numeric:
		if isNumber(string(c.format(nil, row))) {
			return numberType
		}
	case rows.TimestampTZ:
		if _, err := c.time(row); err == nil {
			return timeType
		}
	}
	if c.kind.IsInteger() {
		return reflect.TypeFor[int64]()
	}
	return reflect.TypeFor[string]()
}

func (c *column) parse(row int, text []byte, into reflect.Value) error {
	whole := func() string {
		if digits, fraction, _ := bytes.Cut(text, []byte(".")); c.kind.IsNumber() && len(bytes.Trim(fraction, "0")) == 0 {
			return string(digits)
		}
		return string(text)
	}
	switch t := into.Type(); {
	case t == timeType:
		moment, err := c.time(row)
		into.Set(reflect.ValueOf(moment))
		return err
	case t.Kind() == reflect.String:
		into.SetString(string(text))
	case isBytes(t):
		into.SetBytes(append([]byte{}, text...))
	case t.Kind() == reflect.Bool:
		value, err := strconv.ParseBool(string(text))
		into.SetBool(value)
		return err
	case into.CanInt():
		value, err := strconv.ParseInt(whole(), 10, t.Bits())
		into.SetInt(value)
		return err
	case into.CanUint():
		value, err := strconv.ParseUint(whole(), 10, t.Bits())
		into.SetUint(value)
		return err
	case into.CanFloat():
		value, err := strconv.ParseFloat(string(text), t.Bits())
		into.SetFloat(value)
		return err
	case c.kind == rows.List && t.Kind() == reflect.Slice && !takesNull(t.Elem()) && c.listHasNull(row):
		return errors.New("it holds a NULL; use a slice of pointers")
	default:
		into.SetZero() // or a map would keep the last row's entries
		return decodeJSON(text, into.Addr().Interface())
	}
	return nil
}

func (c *column) listHasNull(row int) bool {
	lists := c.values.(*array.List)
	from, to := lists.ValueOffsets(row)
	return array.NewSlice(lists.ListValues(), from, to).NullN() > 0
}

// time reads an instant, or a date or wall clock as it is in the job's zone.
func (c *column) time(row int) (time.Time, error) {
	var count int64
	switch c.kind {
	case rows.Date:
		count = int64(rows.Fixed[int32](c.values)[row])
		if count == rows.InfiniteDate || count == -rows.InfiniteDate {
			return time.Time{}, errInfinite
		}
		return startOfDay(rows.DateOf(count)), nil
	case rows.Timestamp, rows.TimestampNS, rows.TimestampTZ:
		count = rows.Fixed[int64](c.values)[row]
	default:
		return time.Time{}, errors.New("cast it to a date or timestamp in the SQL")
	}
	wall := time.UnixMicro(count).UTC()
	switch {
	case count == rows.InfiniteTimestamp || count == -rows.InfiniteTimestamp:
		return time.Time{}, errInfinite
	case c.kind == rows.TimestampTZ:
		return wall.Local(), nil
	case c.kind == rows.TimestampNS:
		wall = time.Unix(0, count).UTC()
	}
	local := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), time.Local)
	if local.Hour() != wall.Hour() || local.Minute() != wall.Minute() {
		return local, errors.New("the clocks of the job's zone skip that time; read it into a string")
	}
	return local, nil
}

var errInfinite = errors.New("read it into a string")

// startOfDay is midnight, or where the clocks skip that, the end of the gap.
func startOfDay(year, month, day int) time.Time {
	start := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.Local)
	if start.Day() != day {
		_, start = start.ZoneBounds()
	}
	return start
}
