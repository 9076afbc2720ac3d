package jobs

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// Request asks for a job to be run for one slot.
type Request struct {
	Job    *parser.Job
	Series runlog.Series
	Slot   Slot
	Vars   []Var
	// Omit are the steps to leave out.
	Omit []*parser.Step
	// Args is the command line for the run log, without secrets.
	Args string
	// Replay runs flows on their dead letters.
	Replay bool
	// Followed says that the next slot of the job is about to run.
	Followed bool
	// Gate, if set, lets each step that writes wait for its turn among parallel
	// runs. Leave is told whether the step succeeded.
	Gate func(ctx context.Context, step *parser.Step) (leave func(ok bool), err error)
}

// Var is a variable from the command line.
type Var struct{ Name, Value string }

// Slot is a piece of a job's work that is to be done once: a window, the rows
// after a watermark, an upstream run, or one run of a job that has no period.
type Slot struct {
	// Key is the same for all attempts at the slot.
	Key    string
	Window datasource.Window
	// Pass is empty at first. Under a new one, committed steps run again.
	Pass string
	// Marks is set for a job that is driven by a watermark.
	Marks *Marks
	// Upstream is the ID of the run that this one consumes.
	Upstream string
	// Offsets is set for a job that is driven by offsets. Its run finds the Key, which names a batch.
	Offsets *OffsetRequest
	batch   int64
}

// How the name of a pass starts.
const (
	// RefreshPass is the only one in which appends run again.
	RefreshPass = "refresh-"
	// ReplayPass restores the order of writes. Every invocation finishes it, whatever its range.
	ReplayPass = "replay-"
	// AgainPass is any other.
	AgainPass = "again-"
)

// passOf returns the pass in which step's write happens once.
func (s Slot) passOf(step *parser.Step) string {
	if Appends(step) && !strings.HasPrefix(s.Pass, RefreshPass) {
		return ""
	}
	return s.Pass
}

// String names the slot in messages. It is empty for a plain run.
func (s Slot) String() string {
	switch {
	case s.Marks != nil:
		return "after " + s.Marks.From.Text
	case s.Offsets != nil:
		return "from " + brief(s.Offsets.start())
	case s.Upstream != "":
		return "for run " + s.Upstream
	case !s.Window.IsZero():
		return s.Window.String()
	default:
		return ""
	}
}

func (r Request) omits(step *parser.Step) bool { return slices.Contains(r.Omit, step) }

// Steps returns the steps that are not left out.
func (r Request) Steps() []*parser.Step { return slices.DeleteFunc(slices.Clone(r.Job.Steps), r.omits) }

func (r Request) variables(runID string) *variables.Set {
	vars := variables.New()
	window := r.Slot.Window
	if r.Slot.String() == "" && !r.Job.ImpliedStart.IsZero() {
		// A workflow without a period has a range that starts and ends at its default start.
		window.Start = cmp.Or(r.Job.DefaultStart, r.Job.ImpliedStart)
		window.End = window.Start
	}
	vars.DefineRun(variables.Run{Job: r.Job.Name, ID: runID, Window: window})
	if r.Job.StampVariable != "" && !window.IsZero() {
		vars.Define(r.Job.StampVariable, window.Start.Format("20060102150405"), variables.Supplied)
	}
	defineRange := func(start, end string) {
		vars.Define("DATA_RANGE_START", start, variables.Supplied)
		vars.Define("DATA_RANGE_END", end, variables.Supplied)
	}
	if marks := r.Slot.Marks; marks != nil {
		defineRange(marks.rangeText())
		vars.Define("JOB_NAME", r.Job.Name+"-"+marks.From.padded(marks.Axis), variables.Supplied)
	} else if r.Slot.Upstream != "" {
		defineRange(r.Slot.Upstream, "")
	} else if r.Slot.Offsets != nil {
		defineRange(r.Slot.Offsets.start().String(), "latest")
	}
	for _, v := range r.Vars {
		vars.Define(v.Name, v.Value, variables.Supplied)
	}
	return vars
}
