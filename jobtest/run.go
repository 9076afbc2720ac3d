package jobtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/rehearse"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/transformers"
)

// Outcome is how a case went.
type Outcome struct {
	File, Name string
	Pos        parser.Pos
	Took       time.Duration
	// Mistake is one in the test or the job, for which the case could not be judged.
	Mistake  error
	Failures []Failure
}

// Failure is a way in which a run was not as expected.
type Failure struct {
	Pos     parser.Pos
	Message string
	// fix is nil unless new text in the expectation would mend it.
	fix *fix
}

func (f Failure) String() string { return fmt.Sprintf("%s:%d: %s", f.Pos.File, f.Pos.Line, f.Message) }

// trial is a case under way.
type trial struct {
	*Case
	job      *parser.Job
	box      *rehearse.Sandbox
	failures []Failure
}

// Run runs a case of the file in a new sandbox. The job's log goes to log.
func (f *File) Run(ctx context.Context, c *Case, log *slog.Logger) Outcome {
	began, t := time.Now(), &trial{Case: c}
	mistake := t.run(ctx, f.Job, log)
	return Outcome{File: f.Path, Name: c.Name, Pos: c.Pos, Took: time.Since(began), Mistake: mistake, Failures: t.failures}
}

// openProject reads no environment variable, and resolves no secret.
func openProject(jobFile string) (*jobs.Project, error) {
	file, err := config.Locate(jobFile, config.DefaultEnv)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadFile(file, nil, nil)
	if err != nil {
		return nil, err
	}
	return &jobs.Project{Dir: settings.Dir(), Config: settings}, nil
}

func (t *trial) run(ctx context.Context, jobFile string, log *slog.Logger) (err error) {
	if t.job, _, err = parser.ParseFile(jobFile, transformers.Connectors); err != nil {
		return err
	}
	project, projectErr := openProject(jobFile)
	given, givenErr := t.given()
	options, windowErr := t.options()
	if err := errors.Join(projectErr, givenErr, windowErr); err != nil {
		return err
	}
	if t.box, err = rehearse.NewSandbox(ctx, project, t.job, given, log); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.box.Close()) }()
	for _, f := range t.fixtures {
		if err := t.store(ctx, f); err != nil {
			return t.blame(f.entry, err)
		}
	}
	if err := t.box.BorrowForSQL(); err != nil {
		return err
	}
	plan, err := t.plan(ctx, options)
	if err != nil {
		return err
	}
	runs, runErr := plan.Run(ctx, func() {})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	advice := ""
	if runErr != nil && len(runs) > 0 {
		advice = t.box.Advice(runs[len(runs)-1])
	}
	if t.judgeEnd(runErr, advice) {
		err = t.judge(ctx, runErr == nil)
	}
	// A misspelt name under given.files would otherwise only show as rows from nowhere.
	if borrowed := t.box.Borrowed(); len(borrowed) > 0 && len(t.failures) > 0 {
		t.failures[len(t.failures)-1].Message += fmt.Sprintf("\nThe job had the project's own %s, as given.files lacks it.", borrowed[0])
	}
	return err
}

// flagsAsKeys words the scheduler's advice for a test file.
var flagsAsKeys = strings.NewReplacer("pass --from and --to", "give the case a window with from and to", "--from", "from", "--to", "to", "pass --var ", "give the case vars with ")

func (t *trial) plan(ctx context.Context, options scheduler.Options) (*scheduler.Plan, error) {
	plan, err := scheduler.NewPlan(ctx, t.box.Runner, t.job, options)
	if err == nil && len(plan.Slots) == 0 {
		err = errors.New("nothing is due in the window")
	}
	if err == nil {
		for _, step := range t.job.Steps {
			err = errors.Join(err, plan.Request(plan.Slots[0]).CheckWindow(step))
		}
	}
	if err != nil {
		return nil, parser.Diagnostic{Pos: cmp.Or(t.window.pos, t.Pos), Message: flagsAsKeys.Replace(err.Error())}
	}
	return plan, nil
}

// blame puts err at an entry, unless it has a place of its own.
func (t *trial) blame(e entry, err error) error {
	if placed, ok := errors.AsType[parser.Diagnostic](err); ok && placed.Pos.File != "" {
		return placed
	}
	return parser.Diagnostic{Pos: e.pos, Message: e.name + ": " + t.box.Unplace(err.Error())}
}

func (t *trial) requireStep(e entry) error {
	var ids []string
	for _, step := range t.job.Steps {
		ids = append(ids, step.ID)
	}
	if slices.Contains(ids, e.name) {
		return nil
	}
	return parser.Diagnostic{Pos: e.pos, Message: fmt.Sprintf("the job has no step %q%s", e.name, cmp.Or(suggest.Hint(e.name, ids), "; it has "+strings.Join(ids, ", ")))}
}

