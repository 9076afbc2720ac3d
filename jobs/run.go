package jobs

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// run is one attempt under way.
type run struct {
	*Runner
	Request
	record    *runlog.Run
	log       *slog.Logger
	vars      *variables.Set
	workspace *workspace
	history   *history
	deadline  *deadline
	// bound is how far a run that is driven by a watermark reads, once that is known.
	bound *Mark
	// fetched are the temp tables whose rows came straight from outside.
	fetched  map[string]bool
	decimals decimals
	// endless says that the job has a stream.
	endless bool
	// transformed is the last guarded step that has started.
	transformed *parser.Step

	// mu guards pins and the record's files, which a loop adds to while its step writes.
	mu   sync.Mutex
	pins pins
	// tidyings wait for the run to succeed.
	tidyings []tidying
}

// NewRunID returns 32 random hex digits.
func NewRunID() string {
	var id [16]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return hex.EncodeToString(id[:])
}

func (r *Runner) newRun(request Request, log *slog.Logger) *run {
	record := r.newRecord(request)
	return &run{
		Runner: r, Request: request, record: record, log: log,
		vars: request.variables(record.ID), workspace: r.newWorkspace(request.Job), fetched: map[string]bool{},
		endless: slices.ContainsFunc(request.Job.Steps, repeats),
	}
}

func (r *Runner) newRecord(request Request) *runlog.Run {
	job, slot := request.Job, request.Slot
	record := &runlog.Run{
		ID: NewRunID(), Job: job.Name, Start: slot.Window.Start, End: slot.Window.End,
		Period: job.Period.String(), LoadType: job.LoadType, Project: job.ProjectName, Args: request.Args,
		Series: request.Series, Slot: slot.Key, Pass: slot.Pass, Origin: r.Project.Origin(request),
	}
	if slot.Marks != nil {
		record.From = slot.Marks.From.padded(slot.Marks.Axis)
	}
	return record
}

// ErrOvertaken is returned by a Gate when a run that had to write first has failed.
var ErrOvertaken = errors.New("an earlier window failed, and this one has to write after it")

// attempt runs the steps in order. Adopted are the pins that receipts have shown.
func (r *run) attempt(ctx context.Context, adopted pins) (_ *runlog.Run, err error) {
	// The log is read first, so that this run is not among the earlier ones.
	r.history, err = r.recall(ctx, r.Request)
	if startErr := r.RunLog.StartRun(ctx, r.record); startErr != nil {
		return nil, startErr
	}
	if r.Report != nil {
		r.Report(r.record)
		defer r.Report(r.record)
	}
	if err == nil {
		r.pins = r.history.pins
		_, err = r.pins.adopt(adopted.encode())
	}
	if err == nil {
		r.adoptEngine(ctx)
		var limited context.Context
		limited, r.deadline = withDeadline(ctx, r.Job.Timeout)
		r.workspace.ctx = limited
		err = r.steps(sql.WithSecrets(limited, r.vars.Tokens))
		r.deadline.stop()
	}
	// Whoever waits for this run has to find its files closed.
	if err != nil || !r.Followed {
		r.closeIdleFiles()
	} else {
		r.leaveEngine(ctx)
	}
	if closeErr := r.workspace.close(); closeErr != nil {
		r.log.Warn("could not remove temporary files", "error", closeErr)
	}

	if errors.Is(err, errNothingNew) {
		r.log.Info("nothing is new after the watermark")
		r.record.Slot, r.record.To, err = runlog.IdleSlot, r.record.From, nil
	} else if err == nil {
		r.record.Finished = r.finishesSlot()
	}
	r.record.Status, r.record.Error = outcome(err)
	r.record.Pins = r.encodePins()
	if logErr := r.RunLog.FinishRun(ctx, r.record, r.finishedSpans()...); logErr != nil {
		// The slot is still due, so nobody is to be told of a success.
		err = errors.Join(err, logErr)
		r.record.Status, r.record.Error, r.record.Finished = runlog.Failure, err.Error(), false
		return r.record, err
	}
	if r.record.Finished {
		r.tidy(ctx)
	}
	if err == nil {
		r.log.Info("run finished", "took", r.record.EndedAt.Sub(r.record.StartedAt).Round(time.Millisecond))
	}
	return r.record, err
}

func outcome(err error) (runlog.Status, string) {
	switch {
	case err == nil:
		return runlog.Success, ""
	case errors.Is(err, errOverruled), errors.Is(err, ErrOvertaken):
		return runlog.Skipped, err.Error()
	default:
		return runlog.Failure, err.Error()
	}
}

// finishesSlot reports whether every step has now run, in this attempt or an earlier one.
func (r *run) finishesSlot() bool {
	i := slices.IndexFunc(r.Omit, func(step *parser.Step) bool {
		if strings.HasPrefix(r.Slot.Pass, ReplayPass) && IsOrdered(r.Job, step) {
			return r.history.committed[step.ID] == nil
		}
		return r.history.ran[step.ID] == nil && !r.history.finished
	})
	if i >= 0 {
		r.log.Warn("a step that was left out has yet to run for this window, so the window is still due", "step", r.Omit[i].ID)
	}
	return i < 0
}

