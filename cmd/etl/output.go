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

type summaryJSON struct {
	Runs []runJSON `json:"runs"`
}

type runJSON struct {
	Job   string     `json:"job"`
	Start *time.Time `json:"start"`
	End   *time.Time `json:"end"`
	// After and UpTo are the range of a run that is driven by a watermark.
	After  string        `json:"after,omitempty"`
	UpTo   string        `json:"upTo,omitempty"`
	Status runlog.Status `json:"status"`
	Error  string        `json:"error,omitempty"`
	Steps  []stepJSON    `json:"steps"`
}

type stepJSON struct {
	ID     string        `json:"id"`
	Status runlog.Status `json:"status"`
	Rows   int64         `json:"rows"`
	// Only a plan has these.
	Read     string   `json:"read,omitempty"`
	Write    string   `json:"write,omitempty"`
	Delivery string   `json:"delivery,omitempty"`
	Checks   []string `json:"checks,omitempty"`
	SQL      string   `json:"sql,omitempty"`
}

func summarize(runs []*runlog.Run) (entries []runJSON) {
	for _, run := range runs {
		entry := runJSON{Job: run.Job, After: run.From, UpTo: run.To, Status: run.Status, Error: run.Error, Steps: []stepJSON{}}
		if !run.End.IsZero() {
			entry.Start, entry.End = &run.Start, &run.End
		}
		for _, step := range run.Steps {
			entry.Steps = append(entry.Steps, stepJSON{ID: step.ID, Status: step.Status, Rows: step.Rows})
		}
		entries = append(entries, entry)
	}
	return entries
}

// writeSummary prints one line, which is what Airflow keeps of a task's output.
func writeSummary(to io.Writer, runs []runJSON) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(summaryJSON{Runs: append([]runJSON{}, runs...)})
}
