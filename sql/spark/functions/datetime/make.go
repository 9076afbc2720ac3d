package datetime

import (
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

var makeDate = native(dateType, "(case when %[2]s between 1 and 12 then "+
	"case when %[3]s between 1 and day(last_day(make_date(%[1]s, %[2]s, 1))) then make_date(%[1]s, %[2]s, %[3]s) end end)")

// microsOf converts seconds by way of a decimal with six places.
func microsOf(s expr.Session, seconds expr.Value, precision int) (expr.Value, error) {
	if !seconds.Type.IsNumeric() && seconds.Type.Kind != expr.String && seconds.Type.Kind != expr.Null {
		return seconds, fmt.Errorf("the seconds have to be a number, not %s", seconds.Type)
	}
	seconds, err := expr.Cast(s, seconds, expr.DecimalOf(precision, 6))
	return expr.Of(longType, "cast(cast(%s as decimal(25,6)) * 1000000 as bigint)", seconds), err
}

func makeTimestamp(call *expr.Call) (_ expr.Value, err error) {
	const lastYear = 290_000
	if call.Args[5], err = microsOf(call, call.Args[5], 16); err != nil {
		return expr.Value{}, err
	}
	own := call.Zone()
	return rowwise.Function{Name: call.Name, Variant: expr.ZoneKey(call), Result: timestampType, Start: func(columns []arrow.Array) rowwise.Func {
		allMicros, zones := rows.Fixed[int64](columns[5]), rowwise.Memo[*time.Location]{Make: zoneNamed}
		return func(out *rows.Builder, row *rowwise.Row) (err error) {
			zone := own
			if len(columns) == 7 {
				if zone, err = zones.Of(row.Bytes(6)); err != nil {
					return err
				}
			}
			year, month, day, hour, minute, micros := row.Int(0), row.Int(1), row.Int(2), row.Int(3), row.Int(4), allMicros[row.Index]
			switch {
			case !rows.ValidDate(year, month, day) || hour < 0 || hour > 23 || minute < 0 || minute > 59 || micros < 0 || micros > 60e6:
				out.Null()
			case year < -lastYear || year > lastYear:
				return errors.New("the year is too large for a timestamp")
			default:
				out.Int64(expr.FromWall(rows.DaysOf(year, month, day)*rows.MicrosPerDay+int64(hour*60+minute)*60e6+micros, zone))
			}
			return nil
		}
	}}.Call(call, call.Args...), nil
}

// padded returns count arguments, with zeros for those left out.
func padded(call *expr.Call, count int) []expr.Value {
	arguments := call.Args
	for len(arguments) < count {
		arguments = append(arguments, expr.Integer(0))
	}
	return arguments
}

func makeMonths(call *expr.Call) (expr.Value, error) {
	a := padded(call, 2)
	return expr.Of(monthsType, "to_months(%s * 12 + %s)", a[0], a[1]), nil
}

func durationOf(s expr.Session, days, hours, minutes, seconds expr.Value) (expr.Value, error) {
	micros, err := microsOf(s, seconds, 18)
	return expr.Of(durationType, "to_microseconds(((cast(%s as bigint) * 24 + %s) * 60 + %s) * 60000000 + %s)", days, hours, minutes, micros), err
}

func makeDuration(call *expr.Call) (expr.Value, error) {
	a := padded(call, 4)
	return durationOf(call, a[0], a[1], a[2], a[3])
}

func makeInterval(call *expr.Call) (expr.Value, error) {
	a := padded(call, 7)
	clock, err := durationOf(call, expr.Integer(0), a[4], a[5], a[6])
	return expr.Of(expr.CalendarInterval.Type(), "(to_months(%s * 12 + %s) + to_days(%s * 7 + %s) + %s)", a[0], a[1], a[2], a[3], clock), err
}
