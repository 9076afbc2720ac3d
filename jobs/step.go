package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// stepRun is a step under way.
type stepRun struct {
	*parser.Step
	parent *run
	record *runlog.Step
	env    *datasource.Env
	// keeper and place are set where the write commits a receipt.
	keeper datasource.ReceiptKeeper
	place  place
}

func (r *run) newStep(step *parser.Step, record *runlog.Step) *stepRun {
	env := r.newEnv(r.Job, r.workspace)
	env.Window, env.Offsets = r.Slot.Window, r.offsetsFor(step)
	env.Log = scrubbing(r.log.With("step", step.ID), r.vars)
	env.FilesRead, env.Intake = r.noteFiles, intake{r, step.ID}
	env.PinFiles = func(selector string, choose func() ([]string, error)) ([]string, error) {
		return r.pinFiles(step, selector, choose)
	}
	env.Define = func(name, value string) {
		r.vars.Define(name, r.pinVariable(step, name, value), originOf(isFetched(step) || step.Target.Connector.HasEffect))
	}
	env.SQL = func() (string, sql.Dialect, error) {
		expanded, err := r.vars.SQL(step.SQL, step.SQLPos, step.SQLDialect)
		return expanded.Text, step.SQLDialect, err
	}
	env.KeepsFiles = onlyMovesRows(step) && !r.endless
	env.MayRead = r.mayRead(step)
	r.offerServices(env)
	return &stepRun{Step: step, parent: r, record: record, env: env}
}

// isFetched reports whether a step's rows come from outside, not from a query of the job's author.
func isFetched(step *parser.Step) bool {
	source := step.Source.Connector
	return source.Dialect == 0 && source != local.Temp && source != local.Nothing && !source.InCatalog
}

func originOf(fetched bool) variables.Origin {
	if fetched {
		return variables.Fetched
	}
	return variables.Queried
}

// run reads and writes, and returns the rows written.
func (s *stepRun) run(ctx context.Context) (int64, error) {
	if !onlyMovesRows(s.Step) {
		s.parent.closeIdleFiles()
	}
	if err := s.configure(ctx); err != nil {
		return 0, err
	}
	target, err := newTarget(s.Step, s.parent.vars)
	if err != nil {
		return 0, err
	}
	if temp, ok := target.(*local.TempTarget); ok {
		s.parent.fetched[tempKey(temp.TableName)] = isFetched(s.Step)
	}
	if err := s.parent.requireBound(); err != nil && Writes(s.Step) {
		return 0, err
	}
	if err := s.guardEffect(ctx); err != nil {
		return 0, err
	}
	if IsFlow(s.Step) {
		return s.runFlow(ctx)
	}
	sink, err := target.Open(ctx, s.env, s.Mode)
	if err != nil {
		return 0, err
	}
	defer s.closeLogged(sink.Close)
	if keeper, ok := sink.(datasource.ReceiptKeeper); ok && (alwaysNeedsReceipt(s.parent.Job, s.Step) || mayAppend(s.Step) && appendsInstead(sink)) {
		if err := s.consultReceipts(ctx, keeper); err != nil {
			return 0, err
		}
	}
	if isGuarded(s.Step) {
		s.parent.transformed = s.Step
	}
	if executor, ok := sink.(datasource.Executor); ok && s.Mode == datasource.Execute {
		script, err := s.expandSQL(s.parent.vars, s.SQLDialect)
		if err == nil {
			err = s.beginWrite(ctx)
		}
		if err != nil {
			return 0, err
		}
		changed, err := executor.Execute(ctx, script.Text)
		return changed, script.Locate(err, 0)
	}

	if len(s.Checks.Rules) > 0 || s.Checks.Quality != nil {
		return s.writeChecked(ctx, sink)
	}
	in, err := s.read(ctx, sink.Declared())
	if err != nil {
		return 0, err
	}
	defer s.closeLogged(in.Close)
	return s.write(ctx, in, sink)
}

