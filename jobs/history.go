package jobs

import (
	"context"
	"fmt"
	"slices"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// history is what earlier attempts at a slot have done, as far as the run log knows.
type history struct {
	// ran holds, by step ID, a run in which the step succeeded, in any pass.
	ran map[string]*runlog.Run
	// committed holds, by step ID, the run whose write stands.
	committed map[string]*runlog.Run
	// mayStand holds the IDs of the steps that have written in this pass, or died trying.
	mayStand map[string]bool
	// skipped holds the IDs of the steps that this attempt has passed over for their earlier write.
	skipped map[string]bool
	// changed are the variables whose earlier values this attempt could not have again.
	changed []string
	// finished says that some pass has finished the slot.
	finished bool
	pins     pins
}

// recall fails if a write that stands is no longer what the job would write.
func (r *Runner) recall(ctx context.Context, request Request) (*history, error) {
	attempts, err := r.RunLog.Attempts(ctx, request.Series, request.Slot.Key)
	if err != nil {
		return nil, err
	}
	h := &history{ran: map[string]*runlog.Run{}, committed: map[string]*runlog.Run{}, mayStand: map[string]bool{}, skipped: map[string]bool{}}
	for _, attempt := range attempts {
		h.finished = h.finished || attempt.Finished
		for _, past := range attempt.Steps {
			if attempt.Pass == request.Slot.Pass && past.Mode != "" && (past.Status == runlog.Success || attempt.Died() && past.Place != "") {
				h.mayStand[past.ID] = true
			}
			if past.Status != runlog.Success {
				continue
			}
			h.ran[past.ID] = attempt
			if past.Mode == "" || attempt.Pass != request.Slot.Pass {
				continue
			}
			if err := r.Project.unedited(request, past.ID, past.Fingerprint, attempt.ID); err != nil {
				return nil, err
			}
			if _, err := h.pins.adopt(attempt.Pins); err != nil {
				return nil, err
			}
			h.committed[past.ID] = attempt
		}
	}
	for _, step := range request.Job.Steps {
		// A replay leaves the appends of a finished window as they are.
		if request.Slot.passOf(step) != request.Slot.Pass && h.ran[step.ID] != nil {
			h.committed[step.ID] = h.ran[step.ID]
		}
	}
	return h, nil
}

// unedited fails if the job has no such step any more, or it has another fingerprint.
func (p *Project) unedited(request Request, stepID, fingerprint, runID string) error {
	change := "is no longer in the job"
	if i := slices.IndexFunc(request.Job.Steps, func(step *parser.Step) bool { return step.ID == stepID }); i >= 0 {
		if p.fingerprint(request, request.Job.Steps[i]) == fingerprint {
			return nil
		}
		change = "has been edited since, or its target or a --var value that it depends on has changed"
	}
	return fmt.Errorf("step %s committed its write in run %s and %s, so the remaining steps would not fit what it wrote; "+
		"undo the change to finish the run, or %s", stepID, runID, change, request.startOver())
}
