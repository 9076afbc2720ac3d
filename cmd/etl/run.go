package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/collector"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/lineage"
	"github.com/etl-run/etl/jobs/notify"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

func runCommand(out *console) *cobra.Command {
	var v invocation
	var preview previewFlags
	command := &cobra.Command{
		Use:   "run FILE|DIR...",
		Short: "Run the windows that are due",
		Example: `  etl run job.sql
  etl run job.sql --from 2024-03-01 --to 2024-04-01 --parallel 4
  etl run job.sql --var region=north --output json
  etl run job.sql --until orders
  etl run jobs/`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("until") || command.Flags().Changed("limit") {
				return preview.run(out, command, &v, args)
			} else if !isOneFile(args) {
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
	preview.register(command)
	return command
}

func (v *invocation) run(out *console, command *cobra.Command, file string) (runs []*runlog.Run, err error) {
	job, project, err := v.load(out, command, file)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(job.Steps, jobs.IsFlow) || project.OnCluster() { // Beside a cluster, memory matters more than speed.
		collector.SaveMemory()
	}
	defer project.StartEngine(job)()
	reporter, err := lineage.NewReporter(os.Getenv, func() lineage.Job { return project.Lineage(job, v.Vars) }, out.log)
	if err != nil {
		return nil, err
	} else if reporter != nil {
		defer reporter.Close()
	}
	report := &notify.Report{Job: job, Env: v.Env}
	if err = v.check(command.Context(), project, job); err == nil {
		err = v.outlastOutages(command.Context(), out, job, func() error {
			return withLock(command.Context(), out, project, job, func(ctx context.Context, runner *jobs.Runner) error {
				if reporter != nil {
					runner.Report = reporter.Report
				}
				return v.runDue(ctx, out, runner, report)
			})
		})
	} else if notify.Check(project.Config, job) != nil {
		return nil, err
	}
	runs = report.Runs
	// A job that cannot even start is as stuck as one that fails. A mistyped range is its caller's business.
	if code := exitCode(err); (code == exitFailed || code == exitUsage && v.From == "") && !slices.ContainsFunc(runs, hasFailed) {
		now := time.Now()
		report.Runs = append(slices.Clone(runs), &runlog.Run{Job: job.Name, Status: runlog.Failure, Error: err.Error(), StartedAt: now, EndedAt: now})
	}
	sendReport(context.WithoutCancel(command.Context()), out, project, report)
	return runs, err
}

// sendReport only logs its errors: the rows are where they should be, so a retry would do no good.
func sendReport(ctx context.Context, out *console, project *jobs.Project, report *notify.Report) {
	notified, err := notify.Send(ctx, project.Config, *report)
	if err != nil {
		out.log.Error("could not notify", "job", report.Job.Name, "error", err)
	}
	// One that could not start has no record.
	failed := slices.DeleteFunc(slices.Clone(report.Runs), func(run *runlog.Run) bool { return !hasFailed(run) || run.ID == "" })
	if len(notified) == 0 || len(failed) == 0 {
		return
	}
	err = withRunner(ctx, out, project, runlog.Open, func(runner *jobs.Runner) error {
		for _, run := range failed {
			if err := runner.RunLog.NoteNotified(ctx, run, notified); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		out.log.Warn("could not record the notification, so the next failure is reported too", "job", report.Job.Name, "error", err)
	}
}

func hasFailed(run *runlog.Run) bool { return run.Status == runlog.Failure }

// outlastOutages starts work over while the run log's server is away, since the lock has gone with it.
func (v *invocation) outlastOutages(ctx context.Context, out *console, job *parser.Job, work func() error) error {
	retries := jobs.Retries{Left: job.Retries}
	if v.Refresh && job.RefreshAppends {
		retries.Left = 0 // If only the answer to its last record was lost, it would append once more.
	}
	if retries.Left > 0 && v.RunID == "" && !v.Resume {
		v.RunID = jobs.NewRunID() // so that a job without a period goes on with its run
	}
	for {
		if err := work(); !errors.Is(err, runlog.ErrOutage) || !retries.Await(ctx, out.log.With("job", job.Name), err) {
			return err
		}
	}
}

// runDue adds its runs to report.
func (v *invocation) runDue(ctx context.Context, out *console, runner *jobs.Runner, report *notify.Report) error {
	job := report.Job
	if err := scheduler.Inherit(ctx, runner, job, v.Options); err != nil {
		return err
	}
	plan, err := scheduler.NewPlan(ctx, runner, job, v.Options)
	if err != nil {
		return err
	}
	// A run whose end could not be recorded is being made again.
	report.Runs = slices.DeleteFunc(report.Runs, func(run *runlog.Run) bool {
		return slices.ContainsFunc(plan.Slots, func(slot jobs.Slot) bool { return slot.Key == run.Slot })
	})
	if len(plan.Slots) == 0 {
		if plan.Waiting == nil {
			out.log.Info("nothing is due", "job", job.Name)
		}
		return plan.Waiting
	}
	if len(job.Notify) > 0 && len(report.Runs) == 0 && len(report.Notified) == 0 {
		previous, err := runner.RunLog.Latest(ctx, plan.Request(jobs.Slot{}).Series)
		if err == nil && previous != nil {
			report.Notified, err = runner.RunLog.Notified(ctx, previous)
		}
		if err != nil {
			return failure{err}
		}
	}

	stop := out.progress.show(len(plan.Slots))
	runs, err := plan.Run(ctx, out.progress.finishWindow)
	stop()
	report.Runs = append(report.Runs, runs...)
	if report.NotRun = len(plan.Slots) - len(runs); report.NotRun > 0 {
		out.log.Warn("later windows were not started, and are still due", "job", job.Name, "windows", report.NotRun)
	}
	if err != nil {
		return failure{err}
	}
	return plan.Waiting
}
