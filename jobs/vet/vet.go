// Package vet finds the mistakes and risks in a job without running it. It follows the steps
// with what can be known of their variables and tables, and is silent about the rest.
package vet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/checks"
	"github.com/etl-run/etl/jobs/notify"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
	"github.com/etl-run/etl/sql/spark"
)

// Checker checks one job after the other. The zero Checker is for the check before a run.
type Checker struct {
	// Ahead is set where no run follows. The check then warns of risks, and
	// takes the window and the keyVars that a later command line may give.
	Ahead bool
	// Connect also asks the databases.
	Connect bool
	// Elsewhere, if set, returns what the jobs of the project do to the warehouse.
	Elsewhere func() []Change

	engine *duckdb.Checker
	// reached holds the outcome of each connection that has been tried.
	reached map[string]error
}

// Close ends the engine, if one was needed.
func (c *Checker) Close() error {
	if c.engine == nil {
		return nil
	}
	return c.engine.Close()
}

// walk follows the steps of one job.
type walk struct {
	*Checker
	Findings
	jobs.Request
	ctx     context.Context
	project *jobs.Project
	env     *datasource.Env
	// binds says that the engine may be started.
	binds bool

	vars *scope
	// temp are the temp tables so far, by their names in lower case.
	temp map[string]shape
	// opaque says that a step may have made tables or functions, or changed settings, in ways that cannot be followed.
	opaque bool
	// earlier are the steps before the present one, those that are left out included.
	earlier []*parser.Step
}

// Check returns what is wrong with a request, whose slot stands for any.
func (c *Checker) Check(ctx context.Context, project *jobs.Project, request jobs.Request) Findings {
	job := request.Job
	env, done := project.Probe(job)
	defer done() //nolint:errcheck // Nothing was written.
	w := &walk{Checker: c, Request: request, ctx: ctx, project: project, env: env, temp: map[string]shape{}, opaque: project.OnCluster()}
	// A run's only step finds its own mistakes before it writes, so it is spared a second engine.
	w.binds = c.Ahead || len(request.Steps()) > 1
	w.vars = w.firstScope()
	for _, step := range job.Steps {
		if step.Faulty {
			w.skip(step)
		} else if !slices.Contains(request.Omit, step) {
			w.step(step)
		}
		w.earlier = append(w.earlier, step)
	}

	sound := request
	sound.Omit = slices.DeleteFunc(slices.Clone(job.Steps), func(step *parser.Step) bool { return !step.Faulty && !slices.Contains(request.Omit, step) })
	flows, err := sound.InspectFlows(project.Dir)
	w.Add(parser.Pos{}, errors.Join(err, sound.Inspect(project), notify.Check(project.Config, job)))
	if c.Ahead {
		for i, found := range w.Findings { // A flow's variable may be a secret that only its run has.
			w.Findings[i].Warning = strings.Contains(found.Message, "that environment variable is not set")
		}
		for _, warning := range flows.Warnings {
			w.Findings = append(w.Findings, Finding{warning, true})
		}
		if !job.IsFaulty() {
			w.warnOfRisks()
		}
	}
	return w.Findings
}

// skip passes over a step that the parser has reported, so that its mistake is not reported again at each later one.
func (w *walk) skip(step *parser.Step) {
	switch target, name := step.Target.Connector, step.Target.Value("tableName"); {
	case target == local.Temp && name != "":
		w.temp[tempKey(name)] = shape{}
	case target == local.Variables:
		w.vars.open = true
	case len(target.Modes) == 0 && target != local.Console || target.InCatalog:
		w.vars.open, w.opaque = true, true
	}
	if source := step.Source.Connector; source.Name == "" || source.SetsVariables {
		w.vars.open, w.opaque = true, true
	}
}

func (w *walk) step(step *parser.Step) {
	w.Add(step.Pos, w.CheckWindow(step))
	w.opaque = w.opaque || len(step.Conf) > 0
	for _, setting := range slices.Concat(step.DerivedColumns, step.Conf) {
		w.expand(w.vars, setting.Value, func() error { return second(w.vars.Text(setting.Value, setting.Pos)) })
	}
	w.checkSparkConf(step)
	result := w.read(step)
	for _, derived := range step.DerivedColumns {
		result = result.with(derived.Name)
	}

	var target datasource.Target
	if !w.expand(w.vars, keyText(step.Target), func() (err error) {
		target, err = jobs.TargetOf(step, w.vars.Set)
		return err
	}) {
		target = nil
	}
	w.checkRules(step, result)
	w.checkKeyColumns(step, result)
	if w.requireConnection(w.vars, step.Target) && w.Connect && target != nil {
		w.tryTarget(step, target, result)
	}
	w.keep(step, target, result)
}

// checkSparkConf finds the settings that the embedded engine would refuse only after earlier steps have written.
func (w *walk) checkSparkConf(step *parser.Step) {
	if w.Job.Dialect != sql.Spark || w.project.OnCluster() {
		return
	}
	for _, setting := range step.Conf {
		if !strings.Contains(setting.Value, "{") { // What a variable holds is left to the run.
			w.Add(setting.Pos, spark.CheckSetting(setting.Name, setting.Value))
		}
	}
}

