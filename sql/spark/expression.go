package spark

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// value translates an expression.
func (t *translator) value(e syntax.Expr, s scope) expr.Value {
	v := t.column(e, s).value
	v.Name = ownName(e)
	return v
}

func (t *translator) values(all []syntax.Expr, s scope) []expr.Value {
	return mapped(all, func(e syntax.Expr) expr.Value { return t.value(e, s) })
}

// column is value for those who can pass a stored column through.
func (t *translator) column(e syntax.Expr, s scope) *column {
	if found, ok := t.resolve(e, s); ok {
		return t.read(e, found)
	}
	if key := t.groupKey(e, s); key != nil {
		return key
	}
	switch e := e.(type) {
	case *syntax.Name:
		return t.unresolved(e, s)
	case *syntax.Field:
		return t.field(e, t.column(e.Of, s), e.Name)
	case *syntax.Subscript:
		return t.subscript(e, s)
	}
	return computed("", t.compute(e, s))
}

// derived marks result as constant or volatile, as follows from its operands.
func derived(result expr.Value, operands ...expr.Value) expr.Value {
	result.Volatile = result.Volatile || slices.ContainsFunc(operands, func(v expr.Value) bool { return v.Volatile })
	result.Constant = !result.Volatile && !slices.ContainsFunc(operands, func(v expr.Value) bool { return !v.Constant })
	return result
}

func (t *translator) compute(e syntax.Expr, s scope) expr.Value {
	must := t.must(e)
	switch e := e.(type) {
	case *syntax.Literal:
		return derived(must(t.literal(e)))
	case *syntax.Unary:
		v := t.value(e.Operand, s)
		if negated, ok := notLike(e, v); ok {
			return negated
		}
		return derived(must(expr.Unary(t, e.Op, v)), v)
	case *syntax.Operation:
		if e.Op == "||" {
			return t.call(&syntax.Call{At: e.At, Name: "concat", Args: []syntax.Expr{e.Left, e.Right}}, s)
		}
		return t.operate(e, e.Op, t.value(e.Left, s), t.value(e.Right, s))
	case *syntax.Is:
		return t.is(e, t.value(e.Value, s))
	case *syntax.Between:
		v, low, high := t.value(e.Value, s), t.value(e.Low, s), t.value(e.High, s)
		return derived(expr.Let(t, v, func(v expr.Value) expr.Value {
			return t.operate(e, "and", t.operate(e, ">=", v, low), t.operate(e, "<=", v, high))
		}), v, low, high)
	case *syntax.In:
		if e.Query != nil {
			return t.inSubquery(e, s)
		}
		v, options := t.value(e.Value, s), t.values(e.List, s)
		return derived(must(expr.In(t, v, options)), append(options, v)...)
	case *syntax.Exists:
		return expr.Of(expr.Boolean.Type(), "(exists (%s))", t.predicateQuery(e, e.Query, s).sql)
	case *syntax.Subquery:
		if s.parameters != nil {
			t.fail(e, "a subquery inside a lambda is not supported; select its value as a column first")
		}
		inner := s.nested()
		inner.scalar = !t.forCatalog
		body := t.query(e.Query, inner)
		if len(body.columns) != 1 {
			t.fail(e, "a subquery that is used as a value needs one column, not %d", len(body.columns))
		}
		return t.moved(body.columns[0], "("+body.sql+")").value
	case *syntax.Case:
		return t.choice(e, s)
	case *syntax.Cast:
		v, cast := t.value(e.Value, s), expr.Cast
		if e.Try {
			cast = expr.TryCast
		}
		return derived(must(cast(t, v, e.Type)), v)
	case *syntax.Row:
		return t.invoke(e, "struct", mapped(t.expandStars(e.Items, s), func(item syntax.Item) expr.Value {
			v := t.value(item.Expr, s)
			v.Name = cmp.Or(item.Alias, v.Name)
			return v
		})...)
	case *syntax.Call:
		return t.call(e, s)
	case *syntax.Lambda:
		t.fail(e, "a lambda can only be the argument of a function such as transform or filter")
	}
	t.fail(e, "* cannot stand in %s", s.clause)
	return expr.Value{}
}

// notLike writes the negation of a plain LIKE as NOT LIKE, for which DuckDB chooses better plans.
func notLike(e *syntax.Unary, like expr.Value) (expr.Value, bool) {
	call, ok := e.Operand.(*syntax.Call)
	if !ok || e.Op != "not" || call.Name != "like" || len(call.Args) != 2 || !isLiteral(call.Args[1]) {
		return like, false
	}
	test := " like " + expr.Text(spell(call.Args[1])).SQL + ")"
	text, plain := strings.CutSuffix(like.SQL, test)
	like.SQL = text + " not" + test
	return like, plain
}

var typedLiterals = map[syntax.LiteralKind]expr.Kind{
	syntax.Date: expr.Date, syntax.Timestamp: expr.Timestamp, syntax.Binary: expr.Binary, syntax.Interval: expr.CalendarInterval,
}

func (t *translator) literal(l *syntax.Literal) (expr.Value, error) {
	switch l.Kind {
	case syntax.Null:
		return expr.NullOf(expr.Type{}), nil
	case syntax.Boolean:
		return expr.Value{SQL: l.Text, Type: expr.Boolean.Type(), Literal: &l.Text}, nil
	case syntax.Number:
		return expr.NumberLiteral(l.Text)
	case syntax.String:
		return expr.Text(l.Text), nil
	default:
		return expr.Literal(t, typedLiterals[l.Kind], l.Text)
	}
}

