package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

func replayCommand(out *console) *cobra.Command {
	var v invocation
	command := &cobra.Command{
		Use:   "replay FLOW",
		Short: "Give a flow's dead letters back to the steps that rejected them",
		Long: `Give a flow's dead letters back to the steps that rejected them.

FLOW is a flow file, a job file with a flow, or the name of either. The flow must not be running.
Events that are rejected again stay in the dead-letter file.`,
		Example: "  etl replay orders.conf",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			job, project, err := v.loadNamed(out, command, args[0])
			if err != nil {
				return err
			}
			request, err := scheduler.ReplayRequest(job, v.Options)
			if err == nil {
				_, err = request.InspectFlows(project.Dir)
			}
			if err != nil {
				return err
			}
			return withLock(command.Context(), out, project, job, func(ctx context.Context, runner *jobs.Runner) error {
				if _, err := runner.Run(ctx, request); err != nil {
					return failure{err}
				}
				return nil
			})
		},
	}
	set := command.Flags()
	set.StringArrayVar(&v.vars, "var", nil, "define a variable, as `name=value`")
	v.register(set)
	v.instance.register(set)
	return command
}

// instance tells apart the processes that run one flow.
type instance string

var instanceName = lazy.Regexp(`^\w[\w.-]{0,62}$`)

func (i *instance) register(set *pflag.FlagSet) {
	set.Var(i, "instance", "for flows: a `name` that gives this process its own lock and state, beside others in its consumer group")
}

func (i *instance) String() string { return string(*i) }
func (i *instance) Type() string   { return "name" }

func (i *instance) Set(name string) error {
	if *i = instance(name); !instanceName().MatchString(name) {
		return errors.New("it has to be 1 to 63 letters, digits, dots, dashes or underscores")
	}
	return nil
}

// of returns the name under which the instance of a job is locked and recorded.
func (i instance) of(job string) string {
	if i == "" {
		return job
	}
	return job + "@" + string(i)
}

// hasInstances reports whether several processes may run job. A job that keeps
// its own offsets joins no group, so each process would read every message.
func hasInstances(job *parser.Job) bool {
	return slices.ContainsFunc(job.Steps, jobs.IsFlow) && !jobs.IsDrivenByOffsets(job)
}

func (i instance) rename(job *parser.Job) error {
	if i != "" && !hasInstances(job) {
		return fmt.Errorf("--instance is for flows, which share a consumer group; each instance of %s would write all its rows", job.Name)
	}
	job.Name = i.of(job.Name)
	return nil
}
