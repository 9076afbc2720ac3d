package main

import (
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
)

// outputFormat is the value of --output.
type outputFormat string

const jsonOutput outputFormat = "json"

func (o *outputFormat) String() string { return string(*o) }
func (*outputFormat) Type() string     { return "text|json" }

func (o *outputFormat) Set(text string) error {
	if text != "text" && text != string(jsonOutput) {
		return errors.New("it has to be text or json")
	}
	*o = outputFormat(text)
	return nil
}

type runJSON struct {
	Job    string        `json:"job"`
	Start  *time.Time    `json:"start"`
	End    *time.Time    `json:"end"`
	Status runlog.Status `json:"status"`
	Error  string        `json:"error,omitempty"`
	Steps  []stepJSON    `json:"steps"`
}

type stepJSON struct {
	ID     string        `json:"id"`
	Status runlog.Status `json:"status"`
	Rows   int64         `json:"rows"`
}

// writeRuns prints the summary as one line, which is what Airflow keeps of a task's output.
func writeRuns(to io.Writer, runs []*runlog.Run) error {
	summary := struct {
		Runs []runJSON `json:"runs"`
	}{Runs: []runJSON{}}
	for _, run := range runs {
		entry := runJSON{Job: run.Job, Status: run.Status, Error: run.Error, Steps: []stepJSON{}}
		if !run.End.IsZero() {
			entry.Start, entry.End = &run.Start, &run.End
		}
		for _, step := range run.Steps {
			entry.Steps = append(entry.Steps, stepJSON{ID: step.ID, Status: step.Status, Rows: step.Rows})
		}
		summary.Runs = append(summary.Runs, entry)
	}
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(summary)
}
