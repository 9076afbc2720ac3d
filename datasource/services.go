package datasource

import (
	"context"
	"errors"
	"time"
)

// ErrNotReady marks work that cannot be done yet, but will be possible later.
var ErrNotReady = errors.New("try again later")

// Run names the run that a step belongs to.
type Run struct {
	Job, ID string
	// Env is the value of --env.
	Env string
}

// Past is the run log, as far as it concerns the run's environment.
type Past interface {
	// Runs returns the runs that filter chooses with their steps, newest first.
	Runs(ctx context.Context, filter RunFilter) ([]PastRun, error)
	// Finished returns the time that job has finished, in order, with adjoining windows joined.
	Finished(ctx context.Context, job string) ([]Window, error)
	// Lacks says why job is not ready for this run, by the rule of dependsOn, in
	// words that follow the job's name. It is empty if job is ready.
	Lacks(ctx context.Context, job string) (string, error)
}

// RunFilter chooses past runs. An empty field chooses all.
type RunFilter struct {
	Job       string
	StartedIn Window
	Limit     int
}

// PastRun is one attempt at a job. Its times are in the asking job's zone.
type PastRun struct {
	ID, Job, Project string
	Window           Window
	// From and To are the range of a run that is driven by IDs.
	From, To string
	Outcome
	Steps []PastStep
}

// PastStep is one step of a PastRun.
type PastStep struct {
	ID, Source, Target string
	Rows               int64
	Outcome
}

// Outcome is how a run or a step went.
type Outcome struct {
	// Status is RUNNING, SUCCESS, FAILURE or SKIPPED.
	Status string
	// StartedAt and EndedAt are zero until they have happened.
	StartedAt, EndedAt time.Time
	Error              string
}
