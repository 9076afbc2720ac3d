package vet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
	"github.com/etl-run/etl/sql/spark"
	"github.com/etl-run/etl/sql/spark/syntax"
)

const inputTable = "input"

// local checks the SQL of a step that the local engine runs. Input is nil where the source gives it no rows.
func (w *walk) local(step *parser.Step, q query, input *shape) shape {
	switch {
	case q.form == guessed:
		w.opaque = w.opaque || !q.dialect.OnlyReads(step.SQL)
		return shape{}
	case q.form == exact && q.dialect.OnlyReads(q.Text):
		return w.bind(step, q, "", "", input)
	case !w.parses(q, "", "") || q.form == sampled:
		w.opaque = w.opaque || !q.dialect.OnlyReads(q.Text)
		return shape{}
	}
	statements, _ := q.dialect.Split(q.Text) // It parses.
	for _, statement := range statements {
		w.opaque = w.opaque || !plainStatement().MatchString(statement.Text)
	}
	for _, use := range q.dialect.Tables(q.Text) {
		if use.Written {
			w.temp[use.Name[len(use.Name)-1]] = shape{}
		}
	}
	return shape{}
}

// plainStatement matches those that affect no table but the one that they name.
var plainStatement = lazy.Regexp(`(?i)^(select|with|insert|update|delete|merge|drop|truncate|create\s+(or\s+replace\s+)?(temp(orary)?\s+)?(table|view))\b`)

// selectExpr checks the key of that name, and returns what it makes of the source's rows.
func (w *walk) selectExpr(step *parser.Step, vars *scope, input shape) shape {
	if step.SelectExpr.Value == "" {
		return input
	}
	result := w.fragment(step, w.expandSQL(vars, step.SelectExpr.Value, step.SelectExpr.Pos, sql.Spark), "select ", "\nfrom input", input)
	result.complete = false // Columns from the file's name follow.
	return result
}

// fragment checks SQL that is a query on input once it stands between head and tail.
func (w *walk) fragment(step *parser.Step, q query, head, tail string, input shape) shape {
	if q.form != exact {
		return shape{}
	}
	return w.bind(step, q, head, tail, &input)
}

func (w *walk) startEngine() bool {
	if w.binds && w.engine == nil {
		var err error
		w.engine, err = duckdb.OpenChecker()
		w.binds = err == nil
		w.Add(parser.Pos{}, err)
	}
	return w.binds
}

// parses reports a mistake in the grammar of head, q and tail.
func (w *walk) parses(q query, head, tail string) bool {
	var err error
	if text := head + q.Text + tail; q.dialect == sql.Spark {
		if _, err = syntax.Parse(text); err != nil && w.project.OnCluster() { // Its grammar is larger than ours.
			return false
		}
		if fault, ok := errors.AsType[*sql.SyntaxError](err); ok && !strings.Contains(fault.Message, ";") && strings.HasSuffix(strings.TrimSpace(text[:min(fault.Offset, len(text))]), ",") {
			fault.Message += "; remove the comma before it"
		}
	} else if w.startEngine() {
		if fault, ok := errors.AsType[*sql.SyntaxError](w.engine.Parse(text)); ok {
			fault.Message += grammarAdvice(text, fault.Offset)
			err = fault
		}
	}
	w.Add(q.at, q.Locate(err, len(head)))
	return err == nil
}

// grammarAdvice adds what to do to DuckDB's bare "syntax error".
func grammarAdvice(text string, offset int) string {
	if _, err := syntax.Parse(text); err == nil {
		return "; " + parser.SparkHint
	} else if fault := misspelt(sql.DuckDB, text); fault != nil {
		return "; " + fault.Message
	}
	before := sql.DuckDB.Code(text[:min(offset, len(text))])
	if offset >= len(strings.TrimRight(text, "; \n")) {
		return "; the statement ends too soon, so finish it or remove its last part"
	} else if n := len(before); n > 0 && before[n-1].Kind == sql.Word && len(before[n-1].Text) > 3 && !isClause(before[n-1]) {
		if word := suggest.Closest(before[n-1].Text, clauses); word != "" {
			return fmt.Sprintf(`; did you mean %q for %q before it?`, word, before[n-1].Text)
		}
	}
	return "; look for a misspelt word or a missing comma just before it, and put a name that is a keyword in double quotes"
}

