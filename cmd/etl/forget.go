package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/scheduler/folder"
	"github.com/etl-run/etl/transformers"
)

func forgetCommand(out *console) *cobra.Command {
	var v invocation
	command := &cobra.Command{
		Use:   "forget JOB",
		Short: "Make a job's finished windows due again, and clear their receipts",
		Long: `Make a job's finished windows due again, and clear their receipts.

JOB is a job file, or the name of a job in the project of the working directory.
No rows are deleted: remove what the windows appended, or it will be there twice.
A flow loses its positions in files and the state of its steps, and keeps its dead letters.`,
		Example: `  etl forget job.sql
  etl forget daily_revenue --from 2024-03-01 --to 2024-03-08`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			job, project, err := v.loadNamed(out, command, args[0])
			if err != nil {
				return err
			}
			return withLock(command.Context(), out, project, job, func(ctx context.Context, runner *jobs.Runner) error {
				receipts, err := scheduler.Forget(ctx, runner, job, v.Options)
				if err == nil {
					out.log.Info("forgotten; rows that were written are still there", "job", job.Name, "receipts", receipts)
				}
				return err
			})
		},
	}
	v.seriesFlags(command)
	v.engineFlag(command.Flags())
	return command
}

// loadNamed is load for a job that is given by its file or its name.
func (v *invocation) loadNamed(out *console, command *cobra.Command, job string) (*parser.Job, *jobs.Project, error) {
	file, err := findJob(job)
	if err != nil {
		return nil, nil, err
	}
	return v.load(out, command, file)
}

// findJob returns the file of a job that is given by its file or its name.
func findJob(job string) (string, error) {
	if info, err := os.Stat(job); err == nil && !info.IsDir() {
		return job, nil
	}
	dir, err := config.ProjectDir(config.FileName)
	if err != nil {
		return "", err
	}
	files, err := folder.Find([]string{dir})
	if err != nil {
		return "", err
	}
	var names, matches []string
	set := folder.Load(files, transformers.Connectors)
	for _, found := range append(set.Jobs, set.Endless...) {
		if names = append(names, found.Name); found.Name == job {
			matches = append(matches, found.Path)
		}
	}
	if len(matches) != 1 {
		return "", fmt.Errorf("%q is no file, and the name of %d jobs in %s; give the job's file%s", job, len(matches), dir, suggest.Hint(job, names))
	}
	return matches[0], nil
}
