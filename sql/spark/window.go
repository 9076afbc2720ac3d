package spark

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

func (t *translator) windowCall(e *syntax.Call, function expr.Function, s scope) expr.Value {
	windows := s.windows
	switch {
	case function.Class == expr.Scalar:
		t.fail(e, "%s is neither an aggregate nor a window function, so it takes no OVER", e.Name)
	case windows == nil:
		t.fail(e, "a window function cannot stand in %s; compute it in a subquery", s.clause)
	case e.Distinct:
		t.fail(e, "Spark does not take DISTINCT in a window function; for a count, write size(collect_set(…) over …)")
	case e.Filter != nil:
		t.fail(e, "Spark does not take FILTER in a window function; put the condition into its argument with if(…)")
	case function.Class == expr.Window && len(e.Over.OrderBy) == 0:
		t.fail(e, "%s needs ORDER BY in its window", e.Name)
	case function.Class == expr.Window && e.Over.Frame != nil && !allowsFrame(e.Name, e.Over.Frame):
		t.fail(e.Over.Frame, "%s takes no window frame", e.Name)
	}
	if windows.before == nil {
		windows.before = &stage{}
	}
	s.windows = windows.before
	call, over := t.prepare(e, s), t.window(e.Over, s)
	for i, argument := range call.Args {
		call.Args[i] = t.settled(argument, s)
	}
	call.Over = func(call, condition string) string { return t.hoist(windows, filtered(call, condition)+over) }
	return rowValue(t.apply(e, function, call))
}

// settled has a volatile value computed before the window that uses it, in which DuckDB does not take one.
func (t *translator) settled(v expr.Value, s scope) expr.Value {
	if !v.Volatile {
		return v
	}
	id := t.Fresh()
	s.windows.items = append(s.windows.items, v.SQL+" as "+id)
	return expr.Value{SQL: id, Type: v.Type}
}

// allowsFrame reports whether frame can be written for a function that only exists as a window function.
func allowsFrame(function string, frame *syntax.Frame) bool {
	running := frame.Start.Kind == syntax.UnboundedPreceding && frame.End.Kind == syntax.CurrentRow
	return function == "nth_value" || running && function != "lag" && function != "lead" && frame.Rows != (function == "cume_dist")
}

func (t *translator) window(w *syntax.Window, s scope) string {
	var parts []string
	if len(w.PartitionBy) > 0 {
		parts = append(parts, "partition by "+list(mapped(w.PartitionBy, func(e syntax.Expr) string {
			c := t.column(e, s)
			t.requireOrder(e, c.value.Type, "PARTITION BY")
			if c.value.Volatile {
				return t.settled(c.value, s).SQL
			}
			return c.sql
		})))
	}
	var keys []string
	var first expr.Type
	for i, item := range w.OrderBy {
		v := t.settled(t.value(item.Expr, s), s)
		if keys = append(keys, t.sortKey(item, v)); i == 0 {
			first = v.Type
		}
	}
	if keys != nil {
		parts = append(parts, "order by "+list(keys))
	}
	if frame := w.Frame; frame != nil {
		whole := frame.Start.Kind == syntax.UnboundedPreceding && frame.End.Kind == syntax.UnboundedFollowing
		if !frame.Rows && keys == nil && !whole {
			t.fail(frame, "a RANGE frame needs ORDER BY in its window")
		}
		if t.isBackwards(frame, s) {
			t.fail(frame, "the frame starts after its end")
		}
		parts = append(parts, frameText(frame, func(distance syntax.Expr) string {
			if frame.Rows {
				return fmt.Sprint(t.wholeNumber(distance, s, "a ROWS frame"))
			}
			if len(keys) != 1 {
				t.fail(distance, "a RANGE frame with a distance needs exactly one key in ORDER BY")
			}
			return t.rangeDistance(distance, first, s)
		}))
	}
	return " over (" + strings.Join(parts, " ") + ")"
}

func (t *translator) isBackwards(frame *syntax.Frame, s scope) bool {
	start, end := frame.Start, frame.End
	if start.Kind != end.Kind || start.Distance == nil {
		return start.Kind > end.Kind
	}
	if start.Kind == syntax.Preceding {
		start, end = end, start
	}
	backwards, err := t.Fold(t.operate(frame, ">", t.value(start.Distance, s), t.value(end.Distance, s)))
	t.check(frame, err)
	return backwards != nil && *backwards == "true"
}

func (t *translator) rangeDistance(e syntax.Expr, key expr.Type, s scope) string {
	v := t.value(e, s.in("a RANGE frame"))
	switch kind := v.Type.Kind; {
	case !v.Constant:
		t.fail(e, "a RANGE frame needs a constant distance")
	case key.IsNumeric() && (v.Type.IsNumeric() || kind == expr.String):
		return t.cast(e, v, key).SQL
	case key.Kind == expr.Timestamp && kind == expr.DayTimeInterval && t.zone != time.UTC:
		// Whole days follow the clock.
		return fmt.Sprintf("(to_days(cast(epoch_us(%s) // 86400000000 as integer)) + to_microseconds(epoch_us(%[1]s) %% 86400000000))", v)
	case key.Kind == expr.Timestamp && v.Type.IsInterval(), key.IsInterval() && kind == key.Kind,
		key.Kind == expr.Date && slices.Contains([]expr.Kind{expr.Int, expr.YearMonthInterval}, kind):
		return v.SQL
	}
	t.fail(e, "a RANGE frame over a key of type %s cannot have a distance of type %s", key, v.Type)
	return ""
}

var boundNames = [...]string{
	syntax.UnboundedPreceding: "unbounded preceding", syntax.Preceding: "preceding", syntax.CurrentRow: "current row",
	syntax.Following: "following", syntax.UnboundedFollowing: "unbounded following",
}

func frameText(frame *syntax.Frame, distance func(syntax.Expr) string) string {
	bound := func(b syntax.Bound) string {
		if b.Distance == nil {
			return boundNames[b.Kind]
		}
		return distance(b.Distance) + " " + boundNames[b.Kind]
	}
	unit := "range"
	if frame.Rows {
		unit = "rows"
	}
	return unit + " between " + bound(frame.Start) + " and " + bound(frame.End)
}

func (t *translator) sortKey(item syntax.SortItem, v expr.Value) string {
	t.requireOrder(item, v.Type, "ORDER BY")
	return expr.OrderKey(t, v) + direction(item)
}

func direction(item syntax.SortItem) string {
	order, nulls := " asc", " nulls last"
	if item.Descending {
		order = " desc"
	}
	if item.NullsFirst {
		nulls = " nulls first"
	}
	return order + nulls
}
