package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// grouping is the aggregation of a select. What follows it reads only its keys and aggregates.
type grouping struct {
	// input is the scope of the rows that are aggregated.
	input scope
	keys  []groupKey
	// positions index keys by their fingerprints, and shapes has the outermost shape of each.
	positions map[string]int
	shapes    map[string]bool
	// sets index keys. They are nil for plain grouping.
	sets       [][]int
	aggregates stage
	// only limits the aggregates that are translated next to the rows of one cell of a pivot.
	only string
	// skipsNulls has first and last ignore NULL.
	skipsNulls bool
}

type groupKey struct {
	expr syntax.Expr
	// ref has no column unless the key is a name.
	ref reference
	// before yields the key from an input row, and after from a group.
	before, after *column
}

func newGrouping(input scope) *grouping {
	return &grouping{input: input, positions: map[string]int{}, shapes: map[string]bool{}}
}

func (t *translator) groupBy(by *syntax.GroupBy, items []syntax.Item, s scope) *grouping {
	g := newGrouping(s)
	if by == nil {
		return g
	}
	s.clause, s.aliases = "GROUP BY", items
	positions := make([]int, len(by.Keys))
	for i, e := range by.Keys {
		if position, ok := t.ordinal(e, len(items), s.clause); ok {
			e = items[position].Expr
		} else if _, resolved := t.resolve(e, s); !resolved {
			e = cmp.Or(s.aliased(e), e)
		}
		positions[i] = t.addKey(g, e, s)
	}
	for _, set := range by.Sets {
		g.sets = append(g.sets, mapped(set, func(key int) int { return positions[key] }))
	}
	return g
}

// addKey returns the position of the key e, which it adds if that is new.
func (t *translator) addKey(g *grouping, e syntax.Expr, s scope) int {
	fingerprint := t.fingerprint(e, s)
	if position, known := g.positions[fingerprint]; known {
		return position
	}
	key := groupKey{expr: e, before: t.column(e, s)}
	t.requireOrder(e, key.before.value.Type, "GROUP BY")
	key.ref, _ = t.resolve(e, s)
	key.after = t.moved(key.before, t.Fresh())
	outermost, _ := shape(e)
	g.positions[fingerprint], g.shapes[strings.ToLower(outermost)], g.keys = len(g.keys), true, append(g.keys, key)
	return len(g.keys) - 1
}

// groupKey returns the key that e, which is no column, is the same as.
func (t *translator) groupKey(e syntax.Expr, s scope) *column {
	g := s.group
	if g == nil {
		return nil
	}
	if outermost, _ := shape(e); !g.shapes[strings.ToLower(outermost)] {
		return nil
	}
	position, ok := g.positions[t.fingerprint(e, s)]
	if !ok {
		return nil
	}
	// A constant stays one, for functions that need that, unless a grouping set can make it NULL.
	key := g.keys[position]
	if key.before.value.Constant && (g.sets == nil || isLiteral(e) && e != key.expr) {
		return nil
	}
	return key.after
}

func isLiteral(e syntax.Expr) bool {
	_, ok := e.(*syntax.Literal)
	return ok
}

// keyFor returns the key that r is or is a field of, and the fields that are left to read.
func (g *grouping) keyFor(r reference) (*column, []string) {
	for depth := len(r.fields); depth >= 0; depth-- {
		for _, key := range g.keys {
			if key.ref.column == r.column && slices.EqualFunc(key.ref.fields, r.fields[:depth], strings.EqualFold) {
				return key.after, r.fields[depth:]
			}
		}
	}
	return nil, nil
}

// mentions reports whether c, or a field of it, is a key.
func (g *grouping) mentions(c *column) bool {
	return g != nil && slices.ContainsFunc(g.keys, func(key groupKey) bool { return key.ref.column == c })
}

func (g *grouping) isGrouped(key int) bool {
	return g.sets == nil || slices.ContainsFunc(g.sets, func(set []int) bool { return slices.Contains(set, key) })
}

