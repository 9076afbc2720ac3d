package json

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/javatime"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

// calendar reads and writes dates and timestamps by their patterns. Text that does not fit one is read as a cast would.
type calendar struct {
	dates, timestamps *javatime.Pattern
	zone              *time.Location
	now               time.Time
}

func newCalendar(dates, timestamps string, zone *time.Location, now time.Time) (c calendar, err error) {
	c.zone, c.now = zone, now
	if c.dates, err = javatime.CompileOption(dates, javatime.NewZone(time.UTC)); err != nil {
		return c, fmt.Errorf("dateFormat: %w", err)
	}
	if c.timestamps, err = javatime.CompileOption(timestamps, javatime.NewZone(zone)); err != nil {
		return c, fmt.Errorf("timestampFormat: %w", err)
	}
	return c, nil
}

func (c *calendar) canParse() error { return errors.Join(c.dates.CanParse(), c.timestamps.CanParse()) }

func (c *calendar) parse(pattern *javatime.Pattern, text []byte) (micros int64, ok bool, err error) {
	text = bytes.TrimLeft(text, " \t\r\n")
	if micros, ok, err = pattern.Parse(text, c.now); !ok && bytes.HasPrefix(text, []byte("0000-")) {
		err = fmt.Errorf("%s is in the year 0, which Spark moves to another date; read the field as a string", rows.Quote(text))
	}
	return micros, ok, err
}

func (c *calendar) addDate(out *rows.Builder, text []byte) (bool, error) {
	micros, ok, err := c.parse(c.dates, text)
	days, _ := javatime.FloorDiv(micros, rows.MicrosPerDay)
	date := int32(days)
	if !ok {
		date, ok = expr.ParseDate(text)
	}
	if ok {
		out.Int32(date)
	}
	return ok, err
}

func (c *calendar) addTimestamp(out *rows.Builder, text []byte) (bool, error) {
	micros, ok, err := c.parse(c.timestamps, text)
	if !ok {
		micros, ok = expr.ParseTimestamp(text, c.zone)
	}
	out.Int64(micros)
	return ok, err
}

// formatter writes dates or timestamps, and keeps its first error in failure.
func (c *calendar) formatter(t expr.Type, values arrow.Array, failure *error) rows.Formatter {
	write := func(dst []byte, pattern *javatime.Pattern, micros int64) []byte {
		written, err := pattern.Append(dst, micros)
		if *failure == nil {
			*failure = err
		}
		return written
	}
	if t.Kind == expr.Date {
		days := rows.Fixed[int32](values)
		return func(dst []byte, row int) []byte { return write(dst, c.dates, int64(days[row])*rows.MicrosPerDay) }
	}
	instants := rows.Fixed[int64](values)
	return func(dst []byte, row int) []byte { return write(dst, c.timestamps, instants[row]) }
}