// read checks the source and the SQL of step, and returns what is known of its result.
func (w *walk) read(step *parser.Step) shape {
	vars := w.vars
	if step.LoopOver != "" {
		vars = vars.clone()
		vars.defineColumns(w.lookUp(step, []string{tempKey(step.LoopOver)}, func() parser.Pos { return KeyPlace(w.Job, "loopOver", step.LoopOver) }), false)
	}
	var source datasource.Source
	if step.Mode != datasource.Execute && !w.expand(vars, keyText(step.Source), func() (err error) {
		source, err = jobs.SourceOf(step, vars.Set)
		return err
	}) {
		source = nil
	}
	for _, setting := range step.Source.Settings {
		if name, ok := vars.exactly(setting.Value); ok && setting.Key.Temp {
			w.lookUp(step, []string{tempKey(name)}, func() parser.Pos { return setting.Pos })
		}
	}
	connected := w.requireConnection(vars, step.Source)
	query := w.expandSQL(vars, step.SQL, step.SQLPos, step.SQLDialect)

	switch from := step.Source.Connector; {
	case from.Dialect != 0 || step.Mode == datasource.Execute && step.Target.Connector.Dialect != 0:
		result := w.remote(step, source, query)
		if w.Connect && connected && source != nil {
			return w.trySource(step, vars, source, query, result)
		}
		return result
	case from.TakesSQL:
		return shape{}
	case step.SQL == "" && (from == local.Temp || from.InCatalog):
		return w.readWhole(step, vars)
	case from == local.Temp || from.InCatalog:
		return w.local(step, query, nil)
	}
	input := w.selectExpr(step, vars, declared(step, source))
	if step.SQL == "" {
		return input
	}
	return w.local(step, query, &input)
}

// declared returns what the keys of a source that runs no SQL tell of its rows.
func declared(step *parser.Step, source datasource.Source) shape {
	if shaper, ok := source.(datasource.Shaper); ok {
		if columns := shaper.Shape(); columns != nil {
			return shape{columns, true}
		}
	}
	some, _ := rows.ParseSchema(step.Source.Value("columns")) // It may be missing, or hold a variable.
	return shape{columns: some}
}

// keep notes what step leaves for the later ones.
func (w *walk) keep(step *parser.Step, target datasource.Target, result shape) {
	source, into := step.Source.Connector, step.Target.Connector
	switch temp, named := target.(*local.TempTarget); {
	case named:
		w.temp[tempKey(temp.TableName)] = result
	case into == local.Temp:
		w.opaque = true
	case into == local.Variables:
		names, exactCase := step.SQLDialect.ColumnNames(step.SQL)
		w.vars.defineColumns(result, exactCase && names != nil)
	}
	w.vars.open = w.vars.open || source.SetsVariables || into.SetsVariables && into != local.Variables
	w.opaque = w.opaque || runsScript(step)
}

// runsScript reports whether step hands over to a script, which may run any SQL.
func runsScript(step *parser.Step) bool {
	return step.Source.Connector.AnyKeys && step.Source.Connector.TakesSQL || step.Target.Connector.AnyKeys
}

// checkRules checks the check blocks of a step.
func (w *walk) checkRules(step *parser.Step, result shape) {
	text := step.Checks.RejectFile.Value + " " + step.Checks.MaxRejects.Value
	for _, rule := range step.Checks.Rules {
		text += " " + rule.Rule.Value + " " + rule.Name.Value + " " + rule.IDColumns.Value
	}
	var plan checks.Plan
	if step.Checks.Quality != nil || !w.expand(w.vars, text, func() (err error) {
		plan, err = checks.NewPlan(step.Checks, w.vars.Set)
		return err
	}) {
		return
	}
	for _, check := range plan.Checks {
		w.requireColumns(result, check.Pos, string(check.Kind), check.Columns)
		w.requireColumns(result, check.Pos, "idColumn", check.IDColumns)
	}
	for _, rule := range step.Checks.Rules {
		if rule.Kind == parser.Condition && rule.Rule.Value != "" { // A quality rule that is not defined has none.
			w.fragment(step, w.expandSQL(w.vars, rule.Rule.Value, rule.Rule.Pos, rule.Dialect), "select (", "\n) from input", result)
		}
	}
}

// checkKeyColumns looks for the columns that the target's keys name.
func (w *walk) checkKeyColumns(step *parser.Step, result shape) {
	into := step.Target.Connector
	for _, setting := range step.Target.Settings {
		var needed bool
		switch setting.Key.Name {
		case "primaryKeys":
			needed = true
		case "sortColumn":
			needed = into.Dialect != 0 && step.Mode != datasource.Delete
		case "windowColumn":
			needed = step.Mode == datasource.Replace
		case "partitionBy":
			needed = !into.InCatalog
		}
		if value, ok := w.vars.exactly(setting.Value); ok && needed && !setting.Key.Inert {
			names, _ := parser.ParseColumns(value) // The target judges the list itself.
			w.requireColumns(result, setting.Pos, setting.Key.Name, names)
		}
	}
}

func (w *walk) requireColumns(result shape, at parser.Pos, key string, names []string) {
	for _, name := range names {
		if has := result.columns.Names(); result.complete && !result.has(name) {
			w.Fail(at, "%s: the step's result has no column %q (it has %s)%s", key, name, strings.Join(has, ", "),
				cmp.Or(suggest.Hint(name, has), "; select it, or name one of those"))
		}
	}
}

func keyText(endpoint parser.Endpoint) string {
	var text strings.Builder
	for _, setting := range endpoint.Settings {
		text.WriteString(setting.Value + "\n")
	}
	return text.String()
}

func second[T any](_ T, err error) error { return err }
