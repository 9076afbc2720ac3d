package spark

import (
	"fmt"
	"slices"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

const (
	timeWindowName = "window"
	// maxOverlap bounds the windows that hold one row.
	maxOverlap = 10_000
)

func isTimeWindow(e syntax.Expr) bool {
	call, ok := e.(*syntax.Call)
	return ok && call.Name == timeWindowName
}

// timeWindows carries out GROUP BY window(time, length, slide, offset). Each row of from is repeated for
// the windows that hold it, in a new column that takes the call's place in the keys and the select list.
func (t *translator) timeWindows(by *syntax.GroupBy, items []syntax.Item, from *string, s *scope) *syntax.GroupBy {
	if by == nil || !slices.ContainsFunc(by.Keys, isTimeWindow) {
		return by
	}
	at := slices.IndexFunc(by.Keys, isTimeWindow)
	call := by.Keys[at].(*syntax.Call)
	windows := t.windowsOf(call, s.in("GROUP BY"))
	c := computed(timeWindowName, expr.Value{SQL: t.Fresh(), Type: windows.Type.Element()})
	for i, item := range items {
		if isTimeWindow(item.Expr) && t.fingerprint(item.Expr, *s) == t.fingerprint(call, *s) {
			items[i].Expr = bind(item, c)
		}
	}
	*from, s.columns = extend(*from, "unnest("+windows.SQL+") as "+c.sql), append(slices.Clip(s.columns), c)
	replaced := *by
	replaced.Keys = slices.Clone(by.Keys)
	replaced.Keys[at] = bind(call, c)
	return &replaced
}

// windowsOf returns the array of a row's windows.
func (t *translator) windowsOf(call *syntax.Call, s scope) expr.Value {
	if len(call.Args) < 2 || len(call.Args) > 4 {
		t.fail(call, "window takes 2 to 4 arguments, not %d", len(call.Args))
	}
	spans := mapped(call.Args[1:], func(e syntax.Expr) int64 {
		if v := t.value(e, s); v.Literal != nil && v.Type.Kind == expr.String {
			if micros, ok := expr.ParseDuration(*v.Literal); ok {
				return micros
			}
		}
		t.fail(e, "window needs a length of time without months, written as text such as '5 minutes'")
		return 0
	})
	length, slide, offset := spans[0], spans[min(1, len(spans)-1)], append(spans, 0, 0)[2]
	if slide <= 0 || slide > length || max(offset, -offset) >= slide || length/slide > maxOverlap {
		t.fail(call, "window needs a slide that is longer than the offset, and goes 1 to %d times into the length", maxOverlap)
	}
	instant := expr.Timestamp.Type()
	moment := t.must(call)(expr.Implicit(t, t.value(call.Args[0], s), expr.Timestamp))
	return expr.Let(t, expr.Of(expr.Long.Type(), "epoch_us(%s)", moment), func(micros expr.Value) expr.Value {
		start := t.Fresh()
		// Spark's remainder is negative before 1970, and it checks the bounds only where the slides do not fill the length.
		last := fmt.Sprintf("%[1]s - (%[1]s + %[2]d) %% %[3]d", micros, slide-offset, slide)
		starts := fmt.Sprintf("range(%[1]s, %[1]s - %[2]d, %[3]d)", last, length, -slide)
		if length%slide != 0 {
			starts = fmt.Sprintf("list_filter(%[1]s, lambda %[2]s: %[2]s <= %[3]s and %[3]s < %[2]s + %[4]d)", starts, start, micros, length)
		}
		return expr.Of(expr.ArrayOf(expr.StructOf(expr.Field{Name: "start", Type: instant}, expr.Field{Name: "end", Type: instant})),
			`list_transform(%[1]s, lambda %[2]s: struct_pack("start" := make_timestamptz(%[2]s), "end" := make_timestamptz(%[2]s + %[3]d)))`, starts, start, length)
	})
}
