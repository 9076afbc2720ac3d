package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

const reportEvery = time.Minute

// microBatches repeats a streaming step and those after it, under one record in the run log.
type microBatches struct {
	*run
	steps   []*parser.Step
	records []*runlog.Step
	rows    []int64 // by step
	counts  runlog.Stream
	// before are the variables as the steps before the stream left them.
	before *variables.Set
	// last is the newest batch, and known says that no target can be further.
	last     pins
	known    bool
	reported time.Time
}

// stream runs steps for each micro-batch until ctx ends, which by a signal is a success.
func (r *run) stream(ctx context.Context, steps []*parser.Step) (err error) {
	source, err := newSource(steps[0], r.vars)
	if err != nil {
		return err
	}
	m := &microBatches{run: r, steps: steps, rows: make([]int64, len(steps)), before: r.vars}
	asked := *r.Slot.Offsets
	r.Slot.Offsets, r.pins = &asked, pins{}
	for _, step := range steps {
		record := r.newStepRecord(r.Request, step)
		if err := r.RunLog.StartStep(ctx, r.record, record); err != nil {
			return err
		}
		m.records, r.record.Steps = append(m.records, record), append(r.record.Steps, record)
	}
	paced, _ := source.(datasource.StreamSource)
	err = m.repeat(ctx, paced)
	status := runlog.Success
	for i, record := range m.records {
		if record.Status, record.Rows = status, m.rows[i]; record.Error != "" {
			record.Status, status = runlog.Failure, runlog.Skipped
		}
		err = errors.Join(err, r.RunLog.FinishStep(ctx, r.record, record))
	}
	return err
}

func (m *microBatches) repeat(ctx context.Context, source datasource.StreamSource) error {
	draining, giveUp := context.WithCancelCause(context.WithoutCancel(ctx))
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() {
		limit := drainTime
		if !errors.Is(context.Cause(ctx), context.Canceled) {
			limit = 0
		}
		time.AfterFunc(limit, func() { giveUp(context.Cause(ctx)) })
	})()

	interval, limit := source.Pace()
	for backoff, overruled := firstBackoff, false; ; {
		began := time.Now()
		lag, err := m.advance(ctx, draining, limit)
		wait := interval - time.Since(began)
		switch {
		case err == nil:
			if backoff = firstBackoff; lag > 0 {
				wait = 0
			}
		case errors.Is(err, errOverruled) && !overruled:
			wait = 0
		case ctx.Err() == nil && (m.isTransient(err) || errors.Is(err, errOverruled)):
			m.log.Warn("the micro-batch failed, and will be retried", "in", backoff, "error", err)
			wait, backoff = backoff, min(2*backoff, longestBackoff)
		default:
			return err
		}
		overruled = errors.Is(err, errOverruled)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
		if cause := context.Cause(ctx); errors.Is(cause, context.Canceled) {
			return err
		} else if cause != nil {
			return cause
		}
	}
}

// advance runs the next micro-batch, if there is one, and returns how many messages it leaves waiting.
func (m *microBatches) advance(ctx, draining context.Context, limit int64) (lag int64, err error) {
	m.vars = m.before.Clone()
	if !m.known {
		if m.last, err = m.lastBatch(draining, m.steps); err != nil {
			return 0, err
		}
		m.known = true
	}
	next, lag, err := m.nextBatch(ctx, m.last, limit)
	switch {
	case ctx.Err() != nil:
		return 0, nil //nolint:nilerr // Being stopped between batches is no failure.
	case errors.Is(err, errNothingNew):
		if time.Since(m.reported) >= reportEvery {
			m.report(ctx, 0)
		}
		return 0, nil
	case err != nil:
		return 0, err
	}
	// The run log counts the rows of all batches together, so only receipts can tell what this one has written.
	fresh := m.Request
	fresh.Slot.Key = batchSlot(0)
	if m.history, err = m.recall(draining, fresh); err != nil {
		return 0, err
	}
	m.Slot.Offsets.Explicit, m.Slot.Offsets.From = false, nil
	m.transformed, m.record.Files, m.known = nil, nil, false
	m.enter(next)
	if err := m.runSteps(draining); err != nil {
		return 0, err
	}
	m.pins.Batch.Done = true
	m.last, m.known, m.record.Pins = m.pins, true, m.encodePins()
	m.counts.Read += next.Batch.To.Beyond(next.Batch.From)
	m.report(ctx, lag)
	return lag, m.RunLog.NoteWrite(draining, m.record, m.records[0])
}

func (m *microBatches) runSteps(ctx context.Context) error {
	for i, step := range m.steps {
		record := m.records[i]
		total := *record
		record.Checks, record.Error = nil, ""
		count, err := m.newStep(step, record).run(ctx)
		if record.Checks == nil {
			record.Checks = total.Checks
		} else {
			addChecks(record, total)
		}
		switch {
		case err == nil:
			m.rows[i] += count
		case errors.Is(err, errNoRows):
			return nil
		case errors.Is(err, errOverruled):
			return err
		case !errors.Is(err, errWritten):
			err = m.failureOf(step, fmt.Errorf("micro-batch %d: %w", m.Slot.batch, err))
			record.Error = err.Error()
			return err
		}
	}
	return nil
}

// addChecks adds what the checks of earlier batches have found to a record of the latest.
func addChecks(record *runlog.Step, earlier runlog.Step) {
	record.Read, record.Rejected = record.Read+earlier.Read, record.Rejected+earlier.Rejected
	for i, check := range earlier.Checks[:min(len(earlier.Checks), len(record.Checks))] {
		if check.Count > 0 {
			check.Count += record.Checks[i].Count
			record.Checks[i] = check
		}
	}
}

func (m *microBatches) report(ctx context.Context, lag int64) {
	m.counts.Lag, m.counts.Written, m.counts.Rejected = lag, 0, 0
	for i, step := range m.steps {
		if m.counts.Rejected += m.records[i].Rejected; !feedsLaterSteps(step) {
			m.counts.Written += m.rows[i]
		}
	}
	m.newStep(m.steps[0], m.records[0]).noteStream(ctx, m.counts)
	if time.Since(m.reported) >= reportEvery {
		m.log.Info("streaming", "read", m.counts.Read, "written", m.counts.Written, "lag", lag)
		m.reported = time.Now()
	}
}
