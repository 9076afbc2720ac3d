package datetime

import (
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/javatime"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func unixTimestamp(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 0 {
		call.Args = []expr.Value{timestampAt(call.Now().UnixMicro())}
	}
	timestamp, err := parse(call, call.Args[0])
	return expr.Of(longType, "(epoch_us(%s) // 1000000)", timestamp), err
}

func toTimestamp(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 1 {
		return expr.Cast(call, call.Args[0], timestampType)
	}
	return parse(call, call.Args[0])
}

func toDate(call *expr.Call) (source expr.Value, err error) {
	if source = call.Args[0]; source.Type.Kind != expr.Date && source.Type.Kind != expr.Timestamp {
		source, err = expr.Implicit(call, source, expr.String)
	}
	if err == nil && len(call.Args) == 2 {
		source, err = parse(call, source)
	}
	if err != nil {
		return source, err
	}
	return expr.Cast(call, source, dateType)
}

// parse reads text by the call's pattern, which a date or timestamp ignores.
func parse(call *expr.Call, source expr.Value) (expr.Value, error) {
	switch source.Type.Kind {
	case expr.Date, expr.Timestamp, expr.Null:
		return expr.Cast(call, source, timestampType)
	case expr.String:
	default:
		return source, fmt.Errorf("needs a string, date or timestamp, not %s; cast it to string", source.Type)
	}
	zone, pattern, now := javatime.NewZone(call.Zone()), patternOf(call), call.Now()
	compile := func(text string) (*javatime.Pattern, error) {
		compiled, err := javatime.Compile(text, zone)
		if err != nil {
			return nil, err
		}
		return compiled, compiled.CanParse()
	}
	if pattern.Literal != nil {
		compiled, err := compile(*pattern.Literal)
		if err != nil {
			return source, err
		}
		if source.Constant {
			return parseConstant(call, source, compiled)
		}
	}
	variant := expr.ZoneKey(call) + now.Format(time.DateOnly)
	return rowwise.Function{Name: call.Name, Variant: variant, Result: timestampType, Start: func([]arrow.Array) rowwise.Func {
		patterns := rowwise.Memo[*javatime.Pattern]{Make: compile}
		return func(out *rows.Builder, row *rowwise.Row) error {
			pattern, err := patterns.Of(row.Bytes(1))
			if err != nil {
				return err
			}
			micros, ok, err := pattern.Parse(row.Bytes(0), now)
			if out.Int64(micros); !ok {
				out.MarkNull(row.Index)
			}
			return err
		}
	}}.Call(call, source, pattern), nil
}

// parseConstant gives a literal, so that a filter by a job's window reaches the scan.
func parseConstant(s expr.Session, source expr.Value, pattern *javatime.Pattern) (expr.Value, error) {
	text, err := s.Fold(source)
	if text == nil {
		return expr.NullOf(timestampType), err
	}
	micros, ok, err := pattern.Parse([]byte(*text), s.Now())
	if !ok {
		return expr.NullOf(timestampType), err
	}
	return timestampAt(micros), err
}