func appendsInstead(sink datasource.Sink) bool {
	keyless, ok := sink.(datasource.Keyless)
	return ok && keyless.Appends()
}

// closeLogged only warns. What was committed stays so, and a run that failed over it would be repeated.
func (s *stepRun) closeLogged(closeIt func() error) {
	if err := closeIt(); err != nil {
		s.env.Log.Warn("could not close", "error", s.parent.vars.Scrub(err.Error()))
	}
}

func (s *stepRun) write(ctx context.Context, in rows.Stream, sink datasource.Sink) (_ int64, err error) {
	if s.FailWhenEmpty || s.SkipFollowingWhenEmpty {
		var empty bool
		switch in, empty, err = rows.Peek(in); {
		case err != nil:
			return 0, err
		case empty && s.FailWhenEmpty:
			return 0, errors.New("there are no rows, and throwExceptionIfEmpty is set")
		case empty:
			return 0, errNoRows
		}
	}
	if len(in.Schema()) == 0 && Writes(s.Step) {
		if !isFetched(s.Step) && s.LoopOver == "" {
			return 0, errors.New("the SQL's last statement returns no rows to write; end it with a select, or use target=do_nothing")
		}
		s.env.Log.Warn("there is no result, so the target is left as it is")
		return 0, nil
	}
	if len(in.Schema()) == 0 && s.Target.Connector == local.Temp && isFetched(s.Step) {
		s.env.Log.Warn("the source has no columns, as with no file or an empty one, so later steps will not find this temp table")
	}
	if s.parent.Job.LogDrivenType == parser.Diff {
		in = limitRows(in, s.parent.Project.diffLimit)
	}
	if rehearsal := s.parent.Rehearsal; rehearsal != nil && rehearsal.Tap != nil {
		if in, err = rehearsal.Tap(s.Step, in); err != nil {
			return 0, err
		}
	}
	if err := s.beginWrite(ctx); err != nil {
		return 0, err
	}
	declared := sink.Declared()
	count, err := sink.Write(ctx, s.traceInferred(in, declared))
	return count, s.blameInference(err, declared)
}

func limitRows(in rows.Stream, limit int) rows.Stream {
	return rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
		if first+batch.NumRows()-1 > int64(limit) {
			return nil, fmt.Errorf("a step of a job with logDrivenType=diff may have %d rows; raise %s", limit, diffLimitKey)
		}
		return batch, nil
	})
}

// configure applies the step's conf block, which lasts until the run ends.
func (s *stepRun) configure(ctx context.Context) error {
	for _, setting := range s.Conf {
		dialect, quoteValue := sql.DuckDB, sql.DuckDB.QuoteString
		if s.env.Dialect == sql.Spark && strings.Contains(setting.Name, ".") { // DuckDB's settings have no dots.
			dialect, quoteValue = sql.Spark, sql.Spark.QuoteName
		} else if strings.HasPrefix(setting.Name, "spark.") {
			s.env.Log.Warn("a Spark setting has no effect on the embedded engine", "conf", setting.Name)
			continue
		}
		value, err := s.parent.vars.Text(setting.Value, setting.Pos)
		if err != nil {
			return err
		}
		engine, err := s.env.EngineFor(dialect)
		if err != nil {
			return err
		}
		if _, err := engine.Exec(ctx, "set "+dialect.QuoteName(setting.Name)+" = "+quoteValue(value)); err != nil {
			return fmt.Errorf("%s: conf %s: %w", setting.Pos, setting.Name, err)
		}
	}
	return nil
}

// expandSQL also notes the SQL for the run log; that of the first pass, in a loop.
func (s *stepRun) expandSQL(vars *variables.Set, dialect sql.Dialect) (variables.Expanded, error) {
	expanded, err := vars.SQL(s.SQL, s.SQLPos, dialect)
	if duckdb.MayOpenFile(expanded.Text) {
		s.parent.closeIdleFiles()
	}
	if s.record.SQL == "" {
		s.record.SQL = expanded.Shown
	}
	return expanded, err
}
