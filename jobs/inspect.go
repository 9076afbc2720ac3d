package jobs

import (
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// Inspect finds the faults in the project's files that the steps depend on, such as scripts.
func (r Request) Inspect(project *Project) error {
	problems := []error{r.checkEngine(project)}
	env, vars := &datasource.Env{Dir: project.Dir, Settings: project.Config}, r.variables(NewRunID())
	for _, step := range r.Steps() {
		if newSource := step.Source.Connector.NewSource; newSource != nil {
			problems = append(problems, inspect(newSource(), step.Source, env, vars))
		}
		problems = append(problems, inspect(step.Target.Connector.NewTarget(), step.Target, env, vars))
	}
	return errors.Join(problems...)
}

func inspect(config any, endpoint parser.Endpoint, env *datasource.Env, vars *variables.Set) error {
	inspector, ok := config.(datasource.Inspector)
	if !ok {
		return nil
	}
	for _, setting := range endpoint.Settings {
		if value, err := expander(setting.Key, vars)(setting.Value, setting.Pos); err == nil && !setting.Key.Inert {
			_ = setting.Key.Set(config, value) // Check and the step report a bad value.
		}
	}
	if err := inspector.Inspect(env); err != nil {
		return parser.Diagnostic{Pos: endpoint.Pos, Message: err.Error()}
	}
	return nil
}
