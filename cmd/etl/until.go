package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/rehearse"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

// previewFlags turn run into a preview.
type previewFlags struct {
	until string
	limit int
}

func (p *previewFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&p.until, "until", "", "write nothing, and show the rows of the step with this `ID` for one window")
	command.Flags().IntVar(&p.limit, "limit", 20, "with --until: show at most `N` rows")
}

func (p *previewFlags) run(out *console, command *cobra.Command, v *invocation, args []string) error {
	switch {
	case !command.Flags().Changed("until"):
		return errors.New("--limit is for --until; a run always takes all rows")
	case !isOneFile(args):
		return errors.New("--until takes one job file")
	case p.limit < 0:
		return errors.New("--limit has to be 0 or more")
	}
	job, project, err := v.load(out, command, args[0])
	if err != nil {
		return err
	}
	preview, err := rehearse.NewPreview(job, p.until, p.limit)
	if err != nil {
		return err
	}
	if command.Flags().Changed("from-step") || len(v.ExcludeSteps) > 0 {
		return errors.New("--until chooses the steps itself; leave out --from-step and --exclude-steps")
	}
	v.Refresh, v.Resume, v.New, v.RunID = false, false, true, ""
	if err := v.check(command.Context(), project, preview.Job); err != nil {
		return err
	}
	ctx := command.Context()
	return withRunner(ctx, out, project, runlog.OpenToRead, func(runner *jobs.Runner) error {
		whole := *preview.Job
		whole.Steps = job.Steps // The run log knows the job by its targets.
		request, err := firstRequest(ctx, runner, &whole, v.Options)
		if err != nil {
			return err
		}
		request.Job = preview.Job
		out.log.Info("preview: nothing is written", "job", job.Name, "window", request.Slot.String())
		for _, step := range preview.Skipped {
			out.log.Warn("step skipped: it "+step.Why, "step", step.ID)
		}
		run, err := preview.Run(ctx, runner, request)
		if run != nil && v.output == jsonOutput {
			err = errors.Join(err, writeSummary(out.stdout(), summarize([]*runlog.Run{run})))
		}
		if err != nil {
			return failure{err}
		}
		return nil
	})
}

// firstRequest is for the first window that is due, or else the newest. Of a range it is for the first, finished or not.
func firstRequest(ctx context.Context, runner *jobs.Runner, job *parser.Job, options scheduler.Options) (none jobs.Request, _ error) {
	options.Once = !options.LatestOnly
	if options.From == "" {
		// Whatever keeps a run from being planned, such as other variables, need not stop a preview.
		if plan, err := scheduler.NewPlan(ctx, runner, job, options); err == nil && len(plan.Slots) > 0 {
			return plan.Request(plan.Slots[0]), nil
		} else if errors.As(err, &scheduler.LogError{}) {
			return none, err
		}
		options.Once, options.LatestOnly = false, true
	}
	empty, err := runlog.OpenScratch(ctx)
	if err != nil {
		return none, failure{err}
	}
	defer empty.Close()
	plan, err := scheduler.NewPlan(ctx, &jobs.Runner{Project: runner.Project, RunLog: empty, Log: runner.Log}, job, options)
	switch {
	case err != nil:
		return none, err
	case len(plan.Slots) > 0:
		return plan.Request(plan.Slots[0]), nil
	case plan.Waiting != nil:
		return none, plan.Waiting
	}
	return none, errors.New("the job has no window that has closed; name one with --from and --to, and pass a later --now")
}
