package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/scheduler/daemon"
	"github.com/etl-run/etl/scheduler/folder"
	"github.com/etl-run/etl/transformers"
)

func scheduleCommand(out *console) *cobra.Command {
	var (
		d      = daemon.Daemon{Connectors: transformers.Connectors, Log: out.log}
		runner = childRunner{out: out}
		listen string
		page   pageFlags
		vars   []string
	)
	command := &cobra.Command{
		Use:   "schedule DIR...",
		Short: "Keep running the jobs of a folder on their schedules",
		Example: `  etl schedule jobs
  etl schedule jobs --jobs 4 --listen 127.0.0.1:9464`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, paths []string) (err error) {
			d.Paths, d.Runner, d.Monitor = paths, &runner, daemon.NewMonitor()
			d.Limit, err = jobLimit(command.Flags())
			runner.options.Env = runner.env
			var varsErr error
			runner.options.Vars, varsErr = parseVars(vars)
			if d.Grace < 0 || d.Rescan <= 0 {
				err = errors.Join(err, errors.New("--grace cannot be negative, and --rescan has to be more than 0"))
			}
			if err := errors.Join(err, varsErr); err != nil {
				return err
			}
			runner.args = append([]string{"run", "--output=json"}, forwarded(command.Flags(), "jobs", "grace", "rescan", "listen", "ui", "host", "instance")...)
			if page.address != "" {
				stop, err := page.serve(out.log, &runner.projectFlags, paths, time.Now)
				if err != nil {
					return fmt.Errorf("--ui: %w", err)
				}
				defer stop()
			}
			return serve(&d, listen)
		},
	}
	set := command.Flags()
	folderFlags(set)
	set.DurationVar(&d.Grace, "grace", time.Minute, "how long running jobs may go on after a signal to stop")
	set.DurationVar(&d.Rescan, "rescan", 5*time.Second, "how often to look for changed files")
	set.StringVar(&listen, "listen", "", "serve /metrics and /healthz at this `address`, such as 127.0.0.1:9464")
	set.StringVar(&page.address, "ui", "", "serve the page of etl ui at this `address`, such as 127.0.0.1:8417")
	page.registerHosts(set)
	runner.register(set)
	runner.engineFlag(set)
	set.StringArrayVar(&vars, "var", nil, "define a variable, as `name=value`")
	runner.instance.register(set)
	return command
}

// serve handles signals itself, since SIGHUP stops the other commands.
func serve(d *daemon.Daemon, address string) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	d.Reload = reload
	ctx := stoppedBy(os.Interrupt, syscall.SIGTERM)

	if address != "" {
		at, stop, err := listen(d.Log, address, d.Monitor.Handler())
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer stop()
		d.Log.Info("serving /metrics and /healthz", "address", at.String())
	}
	return d.Run(ctx)
}

// childRunner runs the daemon's jobs as etl run does.
type childRunner struct {
	out *console
	projectFlags
	args    []string
	options scheduler.Options
	// instance is for the flows that never end.
	instance instance
}

func (r *childRunner) instanceFor(job *folder.Job) instance {
	if job.NeverEnds && hasInstances(job.Parsed) {
		return r.instance
	}
	return ""
}

func (r *childRunner) Run(ctx context.Context, job *folder.Job, resume bool) (folder.Result, []*runlog.Run) {
	args := r.args
	if resume {
		args = slices.Concat(args, []string{"--resume"})
	}
	if name := r.instanceFor(job); name != "" {
		args = slices.Concat(args, []string{"--instance=" + string(name)})
	}
	result := runChild(ctx, r.out, args, job)
	var runs []*runlog.Run
	for _, reported := range runsOf(result) {
		run := &runlog.Run{Status: reported.Status}
		for _, step := range reported.Steps {
			run.Steps = append(run.Steps, &runlog.Step{ID: step.ID, Status: step.Status, Rows: step.Rows})
		}
		runs = append(runs, run)
	}
	return result, runs
}

func (r *childRunner) Latest(ctx context.Context, job *folder.Job) (*runlog.Run, error) {
	project, err := r.open(job.Path)
	if err != nil {
		return nil, err
	}
	series, err := scheduler.SeriesOf(job.Parsed, r.options)
	if err != nil {
		return nil, err
	}
	log, err := runlog.OpenToRead(ctx, project.RunLog)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	series.Job = r.instanceFor(job).of(series.Job)
	run, err := log.Latest(ctx, series)
	if run != nil && job.NeverEnds {
		err = log.AddStreams(ctx, []*runlog.Run{run})
	}
	return run, err
}
