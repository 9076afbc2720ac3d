package spark

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// relation is translated rows: a select where it comes from a query, else an item of a FROM clause.
type relation struct {
	sql     string
	columns []*column
}

// cte is a query that has a name, in a list that ends with the outermost.
type cte struct {
	name, id string
	columns  []*column
	previous *cte
}

func (t *translator) query(q *syntax.Query, s scope) relation {
	var definitions []string
	for i, with := range q.With {
		if slices.ContainsFunc(q.With[:i], func(other syntax.CTE) bool { return strings.EqualFold(other.Name, with.Name) }) {
			t.fail(with, "WITH defines %s twice", with.Name)
		}
		body := t.query(with.Query, s)
		columns := t.rename(with, body.columns, syntax.Alias{Name: with.Name, Columns: with.Columns})
		s.ctes = &cte{name: with.Name, id: t.Fresh(), columns: columns, previous: s.ctes}
		definitions = append(definitions, s.ctes.id+" as ("+body.sql+")")
	}
	var result relation
	if body, ok := innermost(q.Body).(*syntax.Select); ok {
		result = t.selection(body, q, s)
	} else if result = t.body(q.Body, s); isOrdered(q) || q.Limit != nil || definitions != nil {
		order := t.orderBy(q, result.columns, s.over(result.columns))
		result.sql = selectFrom(sqlOf(result.columns), "("+result.sql+")") + order
	}
	if q.Limit != nil {
		limit := t.wholeNumber(q.Limit, s.over(nil), "LIMIT")
		if limit < 0 || limit > math.MaxInt32 {
			t.fail(q.Limit, "LIMIT has to be between 0 and %d", math.MaxInt32)
		}
		result.sql += fmt.Sprint(" limit ", limit)
	}
	result.sql = withClause(definitions) + result.sql
	return result
}

// innermost strips brackets that hold nothing but a body.
func innermost(b syntax.Body) syntax.Body {
	if q, ok := b.(*syntax.Query); ok && q.With == nil && q.Limit == nil && !isOrdered(q) {
		return innermost(q.Body)
	}
	return b
}

func isOrdered(q *syntax.Query) bool { return len(q.OrderBy)+len(q.SortBy)+len(q.DistributeBy) > 0 }

func (t *translator) body(b syntax.Body, s scope) relation {
	switch b := b.(type) {
	case *syntax.Query:
		return t.query(b, s)
	case *syntax.Select:
		return t.selection(b, &syntax.Query{}, s)
	case *syntax.SetOperation:
		return t.setOperation(b, s)
	default:
		values := t.inlineTable(b.(*syntax.Values), s)
		return relation{"select * from " + values.sql, values.columns}
	}
}

// orderBy returns the ORDER BY clause of q, if it needs one. All rows are one
// partition, so SORT BY orders them all and DISTRIBUTE BY does nothing.
func (t *translator) orderBy(q *syntax.Query, results []*column, s scope) string {
	s.clause = "ORDER BY"
	t.values(q.DistributeBy, s)
	var keys []string
	for _, item := range slices.Concat(q.OrderBy, q.SortBy) {
		var v expr.Value
		if position, ok := t.ordinal(item.Expr, len(results), s.clause); ok {
			v = results[position].value
		} else {
			v = t.value(item.Expr, s)
		}
		if key := t.sortKey(item, v); !v.Constant {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return ""
	}
	return " order by " + list(keys)
}

// ordinal returns the index in the select list that e stands for, if it is a plain whole number.
func (t *translator) ordinal(e syntax.Expr, count int, clause string) (int, bool) {
	literal, ok := e.(*syntax.Literal)
	if !ok || literal.Kind != syntax.Number {
		return 0, false
	}
	position, err := strconv.ParseInt(literal.Text, 10, 32)
	if err == nil && (position < 1 || int(position) > count) {
		t.fail(e, "%s %d is not in the select list, which has %d columns", clause, position, count)
	}
	return int(position) - 1, err == nil
}

func (t *translator) setOperation(op *syntax.SetOperation, s scope) relation {
	// A chain of unions stays flat, however long it is.
	bodies := []syntax.Body{op.Right, op.Left}
	for op.Op == "union" {
		left, ok := bodies[len(bodies)-1].(*syntax.SetOperation)
		if !ok || left.Op != op.Op || left.All != op.All {
			break
		}
		bodies = append(bodies[:len(bodies)-1], left.Right, left.Left)
	}
	slices.Reverse(bodies)
	keyword := op.Op
	if op.All {
		keyword += " all"
	}
	branches := mapped(bodies, func(b syntax.Body) relation { return t.body(b, s) })
	first := branches[0].columns
	for i, branch := range branches {
		if len(branch.columns) != len(first) {
			t.fail(bodies[i], "this side of %s has %d columns, and the first has %d", strings.ToUpper(keyword), len(branch.columns), len(first))
		}
	}
	items, columns := make([][]string, len(branches)), make([]*column, len(first))
	for i := range first {
		widened := t.widen(bodies, mapped(branches, func(r relation) *column { return r.columns[i] }))
		if keyword != "union all" {
			t.requireOrder(op, widened[0].value.Type, strings.ToUpper(keyword))
		}
		columns[i] = t.moved(widened[0], t.Fresh())
		columns[i].name, columns[i].qualifier = first[i].name, first[i].qualifier
		for branch, c := range widened {
			items[branch] = append(items[branch], c.sql+" as "+columns[i].sql)
		}
	}
	selects := make([]string, len(branches))
	for i, branch := range branches {
		selects[i] = selectFrom(items[i], "("+branch.sql+")")
	}
	return relation{strings.Join(selects, " "+keyword+" "), columns}
}

// widen gives one type to the columns at one position of a set operation. Spark widens
// pair by pair from the left, so a number may become a decimal before it becomes text.
func (t *translator) widen(bodies []syntax.Body, columns []*column) []*column {
	if sameStoredType(columns...) {
		return columns
	}
	values := mapped(columns, func(c *column) expr.Value { return c.value })
	common := values[0].Type
	for i := 1; i < len(values); i++ {
		wider, ok := expr.Wider(common, values[i].Type)
		if !ok {
			t.fail(bodies[i], "the column %s is %s here and %s before; cast one to the other", columns[0].name, values[i].Type, common)
		}
		if !wider.Equal(common) {
			for earlier := range i {
				values[earlier] = t.cast(bodies[earlier], values[earlier], wider)
			}
		}
		common, values[i] = wider, t.cast(bodies[i], values[i], wider)
	}
	return mapped(values, func(v expr.Value) *column { return computed("", v) })
}

func sameStoredType(columns ...*column) bool {
	first := columns[0]
	return !slices.ContainsFunc(columns, func(c *column) bool {
		return c.stored == nil || !c.stored.Type.Equal(first.stored.Type) || !c.value.Type.Equal(first.value.Type)
	})
}
