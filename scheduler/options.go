package scheduler

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// ErrNotReady marks work that cannot be done yet, but will be possible later.
var ErrNotReady = datasource.ErrNotReady

// Options are what the command line says about one invocation.
type Options struct {
	Now time.Time
	// From and To are a half-open range of time, or one of watermarks. Both or neither are set.
	From, To string
	// Refresh also runs what is finished in the range.
	Refresh          bool
	Once, LatestOnly bool
	Parallel         int
	// FromStep is a position, from 1. ExcludeSteps are IDs.
	FromStep     int
	ExcludeSteps []string
	// RunID, Resume and New say which run of a job without a period this is.
	RunID       string
	Resume, New bool
	// IgnoreRunning runs the job although SharpETL's run log has it as running.
	IgnoreRunning bool
	Env           string
	Vars          []jobs.Var
	// Args is the command line for the run log, without secrets.
	Args string
}

// request returns what all runs of the invocation have in common.
func (o Options) request(job *parser.Job) (jobs.Request, error) {
	request := jobs.Request{Job: job, Vars: o.Vars, Args: o.Args}
	keyVars := url.Values{}
	for _, name := range job.KeyVars {
		for _, v := range o.Vars {
			if v.Name == name {
				keyVars.Set(name, v.Value)
			}
		}
		if !keyVars.Has(name) {
			return request, fmt.Errorf("the job records its windows by the variable %s; pass --var %[1]s=VALUE", name)
		}
	}
	request.Series = runlog.Series{Job: job.Name, Env: o.Env, Vars: keyVars.Encode()}

	if o.FromStep > len(job.Steps) {
		return request, fmt.Errorf("--from-step is %d, and the job has %d steps; it counts positions, from 1", o.FromStep, len(job.Steps))
	}
	var ids []string
	for i, step := range job.Steps {
		if ids = append(ids, step.ID); i+1 < o.FromStep || slices.Contains(o.ExcludeSteps, step.ID) {
			request.Omit = append(request.Omit, step)
		}
	}
	for _, id := range o.ExcludeSteps {
		if !slices.Contains(ids, id) {
			return request, fmt.Errorf("--exclude-steps: the job has no step %q%s", id, suggest.Hint(id, ids))
		}
	}
	if len(request.Omit) == len(job.Steps) {
		return request, errors.New("every step is left out")
	}
	return request, nil
}

// timeRange returns zero times without a range.
func (o Options) timeRange(zone *time.Location) (from, to time.Time, err error) {
	if o.From == "" && o.To == "" {
		return from, to, nil
	}
	if from, err = parser.ParseTime(o.From, zone); err != nil {
		return from, to, fmt.Errorf("--from: %w", err)
	}
	if to, err = parser.ParseTime(o.To, zone); err != nil {
		return from, to, fmt.Errorf("--to: %w", err)
	}
	if !from.Before(to) {
		return from, to, fmt.Errorf("the range from %s up to %s is empty; --to is not included, so it has to be later than --from", show(from), show(to))
	}
	return from.Truncate(time.Microsecond), to.Truncate(time.Microsecond), nil
}

func show(t time.Time) string { return t.Format(time.RFC3339Nano) }
