package spark

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// pivot groups by all columns that it does not use, with a filtered aggregate for each cell.
func (t *translator) pivot(p *syntax.Pivot, outer scope) relation {
	input := t.from(p.Input, outer)
	s := outer.over(input.columns).in("PIVOT")
	pivoted := mapped(p.Columns, func(name *syntax.Name) syntax.Expr { return name })
	used := map[*column]bool{}
	for _, e := range slices.Concat(pivoted, expressionsOf(p.Aggregates)) {
		find(e, func(part syntax.Expr) bool {
			found, _ := t.resolve(part, s)
			used[found.column] = true
			return false
		})
	}
	g := newGrouping(s)
	var columns []*column
	for _, c := range visible(input.columns) {
		if !used[c] {
			position := t.addKey(g, bind(p, c), s)
			columns = append(columns, g.keys[position].after)
		}
	}

	// Where all results are numbers or booleans, Spark leaves a cell without rows NULL, even a count.
	// Otherwise it aggregates NULL in place of the other cells' rows, and has first and last skip NULL.
	plain, trial := true, s
	trial.group = newGrouping(s)
	for _, item := range p.Aggregates {
		if find(item.Expr, t.isCallOf(expr.Aggregate)) == nil {
			t.fail(item, "PIVOT needs an aggregate here, such as max(%s)", item.Text)
		}
		result := t.value(item.Expr, trial).Type
		plain = plain && (result.IsNumeric() || result.Kind == expr.Boolean)
	}
	keys, grouped := t.values(pivoted, s), s
	grouped.group, g.skipsNulls = g, !plain
	for _, value := range p.Values {
		var name string
		g.only, name = t.pivotCell(value, keys, s)
		for _, item := range p.Aggregates {
			v := t.value(item.Expr, grouped)
			if plain {
				v = expr.Of(v.Type, "(case when %s > 0 then %s end)", t.hoist(&g.aggregates, filtered("count(*)", g.only)), v)
			}
			c := computed(name, v)
			if len(p.Aggregates) > 1 {
				c.name += "_" + t.resultName(item, v.Type, s)
			}
			columns = append(columns, c)
		}
	}
	items, columns := t.project(columns)
	return relation{"(" + selectFrom(items, g.aggregated(input.sql)) + ")", columns}
}

// pivotCell returns the condition for the rows of one value, and the name of their column.
func (t *translator) pivotCell(item syntax.Item, keys []expr.Value, s scope) (condition, name string) {
	parts := []syntax.Expr{item.Expr}
	if row, ok := item.Expr.(*syntax.Row); ok && len(keys) > 1 {
		parts = expressionsOf(row.Items)
	}
	if len(parts) != len(keys) {
		t.fail(item, "PIVOT is for %d columns, and this has %d values", len(keys), len(parts))
	}
	var conditions, names []string
	for i, v := range t.values(parts, s) {
		if !v.Constant {
			t.fail(parts[i], "the values of PIVOT have to be constants")
		}
		conditions = append(conditions, t.operate(parts[i], "<=>", keys[i], t.cast(parts[i], v, keys[i].Type)).SQL)
		text, err := t.Fold(v)
		if t.check(parts[i], err); text == nil {
			text = new("null")
		}
		names = append(names, *text)
	}
	switch name = list(names); {
	case item.Alias != "":
		name = item.Alias
	case len(names) > 1:
		name = "{" + name + "}"
	}
	return strings.Join(conditions, " and "), name
}