// What the engines say of a name. Any other complaint may come from a type or a value that is only guessed here.
var (
	badFunction = lazy.Regexp(`Function with name (\S+) does not exist|^Type with name |^the function (\S+) is unknown`)
	badColumn   = lazy.Regexp(`^Referenced (column|table) .* not found|does not have a column named|^Ambiguous reference to column|must appear in the GROUP BY|` +
		`in (EXCLUDE|REPLACE) list not found|does not exist on (left|right) side of join|no column named|is ambiguous: |is neither in GROUP BY|^this side of .* columns|same number of result columns`)
)

// bind checks a query on empty tables.
func (w *walk) bind(step *parser.Step, q query, head, tail string, input *shape) shape {
	text := head + q.Text + tail
	tokens := q.dialect.Code(text)
	has := func(words ...string) bool {
		return slices.ContainsFunc(tokens, func(t sql.Token) bool { return slices.ContainsFunc(words, t.Is) })
	}
	if q.dialect == sql.DuckDB && has("pivot", "unpivot", "pivot_wider", "pivot_longer") { // Its columns come from the data.
		w.parses(q, head, tail)
		return shape{}
	}
	names, _ := q.dialect.ColumnNames(text)
	before := len(w.Findings)
	tables, complete := w.tablesOf(step, q, head, tail, input, tokens)
	missing := len(w.Findings) - before
	if w.opaque || missing > 0 || !w.startEngine() {
		if !w.parses(q, head, tail) { // What looked like tables may then be none.
			w.Findings = slices.Delete(w.Findings, before, before+missing)
		}
		return named(names)
	}

	columns, err := w.describe(q.dialect, strings.TrimRight(text[:tokens[len(tokens)-1].End()], "; \t\n"), tables)
	switch {
	case err == nil && complete && columns != nil && !has("unnest", "unlist", "columns") && (q.values == exact || !has("pivot", "from_json", "from_csv")):
		return shape{columns, true}
	case err == nil:
	case !w.parses(q, head, tail):
		return shape{}
	case w.isCertain(err.Error(), complete):
		if fault, ok := errors.AsType[*sql.SyntaxError](err); ok {
			err = &sql.SyntaxError{Offset: fault.Offset, Message: err.Error() + w.nameAdvice(q, err.Error(), text, tables, fault.Offset)}
		}
		w.Add(q.at, q.Locate(err, len(head)))
	}
	return named(names)
}

func (w *walk) isCertain(message string, complete bool) bool {
	if m := badFunction().FindStringSubmatch(message); m != nil {
		return !slices.ContainsFunc(w.earlier, func(step *parser.Step) bool {
			name := step.Target.Value("udfName") + " " + step.Target.Value("methodName")
			return strings.Contains(name, "${") || strings.Contains(strings.ToLower(name), strings.ToLower(strings.Trim(m[1]+m[2], `"`)))
		})
	}
	return complete && badColumn().MatchString(message) && !strings.Contains(message, "rowid")
}

// nameAdvice adds what the engine leaves unsaid about a name that it does not know.
func (w *walk) nameAdvice(q query, message, text string, tables []table, offset int) string {
	switch function := badFunction().MatchString(message); {
	case function && q.dialect == sql.DuckDB && second(w.describe(sql.Spark, text, tables)) == nil:
		return " (" + parser.SparkHint + ")"
	case function && q.dialect == sql.Spark && !strings.HasSuffix(message, "?"):
		return "; this job is in Spark's dialect, so use one of Spark's, or define it with target=udf"
	case q.dialect == sql.DuckDB && strings.HasPrefix(text[min(offset, len(text)):], `"`):
		return " (double quotes make a name; write a text in single quotes)"
	case !function && strings.Contains(message, "column named") && !strings.Contains(message, ";"):
		var has []string
		for _, t := range tables {
			has = append(has, strings.Join(t.name, ".")+" has "+strings.Join(t.columns.Names(), ", "))
		}
		return strings.TrimSuffix("; "+strings.Join(has, "; "), "; ")
	}
	return ""
}

