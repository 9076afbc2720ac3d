package rehearse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// MaxRows is the most rows or events that a Sandbox keeps of one result.
const MaxRows = 1_000_000

// Given is what stands in for sources, apart from tables and files.
type Given struct {
	// Steps holds, by ID, the rows that take the place of a step's source, or nil to leave the step out.
	Steps   map[string]func() rows.Stream
	Answers []Answer
	// Messages are Kafka's, by topic, and Events those of flows, by the name of the source.
	Messages, Events map[string][]event.Event
	// Environ is the environment of flow files.
	Environ []string
	// Watched are the IDs of the steps whose rows are to be kept.
	Watched []string
}

// Sandbox is a private folder in which a job runs offline. While it is open it
// is the working directory, so a process has one at a time.
type Sandbox struct {
	// Job is rewritten for Runner, which has an empty run log.
	Job    *parser.Job
	Runner *jobs.Runner

	given Given
	// project is the real folder, and dir its stand-in below root.
	project, root, dir string
	previousDir        string
	// written holds each step's target as the job has it.
	written []parser.Step
	// known holds the job's database connections, by lower-case name.
	known map[string]*connection

	mu           sync.Mutex
	open         map[string]*database
	results      map[string]*Result
	sources      []string
	sinks        map[string]*keptEvents
	emptyFolders []string
	borrowed     []string
}

// Result is rows as canonical text.
type Result struct {
	Schema rows.Schema
	Rows   [][]rows.TextCell
}

// NewSandbox takes over job, which has not been through Project.Adapt. It takes no connection from project.
func NewSandbox(ctx context.Context, project *jobs.Project, job *parser.Job, given Given, log *slog.Logger) (_ *Sandbox, err error) {
	b := &Sandbox{
		Job: job, given: given, project: project.Dir, Runner: &jobs.Runner{Log: log, Stdout: io.Discard},
		known: map[string]*connection{}, open: map[string]*database{}, results: map[string]*Result{}, sinks: map[string]*keptEvents{},
	}
	if b.previousDir, err = os.Getwd(); err != nil {
		return nil, err
	}
	if b.root, err = os.MkdirTemp("", "etl-test-"); err != nil {
		return nil, err
	}
	if err := b.setUp(ctx, project); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Sandbox) setUp(ctx context.Context, project *jobs.Project) error {
	root, err := filepath.Abs(b.root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return err
	}
	b.root, b.dir = root, filepath.Join(root, "project")
	// DuckDB's relative paths start at the working directory.
	if err := errors.Join(os.Mkdir(b.dir, 0o700), os.Chdir(b.dir)); err != nil {
		return err
	}
	r := b.Runner
	r.Rehearsal = &jobs.Rehearsal{Rehearsal: datasource.Rehearsal{Sandbox: b}, Tap: b.tap, LoadFlow: b.loadFlow}
	settings := project.Config.Offline(b.dir, &web{answers: b.given.Answers, served: make([]bool, len(b.given.Answers))})
	if r.Project, err = jobs.NewProject(settings); err != nil {
		return err
	}
	if r.RunLog, err = runlog.OpenScratch(ctx); err != nil {
		return err
	}
	rules := *r.Project
	rules.Dir = b.project
	if err := rules.Adapt(b.Job); err != nil {
		return err
	}
	return b.rewrite(project)
}

// Root implements datasource.Sandbox.
func (b *Sandbox) Root() string { return b.root }

// Close removes the folder.
func (b *Sandbox) Close() error {
	err := errors.Join(b.Runner.Close(), os.Chdir(b.previousDir))
	if b.Runner.RunLog != nil {
		err = errors.Join(err, b.Runner.RunLog.Close())
	}
	for _, db := range b.open {
		err = errors.Join(err, db.engine.Close())
	}
	return errors.Join(err, os.RemoveAll(b.root))
}

// Unplace writes the sandbox's paths in a message as the job has them.
func (b *Sandbox) Unplace(message string) string {
	return strings.NewReplacer(
		b.dir+"/", "", b.dir, "the project", b.root+"/outside", "", "../outside/", "/", b.root+"/s3/", "s3://", "../s3/", "s3://",
	).Replace(message)
}

// StepRows returns what a watched step has given its target.
func (b *Sandbox) StepRows(id string) Result {
	if result := b.results[id]; result != nil {
		return *result
	}
	return Result{}
}

func (b *Sandbox) tap(step *parser.Step, in rows.Stream) (rows.Stream, error) {
	result := b.results[step.ID]
	if result == nil {
		return in, nil
	}
	return b.collect(result, in)
}

// collect adds the rows of in to result, and returns them again.
func (b *Sandbox) collect(result *Result, in rows.Stream) (rows.Stream, error) {
	schema := in.Schema()
	if len(result.Rows) == 0 {
		result.Schema = schema
	} else if len(schema) > 0 && len(schema) != len(result.Schema) {
		return nil, fmt.Errorf("the step has %d columns in this window, and %d in an earlier one", len(schema), len(result.Schema))
	}
	var kept []arrow.RecordBatch
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return nil, err
		}
		if kept = append(kept, batch); int64(len(result.Rows))+batch.NumRows() > MaxRows {
			return nil, fmt.Errorf("a test compares at most %d rows", MaxRows)
		}
		for row := range rows.TextRows(rows.FromBatches(schema, batch), b.Job.Zone) {
			result.Rows = append(result.Rows, row)
		}
	}
	return rows.FromBatches(schema, kept...), nil
}
