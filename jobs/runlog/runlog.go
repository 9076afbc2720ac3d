// Package runlog records runs and their steps in the tables job_log and
// step_log, keeps the ledger of finished windows, and locks jobs. It lives in
// SQLite (sqlite.go), or in Postgres or MySQL (server.go).
package runlog

import (
	"context"
	"fmt"
	"time"

	"github.com/jmoiron/sqlx"
)

// Status is how a run or step stands.
type Status string

// The statuses.
const (
	Running Status = "RUNNING"
	Success Status = "SUCCESS"
	Failure Status = "FAILURE"
	Skipped Status = "SKIPPED"
)

// Run is one attempt at one job for one window. Its text is not redacted,
// so the caller keeps secrets out of it.
type Run struct {
	ID, Job string
	// Start and End are the window, or zero.
	Start, End                      time.Time
	Period, LoadType, Project, Args string
	Files                           []string
	Status                          Status
	StartedAt, EndedAt              time.Time
	Error                           string
	// From and To are the range of a run that is driven by IDs, not by time.
	From, To string

	// Series and Slot say what the run is an attempt at. Pass tells the attempts
	// at redoing a finished slot from those at doing it first.
	Series     Series
	Slot, Pass string
	// Origin is a digest of the variables and targets that the run had.
	Origin string
	// Pins is what the run chose that a retry has to reuse.
	Pins string
	// Finished says that the slot is done, which a success with steps left out does not.
	Finished bool

	// Steps are filled in by Runs. Recording a run neither reads nor changes them.
	Steps []*Step

	epoch int
}

// Died reports whether the run failed because its process died.
func (r *Run) Died() bool { return r.Error == diedError }

// Step is one step of a run.
type Step struct {
	ID string
	// Position orders the steps of a run.
	Position            int
	Status              Status
	StartedAt, EndedAt  time.Time
	Source, Target, SQL string
	Rows                int64
	Error               string
	// Mode is the write mode of a step whose write outlasts the run.
	Mode string
	// Fingerprint changes when the step is edited. Place is its target's keys, as expanded.
	Fingerprint, Place string
	// Read and Rejected are set by a step that has checks. Any other has read the Rows that it wrote.
	Read, Rejected int64
	Checks         []Check
	// Stream is set by a step that moves events.
	Stream *Stream
}

// recordLimit bounds a record that is written in spite of cancellation.
const recordLimit = 2 * time.Minute

// StartRun marks run as Running, from now unless it has a StartedAt, and records it.
func (l *Log) StartRun(ctx context.Context, run *Run) error {
	run.Status = Running
	err := l.stampStart(ctx, run)
	if err == nil {
		_, err = l.exec(ctx, insertRun, rowOfRun(run))
	}
	return l.wrap(err)
}

// FinishRun records the outcome of a started run, as of now unless it has an
// EndedAt, and even if ctx is cancelled. The spans go into the ledger of its
// series in the same transaction. When it returns, all survives a power cut.
func (l *Log) FinishRun(ctx context.Context, run *Run, spans ...Span) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordLimit)
	defer cancel()
	stampEnd(&run.EndedAt, run.StartedAt)
	return l.wrap(l.durably(ctx, func(tx *sqlx.Tx) error { return finish(ctx, tx, run, spans) }))
}

func finish(ctx context.Context, tx *sqlx.Tx, run *Run, spans []Span) error {
	statement := updateRun
	if run.Finished {
		if err := settle(ctx, tx, run); err != nil {
			return err
		}
		statement = finishRun
	}
	if err := update(ctx, tx.NamedExecContext, statement, run); err != nil {
		return err
	}
	return assign(ctx, tx, run.Series, spans)
}

// update fails for a run that was given up for dead, which keeps a runner that
// has lost its lock away from the ledger and from further writes.
func update(ctx context.Context, exec execution, statement string, run *Run) error {
	result, err := exec(ctx, statement, rowOfRun(run))
	if err != nil {
		return err
	}
	if found, err := result.RowsAffected(); err != nil || found > 0 {
		return err
	}
	return fmt.Errorf("the record of run %s is gone, or the run lost its lock and was recorded as failed; run the job again", run.ID)
}

// NoteWrite records, before a step that may commit begins to write, where it
// writes and what the run has pinned. If the process dies, its receipt can be found.
func (l *Log) NoteWrite(ctx context.Context, run *Run, step *Step) error {
	err := update(ctx, l.exec, updateRun, run)
	if err == nil {
		_, err = l.exec(ctx, updateStep, rowOfStep(run, step))
	}
	return l.wrap(err)
}

// StartStep marks step as Running, from now unless it has a StartedAt, and records it.
func (l *Log) StartStep(ctx context.Context, run *Run, step *Step) error {
	step.Status = Running
	stamp(&step.StartedAt)
	_, err := l.exec(ctx, insertStep, rowOfStep(run, step))
	return l.wrap(err)
}

// FinishStep records the outcome of step, even if ctx is cancelled. The step
// need not have been started; if it was, it ends now unless it has an EndedAt.
func (l *Log) FinishStep(ctx context.Context, run *Run, step *Step) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordLimit)
	defer cancel()
	if !step.StartedAt.IsZero() {
		stampEnd(&step.EndedAt, step.StartedAt)
	}
	row := rowOfStep(run, step)
	result, err := l.exec(ctx, updateStep, row)
	if err != nil {
		return l.wrap(err)
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		_, err = l.exec(ctx, insertStep, row)
	}
	if err == nil && len(step.Checks) > 0 {
		err = l.recordChecks(ctx, run, step)
	}
	return l.wrap(err)
}

func (l *Log) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("run log %s: %w%s", l.name, markOutage(err), advice(err))
}

func stamp(at *time.Time) {
	if at.IsZero() {
		*at = time.Now()
	}
}
