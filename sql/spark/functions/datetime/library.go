// Package datetime translates Spark's date and time functions.
package datetime

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

var (
	intType       = expr.Int.Type()
	longType      = expr.Long.Type()
	stringType    = expr.String.Type()
	dateType      = expr.Date.Type()
	timestampType = expr.Timestamp.Type()
	monthsType    = expr.Type{Kind: expr.YearMonthInterval, From: "year", To: "month"}
	durationType  = expr.Type{Kind: expr.DayTimeInterval, From: "day", To: "second"}
)

type translate = func(call *expr.Call) (expr.Value, error)

// Library holds the functions of this package.
var Library = library()

func library() expr.Library {
	const asIs, i, s, d, t = expr.Null, expr.Int, expr.String, expr.Date, expr.Timestamp
	all := expr.Library{}
	add := func(names string, least, most int, f translate, kinds ...expr.Kind) {
		for name := range strings.FieldsSeq(names) {
			all[name] = expr.Coercing(least, most, f, kinds...)
		}
	}
	add("year quarter month day dayofmonth dayofweek weekday dayofyear weekofyear hour minute second", 1, 1, namedField)
	add("date_part extract", 2, 2, datePart)

	add("date_add date_sub", 2, 2, addDays, d, asIs)
	add("datediff", 2, 2, native(intType, "cast(%s - %s as integer)"), d)
	add("add_months", 2, 2, native(dateType, "cast(%s + to_months(%s) as date)"), d, i)
	add("last_day", 1, 1, native(dateType, "last_day(%s)"), d)
	add("next_day", 2, 2, nextDay, d, s)
	add("months_between", 2, 3, monthsBetween, t, t, expr.Boolean)
	add("timestampadd", 3, 3, timestampAdd, s, i, t)
	add("timestampdiff", 3, 3, timestampDiff, s, t)
	add("trunc", 2, 2, truncateDate, d, s)
	add("date_trunc", 2, 2, truncateTimestamp, s, t)

	add("make_date", 3, 3, makeDate, i)
	add("make_timestamp", 6, 7, makeTimestamp, i, i, i, i, i, asIs, s)
	add("make_interval", 0, 7, makeInterval, i, i, i, i, i, i, asIs)
	add("make_dt_interval", 0, 4, makeDuration, i, i, i, asIs)
	add("make_ym_interval", 0, 2, makeMonths, i)

	add("current_timestamp now", 0, 0, currentTimestamp)
	add("current_date", 0, 0, currentDate)
	add("current_timezone", 0, 0, currentZone)
	add("from_utc_timestamp", 2, 2, shift(expr.ToWall), t, s)
	add("to_utc_timestamp", 2, 2, shift(expr.FromWall), t, s)
	add("unix_date", 1, 1, only(native(intType, "cast(%s - date '1970-01-01' as integer)"), d))
	add("date_from_unix_date", 1, 1, native(dateType, "(date '1970-01-01' + %s)"), i)
	add("unix_seconds", 1, 1, only(sinceEpoch(1e6), t))
	add("unix_millis", 1, 1, only(sinceEpoch(1e3), t))
	add("unix_micros", 1, 1, only(native(longType, "epoch_us(%s)"), t))
	add("timestamp_seconds", 1, 1, timestampSeconds)
	add("timestamp_millis", 1, 1, fromEpoch(1e3))
	add("timestamp_micros", 1, 1, fromEpoch(1))

	add("date_format", 2, 2, dateFormat, asIs, s)
	add("from_unixtime", 1, 2, fromUnixTime, expr.Long, s)
	add("unix_timestamp", 0, 2, unixTimestamp, asIs, s)
	add("to_unix_timestamp", 1, 2, unixTimestamp, asIs, s)
	add("to_timestamp", 1, 2, toTimestamp, asIs, s)
	add("to_date", 1, 2, toDate, asIs, s)
	return all
}

var native = expr.Native

// only admits a first argument of one of these kinds, or NULL, and casts it to the last.
func only(f translate, kinds ...expr.Kind) translate {
	return func(call *expr.Call) (_ expr.Value, err error) {
		if call.Args[0], err = oneOf(call, call.Args[0], kinds...); err != nil {
			return expr.Value{}, err
		}
		return f(call)
	}
}

func oneOf(s expr.Session, v expr.Value, kinds ...expr.Kind) (expr.Value, error) {
	widest := kinds[len(kinds)-1]
	if v.Type.Kind != expr.Null && !slices.Contains(kinds, v.Type.Kind) {
		return v, fmt.Errorf("needs a value of type %s, not %s; cast it", widest, v.Type)
	}
	return expr.Cast(s, v, widest.Type())
}

// choice is the result for some spellings, in upper case and between spaces, of a word such as a unit.
type choice struct {
	words string
	value func() expr.Value
}

func spells(words, word string) bool {
	return slices.Contains(strings.Fields(words), strings.ToUpper(word))
}

// choose returns the choice that word names, or NULL.
func choose(s expr.Session, word expr.Value, result expr.Type, choices []choice) expr.Value {
	if word.Literal != nil {
		for _, c := range choices {
			if spells(c.words, *word.Literal) {
				return c.value()
			}
		}
		return expr.NullOf(result)
	}
	return expr.Let(s, word, func(word expr.Value) expr.Value {
		cases := expr.Of(result, "case")
		for _, c := range choices {
			cases = expr.Of(result, "%s when upper(%s) in ('%s') then %s", cases, word, strings.ReplaceAll(c.words, " ", "', '"), c.value())
		}
		return expr.Of(result, "(%s end)", cases)
	})
}

// wall is expr.Wall as a value, which stays volatile if the timestamp is.
func wall(s expr.Session, timestamp expr.Value) expr.Value {
	return expr.Value{SQL: expr.Wall(s, timestamp), Volatile: timestamp.Volatile}
}
