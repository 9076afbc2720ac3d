package folder

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Outcome is how a job's turn ended. A worse one is greater.
type Outcome int

// The outcomes.
const (
	Done     Outcome = iota
	Skipped          // never started, because of a dependency
	TryLater         // its lock is held, or a dependency or window is not ready
	Invalid
	Failed
)

func (o Outcome) String() string {
	return [...]string{"SUCCESS", "SKIPPED", "WAITING", "INVALID", "FAILURE"}[o]
}

// Result is what came of one job.
type Result struct {
	Outcome Outcome
	// Err says what went wrong. Child sets it only where the process could not say so itself.
	Err error
	// Summary is the line of --output json, if the process printed one.
	Summary []byte
	Took    time.Duration
}

// Run gives each job its turn once those that it needs have had theirs, at most limit at a time.
// It returns the results in the order of s.Jobs.
func (s *Set) Run(ctx context.Context, limit int, run func(context.Context, *Job) Result) []Result {
	type ending struct {
		job    *Job
		result Result
	}
	var (
		ended   = map[*Job]Result{}
		endings = make(chan ending)
		waiting = slices.Clone(s.Jobs)
		running int
	)
	for {
		waiting = slices.DeleteFunc(waiting, func(job *Job) bool {
			if slices.ContainsFunc(job.Needs, func(need *Job) bool { _, ok := ended[need]; return !ok }) {
				return false
			}
			if result := obstacle(ctx, job, ended); result.Err != nil {
				ended[job] = result
				return true
			}
			if running == limit {
				return false
			}
			running++
			go func() { endings <- ending{job, run(ctx, job)} }()
			return true
		})
		if running == 0 {
			break
		}
		e := <-endings
		ended[e.job] = e.result
		running--
	}
	results := make([]Result, len(s.Jobs))
	for i, job := range s.Jobs {
		results[i] = ended[job]
	}
	return results
}

// obstacle returns a result with an Err for a job that is not to start.
func obstacle(ctx context.Context, job *Job, ended map[*Job]Result) Result {
	if job.Err != nil {
		return Result{Outcome: Invalid, Err: job.Err}
	}
	if ctx.Err() != nil {
		return Result{Outcome: Skipped, Err: fmt.Errorf("not started: %w", context.Cause(ctx))}
	}
	for _, need := range job.Needs {
		if outcome := ended[need].Outcome; outcome != Done && outcome != TryLater {
			return Result{Outcome: Skipped, Err: fmt.Errorf("it depends on %s (%s)", need.Name, outcome)}
		}
	}
	return Result{}
}