func (t *trial) given() (given rehearse.Given, err error) {
	given = rehearse.Given{Steps: map[string]func() rows.Stream{}, Answers: t.answers, Messages: map[string][]event.Event{}, Events: map[string][]event.Event{}}
	for _, v := range t.vars {
		given.Environ = append(given.Environ, v.Name+"="+v.Value)
	}
	for _, f := range t.fixtures {
		switch f.place {
		case inKafka:
			given.Messages[f.name] = f.events
		case inEvents:
			given.Events[f.name] = f.events
		case inSteps:
			var rowsErr error
			if given.Steps[f.name] = nil; f.rows != nil {
				given.Steps[f.name], rowsErr = f.rows.typed(t.job.Zone)
			}
			err = errors.Join(err, t.requireStep(f.entry), rowsErr)
		default:
		}
	}
	for _, x := range t.expected {
		if x.place == inSteps {
			given.Watched, err = append(given.Watched, x.name), errors.Join(err, t.requireStep(x.entry))
		}
	}
	return given, err
}

// options ask for the case's window, at a time when every window has closed.
func (t *trial) options() (scheduler.Options, error) {
	job, w := t.job, t.window
	options := scheduler.Options{From: w.from, To: w.to, Env: config.DefaultEnv, Vars: t.vars, Now: time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)}
	if jobs.IsDrivenByOffsets(job) {
		options.Vars = append([]jobs.Var{{Name: "DATA_RANGE_START", Value: "earliest"}, {Name: "DATA_RANGE_END", Value: "latest"}}, t.vars...)
	}
	switch {
	case w.to != "":
	case job.LogDrivenType == parser.AutoIncID:
		job.Start, options.From = cmp.Or(w.from, job.Start), ""
	case w.from == "" && !job.Period.IsZero():
		return options, parser.Diagnostic{Pos: t.Pos, Message: "the job has a period, so the case needs the start of a window, as in window: 2024-03-01"}
	case w.from == "":
	case job.Period.IsZero():
		return options, parser.Diagnostic{Pos: w.pos, Message: "the job has no period, so the window needs both ends, as in window: {from: 2024-03-01, to: 2024-03-02}"}
	default:
		from, err := parser.ParseTime(w.from, job.Zone)
		if err != nil {
			return options, parser.Diagnostic{Pos: w.pos, Message: "window: " + err.Error()}
		}
		options.To = from.AddDate(0, job.Period.Months, job.Period.Days).Add(job.Period.Fixed).Format(time.RFC3339Nano)
	}
	return options, nil
}

func (t *trial) store(ctx context.Context, f fixture) error {
	switch {
	case f.file != "":
		return t.box.CopyFile(f.name, f.file)
	case f.place == inFiles && f.rows == nil:
		return t.box.WriteFile(f.name, strings.NewReader(f.text))
	case f.place == inSteps || f.rows == nil:
		return nil
	}
	open, err := f.rows.typed(t.job.Zone)
	switch {
	case err != nil:
		return err
	case f.place == inTables:
		return t.box.AddTable(ctx, f.name, open(), f.primaryKey)
	case f.place == inWarehouse:
		return t.box.AddWarehouseTable(ctx, f.name, open(), f.partitionBy)
	default:
		return t.box.AddRows(ctx, f.name, open())
	}
}

// judgeEnd reports whether the run has succeeded or failed as it should.
func (t *trial) judgeEnd(runErr error, advice string) bool {
	if runErr == nil && t.failure != nil {
		t.failures = append(t.failures, Failure{Pos: t.failure.pos, Message: fmt.Sprintf("the job should have failed with %q, and it succeeded", t.failure.value.Value)})
	} else if runErr != nil {
		switch message := strings.TrimSpace(t.box.Unplace(runErr.Error()) + "\n" + advice); {
		case t.failure == nil:
			t.failures = append(t.failures, Failure{Pos: t.Pos, Message: "the job failed:\n" + message})
		case !strings.Contains(t.box.Unplace(runErr.Error()), strings.TrimSpace(t.failure.value.Value)):
			t.failures = append(t.failures, Failure{Pos: t.failure.pos, Message: fmt.Sprintf("the job should have failed with %q, and it failed with:\n%s", t.failure.value.Value, message)})
		}
	}
	return len(t.failures) == 0
}

func (t *trial) judge(ctx context.Context, succeeded bool) (mistakes error) {
	for _, f := range t.fixtures {
		if f.place == inEvents && succeeded {
			if err := t.box.RequireSource(f.name); err != nil {
				mistakes = errors.Join(mistakes, t.blame(f.entry, err))
			}
		}
	}
	for _, x := range t.expected {
		c, err := t.compare(ctx, x)
		if err != nil {
			mistakes = errors.Join(mistakes, t.blame(x.entry, err))
		} else if difference := c.difference(x.ordered); difference != "" {
			name := x.name
			if x.place == inSteps {
				name = "step " + name
			}
			t.failures = append(t.failures, Failure{Pos: x.pos, Message: name + ": " + difference, fix: newFix(x, c)})
		}
	}
	return mistakes
}

func (t *trial) compare(ctx context.Context, x expectation) (_ comparison, err error) {
	var got rehearse.Result
	switch x.place {
	case inEvents:
		bodies, err := t.box.Events(x.name)
		return compareEvents(x.source, bodies), err
	case inTables:
		got, err = t.box.Table(ctx, x.name)
	case inWarehouse:
		got, err = t.box.WarehouseTable(ctx, x.name)
	case inFiles:
		got, err = t.box.File(ctx, x.name)
	default:
		got = t.box.StepRows(x.name)
	}
	return compareRows(x.rows, got, t.job.Zone), err
}
