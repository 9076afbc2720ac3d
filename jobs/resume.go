package jobs

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
)

// A retry skips the writes that stand and runs the rest. Here is what keeps
// that from ending otherwise than one undisturbed run would have.

// Undoes reports whether step may remove what later wrote, going by their names.
func Undoes(step, later *parser.Step) bool {
	if step.Mode == datasource.Execute {
		return sameSystem(later.Target.Connector, step.Target.Connector) && removal().MatchString(step.SQL) && mentions(step.SQL, targetName(later))
	}
	return Writes(step) && !Appends(step) && SameTarget(step, later)
}

var removal = lazy.Regexp(`(?i)\b(delete|truncate|drop)\b`)

func mentions(text, name string) bool {
	return regexp.MustCompile(`(?i)(^|\W)` + regexp.QuoteMeta(name) + `(\W|$)`).MatchString(text)
}

// seeing returns the steps that get rows of writer's target as it was before
// writer wrote: by reading it, or through temp tables.
func seeing(job *parser.Job, writer *parser.Step) (seers []*parser.Step) {
	written := false
	for _, step := range job.Steps {
		if !written && Reads(step, writer) || step.Source.Connector.Dialect == 0 && slices.ContainsFunc(seers, func(seer *parser.Step) bool {
			return seer.Target.Connector == local.Temp && mentions(step.SQL+" "+step.Source.Value("tableName"), targetName(seer))
		}) {
			seers = append(seers, step)
		}
		written = written || step == writer
	}
	return seers
}

// pinVariable keeps the first attempt's value where the job's own writes change it, as they do a max(id) of the target.
func (r *run) pinVariable(step *parser.Step, name, value string) string {
	if !slices.ContainsFunc(r.Job.Steps, func(writer *parser.Step) bool { return slices.Contains(seeing(r.Job, writer), step) }) {
		return value
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key, kept := step.ID+" "+name, value
	if !numberOrTime().MatchString(value) {
		kept = "#" + digest.Of(value) // It may be a token, so only a change can be told.
	}
	switch pinned, ok := r.pins.Variables[key]; {
	case !ok:
		r.pins.setVariable(key, kept)
	case numberOrTime().MatchString(pinned):
		return pinned
	case pinned != kept:
		r.history.changed = append(r.history.changed, name)
	}
	return value
}

var numberOrTime = lazy.Regexp(`^(null|[-+0-9 :.TZ]{0,40})$`)

// requireFit fails a write that does not fit those that stand.
func (r *run) requireFit(step *parser.Step) error {
	at := slices.Index(r.Job.Steps, step)
	for _, earlier := range r.Job.Steps[:at] {
		if r.history.skipped[earlier.ID] && r.Slot.passOf(earlier) == r.Slot.Pass && slices.Contains(seeing(r.Job, earlier), step) {
			return fmt.Errorf("its rows come from a read of step %s's target, which an earlier attempt has written since, so they are not what they were; %s. "+
				"To prevent this, make step %[1]s the last write", earlier.ID, r.startOver())
		}
	}
	for _, user := range r.Job.Steps[:at+1] {
		for _, name := range r.history.changed {
			if (user == step || feedsLaterSteps(user)) && slices.Contains(variablesOf(user), name) {
				return fmt.Errorf("the variable %s comes from a target that an earlier attempt has written since, and is not what it was; %s", name, r.startOver())
			}
		}
	}
	if len(r.history.committed) == 0 {
		return nil
	}
	read := false
	for _, later := range r.Job.Steps[at+1:] {
		read = read || Reads(later, step)
		if by := r.history.committed[later.ID]; by != nil && (Undoes(step, later) || read && r.Slot.passOf(later) == r.Slot.Pass) {
			return fmt.Errorf("step %s has to come after this one, and has already written in run %s; %s", later.ID, by.ID, r.startOver())
		}
	}
	return nil
}

// endEarly returns errNoRows, unless step had rows for an attempt that has made only some of the later writes.
func (r *run) endEarly(step *parser.Step) error {
	later := r.Job.Steps[slices.Index(r.Job.Steps, step)+1:]
	wrote := slices.IndexFunc(later, func(other *parser.Step) bool { return r.history.mayStand[other.ID] })
	if wrote >= 0 && slices.ContainsFunc(later[wrote+1:], func(other *parser.Step) bool { return Writes(other) && r.history.committed[other.ID] == nil }) {
		return fmt.Errorf("there are no rows now, yet an earlier attempt had some for step %s, and the writes after that one are still missing; "+
			"bring the rows back, or %s", later[wrote].ID, r.startOver())
	}
	return errNoRows
}

// startOver says how to give up the request's slot, and no more than that where possible.
func (r Request) startOver() string {
	switch window := r.Slot.Window; {
	case window.Periodic && r.Slot.Upstream == "":
		return fmt.Sprintf("remove any rows that this window appended, and start it over with etl forget --from %s --to %s",
			window.Start.Format(time.RFC3339Nano), window.End.Format(time.RFC3339Nano))
	case r.Slot.Marks == nil && r.Slot.Upstream == "":
		return "remove any rows that this run appended, and start over with etl forget"
	default:
		return "remove all rows that the job has ever appended, and start over with etl forget"
	}
}