func (t *translator) operate(at syntax.Node, op string, left, right expr.Value) expr.Value {
	return derived(t.must(at)(expr.Operator(t, op, left, right)), left, right)
}

func (t *translator) cast(at syntax.Node, v expr.Value, to expr.Type) expr.Value {
	return t.must(at)(expr.Cast(t, v, to))
}

func (t *translator) is(e *syntax.Is, v expr.Value) expr.Value {
	switch {
	case e.What == "true" || e.What == "false":
		return t.operate(e, "<=>", v, t.value(&syntax.Literal{Kind: syntax.Boolean, Text: e.What}, scope{}))
	case e.What == "unknown" && v.Type.Kind > expr.Boolean:
		t.fail(e, "IS UNKNOWN needs a boolean, not %s", v.Type)
	}
	return derived(expr.Of(expr.Boolean.Type(), "(%s is null)", v), v)
}

func (t *translator) choice(e *syntax.Case, s scope) expr.Value {
	var conditions, results []expr.Value
	for _, when := range e.Whens {
		conditions, results = append(conditions, t.value(when.Condition, s)), append(results, t.value(when.Result, s))
	}
	if e.Else != nil {
		results = append(results, t.value(e.Else, s))
	}
	operands := slices.Concat(conditions, results)
	if e.Operand == nil {
		return derived(t.must(e)(expr.Case(t, conditions, results)), operands...)
	}
	tested := t.value(e.Operand, s)
	return derived(expr.Let(t, tested, func(tested expr.Value) expr.Value {
		for i, when := range e.Whens {
			conditions[i] = t.operate(when.Condition, "=", tested, conditions[i])
		}
		return t.must(e)(expr.Case(t, conditions, results))
	}), append(operands, tested)...)
}

// condition translates WHERE, HAVING, ON or FILTER.
func (t *translator) condition(e syntax.Expr, s scope, clause string) expr.Value {
	s.clause, s.filters = clause, true
	v := t.value(e, s)
	if v.Type.Kind != expr.Boolean {
		t.fail(e, "%s needs a boolean, not %s", clause, v.Type)
	}
	return v
}

func (t *translator) predicateQuery(at syntax.Node, query *syntax.Query, s scope) relation {
	if !s.filters && !t.forCatalog {
		t.fail(at, "Spark takes IN and EXISTS with a subquery only in WHERE, HAVING and ON; use a left join")
	}
	return t.query(query, s.nested())
}

func (t *translator) inSubquery(e *syntax.In, s scope) expr.Value {
	tested := []syntax.Expr{e.Value}
	if row, ok := e.Value.(*syntax.Row); ok {
		tested = expressionsOf(row.Items)
	}
	left, body := t.values(tested, s), t.predicateQuery(e, e.Query, s)
	if len(left) != len(body.columns) {
		t.fail(e, "IN has %d values on its left and %d columns in its subquery", len(left), len(body.columns))
	}
	right := make([]string, len(left))
	for i, c := range body.columns {
		both, err := expr.Unify(t, left[i], c.value)
		t.check(e, err)
		t.requireOrder(e, both[0].Type, "IN")
		left[i], right[i] = both[0], both[1].SQL
	}
	return expr.Of(expr.Boolean.Type(), "((%s) in (%s))", expr.Join(left), selectFrom(right, "("+body.sql+")"))
}

// requireOrder fails for a type whose values Spark cannot compare.
func (t *translator) requireOrder(at syntax.Node, of expr.Type, clause string) {
	if !of.IsOrdered() {
		t.fail(at, "%s cannot compare values of type %s", clause, of)
	}
}

func (t *translator) subscript(e *syntax.Subscript, s scope) *column {
	of, index := t.column(e.Of, s), t.value(e.Index, s)
	kind := of.value.Type.Kind
	if index.Type.Kind == expr.String && index.Literal != nil &&
		(kind == expr.Struct || kind == expr.Array && of.value.Type.Element().Kind == expr.Struct) {
		return t.field(e, of, *index.Literal)
	}
	return computed("", t.invoke(e, "[]", of.value, index))
}

// field reads a field of a struct or of each struct in an array, or a key of a map.
func (t *translator) field(at syntax.Node, of *column, name string) *column {
	v := of.value
	switch {
	case v.Type.Kind == expr.Map:
		return computed(name, t.invoke(at, "[]", v, expr.Text(name)))
	case v.Type.Kind == expr.Array && v.Type.Element().Kind == expr.Struct:
		element := expr.Value{SQL: t.Fresh(), Type: v.Type.Element()}
		field := t.field(at, computed("", element), name).value
		return computed(name, derived(expr.Of(expr.ArrayOf(field.Type), "list_transform(%s, lambda %s: %s)", v, element, field), v))
	case v.Type.Kind != expr.Struct:
		t.fail(at, "a value of type %s has no field %s", v.Type, name)
	}
	names := mapped(v.Type.Fields, func(f expr.Field) string { return f.Name })
	i := slices.IndexFunc(names, named(name))
	if i < 0 {
		t.fail(at, "the struct has no field named %s%s", name, hint(name, names))
	}
	key, result := expr.Text(names[i]), v.Type.Fields[i].Type
	if of.stored != nil && len(of.stored.Type.Fields) == len(names) {
		return t.moved(&column{name: name, stored: &of.stored.Type.Fields[i]}, "struct_extract("+of.sql+", "+key.SQL+")")
	}
	// Without the cast, the field of a constant NULL would have no type.
	return computed(name, derived(expr.Of(result, "cast(struct_extract(%s, %s) as %s)", v, key, result.DuckDB()), v))
}
