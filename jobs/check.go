package jobs

import (
	"errors"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/checks"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// Check finds what would fail a run whatever its data is, so that no step has
// committed by the time that it is noticed.
func (r Request) Check() error {
	var problems []error
	vars, varsKnown := r.variables(NewRunID()), true
	for _, step := range r.Steps() {
		problems = append(problems, r.checkWindow(step))
		if varsKnown && step.LoopOver == "" {
			problems = append(problems, checkVariables(step, vars))
		} else if len(variables.Names(step.SQL)) == 0 {
			problems = append(problems, checkSQL(step, vars))
		}
		varsKnown = varsKnown && !setsVariables(step)
	}
	return errors.Join(problems...)
}

func setsVariables(step *parser.Step) bool {
	return step.Source.Connector.SetsVariables || step.Target.Connector.SetsVariables
}

func checkVariables(step *parser.Step, vars *variables.Set) error {
	_, selectErr := vars.SQL(step.SelectExpr.Value, step.SelectExpr.Pos, sql.Spark)
	_, targetErr := newTarget(step, vars)
	var sourceErr error
	if step.Mode != datasource.Execute {
		_, sourceErr = newSource(step, vars)
	}
	_, checksErr := checks.NewPlan(step.Checks, vars)
	return errors.Join(sourceErr, selectErr, targetErr, checkSQL(step, vars), checksErr)
}

// checkSQL expands the step's SQL, and parses it if it is for the Spark engine.
func checkSQL(step *parser.Step, vars *variables.Set) error {
	query, err := vars.SQL(step.SQL, step.SQLPos, step.SQLDialect)
	if err == nil && step.SQLDialect == sql.Spark && !step.Source.Connector.TakesSQL {
		_, err = syntax.Parse(query.Text)
	}
	return query.Locate(err, 0)
}

func (r Request) checkWindow(step *parser.Step) error {
	windowed := !r.Slot.Window.IsZero()
	namedByData := slices.ContainsFunc(targetVariables(step), func(name string) bool {
		_, known := r.variables("").Lookup(name)
		return !known
	})
	switch {
	case !windowed && step.Mode == datasource.Replace:
		return parser.Diagnostic{Pos: step.Pos, Message: "writeMode=replace replaces the rows of a window, and this run has none; pass --from and --to, or give the job a period"}
	case (windowed || r.Slot.Marks != nil || r.Slot.Offsets != nil) && r.Job.ExplicitOverwrite && !step.ModeStated && IsOrdered(r.Job, step) && !namedByData:
		return parser.Diagnostic{Pos: step.Target.Pos, Message: "windows would overwrite each other at this path; put ${DATA_RANGE_START} or ${YEAR}-${MONTH}-${DAY} in it, set partitionBy, or state writeMode=overwrite or append"}
	}
	return nil
}
