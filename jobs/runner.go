// Package jobs runs one job for one window.
package jobs

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// Runner runs the jobs of one project.
type Runner struct {
	Project *Project
	RunLog  *runlog.Log
	Log     *slog.Logger
	Stdout  io.Writer
	// Watch, if set, is told of each step that starts, and stopped when it ends.
	Watch func(label string, meter *rows.Meter) (stop func())
}

// Request asks for one run.
type Request struct {
	Job    *parser.Job
	Window datasource.Window
	Vars   []Var
	// Args is the command line for the run log, without secrets.
	Args string
}

// Var is a variable from the command line.
type Var struct{ Name, Value string }

// run is a run under way.
type run struct {
	*Runner
	Request
	record    *runlog.Run
	log       *slog.Logger
	vars      *variables.Set
	workspace *workspace
	// fetched are the temp tables whose rows came straight from outside.
	fetched map[string]bool
}

func (r Request) variables(runID string) *variables.Set {
	vars := variables.New()
	vars.DefineRun(variables.Run{Job: r.Job.Name, ID: runID, Window: r.Window})
	for _, v := range r.Vars {
		vars.Define(v.Name, v.Value, variables.Supplied)
	}
	return vars
}

func newRunID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

// Run runs the job's steps in order and returns the record of that, which is
// nil only if the run could not start. The error is the first step's that failed.
func (r *Runner) Run(ctx context.Context, request Request) (*runlog.Run, error) {
	job := request.Job
	record := &runlog.Run{
		ID: newRunID(), Job: job.Name, Start: request.Window.Start, End: request.Window.End,
		Period: job.Period.String(), LoadType: job.LoadType, Project: job.ProjectName, Args: request.Args,
	}
	if err := r.RunLog.StartRun(ctx, record); err != nil {
		return nil, err
	}
	current := &run{
		Runner: r, Request: request, record: record, log: r.Log.With("job", job.Name),
		vars: request.variables(record.ID), workspace: &workspace{project: r.Project, zone: job.Zone}, fetched: map[string]bool{},
	}
	if !request.Window.IsZero() {
		current.log = current.log.With("window", request.Window.String())
	}
	err := current.steps(ctx)
	if closeErr := current.workspace.close(); closeErr != nil {
		current.log.Warn("could not remove temporary files", "error", closeErr)
	}
	record.Status, record.Error = outcome(err)
	if logErr := r.RunLog.FinishRun(ctx, record); logErr != nil {
		return record, errors.Join(err, logErr)
	}
	if err == nil {
		current.log.Info("run finished", "took", record.EndedAt.Sub(record.StartedAt).Round(time.Millisecond))
	}
	return record, err
}

func outcome(err error) (runlog.Status, string) {
	if err != nil {
		return runlog.Failure, err.Error()
	}
	return runlog.Success, ""
}

// errNoRows ends a run early and well, for skipFollowStepWhenEmpty.
var errNoRows = errors.New("no rows")

func (r *run) steps(ctx context.Context) error {
	var stop error
	for i, step := range r.Job.Steps {
		record := &runlog.Step{ID: step.ID, Position: i + 1, Source: step.Source.Connector.Name, Target: step.Target.Connector.Name, Status: runlog.Skipped}
		r.record.Steps = append(r.record.Steps, record)
		if stop == nil {
			stop = r.step(ctx, step, record)
		}
		if err := r.RunLog.FinishStep(ctx, r.record, record); err != nil {
			return errors.Join(stop, err)
		}
	}
	if errors.Is(stop, errNoRows) {
		return nil
	}
	return stop
}

// step runs one step and fills in its record.
func (r *run) step(ctx context.Context, step *parser.Step, record *runlog.Step) error {
	if err := r.RunLog.StartStep(ctx, r.record, record); err != nil {
		return err
	}
	s := r.newStep(step, record)
	stopWatching := func() {}
	if r.Watch != nil {
		stopWatching = r.Watch(r.Job.Name+", step "+step.ID, s.env.Meter)
	}
	count, err := s.run(ctx)
	stopWatching()

	switch {
	case errors.Is(err, errNoRows):
		record.Status = runlog.Skipped
		s.env.Log.Info("no rows, so this write and the later steps are skipped")
		return err
	case err != nil:
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		err = fmt.Errorf("%s: step %s (%s -> %s): %w", step.Pos, step.ID, record.Source, record.Target, scrub(r.vars, err))
	default:
		record.Rows = count
		s.env.Log.Info("step finished", "flow", record.Source+"->"+record.Target, "rows", count, "took", time.Since(record.StartedAt).Round(time.Millisecond))
	}
	record.Status, record.Error = outcome(err)
	return err
}
