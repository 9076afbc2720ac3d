package spark

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

var joinKeywords = [...]string{
	syntax.Inner: " join ", syntax.Cross: " join ", syntax.Left: " left join ", syntax.Right: " right join ",
	syntax.Full: " full join ", syntax.Semi: " semi join ", syntax.Anti: " anti join ",
}

func (t *translator) join(j *syntax.Join, s scope) relation {
	left := t.from(j.Left, s)
	right := t.from(j.Right, s.over(left.columns))
	if _, nested := j.Right.(*syntax.Join); nested {
		right.sql = "(" + right.sql + ")"
	}
	columns, condition := slices.Concat(left.columns, right.columns), ""
	using := j.Using
	if j.Natural {
		// Spark matches these names in their exact case.
		rightNames := namesOf(visible(right.columns))
		using = slices.DeleteFunc(namesOf(visible(left.columns)), func(name string) bool { return !slices.Contains(rightNames, name) })
	}
	if j.On != nil {
		condition = t.condition(j.On, s.over(columns), "ON").SQL
		if j.Kind == syntax.Left && !t.forCatalog {
			t.checkLeftJoin(j.On, s.over(nil))
		}
	} else if len(using) > 0 {
		columns, condition = t.using(j, using, left.columns, right.columns)
	}
	if j.Kind == syntax.Semi || j.Kind == syntax.Anti {
		columns = slices.DeleteFunc(columns, func(c *column) bool {
			return slices.ContainsFunc(right.columns, func(other *column) bool { return other.sql == c.sql })
		})
	}
	switch {
	case condition == "" && j.Kind <= syntax.Cross:
		return relation{left.sql + " cross join " + right.sql, columns}
	case condition == "":
		condition = "true"
	}
	return relation{left.sql + joinKeywords[j.Kind] + right.sql + " on " + condition, columns}
}

// using returns the columns and the condition of a join on columns of the same names.
func (t *translator) using(j *syntax.Join, names []string, left, right []*column) ([]*column, string) {
	var shared []*column
	var conditions []string
	rest := slices.Concat(left, right)
	for _, name := range names {
		side := func(columns []*column, which string) *column {
			columns = visible(columns)
			i := slices.IndexFunc(namesOf(columns), named(name))
			if i < 0 {
				t.fail(j, "the %s side of the join has no column named %s%s", which, name, hint(name, namesOf(columns)))
			}
			return columns[i]
		}
		kept, other := side(left, "left"), side(right, "right")
		conditions = append(conditions, t.operate(j, "=", kept.value, other.value).SQL)
		if j.Kind == syntax.Right {
			kept, other = other, kept
		}
		for i, c := range rest {
			if c == kept || c == other {
				rest[i] = new(*c)
				rest[i].hidden = true
			}
		}
		if j.Kind == syntax.Full {
			kept = t.either(j, kept, other)
		} else {
			rest = slices.DeleteFunc(rest, func(c *column) bool { return c.hidden && c.sql == kept.sql })
		}
		shared = append(shared, kept)
	}
	return append(shared, rest...), strings.Join(conditions, " and ")
}

// either is the column of USING in a full join.
func (t *translator) either(at syntax.Node, left, right *column) *column {
	if sameStoredType(left, right) {
		return t.moved(&column{name: left.name, stored: left.stored}, "coalesce("+left.sql+", "+right.sql+")")
	}
	both, err := expr.Unify(t, left.value, right.value)
	t.check(at, err)
	return computed(left.name, expr.Of(both[0].Type, "coalesce(%s)", expr.Join(both)))
}
