package offload

import (
	"fmt"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// Conversion is Spark's SQL for what rows.Convert does to a value.
type Conversion struct {
	Value string
	// Doubts are conditions under which rows.Convert may fail, or give another value.
	Doubts []string
}

// Convert writes the conversion of value, a column of the dialect. It reports false if it knows none.
func Convert(value string, from rows.Column, to rows.Type) (Conversion, bool) {
	plain := to
	plain.Tick = 0
	cast := fmt.Sprintf("try_cast(%s as %s)", value, cluster.TypeName(to))
	c := Conversion{Value: cast}
	returns := fmt.Sprintf("not (try_cast(%s as %s) <=> %s)", cast, cluster.TypeName(from.Type), value)
	isExact := func(kind rows.Kind) bool { return kind.IsInteger() || kind == rows.Decimal }
	switch a, b := from.Type.Kind, to.Kind; {
	case !IsNative(plain):
		return c, false
	case from.Untyped:
	case from.Type.Equal(plain):
		c.Value = value
	case a.IsInteger() && b == rows.Text, a == rows.Bool && b.IsInteger():
	case isExact(a) && isExact(b), a == rows.Text && b.IsInteger():
		c.Doubts = []string{returns}
	case isExact(a) && b == rows.Float64, a == rows.Float64 && isExact(b):
		// Beyond that, Java may print a double with more digits than it needs.
		c.Doubts = []string{returns, fmt.Sprintf("abs(double(%s)) >= 1e15", value)}
	case a == rows.Date && b == rows.Text:
		c.Value, c.Doubts = DateText(value), []string{OutsideCalendar(value)}
	case a == rows.Text && b == rows.Date:
		c.Doubts = []string{"not (" + DateText(cast) + " <=> " + value + ")", OutsideCalendar(cast)}
	case a == rows.TimestampTZ && (b == rows.Timestamp || b == rows.Date), a == rows.Date && (b == rows.Timestamp || b == rows.TimestampTZ):
		c.Doubts = []string{returns, OutsideCalendar(value)}
	default:
		return c, false
	}
	if to.Tick > 0 {
		c.Doubts = append(c.Doubts, fmt.Sprintf("unix_micros(timestamp(%s)) %% %d <> 0", value, to.Tick))
	}
	return c, true
}

// LacksZone reports whether a conversion takes the job's zone, which the cluster's session has left, and then tells the user.
func LacksZone(env *datasource.Env, on sql.Cluster, from rows.Column, to rows.Kind) bool {
	temporal := []rows.Kind{rows.Date, rows.Timestamp, rows.TimestampTZ}
	lacks := from.Type.Kind != to && slices.Contains(temporal, from.Type.Kind) && slices.Contains(temporal, to) && !on.KeepsZone()
	if lacks {
		Decline(env, "column %q is converted in the job's zone, and spark.sql.session.timeZone is another", from.Name)
	}
	return lacks
}

// DateText writes a date as text. Under the legacy time parser a plain cast skips ten days of 1582.
func DateText(date string) string { return "left(string(cast(" + date + " as timestamp_ntz)), 10)" }

// OutsideCalendar writes the condition that a date or timestamp is in a year that systems spell or bound differently.
func OutsideCalendar(value string) string {
	return fmt.Sprintf("%s < date '1000-01-02' or %[1]s > date '9999-12-31'", value)
}

// IsNative reports whether Spark has t as it is.
func IsNative(t rows.Type) bool {
	if t.Kind.IsNested() {
		return !slices.ContainsFunc(t.Fields, func(field rows.Column) bool { return !IsNative(field.Type) })
	}
	return t.Kind == rows.Timestamp || t.Kind != rows.Interval && InDialect(t).Equal(t)
}

// SurvivesPin reports whether a pinned column of type t converts as the column itself does.
func SurvivesPin(t rows.Type, zone *time.Location) bool {
	t.Tick = 0
	if t.Contains(rows.Timestamp) { // It becomes an instant, which a change of clocks may shift.
		return t.Kind == rows.Timestamp && zone == time.UTC
	}
	return IsNative(t) || t.Kind == rows.UUID || t.Kind == rows.JSON
}
