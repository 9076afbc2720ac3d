package datetime

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/javatime"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// patternOf returns the call's second argument, or the default pattern.
func patternOf(call *expr.Call) expr.Value {
	if len(call.Args) > 1 {
		return call.Args[1]
	}
	return expr.Text("yyyy-MM-dd HH:mm:ss")
}

func dateFormat(call *expr.Call) (expr.Value, error) { return format(call, call.Args[0]) }

func fromUnixTime(call *expr.Call) (expr.Value, error) {
	return format(call, afterEpoch(call.Args[0], 1e6))
}

// format writes a date or timestamp by the call's pattern. DuckDB does it where
// no zone is involved, from the time on at which Java's calendar is DuckDB's.
func format(call *expr.Call, source expr.Value) (_ expr.Value, err error) {
	if source.Type.Kind != expr.Date {
		if source, err = expr.Implicit(call, source, expr.Timestamp); err != nil {
			return source, err
		}
	}
	zone, pattern := javatime.NewZone(call.Zone()), patternOf(call)
	slow := func(source expr.Value) expr.Value {
		source, err = expr.Cast(call, source, timestampType)
		return formatter(call, zone).Call(call, source, pattern)
	}
	var layout string
	if pattern.Literal != nil {
		compiled, err := javatime.Compile(*pattern.Literal, zone)
		if err != nil {
			return source, err
		}
		if expr.InUTC(call) || source.Type.Kind == expr.Date {
			layout = strftimeLayout(compiled.Parts, expr.InUTC(call))
		}
	}
	if layout == "" {
		result := slow(source)
		return result, err
	}
	result := expr.Let(call, source, func(source expr.Value) expr.Value {
		shown := source
		if source.Type.Kind == expr.Timestamp {
			shown = wall(call, source)
		}
		return expr.Of(stringType, "(case when %[1]s < date '1900-01-02' then %[2]s else strftime(%[1]s, %[3]s) end)", shown, slow(source), expr.Text(layout))
	})
	return result, err
}

func formatter(call *expr.Call, zone *javatime.Zone) rowwise.Function {
	return rowwise.Function{Name: call.Name, Variant: expr.ZoneKey(call), Result: stringType, Start: func(columns []arrow.Array) rowwise.Func {
		instants := rows.Fixed[int64](columns[0])
		patterns := rowwise.Memo[*javatime.Pattern]{Make: func(text string) (*javatime.Pattern, error) { return javatime.Compile(text, zone) }}
		return func(out *rows.Builder, row *rowwise.Row) error {
			pattern, err := patterns.Of(row.Bytes(1))
			if err == nil {
				row.Scratch, err = pattern.Append(row.Scratch[:0], instants[row.Index])
				out.Bytes(row.Scratch)
			}
			return err
		}
	}}
}

var (
	dateSpecifiers = map[string]string{
		"y": "%Y", "yy": "%y", "yyyy": "%Y", "M": "%-m", "MM": "%m", "MMM": "%b", "MMMM": "%B", "d": "%-d", "dd": "%d", "E": "%a", "EEE": "%a", "EEEE": "%A",
	}
	clockSpecifiers = map[string]string{"H": "%-H", "HH": "%H", "hh": "%I", "a": "%p", "mm": "%M", "ss": "%S", "SSS": "%g", "XXX": "Z"}
)

// strftimeLayout spells a pattern for DuckDB, or returns "" if it cannot. The clock is UTC's.
func strftimeLayout(parts []javatime.Part, withClock bool) string {
	var layout strings.Builder
	for _, part := range parts {
		letters := strings.Repeat(string(part.Letter), part.Count)
		specifier, ok := dateSpecifiers[letters]
		if !ok && withClock {
			specifier, ok = clockSpecifiers[letters]
		}
		if !ok && part.Letter != 0 {
			return ""
		}
		layout.WriteString(specifier + strings.ReplaceAll(part.Text, "%", "%%"))
	}
	return layout.String()
}
