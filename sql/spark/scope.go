package spark

import (
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// column is something that a name can stand for.
type column struct {
	name string
	// qualifier is what may stand before the name: an alias, or a database and a table.
	qualifier []string
	// sql yields the column as DuckDB holds it, and value as Spark sees it.
	sql   string
	value expr.Value
	// stored is set for a table's column that has only been passed through.
	stored *rows.Column
	// hidden marks a side's own column in a join with USING. It needs its qualifier.
	hidden bool
	// source is the input column that a result column only repeats.
	source *column
}

func computed(name string, v expr.Value) *column {
	return &column{name: name, sql: v.SQL, value: v}
}

// inZone is a session in another zone. A stored timestamp without an offset is in
// the job's zone whatever SET says, as it is when it is written.
type inZone struct {
	expr.Session
	zone *time.Location
}

func (s inZone) Zone() *time.Location { return s.zone }

// moved returns c as it is seen where sql yields it.
func (t *translator) moved(c *column, sql string) *column {
	result := &column{name: c.name, qualifier: c.qualifier, sql: sql, stored: c.stored, value: expr.Value{SQL: sql, Type: c.value.Type}}
	if c.stored != nil {
		result.value = expr.Column(inZone{t, t.script.engine.config.Zone}, sql, *c.stored)
	}
	return result
}

// project gives each column a new generated name, and returns the select list that does so.
func (t *translator) project(columns []*column) (items []string, projected []*column) {
	for _, c := range columns {
		id := t.Fresh()
		items, projected = append(items, c.sql+" as "+id), append(projected, t.moved(c, id))
	}
	return items, projected
}

func (c *column) String() string { return strings.Join(append(slices.Clip(c.qualifier), c.name), ".") }

func (c *column) isIn(qualifier []string) bool {
	extra := len(c.qualifier) - len(qualifier)
	return extra >= 0 && slices.EqualFunc(c.qualifier[extra:], qualifier, strings.EqualFold)
}

func mapped[From, To any](all []From, convert func(From) To) []To {
	result := make([]To, len(all))
	for i, one := range all {
		result[i] = convert(one)
	}
	return result
}

func namesOf(columns []*column) []string {
	return mapped(columns, func(c *column) string { return c.name })
}

func sqlOf(columns []*column) []string {
	return mapped(columns, func(c *column) string { return c.sql })
}

func visible(columns []*column) []*column {
	return slices.DeleteFunc(slices.Clone(columns), func(c *column) bool { return c.hidden })
}

func named(name string) func(string) bool {
	return func(other string) bool { return strings.EqualFold(name, other) }
}

// scope is what an expression can refer to where it stands.
type scope struct {
	columns []*column
	// parameters are those of the enclosing lambdas, innermost last.
	parameters []*column
	// results are the select list, which ORDER BY looks at before the columns, and HAVING after them.
	results      []*column
	resultsFirst bool
	// aliases is the select list as GROUP BY sees it.
	aliases []syntax.Item
	outer   *scope
	ctes    *cte
	// clause names the place in errors.
	clause string
	// filters is set in WHERE, HAVING and ON.
	filters bool
	// scalar is set where a subquery that is used as a value starts.
	scalar bool
	// group is set once rows are aggregated, and windows where window functions may stand.
	group   *grouping
	windows *stage
}

func (s scope) in(clause string) scope {
	s.clause = clause
	return s
}

// over returns the scope of a query's own clauses, whose rows have these columns.
func (s scope) over(columns []*column) scope {
	return scope{columns: columns, outer: s.outer, ctes: s.ctes}
}

// nested returns the scope in which a subquery starts.
func (s scope) nested() scope { return scope{outer: &s, ctes: s.ctes} }

// reference is a resolved name.
type reference struct {
	column *column
	fields []string
	// group is the grouping through which the column has to be read, if any.
	group *grouping
}

// bound is a name that stands for a known column, such as those that * comes to.
type bound struct {
	*syntax.Name
	column *column
}

func bind(at syntax.Node, c *column, fields ...string) *bound {
	return &bound{&syntax.Name{At: syntax.At(at.Offset()), Parts: append([]string{c.name}, fields...)}, c}
}

// resolve finds what e stands for, if it is a name.
func (t *translator) resolve(e syntax.Expr, s scope) (reference, bool) {
	switch e := e.(type) {
	case *bound:
		return reference{e.column, e.Parts[1:], s.group}, true
	case *syntax.Name:
		for _, parameter := range slices.Backward(s.parameters) {
			if strings.EqualFold(parameter.name, e.Parts[0]) {
				return reference{column: parameter, fields: e.Parts[1:]}, true
			}
		}
		for level := &s; level != nil; level = level.outer {
			if found, ok := t.resolveHere(e, level); ok {
				return found, true
			}
		}
	}
	return reference{}, false
}

func (t *translator) resolveHere(name *syntax.Name, s *scope) (reference, bool) {
	result, isResult := t.match(name, s.results)
	if isResult && result.column.source != nil {
		result.column, result.group = result.column.source, s.group
	}
	if isResult && s.resultsFirst {
		return result, true
	}
	input, isInput := t.match(name, s.columns)
	input.group = s.group
	if isResult && (!isInput || !s.group.mentions(input.column)) {
		return result, true
	}
	return input, isInput
}

// match prefers to read as much of name as it can as a qualifier, and the rest as fields.
func (t *translator) match(name *syntax.Name, columns []*column) (reference, bool) {
	for at := min(len(name.Parts)-1, 2); at >= 0; at-- {
		var found *column
		for _, c := range columns {
			switch {
			case !strings.EqualFold(c.name, name.Parts[at]) || !c.isIn(name.Parts[:at]) || c.hidden && at == 0:
			case found == nil:
				found = c
			case !c.hidden && (c.source == nil || c.source != found.source):
				t.fail(name, "%s is ambiguous: it could be %s or %s", strings.Join(name.Parts, "."), found, c)
			}
		}
		if found != nil {
			return reference{column: found, fields: name.Parts[at+1:]}, true
		}
	}
	return reference{}, false
}

// read returns what a reference yields.
func (t *translator) read(at syntax.Node, r reference) *column {
	c, fields := r.column, r.fields
	if r.group != nil {
		if c, fields = r.group.keyFor(r); c == nil {
			t.fail(at, "%s is neither in GROUP BY nor inside an aggregate; add it to GROUP BY, or write first(%[1]s)", r.column)
		}
	}
	for _, field := range fields {
		c = t.field(at, c, field)
	}
	return c
}

// aliased returns the expression of the select list that has e as its alias, or nil.
func (s scope) aliased(e syntax.Expr) syntax.Expr {
	for _, item := range s.aliases {
		if name, ok := e.(*syntax.Name); ok && len(name.Parts) == 1 && item.Alias != "" && strings.EqualFold(item.Alias, name.Parts[0]) {
			return item.Expr
		}
	}
	return nil
}

// unresolved translates a name that is no column, or fails.
func (t *translator) unresolved(name *syntax.Name, s scope) *column {
	written := strings.Join(name.Parts, ".")
	if e := s.aliased(name); e != nil {
		s.aliases = nil
		return t.column(e, s)
	}
	switch function := strings.ToLower(written); function {
	case "current_date", "current_timestamp", "current_user", "grouping__id":
		return t.column(&syntax.Call{At: name.At, Name: strings.Replace(function, "__", "_", 1)}, s)
	}
	var known []string
	for level := &s; level != nil; level = level.outer {
		for _, c := range slices.Concat(level.results, level.columns) {
			if len(name.Parts) > 1 && len(c.qualifier) > 0 {
				known = append(known, c.qualifier[len(c.qualifier)-1]+"."+c.name)
			} else if !slices.Contains(known, c.name) {
				known = append(known, c.name)
			}
		}
	}
	t.fail(name, "there is no column named %s%s", written, hint(written, known))
	return nil
}

// hint ends a message about an unknown name.
func hint(name string, known []string) string {
	const mostListed = 12
	if closest := suggest.Closest(name, known); closest != "" {
		return "; did you mean " + closest + "?"
	}
	if len(known) == 0 || len(known) > mostListed {
		return ""
	}
	return "; there are " + list(known)
}
