package jobs

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark"
)

// What package vet needs in order to see a step as its run will.

// Variables returns those that a run starts with.
func (r Request) Variables() *variables.Set { return r.variables(NewRunID()) }

// VariablesOf returns the names that the SQL and the keys of step use.
func VariablesOf(step *parser.Step) []string {
	return append(variablesOf(step), checkVariablesOf(step)...)
}

// SourceOf returns the source of step with its keys filled in.
func SourceOf(step *parser.Step, vars *variables.Set) (datasource.Source, error) {
	return newSource(step, vars)
}

// TargetOf returns the target of step with its keys filled in.
func TargetOf(step *parser.Step, vars *variables.Set) (datasource.Target, error) {
	return newTarget(step, vars)
}

// OnCluster reports whether local SQL runs on a Spark cluster, which has tables and functions of its own.
func (p *Project) OnCluster() bool { return p.onCluster }

// NewSpark returns an engine for Spark's SQL on embedded, with the project's settings for job.
func (p *Project) NewSpark(ctx context.Context, embedded sql.Engine, job *parser.Job, catalog spark.Catalog) (*spark.Engine, error) {
	engine := spark.New(embedded, spark.Config{Zone: job.Zone, Catalog: catalog})
	return engine, p.adaptSpark(ctx, engine, job)
}

// Probe returns an environment for looking at the job's sources and targets outside of any run.
func (p *Project) Probe(job *parser.Job) (env *datasource.Env, done func() error) {
	runner := &Runner{Project: p, Log: slog.New(slog.DiscardHandler), Stdout: io.Discard}
	space := runner.newWorkspace(job)
	return runner.newEnv(job, space), func() error { return errors.Join(runner.Close(), space.close()) }
}

func setsVariables(step *parser.Step) bool {
	return step.Source.Connector.SetsVariables || step.Target.Connector.SetsVariables
}

// CheckWindow fails if step needs a window and the run has none, or if windows would overwrite each other.
func (r Request) CheckWindow(step *parser.Step) error {
	windowed := !r.Slot.Window.IsZero()
	namedByData := slices.ContainsFunc(targetVariables(step), func(name string) bool {
		_, known := r.variables("").Lookup(name)
		return !known
	})
	switch {
	case !windowed && step.Mode == datasource.Replace:
		return parser.Diagnostic{Pos: step.Pos, Message: "writeMode=replace replaces the rows of a window, and this run has none; pass --from and --to, or give the job a period"}
	case (windowed || r.Slot.Marks != nil || r.Slot.Offsets != nil) && r.Job.ExplicitOverwrite && !step.ModeStated && IsOrdered(r.Job, step) && !namedByData:
		return parser.Diagnostic{Pos: step.Target.Pos, Message: "windows would overwrite each other at this path; put ${DATA_RANGE_START} or ${YEAR}-${MONTH}-${DAY} in it, set partitionBy, or state writeMode=overwrite or append"}
	}
	return nil
}