func (r *run) finishedSpans() []runlog.Span {
	span, slot := runlog.Span{Origin: r.record.Origin}, r.Slot
	switch {
	case !r.record.Finished:
		return nil
	case r.bound != nil:
		span.Axis, span.Start, span.End, span.Mark = slot.Marks.Axis, slot.Marks.From.Position, r.bound.Position, r.bound.Text
	case slot.Window.Periodic && slot.Upstream == "":
		span.Axis, span.Start, span.End = runlog.TimeAxis, slot.Window.Start.UnixMicro(), slot.Window.End.UnixMicro()
	default:
		return nil
	}
	return []runlog.Span{span}
}

// errNoRows ends a run early and well, for skipFollowStepWhenEmpty.
var errNoRows = datasource.ErrNoRows

func (r *run) steps(ctx context.Context) error {
	stop := r.settleBound()
	for i, step := range r.Job.Steps {
		if stop == nil && repeats(step) {
			return r.stream(ctx, r.Job.Steps[i:])
		} else if stop == nil {
			stop = r.settleOffsets(ctx, step)
		}
		record := r.newStepRecord(r.Request, step)
		r.record.Steps = append(r.record.Steps, record)
		switch by := r.history.committed[step.ID]; {
		case stop != nil, r.omits(step):
		case by != nil:
			r.history.skipped[step.ID] = true
			r.log.Info("write skipped: an earlier attempt committed it", "step", step.ID, "writtenByRun", by.ID)
		default:
			if stop = r.step(ctx, step, record); stop == nil {
				stop = r.settleBound()
			}
		}
		if err := r.RunLog.FinishStep(ctx, r.record, record); err != nil {
			return errors.Join(stop, err)
		}
	}
	switch {
	case errors.Is(stop, errNoRows) && r.requireBound() != nil:
		return errNothingNew
	case errors.Is(stop, errNoRows):
		r.dropUnwritten()
		return nil
	case stop == nil:
		return r.requireBound()
	default:
		return stop
	}
}

// newStepRecord returns the record of a step that has not run.
func (r *Runner) newStepRecord(request Request, step *parser.Step) *runlog.Step {
	record := &runlog.Step{
		ID: step.ID, Position: slices.Index(request.Job.Steps, step) + 1, Status: runlog.Skipped,
		Source: step.Source.Connector.Name, Target: step.Target.Connector.Name,
	}
	if Writes(step) {
		record.Mode, record.Fingerprint = string(step.Mode), r.Project.fingerprint(request, step)
	}
	return record
}

// step runs one step, when it is its turn, and fills in its record.
func (r *run) step(ctx context.Context, step *parser.Step, record *runlog.Step) (err error) {
	if r.Gate != nil {
		resume := r.deadline.pause()
		leave, gateErr := r.Gate(ctx, step)
		if resume(); gateErr != nil {
			return gateErr
		}
		defer func() { leave(record.Status == runlog.Success) }()
	}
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

	if errors.Is(err, errNoRows) {
		err = r.endEarly(step)
	}
	record.Status = runlog.Skipped
	switch {
	case errors.Is(err, errWritten):
		r.history.skipped[step.ID] = true
		return nil
	case errors.Is(err, errOverruled):
		return err
	case errors.Is(err, errNoRows):
		s.env.Log.Info("no rows, so this write and the later steps are skipped")
		return err
	case err != nil:
		if cause := context.Cause(ctx); cause != nil && errors.Is(err, relational.ErrCommitUnknown) {
			err = fmt.Errorf("%w, and %w", cause, err)
		} else if cause != nil && !errors.As(err, new(*datasource.StoppedError)) && !errors.Is(err, datasource.ErrLeftBehind) && !IsFlow(step) {
			err = cause
		}
		err = fmt.Errorf("%s: step %s (%s -> %s): %w", step.Pos, step.ID, record.Source, record.Target, scrub(r.vars, r.Project.advise(err)))
	default:
		record.Rows = count
		s.env.Log.Info("step finished", "flow", record.Source+"->"+record.Target, "rows", count, "took", time.Since(record.StartedAt).Round(time.Millisecond))
	}
	record.Status, record.Error = outcome(err)
	return err
}

func (r *run) encodePins() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pins.encode()
}

func (r *run) adoptPins(encoded string) (overruled bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pins.adopt(encoded)
}

// pinFiles implements datasource.Env's PinFiles. Steps share a list unless one between them may add to it.
func (r *run) pinFiles(step *parser.Step, selector string, choose func() ([]string, error)) ([]string, error) {
	for _, earlier := range r.Job.Steps[:slices.Index(r.Job.Steps, step)] {
		if mayAddFiles(earlier, step) || mayAddFilesUnseen(earlier, step) {
			selector += " after " + earlier.ID
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if files, pinned := r.pins.Files[selector]; pinned {
		return files, nil
	}
	files, err := choose()
	if err == nil {
		r.pins.setFiles(selector, files)
	}
	return files, err
}

func (r *run) noteFiles(paths []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Files = append(r.record.Files, paths...)
}
