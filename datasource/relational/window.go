package relational

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

const wallClock = "2006-01-02 15:04:05.999999"

// boundText spells a bound of the window as a value of a column of this kind.
func boundText(kind rows.Kind, at time.Time) string {
	switch kind {
	case rows.Date:
		return at.Format(time.DateOnly)
	case rows.TimestampTZ:
		return at.Format(wallClock + "-07:00")
	default:
		return at.Format(wallClock)
	}
}

// MomentValue returns at, which is in the job's zone, as the one value of a date or timestamp column.
func MomentValue(kind rows.Kind, at time.Time) arrow.Array {
	builder := rows.NewBuilder(rows.Of(kind))
	if rows.NewParser(rows.Of(kind), at.Location())(builder, []byte(boundText(kind, at))) != nil {
		builder.Null() // It is outside the range of the kind.
	}
	return builder.Finish()
}

// inWindow writes the condition that column lies in the run's window.
func (s *Sink) inWindow(column rows.Column) string {
	compare := s.dialect.Compare
	if compare == nil {
		compare = func(column rows.Column, op string, at time.Time) string {
			return s.dialect.SQL.QuoteName(column.Name) + " " + op + " " + s.dialect.SQL.QuoteString(boundText(column.Type.Kind, at))
		}
	}
	return compare(column, ">=", s.env.Window.Start.In(s.env.Zone)) + " and " + compare(column, "<", s.env.Window.End.In(s.env.Zone))
}

// keepToWindow fails on a row that the next replace of this window would not delete.
func keepToWindow(in rows.Stream, at int, window datasource.Window, zone *time.Location) (rows.Stream, error) {
	if window.IsZero() {
		return nil, errors.New("writeMode=replace needs a window; pass --from and --to")
	}
	column := in.Schema()[at]
	start, startErr := bound(column, window.Start.In(zone))
	end, endErr := bound(column, window.End.In(zone))
	for _, err := range []error{startErr, endErr} {
		if err != nil {
			return nil, fmt.Errorf("windowColumn %q %w", column.Name, err)
		}
	}
	return rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
		values := batch.Column(at)
		moment := moments(values)
		for row := range values.Len() {
			if values.IsValid(row) && moment(row) >= start && moment(row) < end {
				continue
			}
			text, null := rows.Cell(column.Type, values, row, zone)
			if null {
				text = "NULL"
			}
			return nil, &rows.ValueError{Row: first + int64(row), Column: column.Name, Err: fmt.Errorf(
				"%s is outside the window from %s up to %s, so the next replace would not delete it; filter the query by the window",
				text, window.Start.In(zone).Format(wallClock), window.End.In(zone).Format(wallClock))}
		}
		return batch, nil
	}), nil
}

// moments reads dates and timestamps as the integers that they are stored as.
func moments(values arrow.Array) func(row int) int64 {
	if values.DataType().ID() == arrow.DATE32 {
		days := arrow.GetValues[int32](values.Data(), 1)
		return func(row int) int64 { return int64(days[row]) }
	}
	ticks := arrow.GetValues[int64](values.Data(), 1)
	return func(row int) int64 { return ticks[row] }
}

// bound returns at in the unit of column, if the column can tell the times on its two sides apart.
func bound(column rows.Column, at time.Time) (int64, error) {
	parse := func(kind rows.Kind, text string) (int64, error) {
		builder := rows.NewBuilder(rows.Of(kind))
		if err := rows.NewParser(rows.Of(kind), at.Location())(builder, []byte(text)); err != nil {
			return 0, err
		}
		return moments(builder.Finish())(0), nil
	}
	switch column.Type.Kind {
	case rows.Date:
		if at.Add(-time.Nanosecond).Day() == at.Day() {
			return 0, fmt.Errorf("is a date, and the window's bound %s splits a day; use whole days or a timestamp column", at.Format(wallClock))
		}
	case rows.Timestamp, rows.TimestampNS:
		if _, err := parse(rows.TimestampTZ, at.Format(wallClock)); err != nil {
			return 0, fmt.Errorf("has no time zone, and the window's bound %s happens twice in %s; use a column with a time zone, or timezone=UTC", at.Format(wallClock), at.Location())
		}
	case rows.TimestampTZ:
	default:
		return 0, fmt.Errorf("is of type %s, and has to be a date or timestamp", column.Type)
	}
	return parse(column.Type.Kind, boundText(column.Type.Kind, at))
}