// table is one that a query reads.
type table struct {
	name    []string
	columns rows.Schema
}

// tablesOf also reports whether all of their columns are known. A table of which they
// are not is given every name in the query, so that the engine gets as far as the functions.
func (w *walk) tablesOf(step *parser.Step, q query, head, tail string, input *shape, tokens []sql.Token) (tables []table, complete bool) {
	complete = true
	text := head + q.Text + tail
	for _, use := range q.dialect.Tables(text) {
		var found shape
		switch {
		case slices.ContainsFunc(tables, func(t table) bool { return slices.Equal(t.name, use.Name) }):
			continue
		case use.File || aliasPrefix().MatchString(text[use.Offset:]):
			complete = false
			continue
		case input != nil && slices.Equal(use.Name, []string{inputTable}):
			found = *input
		default:
			found = w.lookUp(step, use.Name, func() parser.Pos { return q.place(use.Offset - len(head)) })
		}
		if complete = complete && found.complete; !found.complete {
			for i, token := range tokens {
				if isCall := i+1 < len(tokens) && tokens[i+1].Is("("); !isCall && (token.Kind == sql.Word && !isClause(token) || token.Kind == sql.QuotedName) {
					found = found.with(token.Unquoted())
				}
			}
		}
		tables = append(tables, table{use.Name, found.columns})
	}
	return tables, complete
}

// aliasPrefix is DuckDB's "from alias: table".
var aliasPrefix = lazy.Regexp(`^("[^"]*"|\w+)\s*:`)

var clauses = []string{"select", "from", "as", "where", "and", "or", "group", "order", "by", "having", "limit", "join", "on", "case", "when", "then", "else", "end", "is", "not", "null"}

func isClause(token sql.Token) bool { return slices.ContainsFunc(clauses, token.Is) }

func (w *walk) describe(dialect sql.Dialect, text string, tables []table) (rows.Schema, error) {
	var bare []sql.Input
	for _, t := range tables {
		if len(t.name) == 1 {
			bare = append(bare, sql.Input{Name: t.name[0], Rows: rows.FromBatches(t.columns)})
		} else if schema := "memory." + sql.DuckDB.QuoteName(t.name[0]); dialect == sql.DuckDB && len(t.name) == 2 {
			view := schema + "." + sql.DuckDB.QuoteName(t.name[1])
			if _, err := w.engine.Exec(w.ctx, "create schema if not exists "+schema+"; create or replace view "+view+" as "+duckdb.SelectNulls(t.columns)); err != nil {
				return nil, errors.New("the table cannot be stood in for")
			}
		}
	}
	if dialect == sql.DuckDB {
		return w.engine.Describe(w.ctx, text, bare...)
	}
	engine, err := w.project.NewSpark(w.ctx, w.engine.Engine, w.Job, standIns(tables))
	if err != nil {
		return nil, err
	}
	return engine.Describe(w.ctx, text, bare...)
}

// standIns is the spark.Catalog of a query's tables.
type standIns []table

func (s standIns) Relation(_ context.Context, database, name string) (string, rows.Schema, error) {
	for _, t := range s {
		if len(t.name) == 2 && strings.EqualFold(t.name[0], database) && strings.EqualFold(t.name[1], name) {
			return "stand_in", t.columns, nil
		}
	}
	return "", nil, spark.ErrNoTable
}

func (standIns) Run(context.Context, syntax.Statement, string, spark.Queries) (rows.Stream, error) {
	return nil, errors.ErrUnsupported
}
