package jobs

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// upperBound is the variable by which a job says how far its run reads.
const upperBound = "upperBound"

// Marks is the range of a run that is driven by a watermark: the rows after From, up to and including To.
type Marks struct {
	Axis runlog.Axis
	From Mark
	// To is nil where the job finds it.
	To *Mark
}

// Mark is a value of a watermark.
type Mark struct {
	Position int64
	Text     string
}

// AxisOf tells from a job's first watermark what kind it has.
func AxisOf(start string) runlog.Axis {
	if strings.ContainsAny(strings.TrimPrefix(start, "-"), "-:") {
		return runlog.StampAxis
	}
	return runlog.IDAxis
}

// ParseMark reads a watermark.
func ParseMark(axis runlog.Axis, text string, zone *time.Location) (Mark, error) {
	if axis == runlog.StampAxis {
		at, err := parser.ParseTime(text, zone)
		if err == nil && at.Nanosecond()%1000 != 0 {
			err = fmt.Errorf("%s is finer than a microsecond", text)
		}
		return Mark{Position: at.UnixMicro(), Text: text}, err
	}
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return Mark{}, fmt.Errorf("%.40q is not a whole number of 64 bits; for a watermark that is a timestamp, write defaultStart as one, such as 2024-03-01", text)
	}
	return MarkAt(axis, id, zone), nil
}

// MarkAt returns the watermark at a position of its ledger.
func MarkAt(axis runlog.Axis, position int64, zone *time.Location) Mark {
	if axis == runlog.IDAxis {
		return Mark{Position: position, Text: strconv.FormatInt(position, 10)}
	}
	at, layout := time.UnixMicro(position).In(zone), "2006-01-02 15:04:05.999999"
	if parser.IsRepeated(at) {
		layout += "-07:00"
	}
	return Mark{Position: position, Text: at.Format(layout)}
}

// padded writes an ID with twelve digits, as SharpETL does.
func (m Mark) padded(axis runlog.Axis) string {
	if axis == runlog.IDAxis {
		return fmt.Sprintf("%012d", m.Position)
	}
	return m.Text
}

func (m *Marks) rangeText() (start, end string) {
	var to Mark
	if m.To != nil {
		to = *m.To
	}
	return m.From.padded(m.Axis), to.padded(m.Axis)
}

// errNothingNew ends a run early and well, with the watermark where it was.
var errNothingNew = errors.New("nothing new")

// settleBound fixes how far the run reads, once a step has said so, and keeps it so after later steps.
func (r *run) settleBound() error {
	marks := r.Slot.Marks
	found, defined := r.vars.Lookup(upperBound)
	if marks == nil || !defined {
		return nil
	}
	switch {
	case r.pins.UpperBound != "":
		found = r.pins.UpperBound
	case marks.To != nil:
		found = marks.To.Text
	case found == "null":
		return errNothingNew
	}
	bound, err := ParseMark(marks.Axis, found, r.Job.Zone)
	switch {
	case err != nil:
		return fmt.Errorf("the variable %s: %w", upperBound, err)
	case bound.Position < marks.From.Position:
		r.log.Warn("upperBound is below the watermark, which stays; if the source has started over, run etl forget", "upperBound", bound.Text)
		return errNothingNew
	case bound.Position == marks.From.Position:
		return errNothingNew
	}
	r.bound, r.pins.UpperBound, r.record.To = &bound, bound.Text, bound.padded(marks.Axis)
	r.vars.Define(upperBound, bound.Text, variables.Supplied)
	return nil
}

// requireBound fails if the run does not know yet how far it reads.
func (r *run) requireBound() error {
	if r.Slot.Marks != nil && r.bound == nil {
		return fmt.Errorf("logDrivenType=auto_inc_id needs the variable %s before the first write; select max(id) as %[1]s in a step with target=variables (in Postgres, \"%[1]s\" in quotes)", upperBound)
	}
	return nil
}
