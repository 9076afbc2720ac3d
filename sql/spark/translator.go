package spark

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// translator turns one statement into DuckDB's SQL. Like a recursive parser, its
// methods leave by panicking with a failure, which attempt turns into an error.
type translator struct {
	state
	ctx          context.Context
	script       *script
	at           syntax.Node
	start        time.Time
	regexColumns bool
	// forCatalog marks a query that the catalogue may have made from UPDATE, DELETE or MERGE.
	forCatalog  bool
	readsInputs bool
	names       int
	tables      map[string]storedTable
	// openViews are those being translated, outermost first.
	openViews []string
	viewCTEs  map[string]*cte
	viewSQL   []string
}

var _ expr.Session = (*translator)(nil)

type failure struct{ err error }

func attempt(work func()) (err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			failed, ok := thrown.(failure)
			if !ok {
				panic(thrown)
			}
			err = failed.err
		}
	}()
	work()
	return nil
}

func (s *script) translate(ctx context.Context, statement syntax.Node, work func(*translator)) error {
	t := &translator{
		state: s.engine.snapshot(), ctx: ctx, script: s, at: statement, start: time.Now().Truncate(time.Microsecond),
		tables: map[string]storedTable{}, viewCTEs: map[string]*cte{},
	}
	t.regexColumns = s.regexColumns || strings.EqualFold(t.settings[regexColumnsKey], "true")
	return attempt(func() { work(t) })
}

func (t *translator) fail(at syntax.Node, format string, arguments ...any) {
	panic(failure{&sql.SyntaxError{Offset: at.Offset(), Message: fmt.Sprintf(format, arguments...)}})
}

func (t *translator) check(at syntax.Node, err error) {
	if err != nil {
		panic(failure{&placedError{at.Offset(), err}})
	}
}

// must returns a function that passes on a value, or fails at a node with its error.
func (t *translator) must(at syntax.Node) func(expr.Value, error) expr.Value {
	return func(v expr.Value, err error) expr.Value {
		t.check(at, err)
		return v
	}
}

// statement translates the outermost query, where columns get their names and decimals their precision.
func (t *translator) statement(query *syntax.Query, as []expr.Type) string {
	body := t.query(query, scope{})
	if as != nil && len(as) != len(body.columns) {
		t.fail(query, "the query has %d columns where %d are needed", len(body.columns), len(as))
	}
	items := make([]string, len(body.columns))
	for i, c := range body.columns {
		v := c.value
		if as != nil {
			cast, err := expr.Cast(t, v, as[i])
			if err != nil {
				t.fail(query, "column %d, %s: %v", i+1, c.name, err)
			}
			v = cast
		}
		switch {
		case as == nil && c.stored != nil:
			v.SQL = c.sql
		case v.Type.Contains(expr.Decimal):
			v.SQL = "cast(" + v.SQL + " as " + v.Type.DuckDB() + ")"
		}
		name := strings.ReplaceAll(c.name, "\x00", `\0`)
		if name == "" {
			name = "''"
		}
		items[i] = v.SQL + " as " + sql.DuckDB.QuoteName(name)
	}
	return withClause(t.viewSQL) + selectFrom(items, "("+body.sql+")")
}

// Zone implements expr.Session.
func (t *translator) Zone() *time.Location { return t.zone }

// Now implements expr.Session.
func (t *translator) Now() time.Time { return t.start }

// Fresh implements expr.Session.
func (t *translator) Fresh() string {
	t.names++
	return "_" + strconv.Itoa(t.names)
}

// Use implements expr.Session.
func (t *translator) Use(function sql.Function) string {
	e := t.script.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, known := e.embedded.Function(function.Name); !known {
		t.check(t.at, e.embedded.Register(t.ctx, function))
	}
	return sql.DuckDB.QuoteName(function.Name)
}

// ParseType implements expr.Session.
func (t *translator) ParseType(text string) (expr.Type, error) { return syntax.ParseType(text) }

// Fold implements expr.Session.
func (t *translator) Fold(v expr.Value) (*string, error) {
	if v.Literal != nil || v.Type.Kind == expr.Null {
		return v.Literal, nil
	}
	if !v.Constant {
		return nil, errors.New("a constant is needed here, not a value that depends on the row")
	}
	v, err := expr.Cast(t, v, expr.String.Type())
	if err != nil {
		return nil, err
	}
	result, err := t.script.engine.embedded.Query(t.ctx, sql.Generated+"select "+v.SQL+" as folded")
	if err != nil {
		return nil, err
	}
	defer result.Close()
	batch, err := result.Next()
	if err != nil || batch.Column(0).IsNull(0) {
		return nil, err
	}
	return new(string(rows.StringsOf(batch.Column(0)).At(0))), nil
}

// wholeNumber evaluates a constant of an integral type.
func (t *translator) wholeNumber(e syntax.Expr, s scope, what string) int64 {
	v := t.value(e, s.in(what))
	if v.Constant && v.Type.IsIntegral() {
		text, err := t.Fold(v)
		if t.check(e, err); text != nil {
			n, err := strconv.ParseInt(*text, 10, 64)
			t.check(e, err)
			return n
		}
	}
	t.fail(e, "%s needs a constant whole number", what)
	return 0
}

func list(items []string) string { return strings.Join(items, ", ") }

// selectFrom writes a select. from may be empty, or go on with further clauses.
func selectFrom(items []string, from string) string {
	if from == "" {
		return "select " + list(items)
	}
	return "select " + list(items) + " from " + from
}

// extend adds columns to from. The result is an item of a FROM clause.
func extend(from string, items ...string) string {
	if len(items) == 0 {
		return from
	}
	if from != "" {
		items = append([]string{"*"}, items...)
	}
	return "(" + selectFrom(items, from) + ")"
}

func withClause(definitions []string) string {
	if len(definitions) == 0 {
		return ""
	}
	return "with " + list(definitions) + " "
}
