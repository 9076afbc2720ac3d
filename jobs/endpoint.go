package jobs

import (
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// splitVariables, once defined, take the place of the source keys of the same names.
var splitVariables = []string{"lowerBound", "upperBound", "numPartitions"}

func newSource(step *parser.Step, vars *variables.Set) (datasource.Source, error) {
	source := step.Source.Connector.NewSource()
	if err := fill(source, step.Source, step.Mode, vars); err != nil {
		return nil, err
	}
	declared := keys.Of(source)
	for _, name := range splitVariables {
		value, defined := vars.Lookup(name)
		if key, ok := keys.Find(declared, name); ok && defined && value != "null" {
			if err := key.Set(source, value); err != nil {
				return nil, fmt.Errorf("the variable %s: %w", name, err)
			}
		}
	}
	return source, nil
}

func newTarget(step *parser.Step, vars *variables.Set) (datasource.Target, error) {
	target := step.Target.Connector.NewTarget()
	return target, fill(target, step.Target, step.Mode, vars)
}

// expandKeys returns a fresh copy of the keys that have an effect, with the variables written in.
func expandKeys(endpoint parser.Endpoint, vars *variables.Set) (expanded []parser.KeySetting, err error) {
	for _, setting := range endpoint.Settings {
		if setting.Key.Inert {
			continue
		}
		if setting.Value, err = expander(setting.Key, vars)(setting.Value, setting.Pos); err != nil {
			return nil, err
		}
		if setting.Redirect != nil {
			if setting.Value, err = setting.Redirect(setting.Value); err != nil {
				return nil, parser.Diagnostic{Pos: setting.Pos, Message: err.Error()}
			}
		}
		expanded = append(expanded, setting)
	}
	return expanded, nil
}

// expander returns what encodes variables for the value of key.
func expander(key keys.Key, vars *variables.Set) func(string, parser.Pos) (string, error) {
	switch {
	case key.Path:
		return vars.Path
	case key.Pattern:
		return vars.Pattern
	case key.Syntax == keys.InURL:
		return vars.URL
	case key.Syntax == keys.InBody:
		return vars.Body
	case key.Syntax == keys.InHeader:
		return vars.Header
	case key.Syntax == keys.InJSONPath:
		return vars.JSONPath
	}
	return vars.Text
}

// fill sets the keys of config, a new source or target, for one run.
func fill(config any, endpoint parser.Endpoint, mode datasource.WriteMode, vars *variables.Set) error {
	settings, err := expandKeys(endpoint, vars)
	if err != nil {
		return err
	}
	keys.SetDefaults(config)
	for _, setting := range settings {
		if err := setting.Key.Set(config, setting.Value); err != nil {
			return parser.Diagnostic{Pos: setting.Pos, Message: setting.Key.Name + ": " + err.Error()}
		}
	}
	if validator, ok := config.(datasource.Validator); ok {
		if err := validator.Validate(mode); err != nil {
			return parser.Diagnostic{Pos: endpoint.Pos, Message: err.Error()}
		}
	}
	return nil
}
