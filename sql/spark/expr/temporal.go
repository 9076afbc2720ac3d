package expr

import (
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

func isTemporal(t Type) bool { return Date <= t.Kind && t.Kind <= CalendarInterval }

// temporal is arithmetic in which a date, timestamp or interval takes part.
func temporal(s Session, op string, left, right Value) (Value, error) {
	// Of the operands of + and *, the date, else the timestamp or string, else the interval goes left.
	x, y := left.Type, right.Type
	if op == "+" && (y.Kind == Date || x.IsInterval() && !y.IsInterval()) || op == "*" && y.IsInterval() {
		left, right, x, y = right, left, y, x
	}
	switch {
	case op == "*" || op == "/":
		return scaleInterval(s, op, left, asNumber(s, right))
	case op == "div" && isANSIInterval(x) && x.Kind == y.Kind:
		return Of(Long.Type(), "(%s // %s)", IntervalSize(s, left), nullIfZero(s, IntervalSize(s, right))), nil
	case op != "+" && op != "-":
		return Value{}, errOperands
	case x.IsInterval() || x.Kind == Null && y.IsInterval():
		t, ok := wider(x, y, false)
		if !ok {
			return Value{}, errOperands
		}
		return Of(t, "(%s %s %s)", native(left, t), op, native(right, t)), nil
	case y.IsInterval():
		if op == "-" {
			right = Of(y, "(- %s)", right)
		}
		return addInterval(s, left, right)
	case op == "-" && (x.Kind == Timestamp || y.Kind == Timestamp):
		if x.Kind != Null && !isTemporal(x) || y.Kind != Null && !isTemporal(y) {
			return Value{}, errOperands
		}
		wall := func(v Value) string { return Wall(s, convert(s, v, Timestamp.Type())) }
		return IntervalOf(fullInterval(DayTimeInterval), Of(Long.Type(), "(epoch_us(%s) - epoch_us(%s))", wall(left), wall(right))), nil
	case op == "-" && y.Kind == Date:
		left, err := Implicit(s, left, Date)
		if err != nil {
			return Value{}, errOperands
		}
		return IntervalOf(intervalType(dayField, dayField), Of(Long.Type(), "((%s - %s) * %d)", left, right, day)), nil
	case x.Kind == Date && (y.Kind == Null || y.IsIntegral() && y.Kind != Long):
		return Of(x, "(%s %s %s)", left, op, convert(s, right, Int.Type())), nil
	default:
		return Value{}, errOperands
	}
}

func addInterval(s Session, v, interval Value) (Value, error) {
	switch from, by := v.Type, interval.Type; {
	case from.Kind == Date && by.Kind == YearMonthInterval:
		return Of(from, "cast(%s + %s as date)", v, interval), nil
	case from.Kind == Date && by.Equal(intervalType(dayField, dayField)):
		return Of(from, "(%s + cast(%s // %d as integer))", v, IntervalSize(s, interval), day), nil
	case from.Kind == Date && by.Kind == DayTimeInterval:
		return AddInterval(s, convert(s, v, Timestamp.Type()), interval), nil
	case from.Kind == Date || from.Kind == Timestamp || from.Kind == String && by.Kind != YearMonthInterval:
		return convert(s, AddInterval(s, convert(s, v, Timestamp.Type()), interval), from), nil
	default:
		return Value{}, errOperands
	}
}

// AddInterval moves a timestamp. Months and whole days keep the time on the clock; the rest is time that passes.
func AddInterval(s Session, timestamp, interval Value) Value {
	zone := s.Zone()
	if isUTC(zone) {
		return derived(Instant(s, "("+Wall(s, timestamp)+" + "+interval.SQL+")"), timestamp, interval)
	}
	if interval.Type.Kind == DayTimeInterval {
		interval = Let(s, IntervalSize(s, interval), func(size Value) Value {
			return Of(CalendarInterval.Type(), "(to_days(cast(%s // %d as integer)) + to_microseconds(%[1]s %% %[2]d))", size, day)
		})
	}
	return kernel{"add_interval", zoneKey(zone), timestamp.Type, func(columns []arrow.Array) rowFunc {
		instants, intervals := rows.Fixed[int64](columns[0]), rows.Fixed[arrow.MonthDayNanoInterval](columns[1])
		return func(out *rows.Builder, row int) {
			instant, by := instants[row], intervals[row]
			if instant != rows.InfiniteTimestamp && instant != -rows.InfiniteTimestamp {
				instant = moveClock(moveClock(instant, int(by.Months), 0, zone), 0, int64(by.Days), zone) + by.Nanoseconds/1000
			}
			out.Int64(instant)
		}
	}}.call(s, timestamp, interval)
}

// moveClock changes the date. Where the clock shows the new time twice, the offset stays as it was.
func moveClock(instant int64, months int, days int64, zone *time.Location) int64 {
	if months == 0 && days == 0 {
		return instant
	}
	offset := offsetAt(instant, zone)
	date, clock := splitDay(instant + offset)
	if months != 0 {
		year, month, dayOfMonth := rows.DateOf(date)
		last := time.Date(year, time.Month(month+months+1), 0, 0, 0, 0, 0, time.UTC)
		date = rows.DaysOf(last.Year(), int(last.Month()), min(dayOfMonth, last.Day()))
	}
	wall := (date+days)*day + clock
	if offsetAt(wall-offset, zone) == offset {
		return wall - offset
	}
	return FromWall(wall, zone)
}

// scaleInterval multiplies or divides an interval, and rounds half up.
func scaleInterval(s Session, op string, interval, factor Value) (Value, error) {
	if factor.Type.Kind == Null {
		factor = convert(s, factor, Int.Type())
	}
	if !isANSIInterval(interval.Type) || !factor.Type.IsNumeric() {
		return Value{}, errOperands
	}
	if op == "/" && !isNonZero(factor) {
		factor = Let(s, factor, func(v Value) Value {
			return Of(v.Type, "(case when %s = 0 then error('an interval is divided by zero; try_divide gives NULL for that') else %[1]s end)", v)
		})
	}
	size, whole := IntervalSize(s, interval), DecimalOf(rows.MaxPrecision, 0)
	switch {
	case !isExact(factor.Type):
		size = Of(size.Type, "round(cast(%s as double) %s %s)", size, op, factor)
	case op == "/":
		size = Divide(s, size, factor, whole)
	case factor.Type.Scale > 0:
		size = scaled(s, "multiply", size, factor, whole)
	default:
		size = Of(size.Type, "(%s * %s)", size, factor)
	}
	return IntervalOf(fullInterval(interval.Type.Kind), size), nil
}
