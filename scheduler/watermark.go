package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"math"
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
	var done ledger
	var pass string
	if p.Refresh {
		pass = newPass(jobs.RefreshPass)
	} else if done, err = p.log.Ledger(ctx, p.base.Series, axis); err != nil {
		return logFailure(err)
	}
	// Here a run is always due, and would take the rows that the other values or target still need.
	if passed := done.within(asked); len(passed) > 0 {
		last := passed[len(passed)-1]
		if err := p.requireOrigin("all up to the watermark "+jobs.MarkAt(axis, last.End, p.job.Zone).Text, last.Origin); err != nil {
			return err
		}
	}

	for _, gap := range done.gaps(asked) {
		marks := &jobs.Marks{Axis: axis, From: jobs.MarkAt(axis, gap.start, p.job.Zone)}
		// The job's own spelling of a timestamp is the one that its database compares rightly.
		if before := done.within(stretch{gap.start - 1, gap.start}); len(before) > 0 && before[0].End == gap.start && before[0].Mark != "" {
			marks.From.Text = before[0].Mark
		}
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
	return jobs.Slot{Key: "after:" + strconv.FormatInt(marks.From.Position, 10), Pass: pass, Marks: marks}
}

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
