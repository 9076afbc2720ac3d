package rehearse

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// Preview is a job cut short at a step, whose rows it prints. It writes nothing.
type Preview struct {
	Job *parser.Job
	// Skipped are the earlier steps that are left out.
	Skipped []Skipped
}

// Skipped is a step that a preview leaves out.
type Skipped struct {
	ID string
	// Why follows the word "it".
	Why string
}

// NewPreview leaves job as it is. It prints at most limit rows.
func NewPreview(job *parser.Job, until string, limit int) (*Preview, error) {
	at, hint := findStep(job, until)
	if at < 0 {
		return nil, fmt.Errorf("--until: the job has no step %q%s", until, hint)
	}
	short := *job
	isolate(&short)
	short.Steps = nil
	p := &Preview{Job: &short}
	for i, original := range job.Steps[:at+1] {
		step := *original
		why := effectOf(step)
		switch {
		case i == at && why != "":
			return nil, fmt.Errorf("%s: --until: step %s has no rows to show without its effect: it %s; name an earlier step, or try the job with etl test", step.Pos, step.ID, why)
		case i == at:
			step.Target, step.Mode = parser.Endpoint{Connector: local.Console, Pos: step.Target.Pos}, ""
			step.SkipFollowingWhenEmpty, step.FailWhenEmpty = false, false
			set(&step.Target, local.Console.NewTarget(), "maxRows", strconv.Itoa(limit))
		case why != "", withinRun.has(step.Target):
		case step.Target.Connector == local.Nothing, step.Target.Connector == local.Console:
			step.Target = parser.Endpoint{Connector: local.Nothing, Pos: step.Target.Pos} // Its SQL may prepare for later steps.
		default:
			why = "writes to " + step.Target.Connector.Name
		}
		if why != "" {
			p.Skipped = append(p.Skipped, Skipped{step.ID, why})
			continue
		}
		drop(&step.Source, "deleteSource")
		if step.Source.Connector == kafka.Streaming {
			step.Source, short.LogDrivenType = retype(step.Source, kafka.Batch, kafka.Batch.NewSource()), parser.KafkaOffset
		}
		short.Steps = append(short.Steps, &step)
	}
	if short.LogDrivenType == parser.KafkaOffset && !slices.ContainsFunc(short.Steps, func(step *parser.Step) bool { return topics.has(step.Source) }) {
		short.LogDrivenType = parser.TimeWindow
	}
	return p, nil
}

// effectOf says what reading the step's rows would change, or nothing.
func effectOf(step parser.Step) string {
	source := step.Source.Connector
	if step.Mode == datasource.Execute {
		return "executes statements on " + step.Target.Connector.Name
	}
	step.Target, step.Mode = parser.Endpoint{Connector: local.Temp}, ""
	isScript := source.Name == "Script" // Its host refuses whatever would write.
	switch {
	case !slices.Concat(databases, ownFiles, topics, byServices).has(step.Source):
		return "runs " + source.Name + ", which may change something"
	case jobs.Executes(&step) && source.EffectIf != nil:
		return "makes a request that may change something, as it lacks readOnly=true"
	case jobs.Executes(&step) && !isScript, step.SQLDialect == sql.DuckDB && mayWriteFiles(step.SQL):
		return "runs statements that may change something"
	}
	return ""
}

// mayWriteFiles is false of DuckDB's statements that keep to the run's own database.
func mayWriteFiles(script string) bool {
	statements, _ := sql.DuckDB.Split(script) // The parser has reported what does not lex.
	return slices.ContainsFunc(statements, func(s sql.Statement) bool {
		starts := func(words ...string) bool { return relational.Starts(sql.DuckDB, s.Text, words...) }
		if starts("attach") {
			return !attachesReadOnly(s.Text)
		}
		return starts("create persistent", "create or replace persistent", "drop persistent") ||
			!sql.DuckDB.IsQuery(s.Text) && !starts("create", "insert", "update", "delete", "merge", "alter", "drop", "set", "describe", "summarize", "show", "unpivot")
	})
}

func attachesReadOnly(statement string) bool {
	tokens := sql.DuckDB.Code(statement)
	for i := 1; i+1 < len(tokens); i++ {
		if before, after := tokens[i-1], tokens[i+1]; tokens[i].Is("read_only") && (before.Is("(") || before.Is(",")) {
			return after.Is(")") || after.Is(",") || after.Is("true")
		}
	}
	return false
}

// Run prints the rows for request. Of base it takes the project, the output and, only to read it, the run log.
func (p *Preview) Run(ctx context.Context, base *jobs.Runner, request jobs.Request) (_ *runlog.Run, err error) {
	scratch, err := os.MkdirTemp("", "etl-preview-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	log, err := runlog.OpenScratch(ctx)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	for i, step := range p.Job.Steps {
		if file := &step.Checks.RejectFile; file.Value != "" {
			file.Value = filepath.Join(scratch, strconv.Itoa(i)+".jsonl")
		}
	}
	runner := &jobs.Runner{
		Project: base.Project.WithTempDir(scratch), RunLog: log, Log: base.Log, Stdout: base.Stdout, Watch: base.Watch,
		Rehearsal: &jobs.Rehearsal{Loaded: base.RunLog},
	}
	defer runner.Close()
	run, err := runner.Run(ctx, request)
	if run != nil && len(run.Steps) == len(p.Job.Steps) && run.Steps[len(run.Steps)-1].Status == runlog.Success {
		return run, nil // What a whole run would still have lacked, such as its watermark, does not matter.
	} else if err == nil {
		base.Log.Warn("the run ended before that step, as there are no rows or nothing is new")
	}
	return run, err
}
