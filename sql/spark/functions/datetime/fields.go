package datetime

import (
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/sql/spark/expr"
)

var secondsType = expr.DecimalOf(8, 6)

const exactSeconds = "microsecond(%s) * 0.000001"

// field is a part of a date or time.
type field struct {
	// function gives it, and so does date_part with any of words.
	function, words string
	of              expr.Kind
	sql             string
}

var fields = []field{
	{"year", "YEAR Y YEARS YR YRS", expr.Date, "year(%s)"},
	{"", "YEAROFWEEK", expr.Date, "isoyear(%s)"},
	{"quarter", "QUARTER QTR", expr.Date, "quarter(%s)"},
	{"month", "MONTH MON MONS MONTHS", expr.Date, "month(%s)"},
	{"weekofyear", "WEEK W WEEKS", expr.Date, "week(%s)"},
	{"day", "DAY D DAYS", expr.Date, "day(%s)"},
	{"dayofmonth", "", expr.Date, "day(%s)"},
	{"dayofweek", "DAYOFWEEK DOW", expr.Date, "dayofweek(%s) + 1"},
	{"", "DAYOFWEEK_ISO DOW_ISO", expr.Date, "isodow(%s)"},
	{"weekday", "", expr.Date, "isodow(%s) - 1"},
	{"dayofyear", "DOY", expr.Date, "dayofyear(%s)"},
	{"hour", "HOUR H HOURS HR HRS", expr.Timestamp, "hour(%s)"},
	{"minute", "MINUTE M MIN MINS MINUTES", expr.Timestamp, "minute(%s)"},
	{"second", "SECOND S SEC SECONDS SECS", expr.Timestamp, "second(%s)"},
}

func (f field) from(s expr.Session, source expr.Value, result expr.Type) (expr.Value, error) {
	source, err := expr.Implicit(s, source, f.of)
	if err != nil {
		return source, err
	}
	if f.of == expr.Timestamp {
		source = wall(s, source)
	}
	return expr.Of(result, "cast("+f.sql+" as %s)", source, result.DuckDB()), nil
}

func namedField(call *expr.Call) (expr.Value, error) {
	at := slices.IndexFunc(fields, func(f field) bool { return f.function == call.Name })
	return fields[at].from(call, call.Args[0], intType)
}

func datePart(call *expr.Call) (_ expr.Value, err error) {
	name, source := call.Args[0], call.Args[1]
	if !name.Constant || name.Type.Kind != expr.String && name.Type.Kind != expr.Null {
		return name, errors.New("the field has to be a constant string, such as 'year'")
	}
	word, err := call.Fold(name)
	if word == nil {
		return expr.NullOf(expr.Double.Type()), err
	}
	at := slices.IndexFunc(fields, func(f field) bool { return spells(f.words, *word) })
	if at < 0 || source.Type.IsInterval() && !hasField(source.Type, fields[at].function) {
		return name, fmt.Errorf("a value of type %s has no field %q", source.Type, *word)
	}
	f, result := fields[at], intType
	if f.function == "second" {
		f.sql, result = exactSeconds, secondsType
	}
	if !source.Type.IsInterval() {
		return f.from(call, source, result)
	}
	if source.Type.Kind == expr.DayTimeInterval { // A stored one may hold days of another sign.
		source = expr.Of(source.Type, "to_microseconds(epoch_us(%s))", source)
	}
	switch f.function {
	case "day":
		return expr.Let(call, source, func(v expr.Value) expr.Value {
			return expr.Of(intType, "cast(day(%[1]s) + hour(%[1]s) // 24 as integer)", v)
		}), nil
	case "hour":
		f.sql += " %% 24"
		fallthrough
	case "month", "minute":
		result = expr.Byte.Type()
	}
	return expr.Of(result, "cast("+f.sql+" as %s)", source, result.DuckDB()), nil
}

func hasField(interval expr.Type, name string) bool {
	order := []string{"year", "month", "day", "hour", "minute", "second"}
	at := slices.Index(order, name)
	return at >= 0 && (interval.Kind == expr.CalendarInterval || slices.Index(order, interval.From) <= at && at <= slices.Index(order, interval.To))
}
