package spark

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/aggregate"
	"github.com/etl-run/etl/sql/spark/functions/collection"
	"github.com/etl-run/etl/sql/spark/functions/datetime"
	"github.com/etl-run/etl/sql/spark/functions/json"
	"github.com/etl-run/etl/sql/spark/functions/logic"
	"github.com/etl-run/etl/sql/spark/functions/number"
	"github.com/etl-run/etl/sql/spark/functions/text"
	"github.com/etl-run/etl/sql/spark/syntax"
)

var builtIn = sync.OnceValue(func() expr.Library {
	all := expr.Library{}
	for _, library := range []expr.Library{
		aggregate.Library, collection.Library, datetime.Library, json.Library, logic.Library, number.Library, text.Library,
	} {
		maps.Copy(all, library)
	}
	return all
})

func (t *translator) lookUp(name string) (expr.Function, bool) {
	if function, ok := t.script.engine.embedded.Function(name); ok && !function.BuiltIn {
		return scriptFunction(function), true
	}
	if name == "current_database" {
		return expr.Function{Translate: func(*expr.Call) (expr.Value, error) { return expr.Text(t.database), nil }}, true
	}
	function, ok := builtIn()[name]
	return function, ok
}

func scriptFunction(function sql.Function) expr.Function {
	count := len(function.Parameters)
	return expr.Function{Min: count, Max: count, Translate: func(call *expr.Call) (expr.Value, error) {
		arguments := make([]string, count)
		for i, parameter := range function.Parameters {
			v, err := expr.Cast(call, call.Args[i], expr.FromRows(parameter.Type))
			if err != nil {
				return expr.Value{}, err
			}
			arguments[i] = fmt.Sprintf("cast(%s as %s)", v, parameter.Type)
		}
		result := expr.Column(call, sql.DuckDB.QuoteName(function.Name)+"("+list(arguments)+")", rows.Column{Type: function.Result})
		result.Volatile = true
		return result, nil
	}}
}

// alternatives are for functions of Spark's that the library lacks.
var alternatives = map[string]string{
	timeWindowName:    "window(…) is only supported once, as a key of GROUP BY; read it as window.start and window.end",
	"input_file_name": "input_file_name is not supported; read the column file_name, which a file source adds with includeFileName=true",
}

func (t *translator) function(at syntax.Node, name string) expr.Function {
	function, ok := t.lookUp(name)
	if !ok {
		if advice, known := alternatives[name]; known {
			t.fail(at, "%s", advice)
		}
		if closest := suggest.Closest(name, slices.Sorted(maps.Keys(builtIn()))); closest != "" {
			t.fail(at, "the function %s is unknown or not supported; did you mean %s?", name, closest)
		}
		t.fail(at, "the function %s is unknown or not supported", name)
	}
	return function
}

// isCallOf returns a test for calls, without OVER, of a class of function.
func (t *translator) isCallOf(class expr.Class) func(syntax.Expr) bool {
	return func(e syntax.Expr) bool {
		call, ok := e.(*syntax.Call)
		if !ok || call.Over != nil {
			return false
		}
		function, known := t.lookUp(call.Name)
		return known && function.Class == class
	}
}

// invoke calls a scalar function with arguments that are translated already.
func (t *translator) invoke(at syntax.Node, name string, arguments ...expr.Value) expr.Value {
	return t.apply(at, t.function(at, name), &expr.Call{Session: t, Name: name, Args: arguments})
}

func (t *translator) apply(at syntax.Node, function expr.Function, call *expr.Call) expr.Value {
	if count := len(call.Args); count < function.Min || function.Max >= 0 && count > function.Max {
		t.fail(at, "%s takes %s, not %d", call.Name, arity(function), count)
	}
	arguments := slices.Clone(call.Args)
	result, err := function.Translate(call)
	if err != nil {
		t.check(at, fmt.Errorf("%s: %w", call.Name, err))
	}
	return derived(result, arguments...)
}

func arity(f expr.Function) string {
	switch {
	case f.Min == 1 && f.Max == 1:
		return "1 argument"
	case f.Min == f.Max:
		return fmt.Sprintf("%d arguments", f.Min)
	case f.Max < 0:
		return fmt.Sprintf("%d or more arguments", f.Min)
	default:
		return fmt.Sprintf("%d to %d arguments", f.Min, f.Max)
	}
}

