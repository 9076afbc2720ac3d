package scheduler

import (
	"context"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/jobs/vet"
	"github.com/etl-run/etl/parser"
)

// Check finds the mistakes in a job and its invocation that need no run log to be found.
func Check(ctx context.Context, checker *vet.Checker, project *jobs.Project, job *parser.Job, options Options) (found vet.Findings) {
	known := *job
	if checker.Ahead {
		known.KeyVars = nil // Each run is given its own.
	}
	request, err := options.request(&known)
	if request.Job = job; err == nil {
		request.Slot, err = options.sampleSlot(job)
	}
	if err != nil {
		if !job.IsFaulty() {
			found.Add(parser.Pos{}, err)
		}
		return found
	}
	if !job.IsFaulty() {
		checkRepeats(&found, request, options.Refresh)
	}
	if checker.Ahead && options.From == "" {
		assumeRange(&found, &request)
	}
	return append(found, checker.Check(ctx, project, request)...)
}

// checkRepeats finds the writes that must not happen again, and would.
func checkRepeats(found *vet.Findings, request jobs.Request, refresh bool) {
	job := request.Job
	if i := slices.IndexFunc(request.Steps(), jobs.Appends); i >= 0 && refresh && !job.RefreshAppends {
		step := request.Steps()[i]
		found.Fail(step.Pos, "--refresh would append the rows of step %s a second time; use writeMode=replace, which can be run again, or leave the step out with --exclude-steps", step.ID)
	}
	for _, omitted := range request.Omit {
		for _, step := range job.Steps[:slices.Index(job.Steps, omitted)] {
			if refresh && jobs.Writes(omitted) && !slices.Contains(request.Omit, step) && jobs.Undoes(step, omitted) {
				found.Fail(step.Pos, "step %s would remove what step %s wrote, which is left out; leave out both, or run etl forget and then all steps", step.ID, omitted.ID)
			}
		}
	}
	if i := slices.IndexFunc(job.Steps, jobs.Appends); i >= 0 && job.Lookback > 0 {
		found.Fail(job.Steps[i].Pos, "lookback runs windows again, so step %s would append their rows twice; use writeMode=replace or upsert", job.Steps[i].ID)
	}
}

// assumeRange warns of a job that runs only with --from and --to, and checks it as if it had them. The daemon gives none.
func assumeRange(found *vet.Findings, request *jobs.Request) {
	job := request.Job
	report := found.Warn
	if job.Schedule != "" {
		report = found.Fail
	}
	if request.Slot.Marks != nil || request.Slot.Offsets != nil || isDrivenByUpstream(job) {
		return
	}
	if !job.Period.IsZero() && job.DefaultStart.IsZero() {
		report(vet.KeyPlace(job, "period", ""), "the job has a period but no start, so it runs only with --from and --to; set defaultStart in its header")
	}
	if !job.Period.IsZero() || job.Schedule != "" {
		return
	}
	for _, step := range job.Steps {
		usesWindow := job.ImpliedStart.IsZero() && slices.ContainsFunc(jobs.VariablesOf(step), func(name string) bool {
			return variables.IsWindow(name) && !slices.ContainsFunc(request.Vars, func(v jobs.Var) bool { return v.Name == name })
		})
		if usesWindow || step.Mode == datasource.Replace {
			found.Warn(step.Pos, "step %s needs a window, and the job has no period, so it runs only with --from and --to; set period and defaultStart in its header", step.ID)
			request.Slot = sampleWindow(job)
			return
		}
	}
}

// sampleSlot returns a slot that has the variables which the job's real ones will have.
func (o Options) sampleSlot(job *parser.Job) (jobs.Slot, error) {
	if jobs.IsDrivenByOffsets(job) {
		return o.offsetSlot(job)
	}
	if job.LogDrivenType == parser.AutoIncID {
		axis, first, err := firstMark(job)
		return jobs.Slot{Marks: &jobs.Marks{Axis: axis, From: first}}, err
	}
	from, _, err := o.timeRange(job.Zone)
	if isDrivenByUpstream(job) || !job.Period.IsZero() || !from.IsZero() {
		return sampleWindow(job), err
	}
	return jobs.Slot{}, err
}

// sampleWindow is a day on which no clocks change.
func sampleWindow(job *parser.Job) jobs.Slot {
	day, _ := parser.ParseTime("2024-01-10", job.Zone)
	return windowSlot(day, day.AddDate(0, 0, 1), "")
}
