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

func timestampAt(micros int64) expr.Value {
	at := expr.Of(timestampType, "make_timestamptz(cast(%d as bigint))", micros)
	at.Constant = true
	return at
}

func currentTimestamp(call *expr.Call) (expr.Value, error) {
	return timestampAt(call.Now().UnixMicro()), nil
}

func currentDate(call *expr.Call) (expr.Value, error) {
	return expr.Of(dateType, "date '%s'", call.Now().In(call.Zone()).Format(time.DateOnly)), nil
}

func currentZone(call *expr.Call) (expr.Value, error) {
	if name := call.Zone().String(); name != "Local" {
		return expr.Of(stringType, "%s", expr.Text(name)), nil
	}
	return expr.Value{}, errors.New("the machine's time zone has no name; set timezone in the job's header")
}

func zoneNamed(name string) (*time.Location, error) {
	if zone, ok := expr.ParseZone(name); ok {
		return zone, nil
	}
	return nil, fmt.Errorf("%s is not a time zone; use a region such as Europe/Paris or an offset such as +01:00", rows.Quote(name))
}

// shift moves a timestamp between UTC and the zone that the second argument names.
func shift(move func(micros int64, zone *time.Location) int64) translate {
	return func(call *expr.Call) (expr.Value, error) {
		return rowwise.Function{Name: call.Name, Result: timestampType, Start: func(columns []arrow.Array) rowwise.Func {
			instants, zones := rows.Fixed[int64](columns[0]), rowwise.Memo[*time.Location]{Make: zoneNamed}
			return func(out *rows.Builder, row *rowwise.Row) error {
				zone, err := zones.Of(row.Bytes(1))
				if err == nil {
					out.Int64(move(instants[row.Index], zone))
				}
				return err
			}
		}}.Call(call, call.Args...), nil
	}
}

// sinceEpoch counts units of this many microseconds, rounding down.
func sinceEpoch(unit int64) translate {
	return func(call *expr.Call) (expr.Value, error) {
		return expr.Let(call, expr.Of(longType, "epoch_us(%s)", call.Args[0]), func(micros expr.Value) expr.Value {
			return expr.Of(longType, "((%[1]s - case when %[1]s < 0 then %[2]d - 1 else 0 end) // %[2]d)", micros, unit)
		}), nil
	}
}

func afterEpoch(count expr.Value, unit int64) expr.Value {
	return expr.Of(timestampType, "make_timestamptz(%s * %d)", count, unit)
}

// fromEpoch reads a whole number of units of this many microseconds.
func fromEpoch(unit int64) translate {
	return only(func(call *expr.Call) (expr.Value, error) { return afterEpoch(call.Args[0], unit), nil }, expr.Byte, expr.Short, expr.Int, expr.Long)
}

func timestampSeconds(call *expr.Call) (expr.Value, error) {
	switch seconds := call.Args[0]; seconds.Type.Kind {
	case expr.Float, expr.Double:
		return expr.Cast(call, seconds, timestampType)
	case expr.Decimal:
		return expr.Let(call, seconds, func(seconds expr.Value) expr.Value {
			return expr.Of(timestampType, "(case when round(%[1]s, 6) <> %[1]s then error('timestamp_seconds: a value has more than 6 decimals; round it') "+
				"else make_timestamptz(cast(cast(%[1]s as decimal(25,6)) * 1000000 as bigint)) end)", seconds)
		}), nil
	default:
		return fromEpoch(1e6)(call)
	}
}
