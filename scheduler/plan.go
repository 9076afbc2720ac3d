package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// Plan is what one invocation has to do for one job.
type Plan struct {
	// Slots are due, in order.
	Slots []jobs.Slot
	// Waiting, which wraps ErrNotReady, says why more was asked for than is due.
	Waiting error

	runner   *jobs.Runner
	base     jobs.Request
	parallel int
	// reopened go into the ledger before anything runs, so that an interruption leaves them due.
	reopened []runlog.Span
}

// LogError is a failure to read the run log or a target while planning. Any
// other error of NewPlan is for the user to correct.
type LogError struct{ error }

func (e LogError) Unwrap() error { return e.error }

// planner holds what every way of planning needs.
type planner struct {
	Options
	*Plan
	job *parser.Job
	log *runlog.Log
}

func isDrivenByUpstream(job *parser.Job) bool {
	return job.LogDrivenType == parser.Upstream && job.Upstream != ""
}

// NewPlan finds what is due from the run log. It changes nothing.
func NewPlan(ctx context.Context, runner *jobs.Runner, job *parser.Job, options Options) (*Plan, error) {
	base, err := options.request(job)
	if err != nil {
		return nil, err
	}
	p := &planner{Options: options, job: job, log: runner.RunLog, Plan: &Plan{runner: runner, base: base, parallel: max(options.Parallel, 1)}}
	plan := p.planWindows
	switch {
	case jobs.IsDrivenByOffsets(job):
		plan = p.planOffsets
	case job.LogDrivenType == parser.AutoIncID:
		plan = p.planWatermark
	case isDrivenByUpstream(job):
		plan = p.planUpstream
	case job.Period.IsZero():
		plan = p.planSingle
	}
	if err := plan(ctx); err != nil {
		return nil, err
	}
	return p.Plan, p.awaitDependencies(ctx)
}

// awaitDependencies cuts the plan short at the first slot that a job in dependsOn is not ready for.
func (p *planner) awaitDependencies(ctx context.Context) error {
	for _, name := range p.job.DependsOn {
		if len(p.Slots) == 0 {
			return nil
		}
		progress, err := p.base.ProgressOf(ctx, p.log, name)
		if err != nil {
			return logFailure(err)
		}
		if i := slices.IndexFunc(p.Slots, func(slot jobs.Slot) bool { return progress.Lacks(slot.Window) != "" }); i >= 0 {
			p.Waiting = fmt.Errorf("the job depends on %s, which %s; %w", name, progress.Lacks(p.Slots[i].Window), ErrNotReady)
			p.Slots = p.Slots[:i]
		}
	}
	return nil
}

// Request returns the request for one of the plan's slots.
func (p *Plan) Request(slot jobs.Slot) jobs.Request {
	request := p.base
	request.Slot = slot
	return request
}

// requireOrigin fails where work counts as done, but was done for something else than is asked now.
func (p *planner) requireOrigin(what, origin string) error {
	switch otherVars, otherTarget := jobs.CompareOrigins(origin, p.runner.Project.Origin(p.base)); {
	case otherVars:
		return fmt.Errorf("%s is finished, but by a run with other --var values, so nothing would be done for these; "+
			"if each value is work of its own, name the variable in keyVars; else pass --refresh or run etl forget", what)
	case otherTarget:
		return fmt.Errorf("%s is finished, but by a run with another target, so nothing would be written to this one; "+
			"keep the targets apart with --env, or else pass --refresh or run etl forget", what)
	}
	return nil
}

// newPass returns a name for running finished work again.
func newPass(kind string) string { return kind + jobs.NewRunID()[:12] }

// refreshKind starts the pass of every refresh of this work by these steps.
// Any invocation may be the one to finish it, so it lets appends run again only if this one would.
func (p *planner) refreshKind(work string) string {
	kind := jobs.AgainPass
	if slices.ContainsFunc(p.base.Steps(), jobs.Appends) {
		kind = jobs.RefreshPass
	}
	return kind + digest.Of(work, p.runner.Project.Fingerprint(p.base))[:12]
}

// refreshPass returns a new pass for a slot, or that of the same refresh if it was interrupted.
func (p *planner) refreshPass(work string, attempts []*runlog.Run) string {
	kind := p.refreshKind(work)
	if last := len(attempts) - 1; last >= 0 && !attempts[last].Finished && strings.HasPrefix(attempts[last].Pass, kind) {
		return attempts[last].Pass
	}
	return newPass(kind)
}

func logFailure(err error) error {
	if err == nil {
		return nil
	}
	return LogError{err}
}

var errRefreshNeedsRange = errors.New("--refresh needs --from and --to")
