package spark

import (
	"slices"

	"github.com/etl-run/etl/sql/spark/syntax"
)

// checkCorrelation refuses the common kinds of WHERE that Spark 3.3 does not take in a subquery
// used as a value. It leaves OR alone, from which Spark may be able to factor out the correlation.
func (t *translator) checkCorrelation(condition syntax.Expr, s scope) {
	operation, _ := condition.(*syntax.Operation)
	if operation != nil && operation.Op == "and" {
		t.checkCorrelation(operation.Left, s)
		t.checkCorrelation(operation.Right, s)
		return
	}
	var inner, outer bool
	find(condition, func(part syntax.Expr) bool {
		if found, ok := t.resolve(part, s); ok {
			own := slices.Contains(s.columns, found.column)
			inner, outer = inner || own, outer || !own
		}
		return false
	})
	switch {
	case outer && s.group == nil:
		t.fail(condition, "Spark 3.3 takes a correlated subquery as a value only if it aggregates; select max(…) or first(…), or use a left join")
	case outer && inner && operation != nil && slices.Contains([]string{"<", "<=", ">", ">=", "<>"}, operation.Op):
		t.fail(condition, "Spark 3.3 takes a subquery as a value only if it is correlated by =; use a left join")
	}
}

// checkLeftJoin refuses an EXISTS in ON that cannot do without the joined columns, on which Spark 3.3 fails.
func (t *translator) checkLeftJoin(on syntax.Expr, outside scope) {
	find(on, func(part syntax.Expr) bool {
		if exists, ok := part.(*syntax.Exists); ok && attempt(func() { t.query(exists.Query, outside.nested()) }) != nil {
			t.fail(exists, "Spark 3.3 takes no correlated EXISTS in the ON of a left join; move it into a subquery on one side")
		}
		return false
	})
}
