package jobs

import (
	"errors"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/checks"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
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
		}
		varsKnown = varsKnown && !setsVariables(step)
	}
	return errors.Join(problems...)
}

func setsVariables(step *parser.Step) bool {
	return step.Source.Connector.SetsVariables || step.Target.Connector.SetsVariables
}

func checkVariables(step *parser.Step, vars *variables.Set) error {
	_, sqlErr := vars.SQL(step.SQL, step.SQLPos, step.SQLDialect)
	_, targetErr := newTarget(step, vars)
	var sourceErr error
	if step.Mode != datasource.Execute {
		_, sourceErr = newSource(step, vars)
	}
	_, checksErr := checks.NewPlan(step.Checks, vars)
	return errors.Join(sourceErr, targetErr, sqlErr, checksErr)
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
