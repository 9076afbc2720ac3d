package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

func firstMark(job *parser.Job) (runlog.Axis, jobs.Mark, error) {
	axis := jobs.AxisOf(job.Start)
	mark, err := jobs.ParseMark(axis, cmp.Or(job.Start, "0"), job.Zone)
	if err != nil {
		err = fmt.Errorf("defaultStart: %w", err)
	}
	return axis, mark, err
}

// planWatermark plans a run for the rows after the watermark, and one before
// it for each gap that a run of a later range has left.
func (p *planner) planWatermark(ctx context.Context) error {
	axis, first, err := firstMark(p.job)
	if err != nil {
		return err
	}
	asked := stretch{first.Position, math.MaxInt64}
	if p.From != "" {
		if asked, err = p.markRange(axis); err != nil {
			return err
		}
	} else if p.Refresh {
		return errRefreshNeedsRange
	}
	finished, err := p.log.Ledger(ctx, p.base.Series, axis)
	if err != nil {
		return logFailure(err)
	}
	// A workflow's default start counts only for its first run.
	if p.From == "" && len(finished) > 0 && !p.job.ImpliedStart.IsZero() {
		if asked.start = min(asked.start, finished[len(finished)-1].End); p.job.Start == "" {
			asked.start = finished[0].Start
		}
	}
	done, pass := ledger(finished), ""
	if p.Refresh {
		attempts, err := p.log.Attempts(ctx, p.base.Series, markKey(asked.start))
		if err != nil {
			return logFailure(err)
		}
		done, pass = nil, p.refreshPass(p.To, attempts)
	}
	// Here a run is always due, and would take the rows that the other values or target still need.
	if passed := done.within(asked); len(passed) > 0 {
		last := passed[len(passed)-1]
		if err := p.requireOrigin("all up to the watermark "+jobs.MarkAt(axis, last.End, p.job.Zone).Text, last.Origin); err != nil {
			return err
		}
	}

	gaps, spellings, err := p.aroundBegun(ctx, axis, done.gaps(asked))
	if err != nil {
		return err
	}
	if err := p.requireAhead(axis, gaps, finished); err != nil {
		return err
	}
	for _, span := range done {
		spellings[span.End] = span.Mark
	}
	for _, gap := range gaps {
		marks := &jobs.Marks{Axis: axis, From: jobs.MarkAt(axis, gap.start, p.job.Zone)}
		// The job's own spelling of a timestamp is the one that its database compares rightly.
		marks.From.Text = cmp.Or(spellings[gap.start], marks.From.Text)
		if gap.end < math.MaxInt64 {
			to := jobs.MarkAt(axis, gap.end, p.job.Zone)
			marks.To = &to
		}
		p.Slots = append(p.Slots, markSlot(marks, pass))
	}
	p.narrow()
	p.parallel = 1
	return nil
}

// requireAhead refuses to run behind the watermark where older rows would then be written over newer ones.
// A workflow may refresh any range, as in SharpETL.
func (p *planner) requireAhead(axis runlog.Axis, gaps []stretch, finished ledger) error {
	if p.Refresh && p.job.RefreshAppends {
		return nil
	}
	steps := p.base.Steps()
	i := slices.IndexFunc(steps, func(step *parser.Step) bool { return jobs.IsOrdered(p.job, step) })
	if i < 0 || len(gaps) == 0 || len(finished) == 0 || gaps[0].end >= finished[len(finished)-1].End {
		return nil
	}
	return fmt.Errorf("later rows have already been written, and step %s depends on their order; run all up to the watermark again, "+
		"with --refresh --from '%s' --to '%s', or if the job appends, remove its rows and run etl forget",
		steps[i].ID, jobs.MarkAt(axis, gaps[0].start, p.job.Zone).Text, jobs.MarkAt(axis, finished[len(finished)-1].End, p.job.Zone).Text)
}

