package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/notify"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

func runCommand(out *console) *cobra.Command {
	var v invocation
	command := &cobra.Command{
		Use:   "run FILE|DIR...",
		Short: "Run the windows that are due",
		Example: `  etl run job.sql
  etl run job.sql --from 2024-03-01 --to 2024-04-01 --parallel 4
  etl run job.sql --var region=north --output json
  etl run jobs/`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if !isOneFile(args) {
				return runFolder(command.Context(), out, command, args)
			}
			runs, err := v.run(out, command, args[0])
			if v.output == jsonOutput {
				err = errors.Join(err, writeSummary(out.stdout(), summarize(runs)))
			}
			return err
		},
	}
	v.runFlags(command)
	return command
}

func (v *invocation) run(out *console, command *cobra.Command, file string) (runs []*runlog.Run, err error) {
	job, project, err := v.load(out, command, file)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(scheduler.Check(job, v.Options), scheduler.CheckFlows(project, job, v.Options), notify.Check(project.Config, job)); err != nil {
		return nil, err
	}
	err = withLock(command.Context(), out, project, job, func(ctx context.Context, runner *jobs.Runner) error {
		runs, err = v.runDue(ctx, out, runner, job)
		return err
	})
	return runs, err
}

func (v *invocation) runDue(ctx context.Context, out *console, runner *jobs.Runner, job *parser.Job) ([]*runlog.Run, error) {
	plan, err := scheduler.NewPlan(ctx, runner, job, v.Options)
	if err != nil {
		return nil, err
	}
	if len(plan.Slots) == 0 {
		if plan.Waiting == nil {
			out.log.Info("nothing is due", "job", job.Name)
		}
		return nil, plan.Waiting
	}
	report := notify.Report{Job: job, Env: v.Env}
	if len(job.Notify) > 0 {
		previous, err := runner.RunLog.Latest(ctx, plan.Request(jobs.Slot{}).Series)
		if err != nil {
			return nil, failure{err}
		}
		// Nobody was told of a run that died.
		report.PreviousFailed = previous != nil && previous.Status == runlog.Failure && !previous.Died()
	}

	stop := out.progress.show(len(plan.Slots))
	report.Runs, err = plan.Run(ctx, out.progress.finishWindow)
	stop()
	if report.NotRun = len(plan.Slots) - len(report.Runs); report.NotRun > 0 {
		out.log.Warn("later windows were not started, and are still due", "job", job.Name, "windows", report.NotRun)
	}
	// The rows are where they should be, so a retry for this would do no good.
	if notifyErr := notify.Send(context.WithoutCancel(ctx), runner.Project.Config, report); notifyErr != nil {
		out.log.Error("could not notify", "job", job.Name, "error", notifyErr)
	}
	if err != nil {
		return report.Runs, failure{err}
	}
	return report.Runs, plan.Waiting
}
