package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/transformers"
)

// invocation is the flags of the commands that take a job.
type invocation struct {
	scheduler.Options
	projectFlags
	now, period, defaultStart, logDrivenType string
	// allOfUpstream drops the range for a job that is driven by another.
	allOfUpstream bool
	vars          []string
	output        outputFormat
	instance      instance
}

// seriesFlags say which windows of a job are meant.
func (v *invocation) seriesFlags(command *cobra.Command) {
	set := command.Flags()
	set.SortFlags = false
	set.StringVar(&v.From, "from", "", "start of the range: a date, a `time` or RFC 3339")
	set.StringVar(&v.To, "to", "", "end of the range, a `time` that is not included")
	v.register(set)
	v.headerFlags(set)
	v.instance.register(set)
}

// headerFlags stand in for what the job file or the clock would say.
func (v *invocation) headerFlags(set *pflag.FlagSet) {
	set.StringArrayVar(&v.vars, "var", nil, "define a variable, as `name=value`")
	set.StringVar(&v.defaultStart, "default-start", "", "take this `time` or ID as the job's defaultStart")
	set.StringVar(&v.period, "period", "", "take this `length` as the job's period")
	set.StringVar(&v.now, "now", "", "take this `time` as the present")
}

// queueFlags choose among the windows.
func (v *invocation) queueFlags(set *pflag.FlagSet) {
	set.BoolVar(&v.Refresh, "refresh", false, "also run the finished windows of the range")
	set.BoolVar(&v.Once, "once", false, "run only the first window that is due")
	set.BoolVar(&v.LatestOnly, "latest-only", false, "run only the newest window, if it is due")
}

// runFlags are those of run, which plan shares.
func (v *invocation) runFlags(command *cobra.Command) {
	v.seriesFlags(command)
	set := command.Flags()
	v.queueFlags(set)
	v.engineFlag(set)
	set.IntVar(&v.Parallel, "parallel", 1, "run up to `N` windows at once")
	set.IntVar(&v.FromStep, "from-step", 1, "start at the step in position `N`")
	set.StringArrayVar(&v.ExcludeSteps, "exclude-steps", nil, "leave out the steps with these `IDs`, separated by commas")
	set.StringVar(&v.RunID, "run-id", "", "for a job without a period: runs with one `ID` are attempts at the same work (default: Airflow's)")
	set.BoolVar(&v.Resume, "resume", false, "for a job without a period: finish the last run, which failed")
	set.BoolVar(&v.New, "new", false, "for a job without a period: start a new run although the last one failed after appending")
	set.Var(&v.output, "output", "json ends standard output with a summary of the runs")
	folderFlags(set)
}

// isOneFile tells a single job from the paths that make a set of them.
func isOneFile(paths []string) bool {
	info, err := os.Stat(paths[0])
	return len(paths) == 1 && (err != nil || !info.IsDir())
}

// load parses the job and its project, and completes the options for them.
func (v *invocation) load(out *console, command *cobra.Command, file string) (*parser.Job, *jobs.Project, error) {
	job, warnings, err := parser.ParseFile(file, transformers.Connectors)
	for _, warning := range warnings {
		out.log.Warn(warning.String())
	}
	if err != nil {
		return nil, nil, err
	}
	project, projectErr := v.open(file)
	if projectErr == nil {
		projectErr = project.Adapt(job)
	}
	return job, project, errors.Join(projectErr, v.override(job), v.instance.rename(job), v.complete(command, job))
}

func (v *invocation) override(job *parser.Job) (err error) {
	if v.period != "" {
		if job.Period, err = parser.ParsePeriod(v.period); err != nil {
			return fmt.Errorf("--period: %w", err)
		}
		job.DefaultStart = cmp.Or(job.DefaultStart, job.ImpliedStart)
	}
	if v.logDrivenType != "" {
		if job.LogDrivenType, err = parser.ParseLogDrivenType(v.logDrivenType); err != nil {
			return fmt.Errorf("--log-driven-type: %w", err)
		}
	}
	if v.allOfUpstream && job.LogDrivenType == parser.Upstream && job.Upstream != "" {
		v.From, v.To = "", ""
	}
	if v.defaultStart == "" {
		return nil
	}
	if job.Start = v.defaultStart; job.LogDrivenType != parser.AutoIncID && !jobs.IsDrivenByOffsets(job) {
		if job.DefaultStart, err = parser.ParseTime(v.defaultStart, job.Zone); err != nil {
			return fmt.Errorf("--default-start: %w", err)
		}
	}
	return nil
}