func (t *translator) aggregateCall(e *syntax.Call, function expr.Function, s scope) expr.Value {
	g := s.group
	if g == nil {
		t.fail(e, "the aggregate %s cannot stand in %s", e.Name, s.clause)
	}
	if random := find(e, isRandom); random != nil {
		t.fail(random, "Spark does not take a random value inside an aggregate; compute it in a subquery")
	}
	inner := g.input.in("another aggregate")
	if s.resultsFirst {
		find(e, func(part syntax.Expr) bool {
			if found, ok := t.resolve(part, s); ok && slices.Contains(s.results, found.column) {
				t.fail(part, "here %s is the select list's column, which cannot be aggregated; order by that column, or give it another name", found.column)
			}
			return false
		})
	}
	call, filter := t.prepare(e, inner), ""
	if e.Filter != nil {
		filter = t.condition(e.Filter, inner, "FILTER").SQL
	}
	if g.skipsNulls && (strings.HasPrefix(e.Name, "first") || strings.HasPrefix(e.Name, "last")) {
		call.IgnoreNulls = true
	}
	call.Over = func(call, condition string) string {
		return t.hoist(&g.aggregates, filtered(call, filter, condition, g.only))
	}
	return rowValue(t.apply(e, function, call))
}

func isRandom(e syntax.Expr) bool {
	call, ok := e.(*syntax.Call)
	return ok && slices.Contains([]string{"rand", "randn", "random", "shuffle", "uuid"}, call.Name)
}

// rowValue is the result of an aggregate or window function, which its arguments make neither constant nor volatile.
func rowValue(v expr.Value) expr.Value { return expr.Value{SQL: v.SQL, Type: v.Type} }

// groupingBits translates grouping and grouping_id.
func (t *translator) groupingBits(e *syntax.Call, s scope) expr.Value {
	g := s.group
	if g == nil || g.sets == nil {
		t.fail(e, "%s needs GROUP BY with ROLLUP, CUBE or GROUPING SETS", e.Name)
	}
	bit := func(key int) string {
		if !g.isGrouped(key) {
			return "1"
		}
		return t.hoist(&g.aggregates, "grouping("+g.keys[key].after.sql+")")
	}
	positions := mapped(e.Args, func(argument syntax.Expr) int {
		if position, ok := g.positions[t.fingerprint(argument, s)]; ok {
			return position
		}
		return -1
	})
	if e.Name == "grouping" {
		if len(positions) != 1 || positions[0] < 0 {
			t.fail(e, "grouping takes one of the keys of GROUP BY")
		}
		return expr.Of(expr.Byte.Type(), "cast(%s as tinyint)", bit(positions[0]))
	}
	terms := []string{"0"}
	for i := range g.keys {
		if len(positions) > 0 && (len(positions) != len(g.keys) || positions[i] != i) {
			t.fail(e, "grouping_id takes all keys of GROUP BY in their order, or nothing")
		}
		terms = append(terms, fmt.Sprintf("%s * %d", bit(i), uint64(1)<<(len(g.keys)-1-i)))
	}
	return expr.Of(expr.Long.Type(), "cast(%s as bigint)", strings.Join(terms, " + "))
}

// aggregated returns the groups of from, as an item of a FROM clause.
func (g *grouping) aggregated(from string) string {
	var keyItems, items, grouped []string
	for i, key := range g.keys {
		switch id := key.after.sql; {
		case g.sets == nil && key.ref.column != nil: // DuckDB plans better without a level in between.
			items, grouped = append(items, key.before.sql+" as "+id), append(grouped, key.before.sql)
		case g.isGrouped(i):
			keyItems, items, grouped = append(keyItems, key.before.sql+" as "+id), append(items, id), append(grouped, id)
		default: // It is always NULL, of its own type.
			keyItems = append(keyItems, key.before.sql+" as "+id+"_")
			items = append(items, "first("+id+"_) filter (where false) as "+id)
		}
	}
	if items = append(items, g.aggregates.items...); len(g.aggregates.items) == 0 && len(grouped) == 0 {
		items = append(items, "count(*)")
	}
	text := selectFrom(items, extend(from, keyItems...))
	switch {
	case g.sets != nil:
		sets := mapped(g.sets, func(set []int) string {
			return "(" + list(mapped(set, func(key int) string { return g.keys[key].after.sql })) + ")"
		})
		// Spark has no grand total of no rows.
		text += " group by grouping sets (" + list(sets) + ") having count(*) > 0"
	case len(grouped) > 0:
		text += " group by " + list(grouped)
	}
	return "(" + text + ")"
}
