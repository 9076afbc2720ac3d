package jobs

import (
	"errors"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// Check finds what would fail a run whatever its data is, so that no step has
// committed by the time that it is noticed.
func (r Request) Check() error {
	var problems []error
	vars, varsKnown := r.variables(newRunID()), true
	for _, step := range r.Job.Steps {
		problems = append(problems, r.checkWindow(step))
		if varsKnown && step.LoopOver == "" {
			problems = append(problems, checkVariables(step, vars))
		}
		varsKnown = varsKnown && step.Target.Connector != local.Variables
	}
	return errors.Join(problems...)
}

func checkVariables(step *parser.Step, vars *variables.Set) error {
	_, sqlErr := vars.SQL(step.SQL, step.SQLPos, step.SQLDialect)
	_, targetErr := newTarget(step, vars)
	var sourceErr error
	if step.Mode != datasource.Execute {
		_, sourceErr = newSource(step, vars)
	}
	return errors.Join(sourceErr, targetErr, sqlErr)
}

func (r Request) checkWindow(step *parser.Step) error {
	switch {
	case r.Window.IsZero() && step.Mode == datasource.Replace:
		return parser.Diagnostic{Pos: step.Pos, Message: "writeMode=replace replaces the rows of a window, and this run has none; pass --from and --to, or give the job a period"}
	case !r.Window.IsZero() && r.Job.ExplicitOverwrite && step.Mode == datasource.Overwrite && !step.ModeStated && !pathFollowsWindow(step.Target):
		return parser.Diagnostic{Pos: step.Target.Pos, Message: "every window would overwrite this one path; put ${DATA_RANGE_START} or ${YEAR}-${MONTH}-${DAY} in it, set partitionBy, or state writeMode=overwrite or append"}
	}
	return nil
}

func pathFollowsWindow(target parser.Endpoint) bool {
	return slices.ContainsFunc(target.Settings, func(setting parser.KeySetting) bool {
		return setting.Key.Name == "partitionBy" || setting.Key.Path && slices.ContainsFunc(variables.Names(setting.Value), variables.IsWindow)
	})
}
