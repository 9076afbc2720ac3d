package vet

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
)

// reach tries a connection once for all jobs, and reports whether it works.
func (w *walk) reach(vars *scope, endpoint parser.Endpoint, try func() error) bool {
	c := connectionOf(endpoint)
	key := fmt.Sprint(w.project.Dir, " ", endpoint.Connector.Name, " ", vars.Outline(c.name.Value+" "+endpoint.Value("filePath"), ""))
	err, tried := w.reached[key]
	if !tried {
		if err = try(); w.reached == nil {
			w.reached = map[string]error{}
		}
		w.reached[key] = err
	}
	w.addWhole(cmp.Or(c.name.Pos, endpoint.Pos), err)
	return err == nil
}

// addWhole adds an error as one, however many causes it wraps, and whatever other place it names.
func (w *walk) addWhole(at parser.Pos, err error) {
	if err != nil {
		w.Fail(at, "%v", err)
	}
}

// isTouched reports whether an earlier step may make or change the tables of endpoint's database.
func (w *walk) isTouched(step *parser.Step, endpoint parser.Endpoint) bool {
	text := strings.ToLower(step.SQL + " " + endpoint.Value("tableName"))
	return slices.ContainsFunc(w.earlier, func(earlier *parser.Step) bool {
		if earlier.Faulty || earlier.Source.Connector.HasEffect || runsScript(earlier) {
			return true
		}
		table := strings.ToLower(earlier.Target.Value("tableName"))
		return earlier.Target.Connector == endpoint.Connector && (earlier.Mode == datasource.Execute || !jobs.HasFixedTarget(earlier) ||
			strings.Contains(text, strings.Trim(table[strings.LastIndex(table, ".")+1:], "\"`")))
	})
}

// isAbsentFile reports whether endpoint is a database file that opening would create.
func (w *walk) isAbsentFile(config any, endpoint parser.Endpoint) bool {
	file, ok := config.(interface {
		Path(*datasource.Env, string) (string, error)
	})
	if !ok {
		return false
	}
	path, err := file.Path(w.env, endpoint.Connector.Name)
	return err == nil && second(os.Stat(path)) != nil
}

var (
	// aboutNames matches what a server says of a statement whatever its values are.
	aboutNames  = lazy.Regexp(`(?i)(relation|column) \S+ does not exist|unknown column|table \S+ doesn't exist|no such (table|column)|syntax|permission denied|command denied`)
	inStatement = lazy.Regexp(` at line (\d+), column (\d+) of the statement`)
)

// trySource has a database describe the step's query. Offline is what is known without it.
func (w *walk) trySource(step *parser.Step, vars *scope, source datasource.Source, q query, offline shape) shape {
	touched := w.isTouched(step, step.Source)
	if _, ok := source.(querier); !ok || w.isAbsentFile(source, step.Source) && (touched || vars.doubt(keyText(step.Source)) != exact) {
		return offline
	}
	describe := func(text string) (rows.Schema, error) {
		unread, err := source.Open(w.ctx, w.env, datasource.Read{SQL: text, NoRows: true})
		if err != nil {
			return nil, err
		}
		return unread.Schema(), unread.Close()
	}
	probe := "select 1"
	if column := step.Source.Value("partitionColumn"); column != "" {
		probe += " as " + q.dialect.QuoteName(vars.Outline(column, ""))
	}
	if !w.reach(vars, step.Source, func() error { return second(describe(probe)) }) || w.failedIn(step) ||
		touched || q.form != exact || vars.doubt(step.Source.Value("tableName")) != exact || step.SQL != "" && !isPlainQuery(q) {
		return offline
	}
	columns, err := describe(q.Text)
	if len(columns) > 0 {
		return shape{columns, true}
	}
	if err == nil {
		return offline
	}
	if q.values < guessed || aboutNames().MatchString(err.Error()) {
		at, message := cmp.Or(q.at, step.Source.Pos), err.Error()
		if m := inStatement().FindStringSubmatch(message); m != nil && step.SQL != "" {
			at, message = q.place(offsetIn(q, m[1], m[2])), strings.Replace(message, m[0], "", 1)
		}
		w.Fail(at, "%s: %s", step.Source.Connector.Name, message)
	}
	return offline
}

// failedIn reports whether there is an error in the SQL of step already.
func (w *walk) failedIn(step *parser.Step) bool {
	return step.SQL != "" && slices.ContainsFunc(w.Findings, func(f Finding) bool {
		return !f.Warning && f.Pos.File == step.Pos.File && f.Pos.Line >= step.SQLPos.Line
	})
}

// isPlainQuery reports whether a database can describe q without running any of it.
func isPlainQuery(q query) bool {
	return q.dialect.OnlyReads(q.Text) && !strings.Contains(strings.ToLower(q.Text), "pivot")
}

// offsetIn returns the offset in q of a line and column of its statement.
func offsetIn(q query, line, column string) int {
	start := q.dialect.Code(q.Text)[0].Offset
	at := parser.Pos{Line: 1, Column: 1}
	for i, r := range q.Text[start:] {
		if fmt.Sprint(at.Line) == line && fmt.Sprint(at.Column) == column {
			return start + i
		}
		at = at.After(string(r))
	}
	return len(q.Text)
}

// tryTarget connects to a server that the step writes to, and compares its table with the result.
func (w *walk) tryTarget(step *parser.Step, target datasource.Target, result shape) {
	into := step.Target.Connector
	if into.Dialect == 0 && into.Name != "cassandra" && into.Name != "es" || w.isAbsentFile(target, step.Target) {
		return
	}
	if into.Dialect != 0 && !w.reach(w.vars, step.Target, func() error {
		session, err := target.Open(w.ctx, w.env, datasource.Execute)
		if err != nil {
			return err
		}
		return session.Close()
	}) || step.Mode == datasource.Execute || w.isTouched(&parser.Step{}, step.Target) || w.vars.doubt(step.Target.Value("tableName")) != exact {
		return
	}
	sink, err := target.Open(w.ctx, w.env, step.Mode)
	if err != nil {
		w.addWhole(step.Target.Pos, err)
		return
	}
	defer sink.Close()
	if fitter, ok := sink.(datasource.Fitter); ok && !slices.ContainsFunc(w.Findings, func(f Finding) bool { return f.Pos.Line >= step.Pos.Line }) {
		if !result.complete {
			result.columns = nil
		}
		w.addWhole(step.Target.Pos, fitter.Fit(result.columns))
	}
}
