package spark

import (
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// selection translates a select and the ordering of the query around it. Each phase is a
// level of its own in the SQL: filter, groups, HAVING, generator, windows, select list, order.
func (t *translator) selection(sel *syntax.Select, q *syntax.Query, outer scope) relation {
	input := t.from(sel.From, outer)
	s, from := outer.over(input.columns).in("the select list"), input.sql
	if sel.Where != nil {
		from = where(from, t.condition(sel.Where, s, "WHERE"))
	}
	items := t.expandStars(sel.Items, s)
	by := t.timeWindows(sel.GroupBy, items, &from, &s)
	if by != nil || sel.Having != nil || slices.ContainsFunc(items, func(item syntax.Item) bool { return find(item.Expr, t.isCallOf(expr.Aggregate)) != nil }) {
		s.group = t.groupBy(by, items, s)
	}
	if outer.scalar && sel.From != nil && sel.Where != nil {
		t.checkCorrelation(sel.Where, s)
	}
	windows := &stage{}
	selected, generator := t.selectList(items, s, windows)
	var having expr.Value
	if sel.Having != nil {
		having = t.having(sel.Having, selected, s)
	}
	projection, results := t.project(selected)
	for i, c := range selected {
		results[i].source = c.source
	}

	ordering := s
	if sel.Distinct {
		for _, c := range results {
			t.requireOrder(sel, c.value.Type, "DISTINCT")
		}
		ordering = outer.over(withoutSources(results))
	} else {
		ordering.results, ordering.resultsFirst = results, true
	}
	for _, item := range q.OrderBy {
		t.requireGroupingSelected(item.Expr, "ORDER BY", selected, s)
		if aggregate := find(item.Expr, t.isCallOf(expr.Aggregate)); aggregate != nil && sel.Having != nil {
			t.fail(aggregate, "Spark 3.3 takes no aggregate in an ORDER BY that follows HAVING; select it, and order by its name")
		}
	}
	order := t.orderBy(q, results, ordering)

	if s.group != nil {
		from = s.group.aggregated(from)
	}
	if sel.Having != nil {
		from = where(from, having)
	}
	from = windows.applyTo(generator.applyTo(from))
	var text string
	switch {
	case sel.Distinct:
		text = "select distinct" + strings.TrimPrefix(selectFrom(projection, from), "select")
		if order != "" {
			text = selectFrom(sqlOf(results), "("+text+")") + order
		}
	case strings.Contains(order, "("): // Only a bare key can name a column of its own level.
		text = selectFrom(sqlOf(results), extend(from, projection...)) + order
	default:
		text = selectFrom(projection, from) + order
	}
	return relation{text, results}
}

// where filters from. The result may only end a select.
func where(from string, condition expr.Value) string {
	if from == "" {
		from = oneRow
	}
	return from + " where " + condition.SQL
}

// withoutSources leaves out the columns that only repeat another.
func withoutSources(results []*column) (distinct []*column) {
	seen := map[*column]string{}
	for _, c := range results {
		if c.source == nil || !strings.EqualFold(seen[c.source], c.name) {
			distinct, seen[c.source] = append(distinct, c), c.name
		}
	}
	return distinct
}

func (t *translator) selectList(items []syntax.Item, s scope, windows *stage) (selected []*column, generator *generation) {
	for _, item := range items {
		if t.isCallOf(expr.Generator)(item.Expr) {
			if generator != nil {
				t.fail(item, "a select list can have only one generator; use LATERAL VIEW for the others")
			}
			alias := syntax.Alias{Columns: item.Aliases}
			if item.Alias != "" {
				alias.Columns = []string{item.Alias}
			}
			generator = t.generate(item.Expr.(*syntax.Call), false, alias, s)
			selected = append(selected, generator.columns...)
			continue
		}
		if item.Aliases != nil {
			t.fail(item, "only a generator such as posexplode can have several names")
		}
		windowed := s
		windowed.windows = windows
		c := *t.column(item.Expr, windowed)
		c.name, c.qualifier, c.source = t.resultName(item, c.value.Type, s), nil, nil
		if found, ok := t.resolve(item.Expr, s); ok && len(found.fields) == 0 && item.Alias == "" && slices.Contains(s.columns, found.column) {
			c.qualifier, c.source = found.column.qualifier, found.column
		}
		selected = append(selected, &c)
	}
	return selected, generator
}

func (t *translator) requireGroupingSelected(e syntax.Expr, clause string, selected []*column, s scope) {
	find(e, func(part syntax.Expr) bool {
		if call, ok := part.(*syntax.Call); ok && call.Name == "grouping" && len(call.Args) == 1 {
			if found, ok := t.resolve(call.Args[0], s); ok && !slices.ContainsFunc(selected, func(c *column) bool { return c.source == found.column }) {
				t.fail(call, "Spark 3.3 takes grouping(%s) in %s only if %[1]s is selected as it is; select the grouping, and use its name", found.column.name, clause)
			}
		}
		return false
	})
}

func (t *translator) having(e syntax.Expr, selected []*column, s scope) expr.Value {
	s.results = selected
	t.requireGroupingSelected(e, "HAVING", selected, s)
	v := t.condition(e, s, "HAVING")
	if v.Volatile && slices.ContainsFunc(selected, func(c *column) bool { return c.value.Volatile && strings.Contains(v.SQL, c.sql) }) {
		t.fail(e, "HAVING on a random column of the select list is not supported; filter in an outer query")
	}
	return v
}

// expandStars replaces each * and each pattern of names by its columns.
func (t *translator) expandStars(items []syntax.Item, s scope) (expanded []syntax.Item) {
	for _, item := range items {
		var columns []syntax.Expr
		if star, ok := item.Expr.(*syntax.Star); ok {
			columns = t.expand(star, s)
		} else if name, ok := item.Expr.(*syntax.Name); ok && t.regexColumns && name.Quoted && item.Alias == "" && notInNames().MatchString(ownName(name)) {
			columns = t.expandPattern(name, s)
		} else {
			expanded = append(expanded, item)
			continue
		}
		if item.Alias != "" || item.Aliases != nil {
			t.fail(item, "* cannot have a name")
		}
		for _, e := range columns {
			expanded = append(expanded, syntax.Item{At: item.At, Expr: e})
		}
	}
	return expanded
}

func (t *translator) expand(star *syntax.Star, s scope) (columns []syntax.Expr) {
	// Spark puts the columns of USING first.
	for _, hidden := range []bool{true, false} {
		for _, c := range s.columns {
			if c.hidden == hidden && c.isIn(star.Qualifier) && (!hidden || len(star.Qualifier) > 0) {
				columns = append(columns, bind(star, c))
			}
		}
	}
	if columns != nil {
		return columns
	}
	if len(star.Qualifier) == 0 {
		t.fail(star, "* needs a FROM clause")
	}
	found, ok := t.match(&syntax.Name{At: star.At, Parts: star.Qualifier}, s.columns)
	if !ok {
		t.fail(star, "there is no table or struct named %s here", strings.Join(star.Qualifier, "."))
	}
	of := t.read(star, found).value.Type
	if of.Kind != expr.Struct {
		t.fail(star, "%s is of type %s, and only a table or a struct can stand before .*", strings.Join(star.Qualifier, "."), of)
	}
	return mapped(of.Fields, func(f expr.Field) syntax.Expr {
		return bind(star, found.column, append(slices.Clip(found.fields), f.Name)...)
	})
}

// allBut ends the pattern `(a|b)?+.+`, which selects all columns but a and b. As in
// SharpETL, a script that holds it has its quoted names read as patterns.
const allBut = "+.+"

var notInNames = lazy.Regexp(`[^\pL\d_]`)

func (t *translator) expandPattern(name *syntax.Name, s scope) []syntax.Expr {
	// The possessive group never gives back what it has matched, and .+ needs something after it.
	pattern, excludes := strings.CutSuffix(ownName(name), ")?"+allBut)
	if excludes {
		pattern = "(?i)^" + pattern + ")"
	} else {
		pattern = "(?i)^(?:" + pattern + ")$"
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		t.fail(name, "`%s` is read as a pattern of column names, and that is not supported: %v", ownName(name), err)
	}
	all := t.expand(&syntax.Star{At: name.At, Qualifier: name.Parts[:len(name.Parts)-1]}, s)
	matching := slices.DeleteFunc(all, func(e syntax.Expr) bool { return (compiled.FindString(ownName(e)) == ownName(e)) == excludes })
	if len(matching) == 0 {
		t.fail(name, "`%s` is read as a pattern of column names, and matches none", ownName(name))
	}
	return matching
}
