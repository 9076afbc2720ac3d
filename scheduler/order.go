package scheduler

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

func (p *planner) orderedSteps() []*parser.Step {
	return slices.DeleteFunc(p.base.Steps(), func(step *parser.Step) bool { return !jobs.IsOrdered(p.job, step) })
}

// keepOrder sees to it that the latest window's writes still come last, when
// windows are due behind ones that have already written.
func (w *windowPlanner) keepOrder(ctx context.Context, due []stretch) ([]stretch, error) {
	ordered := w.orderedSteps()
	if len(ordered) == 0 || len(due) == 0 {
		return due, nil
	}
	after := stretch{due[0].start, math.MaxInt64}
	finished := w.ledger.finished().within(after)
	begun, err := w.begunAfter(ctx, due[0], ordered)
	if err != nil || len(finished)+len(begun) == 0 {
		return due, err
	}
	var later []stretch
	for _, span := range finished {
		later = append(later, stretch{max(span.Start, after.start), span.End})
	}
	if reason := w.cannotReplay(ordered); reason != "" {
		all := union(slices.Concat(later, begun))
		return nil, fmt.Errorf("the window %s is behind later ones that have already written, and step %s depends on the order of windows; "+
			"they cannot be replayed, because %s. Run all from here again: etl forget with --from %s --to %s, after removing any rows that they appended",
			w.describe(due[0]), ordered[0].ID, reason, show(w.time(after.start)), show(w.time(all[len(all)-1].end)))
	}

	replays, err := w.cut(union(later), false)
	if err != nil {
		return nil, err
	}
	if len(replays) > 0 && w.lastWriteWins(ordered) {
		replays = replays[len(replays)-1:]
	}
	// What these have committed has been, or will be, written over out of order.
	for _, s := range union(append(begun, due[0])) {
		if len(w.ledger.within(s)) == 0 || slices.Contains(begun, s) {
			w.reopen(s, newPass(jobs.AgainPass))
		}
	}
	for _, s := range union(slices.Clone(replays)) {
		w.reopen(s, newPass(jobs.ReplayPass))
	}
	if len(replays) > 0 {
		w.runner.Log.Info("later windows will be replayed, so that their writes stay the latest", "job", w.job.Name, "windows", len(replays))
	}
	if w.Once {
		return due, nil
	}
	return w.cut(union(append(replays, due...)), false)
}

// begunAfter returns the unfinished windows after first in which an ordered write stands.
func (w *windowPlanner) begunAfter(ctx context.Context, first stretch, ordered []*parser.Step) (begun []stretch, err error) {
	unfinished, err := w.log.Unfinished(ctx, w.base.Series)
	for _, run := range unfinished {
		s := stretch{run.Start.UnixMicro(), run.End.UnixMicro()}
		wrote := slices.ContainsFunc(run.Steps, func(past *runlog.Step) bool {
			// A write with a place has a receipt, by which its retry may be skipped.
			stands := past.Status == runlog.Success || past.Place != "" && (run.Died() || w.cannotReplay(ordered) == "")
			return stands && slices.ContainsFunc(ordered, func(step *parser.Step) bool { return step.ID == past.ID })
		})
		if wrote && s.start >= first.end && run.Pass == w.passOf(s) && len(w.ledger.finished().within(s)) == 0 {
			begun = append(begun, s)
		}
	}
	return begun, logFailure(err)
}

// cannotReplay returns what would go wrong if a finished window ran again without its appends.
func (p *planner) cannotReplay(ordered []*parser.Step) string {
	for _, step := range p.base.Steps() {
		if jobs.Executes(step) {
			return fmt.Sprintf("step %s would be executed twice", step.ID)
		}
		if jobs.Appends(step) && slices.ContainsFunc(ordered, func(other *parser.Step) bool { return jobs.SameTarget(step, other) }) {
			return fmt.Sprintf("the rows that step %s appended would be lost", step.ID)
		}
	}
	for _, step := range ordered {
		// In a refresh, what the history already has changes nothing, and anything else that is late fails.
		if step.Mode == datasource.SCD2 && !p.Refresh {
			return fmt.Sprintf("step %s adds versions only at the end of a history, which has to be emptied or cut back first", step.ID)
		}
		if step.Mode != datasource.Delete && p.feedsBack(step) {
			return fmt.Sprintf("the job reads what step %s wrote for the window before", step.ID)
		}
	}
	return ""
}

// feedsBack reports whether writer, or a step before it, reads writer's target.
func (p *planner) feedsBack(writer *parser.Step) bool {
	upTo := p.job.Steps[:slices.Index(p.job.Steps, writer)+1]
	return slices.ContainsFunc(upTo, func(step *parser.Step) bool { return jobs.Reads(step, writer) })
}

// lastWriteWins reports whether the ordered steps leave nothing of any window but the last.
func (w *windowPlanner) lastWriteWins(ordered []*parser.Step) bool {
	return !slices.ContainsFunc(ordered, func(step *parser.Step) bool {
		return step.Mode != datasource.Overwrite || !jobs.HasFixedTarget(step)
	})
}
