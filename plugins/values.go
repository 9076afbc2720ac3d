package plugins

import (
	"encoding/json"
	"time"
)

// Row is values by column name.
type Row = map[string]any

// JSON is one JSON value as it is written.
type JSON = json.RawMessage

// Run is one attempt at a job.
type Run struct {
	ID, Job string
	// Start and End are the run's window, if it has one.
	Start, End time.Time
	Outcome
	Steps []StepRun
}

// StepRun is one step of a Run.
type StepRun struct {
	ID, Source, Target string
	Rows               int64
	Outcome
}

// Outcome is how a run or a step went.
type Outcome struct {
	// Status is RUNNING, SUCCESS, FAILURE or SKIPPED.
	Status             string
	StartedAt, EndedAt time.Time
	Error              string
}

// Message is a mail in plain text.
type Message struct {
	To            []string
	Subject, Body string
	// Attachments are contents by file name.
	Attachments map[string][]byte
}

// StatusError is an HTTP answer whose status is not 2xx. Find it with errors.As.
type StatusError struct {
	Status  int
	Message string
}

func (e *StatusError) Error() string { return e.Message }