// aroundBegun cuts gaps at the ends of the unfinished runs that have appended,
// since only a run from the same watermark skips those rows. It also returns how they spelt their bounds.
func (p *planner) aroundBegun(ctx context.Context, axis runlog.Axis, gaps []stretch) (_ []stretch, spellings map[int64]string, err error) {
	spellings = map[int64]string{}
	unfinished, err := p.log.Unfinished(ctx, p.base.Series)
	if err != nil || p.Refresh {
		return gaps, spellings, logFailure(err)
	}
	seen := map[string]bool{}
	// The last attempt to write has the bound of any that has committed.
	for _, run := range slices.Backward(unfinished) {
		from, fromErr := jobs.ParseMark(axis, run.From, p.job.Zone)
		to, toErr := jobs.ParseMark(axis, run.To, p.job.Zone)
		began := slices.ContainsFunc(run.Steps, func(step *runlog.Step) bool { return step.Place != "" })
		if !began || seen[run.Slot] || run.Pass != "" || errors.Join(fromErr, toErr) != nil {
			continue
		}
		seen[run.Slot] = true
		i := slices.IndexFunc(gaps, func(gap stretch) bool { return gap.start < to.Position && from.Position < gap.end })
		if i < 0 {
			continue
		}
		switch step, err := p.runner.HasAppended(ctx, p.Request(jobs.Slot{Key: run.Slot})); {
		case err != nil:
			return nil, nil, logFailure(err)
		case step == "":
			continue
		case gaps[i].start > from.Position || gaps[i].end < to.Position:
			return nil, nil, fmt.Errorf("step %s has appended the rows after %s up to %s in an unfinished run, and part of them would be repeated; "+
				"finish that run first, with --from '%[2]s' --to '%[3]s'", step, from.Text, to.Text)
		}
		parts := []stretch{{gaps[i].start, from.Position}, {from.Position, to.Position}, {to.Position, gaps[i].end}}
		gaps = slices.Replace(gaps, i, i+1, slices.DeleteFunc(parts, func(s stretch) bool { return s.start == s.end })...)
		spellings[to.Position] = to.Text
	}
	return gaps, spellings, nil
}

// following returns the slot after the last one, if that had to take its bound
// from a receipt. The run log was then behind the target, and without this a
// job whose log is always empty would never get past its first receipt.
func (p *Plan) following(ctx context.Context, last *runlog.Run) ([]jobs.Slot, error) {
	marks := p.Slots[len(p.Slots)-1].Marks
	if marks == nil || marks.To != nil || !last.Finished {
		return nil, nil
	}
	attempts, err := p.runner.RunLog.Attempts(ctx, p.base.Series, last.Slot)
	if err != nil || len(attempts) < 2 || attempts[len(attempts)-2].Status != runlog.Skipped {
		return nil, err
	}
	from, err := jobs.ParseMark(marks.Axis, last.To, p.base.Job.Zone)
	return []jobs.Slot{markSlot(&jobs.Marks{Axis: marks.Axis, From: from}, "")}, err
}

func markSlot(marks *jobs.Marks, pass string) jobs.Slot {
	return jobs.Slot{Key: markKey(marks.From.Position), Pass: pass, Marks: marks}
}

func markKey(position int64) string { return "after:" + strconv.FormatInt(position, 10) }

func (p *planner) markRange(axis runlog.Axis) (stretch, error) {
	from, err := jobs.ParseMark(axis, p.From, p.job.Zone)
	if err != nil {
		return stretch{}, fmt.Errorf("--from: %w", err)
	}
	to, err := jobs.ParseMark(axis, p.To, p.job.Zone)
	if err != nil {
		return stretch{}, fmt.Errorf("--to: %w", err)
	}
	if from.Position >= to.Position {
		return stretch{}, fmt.Errorf("the range after %s up to %s is empty", from.Text, to.Text)
	}
	return stretch{from.Position, to.Position}, nil
}

// narrow applies --once and --latest-only to a queue of slots.
func (p *planner) narrow() {
	switch {
	case len(p.Slots) == 0, p.Refresh:
	case p.Once:
		p.Slots = p.Slots[:1]
	case p.LatestOnly:
		p.Slots = p.Slots[len(p.Slots)-1:]
	}
}
