package jobs

import (
	"context"
	"strings"

	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// StepPreview is what a step would do.
type StepPreview struct {
	ID string
	// Skip says why the step would not run, if the run log tells that.
	Skip string
	// Read and Write are the source and the target with their keys.
	Read, Write string
	// Delivery says how often the write can take effect.
	Delivery string
	Checks   []string
	SQL      string
}

// Preview renders the steps of a request, and opens no source or target.
// Variables that only a step can define stay as they are written.
func (r *Runner) Preview(ctx context.Context, request Request) ([]StepPreview, error) {
	history, err := r.recall(ctx, request)
	if err != nil {
		return nil, err
	}
	// In SQL, a queried value is shown by its name. In a key, the value has to be that name.
	inSQL, inKeys := request.variables("${JOB_ID}"), request.variables("${JOB_ID}")
	afterVariables := false
	previews := make([]StepPreview, len(request.Job.Steps))
	for i, step := range request.Job.Steps {
		for _, name := range append(variablesOf(step), checkVariablesOf(step)...) {
			if _, known := inKeys.Lookup(name); !known && (afterVariables || step.LoopOver != "") {
				inSQL.Define(name, "1", variables.Queried)
				inKeys.Define(name, "${"+name+"}", variables.Supplied)
			}
		}
		afterVariables = afterVariables || setsVariables(step)

		preview := &previews[i]
		preview.ID, preview.Delivery = step.ID, delivery(request.Job, step)
		if request.omits(step) {
			preview.Skip = "left out"
			continue
		} else if by := history.committed[step.ID]; by != nil {
			preview.Skip = "committed by run " + by.ID
		}
		if preview.Read, err = describe(step.Source, inKeys); err != nil {
			return nil, err
		}
		if preview.Write, err = describe(step.Target, inKeys); err != nil {
			return nil, err
		}
		if step.Source.Connector.NoRows {
			preview.Write = "the flow's sinks"
		}
		if preview.Checks, err = describeChecks(step, inKeys); err != nil {
			return nil, err
		}
		if Writes(step) {
			preview.Write += " writeMode=" + string(step.Mode)
		}
		expanded, err := inSQL.SQL(step.SQL, step.SQLPos, step.SQLDialect)
		if err != nil {
			return nil, err
		}
		preview.SQL = expanded.Shown
	}
	return previews, nil
}

func describe(endpoint parser.Endpoint, vars *variables.Set) (string, error) {
	words := []string{endpoint.Connector.Name}
	for _, setting := range endpoint.Settings {
		if setting.Key.Inert || isSecret(setting) {
			continue
		}
		value, err := vars.Text(setting.Value, setting.Pos)
		switch {
		case err != nil:
			return "", err
		case endpoint.Connector.AnyKeys && setting.Key.Name == "options": // Nothing tells which argument is a secret.
			name, _, _ := strings.Cut(value, "=")
			words = append(words, name+"=…")
			continue
		case setting.Key.Syntax == keys.InURL:
			value = httpclient.Redact(value)
		case setting.Key.Syntax == keys.InBody: // It may be a login.
			value = "…"
		}
		words = append(words, setting.Key.Name+"="+value)
	}
	return vars.Scrub(strings.Join(words, " ")), nil
}

func delivery(job *parser.Job, step *parser.Step) string {
	switch {
	case step.Source.Connector.NoRows:
		return "once from files to files, else at least once"
	case Executes(step):
		return "at least once"
	case !Writes(step):
		return ""
	case Appends(step):
		return "once, by receipt"
	case IsOrdered(job, step):
		return "once, in window order"
	default:
		return "once"
	}
}
