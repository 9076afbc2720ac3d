package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/datasource/all"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

type runFlags struct {
	from, to, now string
	vars, sets    []string
	output        outputFormat
}

func runCommand(out *console) *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a job",
		Example: `  etl run job.sql
  etl run job.sql --from 2024-03-01 --to 2024-03-08
  etl run job.sql --var region=north --output json`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			runs, err := flags.run(command.Context(), out, args[0])
			if flags.output == jsonOutput {
				err = errors.Join(err, writeRuns(out.stdout(), runs))
			}
			return err
		},
	}
	set := command.Flags()
	set.StringVar(&flags.from, "from", "", "start of the range to run: a date, a time or RFC 3339")
	set.StringVar(&flags.to, "to", "", "end of the range, which is not included")
	set.StringVar(&flags.now, "now", "", "take this as the present time")
	set.StringArrayVar(&flags.vars, "var", nil, "define a variable, as `name=value`")
	set.StringArrayVar(&flags.sets, "set", nil, "override a setting of the project, as `key=value`")
	set.Var(&flags.output, "output", "json ends standard output with a summary of the runs")
	command.MarkFlagsRequiredTogether("from", "to")
	return command
}

func (f *runFlags) run(ctx context.Context, out *console, file string) ([]*runlog.Run, error) {
	job, warnings, err := parser.ParseFile(file, all.Connectors)
	for _, warning := range warnings {
		out.log.Warn(warning.String())
	}
	if err != nil {
		return nil, err
	}
	project, err := jobs.OpenProject(file, f.sets, os.Environ())
	if err != nil {
		return nil, err
	}
	requests, err := f.requests(job)
	if err != nil {
		return nil, err
	}
	if err := requests[0].Check(); err != nil {
		return nil, err
	}

	// Paths inside SQL and connection URLs then start at the project too.
	if err := os.Chdir(project.Dir); err != nil {
		return nil, failure{err}
	}
	location, err := runlog.Locate(project.Config)
	if err != nil {
		return nil, err
	}
	log, err := runlog.Open(ctx, location)
	if err != nil {
		return nil, failure{err}
	}
	defer log.Close()
	runner := &jobs.Runner{Project: project, RunLog: log, Log: out.log, Stdout: out.stdout(), Watch: out.watch}
	var runs []*runlog.Run
	for _, request := range requests {
		run, err := runner.Run(ctx, request)
		if run != nil {
			runs = append(runs, run)
		}
		if err != nil {
			return runs, failure{err}
		}
	}
	return runs, nil
}

func (f *runFlags) requests(job *parser.Job) ([]jobs.Request, error) {
	from, fromErr := parseTime("--from", f.from, job.Zone)
	to, toErr := parseTime("--to", f.to, job.Zone)
	now, nowErr := parseTime("--now", f.now, job.Zone)
	vars, varsErr := parseVars(f.vars)
	if err := errors.Join(fromErr, toErr, nowErr, varsErr); err != nil {
		return nil, err
	}
	if now.IsZero() {
		now = time.Now()
	}
	windows, err := scheduler.Windows(job, from, to, now)
	requests := make([]jobs.Request, len(windows))
	for i, window := range windows {
		requests[i] = jobs.Request{Job: job, Window: window, Vars: vars, Args: withoutValues(os.Args[1:])}
	}
	return requests, err
}

func parseTime(flag, text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	t, err := parser.ParseTime(text, zone)
	if err != nil {
		return t, fmt.Errorf("%s: %w", flag, err)
	}
	return t.In(zone), nil
}

func parseVars(arguments []string) ([]jobs.Var, error) {
	vars := make([]jobs.Var, len(arguments))
	for i, argument := range arguments {
		name, value, ok := strings.Cut(argument, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--var number %d is not of the form name=value", i+1)
		}
		vars[i] = jobs.Var{Name: name, Value: value}
	}
	return vars, nil
}

// withoutValues writes a command line for the run log. Settings and variables may be secrets.
func withoutValues(args []string) string {
	shown := make([]string, len(args))
	for i, arg := range args {
		flag, rest := "", arg
		if strings.HasPrefix(arg, "--set=") || strings.HasPrefix(arg, "--var=") {
			flag, rest = arg[:len("--set=")], arg[len("--set="):]
		}
		if name, _, ok := strings.Cut(rest, "="); ok && !strings.HasPrefix(rest, "--") {
			rest = name + "=[redacted]"
		}
		shown[i] = flag + rest
	}
	return strings.Join(shown, " ")
}
