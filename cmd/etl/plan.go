package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

// pending is the status of what a plan would run.
const pending runlog.Status = "PENDING"

func planCommand(out *console) *cobra.Command {
	var v invocation
	var graph bool
	command := &cobra.Command{
		Use:   "plan FILE|DIR...",
		Short: "Show what run would do, and change nothing",
		Example: `  etl plan job.sql
  etl plan job.sql --from 2024-03-01 --to 2024-03-03 --output json
  etl plan jobs/ --graph >lineage.mmd`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			if graph {
				return v.printGraph(out, args)
			} else if !isOneFile(args) {
				return runFolder(ctx, out, command, args)
			}
			job, project, err := v.load(out, command, args[0])
			if err == nil {
				err = v.check(ctx, project, job)
			}
			if err != nil {
				return err
			}
			if _, inherits, err := project.Config.SharpETLLog(); err != nil || inherits {
				err = withLock(ctx, out, project, job, func(ctx context.Context, runner *jobs.Runner) error {
					return scheduler.Inherit(ctx, runner, job, v.Options)
				})
				if err != nil && !errors.Is(err, runlog.ErrLocked) { // Its holder has inherited.
					return err
				}
			}
			return withRunner(ctx, out, project, runlog.OpenToRead, func(runner *jobs.Runner) error {
				return v.plan(ctx, out, runner, job)
			})
		},
	}
	command.Flags().BoolVar(&graph, "graph", false, "show the lineage between jobs, tables and files as a Mermaid graph")
	v.runFlags(command)
	return command
}

func (v *invocation) plan(ctx context.Context, out *console, runner *jobs.Runner, job *parser.Job) (err error) {
	plan, err := scheduler.NewPlan(ctx, runner, job, v.Options)
	if err != nil {
		return err
	}
	if plan.Waiting != nil {
		out.log.Warn(plan.Waiting.Error(), "job", job.Name)
	}
	text := bufio.NewWriter(out.stdout())
	defer func() { err = errors.Join(err, text.Flush()) }()
	var runs []runJSON
	for _, slot := range plan.Slots {
		steps, err := runner.Preview(ctx, plan.Request(slot))
		if err != nil {
			return err
		}
		if v.output == jsonOutput {
			runs = append(runs, plannedJSON(job, slot, steps))
		} else {
			printPlanned(text, job, slot, steps)
		}
	}
	switch {
	case v.output == jsonOutput:
		return writeSummary(text, runs)
	case len(plan.Slots) == 0:
		fmt.Fprintf(text, "%s: nothing is due\n", job.Name)
	case len(plan.Slots) == 1:
		fmt.Fprintf(text, "%s: 1 run is due\n", job.Name)
	default:
		fmt.Fprintf(text, "%s: %d runs are due\n", job.Name, len(plan.Slots))
	}
	return nil
}

func plannedJSON(job *parser.Job, slot jobs.Slot, steps []jobs.StepPreview) runJSON {
	run := runJSON{Job: job.Name, Status: pending}
	if !slot.Window.IsZero() {
		run.Start, run.End = &slot.Window.Start, &slot.Window.End
	}
	if slot.Marks != nil {
		run.After = slot.Marks.From.Text
	}
	for _, step := range steps {
		entry := stepJSON{ID: step.ID, Status: pending, Read: step.Read, Write: step.Write, Delivery: step.Delivery, Checks: step.Checks, SQL: step.SQL}
		if step.Skip != "" {
			entry.Status = runlog.Skipped
		}
		run.Steps = append(run.Steps, entry)
	}
	return run
}

func printPlanned(to io.Writer, job *parser.Job, slot jobs.Slot, steps []jobs.StepPreview) {
	fmt.Fprintln(to, strings.TrimSpace(job.Name+" "+slot.String()))
	for _, step := range steps {
		if step.Skip != "" {
			fmt.Fprintf(to, "  step %s: skipped, %s\n", step.ID, step.Skip)
			continue
		}
		fmt.Fprintf(to, "  step %s\n    read   %s\n    write  %s", step.ID, table.Printable(step.Read), table.Printable(step.Write))
		if step.Delivery != "" {
			fmt.Fprintf(to, " (%s)", step.Delivery)
		}
		fmt.Fprintln(to)
		for _, check := range step.Checks {
			fmt.Fprintln(to, "    check ", table.Printable(check))
		}
		for line := range strings.Lines(step.SQL) {
			fmt.Fprintln(to, "    |", table.Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	}
	fmt.Fprintln(to)
}