const maxParallel = 64

func (v *invocation) complete(command *cobra.Command, job *parser.Job) (err error) {
	given := command.Flags().Changed
	switch {
	case given("from") && (v.From == "" || v.To == ""):
		// As from an unset shell variable. Catching up instead would be a surprise.
		return errors.New("--from or --to is empty")
	case given("parallel") && (v.Parallel < 1 || v.Parallel > maxParallel):
		return fmt.Errorf("--parallel has to be from 1 to %d", maxParallel)
	case given("from-step") && v.FromStep < 1:
		return errors.New("--from-step counts positions, from 1")
	case v.env == "" || len(v.env) > 64:
		return errors.New("--env has to be a name of 1 to 64 characters")
	}
	v.Env = v.env
	if v.Now = time.Now(); v.now != "" {
		if v.Now, err = parser.ParseTime(v.now, job.Zone); err != nil {
			return fmt.Errorf("--now: %w", err)
		}
	}
	excluded := v.ExcludeSteps
	v.ExcludeSteps = nil
	for _, list := range excluded {
		for id := range strings.SplitSeq(list, ",") {
			v.ExcludeSteps = append(v.ExcludeSteps, strings.TrimSpace(id))
		}
	}
	v.RunID, v.Args = cmp.Or(v.RunID, airflowRunID()), withoutValues(os.Args[1:])
	v.Vars, err = parseVars(v.vars)
	return err
}

// airflowRunID is the same for every try of one task in one DAG run.
func airflowRunID() string {
	if run := os.Getenv("AIRFLOW_CTX_DAG_RUN_ID"); run != "" {
		return os.Getenv("AIRFLOW_CTX_DAG_ID") + "/" + os.Getenv("AIRFLOW_CTX_TASK_ID") + "/" + run
	}
	return ""
}

// withRunner opens the run log with open, and calls work with a runner on it.
func withRunner(ctx context.Context, out *console, project *jobs.Project, open func(context.Context, runlog.Location) (*runlog.Log, error), work func(*jobs.Runner) error) error {
	// Paths inside SQL and connection URLs then start at the project too.
	if err := os.Chdir(project.Dir); err != nil {
		return failure{err}
	}
	log, err := open(ctx, project.RunLog)
	if err != nil {
		return failure{err}
	}
	defer log.Close()
	runner := &jobs.Runner{Project: project, RunLog: log, Connectors: transformers.Connectors, Log: out.log, Stdout: out.stdout(), Watch: out.progress.watch}
	defer runner.Close()
	return work(runner)
}

// withLock is withRunner for the one process that may run job. Work's context ends if the lock is lost.
func withLock(ctx context.Context, out *console, project *jobs.Project, job *parser.Job, work func(context.Context, *jobs.Runner) error) error {
	return withRunner(ctx, out, project, runlog.Open, func(runner *jobs.Runner) error {
		held, release, err := runner.RunLog.Lock(ctx, job.Name)
		if err != nil {
			return failure{err}
		}
		defer release()
		if err := project.Sweep(job); err != nil {
			out.log.Warn("could not remove the temporary files of a killed run", "error", err)
		}
		return work(held, runner)
	})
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
		if name, value, _ := strings.Cut(arg, "="); slices.Contains([]string{"--set=", "--var=", "--override="}, arg[:len(arg)-len(value)]) {
			flag, rest = name+"=", value
		}
		if name, _, ok := strings.Cut(rest, "="); ok && !strings.HasPrefix(rest, "--") {
			rest = name + "=[redacted]"
		}
		shown[i] = flag + rest
	}
	return strings.Join(shown, " ")
}
