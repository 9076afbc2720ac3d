package datetime

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/javatime"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// unit is a unit of truncation under DuckDB's name and Spark's.
type unit struct{ name, words string }

var (
	dateUnits  = []unit{{"year", "YEAR YYYY YY"}, {"quarter", "QUARTER"}, {"month", "MONTH MON MM"}, {"week", "WEEK"}}
	clockUnits = []unit{
		{"day", "DAY DD"}, {"hour", "HOUR"}, {"minute", "MINUTE"}, {"second", "SECOND"}, {"millisecond", "MILLISECOND"}, {"microsecond", "MICROSECOND"},
	}
)

func truncateDate(call *expr.Call) (expr.Value, error) {
	var choices []choice
	for _, u := range dateUnits {
		choices = append(choices, choice{u.words, func() expr.Value {
			return expr.Of(dateType, "cast(date_trunc('%s', %s) as date)", u.name, call.Args[0])
		}})
	}
	return choose(call, call.Args[1], dateType, choices), nil
}

func truncateTimestamp(call *expr.Call) (expr.Value, error) {
	timestamp := call.Args[1]
	onWall := func(u unit) expr.Value {
		result := expr.Instant(call, "date_trunc('"+u.name+"', "+expr.Wall(call, timestamp)+")")
		result.Volatile = timestamp.Volatile
		return result
	}
	var choices []choice
	for _, u := range dateUnits {
		choices = append(choices, choice{u.words, func() expr.Value { return onWall(u) }})
	}
	for _, u := range clockUnits {
		choices = append(choices, choice{u.words, func() expr.Value {
			if expr.InUTC(call) {
				return onWall(u)
			}
			return keepingOffset(call, timestamp, u.name)
		}})
	}
	return choose(call, call.Args[0], timestampType, choices), nil
}

// keepingOffset truncates so that a time in a repeated hour stays in its own pass.
func keepingOffset(s expr.Session, timestamp expr.Value, unit string) expr.Value {
	zone, length := s.Zone(), spans[unit].micros
	return rowwise.Function{Name: "date_trunc", Variant: unit + expr.ZoneKey(s), Result: timestampType, Start: func(columns []arrow.Array) rowwise.Func {
		instants := rows.Fixed[int64](columns[0])
		return func(out *rows.Builder, row *rowwise.Row) error {
			wall := expr.ToWall(instants[row.Index], zone)
			_, excess := javatime.FloorDiv(wall, length)
			instant := instants[row.Index] - excess
			if expr.ToWall(instant, zone) != wall-excess {
				instant = expr.FromWall(wall-excess, zone)
			}
			out.Int64(instant)
			return nil
		}
	}}.Call(s, timestamp)
}
