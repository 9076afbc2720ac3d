package datetime

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/javatime"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func addDays(call *expr.Call) (expr.Value, error) {
	days := call.Args[1]
	if days.Type.Kind == expr.String && days.Constant {
		text, err := call.Fold(days)
		if err != nil || text == nil {
			return days, errors.Join(errors.New("the days have to be a whole number"), err)
		}
		n, err := strconv.ParseInt(strings.TrimSpace(*text), 10, 32)
		if err != nil {
			return days, fmt.Errorf("the days have to be a whole number, not %q", *text)
		}
		days = expr.Integer(int32(n))
	}
	days, err := oneOf(call, days, expr.Byte, expr.Short, expr.Int)
	if call.Name == "date_sub" {
		return expr.Of(dateType, "(%s - %s)", call.Args[0], days), err
	}
	return expr.Of(dateType, "(%s + %s)", call.Args[0], days), err
}

func nextDay(call *expr.Call) (expr.Value, error) {
	var choices []choice
	for day := range time.Weekday(7) {
		name := strings.ToUpper(day.String())
		choices = append(choices, choice{name[:2] + " " + name[:3] + " " + name, func() expr.Value { return expr.Integer(int32(day)) }})
	}
	day := choose(call, call.Args[1], intType, choices)
	return expr.Let(call, call.Args[0], func(date expr.Value) expr.Value {
		return expr.Of(dateType, "(%s + cast((%s + 6 - dayofweek(%s)) %% 7 + 1 as integer))", date, day, date)
	}), nil
}

// reading is what a wall clock and calendar show.
type reading struct {
	year, month, day int
	days, micros     int64 // since 1970, and since midnight
}

func readingOf(wall int64) (r reading) {
	r.days, r.micros = javatime.FloorDiv(wall, rows.MicrosPerDay)
	r.year, r.month, r.day = rows.DateOf(r.days)
	return r
}

func (r reading) monthsSince(start reading) int {
	return (r.year-start.year)*12 + r.month - start.month
}

func (r reading) endsMonth() bool { return !rows.ValidDate(r.year, r.month, r.day+1) }

// ofTwo calls f with the first two arguments, which are timestamps. f may depend on the session's zone.
func ofTwo(s expr.Session, name string, result expr.Type, f func(out *rows.Builder, row *rowwise.Row, a, b int64), arguments ...expr.Value) expr.Value {
	return rowwise.Function{Name: name, Variant: expr.ZoneKey(s), Result: result, Start: func(columns []arrow.Array) rowwise.Func {
		a, b := rows.Fixed[int64](columns[0]), rows.Fixed[int64](columns[1])
		return func(out *rows.Builder, row *rowwise.Row) error {
			f(out, row, a[row.Index], b[row.Index])
			return nil
		}
	}}.Call(s, arguments...)
}

// monthsBetween counts 31 days to a month, and whole months between two ends of months.
func monthsBetween(call *expr.Call) (expr.Value, error) {
	zone, rounds := call.Zone(), expr.Integer(1)
	if len(call.Args) == 3 {
		rounds = expr.Of(intType, "cast(%s as integer)", call.Args[2])
	}
	secondOfDay := func(instant int64, r reading) int64 {
		return (instant - expr.FromWall(r.days*rows.MicrosPerDay, zone)) / 1e6
	}
	return ofTwo(call, "months_between", expr.Double.Type(), func(out *rows.Builder, row *rowwise.Row, a, b int64) {
		end, start := readingOf(expr.ToWall(a, zone)), readingOf(expr.ToWall(b, zone))
		months := float64(end.monthsSince(start))
		if end.day != start.day && (!end.endsMonth() || !start.endsMonth()) {
			months += float64(int64(end.day-start.day)*86400+secondOfDay(a, end)-secondOfDay(b, start)) / (31 * 86400)
		}
		if row.Int(2) != 0 {
			months = math.Floor(float64(months*1e8)+0.5) / 1e8
		}
		out.Float64(months)
	}, call.Args[0], call.Args[1], rounds), nil
}

// span is the length of a unit.
type span struct{ months, micros int64 }

var spans = map[string]span{
	"year": {months: 12}, "quarter": {months: 3}, "month": {months: 1},
	"week": {micros: 7 * rows.MicrosPerDay}, "day": {micros: rows.MicrosPerDay}, "dayofyear": {micros: rows.MicrosPerDay},
	"hour": {micros: 3600e6}, "minute": {micros: 60e6}, "second": {micros: 1e6}, "millisecond": {micros: 1e3}, "microsecond": {micros: 1},
}

func spanOf(call *expr.Call) (span, error) {
	if word := call.Args[0].Literal; word != nil {
		name := strings.ToLower(*word)
		if unit, ok := spans[name]; ok && (name != "dayofyear" || call.Name == "timestampadd") {
			return unit, nil
		}
	}
	return span{}, errors.New("the unit has to be year, quarter, month, week, day, hour, minute, second, millisecond or microsecond")
}

func timestampAdd(call *expr.Call) (expr.Value, error) {
	unit, err := spanOf(call)
	if err != nil {
		return expr.Value{}, err
	}
	interval := expr.Of(durationType, "to_microseconds(cast(%s as bigint) * %d)", call.Args[1], unit.micros)
	if unit.months > 0 {
		interval = expr.Of(monthsType, "to_months(%s * %d)", call.Args[1], unit.months)
	}
	return expr.Operator(call, "+", call.Args[2], interval)
}

// timestampDiff counts whole units on the wall clock.
func timestampDiff(call *expr.Call) (expr.Value, error) {
	unit, err := spanOf(call)
	if unit.months == 0 {
		return expr.Of(longType, "((epoch_us(%s) - epoch_us(%s)) // %d)", wall(call, call.Args[2]), wall(call, call.Args[1]), unit.micros), err
	}
	zone := call.Zone()
	months := ofTwo(call, "timestampdiff", longType, func(out *rows.Builder, _ *rowwise.Row, a, b int64) {
		start, end := readingOf(expr.ToWall(a, zone)), readingOf(expr.ToWall(b, zone))
		switch { // A day that is not complete does not count.
		case end.days > start.days && end.micros < start.micros:
			end = readingOf((end.days - 1) * rows.MicrosPerDay)
		case end.days < start.days && end.micros > start.micros:
			end = readingOf((end.days + 1) * rows.MicrosPerDay)
		}
		out.Int64(int64(end.monthsSince(start)*32+end.day-start.day) / 32)
	}, call.Args[1:]...)
	return expr.Of(longType, "(%s // %d)", months, unit.months), nil
}