func (t *translator) call(e *syntax.Call, s scope) expr.Value {
	if e.Name == "grouping" || e.Name == "grouping_id" {
		return t.groupingBits(e, s)
	}
	function := t.function(e, e.Name)
	switch {
	case function.Class == expr.Generator:
		t.fail(e, "%s makes rows, so it can only be a whole item of the select list, or follow LATERAL VIEW", e.Name)
	case e.Over != nil:
		return t.windowCall(e, function, s)
	case function.Class == expr.Window:
		t.fail(e, "%s needs an OVER clause", e.Name)
	case function.Class == expr.Aggregate:
		return t.aggregateCall(e, function, s)
	}
	return t.plainCall(e, function, s)
}

func (t *translator) plainCall(e *syntax.Call, function expr.Function, s scope) expr.Value {
	if e.Distinct || e.IgnoreNulls || e.Filter != nil || e.WithinGroup != nil {
		t.fail(e, "%s is no aggregate, so it takes no DISTINCT, FILTER, IGNORE NULLS or WITHIN GROUP", e.Name)
	}
	call, volatile := t.prepare(e, s), false
	for i, argument := range t.arguments(e, s) {
		if lambda, ok := argument.(*syntax.Lambda); ok {
			call.Lambdas[i] = expr.Lambda{Parameters: len(lambda.Parameters), Body: func(values ...expr.Value) (expr.Value, error) {
				inner := s
				inner.parameters = slices.Clip(s.parameters)
				for i, name := range lambda.Parameters[:min(len(values), len(lambda.Parameters))] {
					inner.parameters = append(inner.parameters, computed(name, values[i]))
				}
				body := t.value(lambda.Body, inner)
				volatile = volatile || body.Volatile
				return body, nil
			}}
		}
	}
	result := t.apply(e, function, call)
	result.Volatile = result.Volatile || volatile
	return result
}

// higherOrder are the functions that take lambdas.
var higherOrder = []string{
	"aggregate", "array_sort", "exists", "filter", "forall", "map_filter", "map_zip_with", "transform", "transform_keys", "transform_values", "zip_with",
}

// prepare translates a call's arguments, but for its lambdas.
func (t *translator) prepare(e *syntax.Call, s scope) *expr.Call {
	call := &expr.Call{Session: t, Name: e.Name, Distinct: e.Distinct, IgnoreNulls: e.IgnoreNulls, Windowed: e.Over != nil}
	for _, argument := range t.arguments(e, s) {
		if _, ok := argument.(*syntax.Lambda); ok && slices.Contains(higherOrder, e.Name) {
			call.Args, call.Lambdas = append(call.Args, expr.Value{}), map[int]expr.Lambda{}
		} else {
			call.Args = append(call.Args, t.value(argument, s))
		}
	}
	if key := e.WithinGroup; key != nil {
		call.WithinGroup = &expr.SortKey{Value: t.value(key.Expr, s), Descending: key.Descending}
	}
	return call
}

// arguments returns those of a call with any * spelt out.
func (t *translator) arguments(e *syntax.Call, s scope) (arguments []syntax.Expr) {
	if e.Name == "count" && len(e.Args) == 0 {
		t.fail(e, "count needs an argument; write count(*)")
	}
	for _, argument := range e.Args {
		star, ok := argument.(*syntax.Star)
		switch counted := e.Name == "count" && len(e.Args) == 1 && !e.Distinct; {
		case !ok:
			arguments = append(arguments, argument)
		case !counted:
			arguments = append(arguments, t.expand(star, s)...)
		case star.Qualifier != nil:
			t.fail(star, "Spark does not take count(%s.*); write count(*), or name the columns", strings.Join(star.Qualifier, "."))
		}
	}
	return arguments
}

// filtered adds to a call of one of DuckDB's aggregates the conditions that are not empty.
func filtered(call string, conditions ...string) string {
	if conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" }); len(conditions) == 0 {
		return call
	}
	return call + " filter (where (" + strings.Join(conditions, ") and (") + "))"
}

// stage is a list of values that one level of the query computes for the next.
type stage struct {
	items []string
	ids   map[string]string
	// before computes the window functions that stand inside those of this stage.
	before *stage
}

// applyTo adds the stage's values to from. A nil stage adds none.
func (s *stage) applyTo(from string) string {
	if s == nil {
		return from
	}
	return extend(s.before.applyTo(from), s.items...)
}

// hoist has the stage compute sql, and returns the name of the result.
func (t *translator) hoist(to *stage, sql string) string {
	id, known := to.ids[sql]
	if !known {
		if id = t.Fresh(); to.ids == nil {
			to.ids = map[string]string{}
		}
		to.ids[sql], to.items = id, append(to.items, sql+" as "+id)
	}
	return id
}
