package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/checks"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// writeChecked reads the step's rows, and writes those that pass its checks.
func (s *stepRun) writeChecked(ctx context.Context, sink datasource.Sink) (int64, error) {
	plan, err := checks.NewPlan(s.Checks, s.parent.vars)
	if err != nil {
		return 0, err
	}
	if err := s.refuseTargetAsRejects(plan.RejectFile); err != nil {
		return 0, err
	}
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	in, err := s.read(reading, sink.Declared())
	if err == nil && s.Checks.Order.Value != "" && len(in.Schema()) > 0 {
		in, err = s.sorted(reading, in)
	}
	if err != nil {
		return 0, err
	}
	defer s.closeLogged(in.Close)
	gate, err := checks.Open(reading, s.env, plan, in, func(open func() rows.Stream) error {
		if err := s.keepRejects(ctx, plan.RejectFile, open); err != nil {
			return fmt.Errorf("rejectFile: %w", err)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}

	count, err := s.write(ctx, gate, sink)
	if err == nil {
		_, err = rows.Drain(gate) // target=variables reads one row.
	}
	if err != nil {
		stopReading() // Else the gate would wait for a source that has stalled.
	}
	s.closeLogged(gate.Close)
	s.recordChecks(gate.Report())
	if failure, ok := errors.AsType[*checks.Failure](err); ok {
		err = failure // The target, which only relays it, is not at fault.
	}
	return count, err
}

// sorted takes over in.
func (s *stepRun) sorted(ctx context.Context, in rows.Stream) (rows.Stream, error) {
	const query = "select * from " + inputTable + " order by "
	s.parent.decimals.admit(in.Schema())
	order, err := s.parent.vars.SQL(s.Checks.Order.Value, s.Checks.Order.Pos, sql.Spark)
	engine, engineErr := s.env.Spark()
	if err := errors.Join(err, engineErr); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	if in, err = engine.Query(ctx, query+order.Text, sql.Input{Name: inputTable, Rows: in}); err != nil {
		return nil, order.Locate(err, len(query))
	}
	return in, nil
}

func (s *stepRun) recordChecks(report checks.Report) {
	s.record.Read, s.record.Rejected = report.Read, report.Rejected
	for _, o := range report.Outcomes {
		record := runlog.Check{
			Kind: string(o.Kind), Name: o.Name, Rule: o.Rule, Columns: strings.Join(o.Columns, ","), OnFail: string(o.OnFail),
			Status: runlog.Success, Count: o.Count, IDs: s.parent.vars.Scrub(strings.Join(o.IDs, ",")),
		}
		if o.Count > 0 {
			record.Status = runlog.Failure
		} else if !report.Complete {
			record.Status = runlog.Skipped
		}
		s.record.Checks = append(s.record.Checks, record)
	}
}

// refuseTargetAsRejects keeps the write from replacing the rejected rows.
func (s *stepRun) refuseTargetAsRejects(name string) error {
	settings, err := expandKeys(s.Target, s.parent.vars)
	for _, setting := range settings {
		if name != "" && setting.Key.Path && s.env.Resolve(keys.Path(setting.Value)) == s.env.Resolve(keys.Path(name)) {
			return parser.Diagnostic{Pos: s.Checks.RejectFile.Pos, Message: "rejectFile is the file that the step writes; give it a name of its own"}
		}
	}
	return err
}

// keepRejects makes the reject file match what the step is about to commit. Open is nil if it rejects no row.
func (s *stepRun) keepRejects(ctx context.Context, name string, open func() rows.Stream) error {
	file, err := checks.OpenFile(s.env, name, open != nil)
	if file == nil {
		return err
	}
	defer s.closeLogged(file.Close)
	if err := s.removeAbandoned(ctx, file); err != nil {
		return err
	}

	owner := s.rejectOwner(s.parent.Slot.Key)
	some, all, err := s.laterWritesStand(ctx)
	if err != nil || all {
		return err
	}
	if some {
		// The file belongs with rows that are committed, so it stays. The writes to come may need another.
		if same, err := file.Holds(ctx, owner, open); err != nil {
			return err
		} else if same {
			open = nil
		}
		owner += "-retry"
	}
	if open == nil {
		return file.Remove(owner)
	}
	return file.Publish(ctx, owner, open)
}

// rejectOwner names the step in a slot, in a way that suits a file's name.
func (s *stepRun) rejectOwner(slot string) string {
	owner := digest.Of(s.parent.Series.ID(), slot, s.ID)[:shortDigest]
	if window := s.parent.Slot.Window; window.Periodic && strings.HasPrefix(slot, WindowSlot) {
		return window.Start.UTC().Format("20060102T150405Z-") + owner
	}
	return owner
}

// laterWritesStand looks at the writes that take the rows of a step into a temp
// table, which a retry runs again although they may be committed and skipped.
func (s *stepRun) laterWritesStand(ctx context.Context) (some, all bool, err error) {
	r := s.parent
	if Writes(s.Step) {
		return false, false, nil
	}
	var stand []string
	if r.Slot.Pass == "" {
		if stand, _, err = s.writesIn(ctx, r.Slot.Key); err != nil {
			return false, false, err
		}
	}
	pending := false
	for _, step := range s.writesFromHere() {
		stands := r.history.committed[step.ID] != nil || slices.Contains(stand, step.ID)
		some, pending = some || stands, pending || !stands
	}
	return some, some && !pending, nil
}

func (s *stepRun) writesFromHere() []*parser.Step {
	steps := s.parent.Job.Steps
	return slices.DeleteFunc(slices.Clone(steps[slices.Index(steps, s.Step):]), func(step *parser.Step) bool { return !Writes(step) })
}

// writesIn returns the IDs of this and the later steps that have committed a
// write in a slot, and whether a process died in one that leaves no receipt.
func (s *stepRun) writesIn(ctx context.Context, slot string) (ids []string, inDoubt bool, err error) {
	r := s.parent
	attempts, err := r.RunLog.Attempts(ctx, r.Series, slot)
	if err != nil {
		return nil, false, err
	}
	for _, attempt := range attempts {
		for _, past := range attempt.Steps {
			committed := past.Status == runlog.Success
			switch {
			case past.Mode == "" || past.Position < s.record.Position || past.StartedAt.IsZero():
				continue
			case !committed && past.Place != "":
				err = r.withKeeper(ctx, r.Job, runlog.Place{Type: past.Target, Keys: past.Place}, func(keeper datasource.ReceiptKeeper) error {
					found, err := keeper.Receipts(ctx, datasource.Receipt{Series: r.Series.ID(), Slot: slot})
					committed = slices.ContainsFunc(found, func(receipt datasource.Receipt) bool { return receipt.Step == past.ID })
					return err
				})
			case !committed:
				inDoubt = inDoubt || attempt.Died()
			}
			if err != nil {
				return nil, false, err
			} else if committed {
				ids = append(ids, past.ID)
			}
		}
	}
	return ids, inDoubt, nil
}

// abandonedLimit is how many runs back removeAbandoned looks.
const abandonedLimit = 100

// removeAbandoned is for jobs without a period, where a failed run is followed
// by a new one. Its reject file goes if the rows that belong with it never arrived.
func (s *stepRun) removeAbandoned(ctx context.Context, file *checks.File) error {
	r := s.parent
	if r.Slot.Window.Periodic || r.Slot.Marks != nil || r.Slot.Offsets != nil || r.Slot.Upstream != "" {
		return nil
	}
	earlier, err := r.RunLog.Runs(ctx, r.Job.Name, abandonedLimit)
	if err != nil {
		return err
	}
	for _, run := range earlier {
		owner := s.rejectOwner(run.Slot)
		switch {
		case run.Series != r.Series || run.Slot == r.Slot.Key:
		case run.Finished:
			return nil
		case run.Status == runlog.Failure && file.PathOf(owner) != "":
			ids, inDoubt, err := s.writesIn(ctx, run.Slot)
			if err == nil && ids == nil && !inDoubt {
				err = file.Remove(owner)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// rejectingRules returns the checks that change what step writes.
func rejectingRules(step *parser.Step) (rules []parser.Setting) {
	for _, check := range step.Checks.Rules {
		if check.OnFail == parser.Reject {
			rules = append(rules, parser.Setting{Name: string(check.Kind), Value: check.Rule.Value})
		}
	}
	return rules
}

// checkVariablesOf returns the variables that the checks of step use.
func checkVariablesOf(step *parser.Step) []string {
	names := variables.Names(step.Checks.RejectFile.Value + step.Checks.MaxRejects.Value)
	for _, check := range step.Checks.Rules {
		names = append(names, variables.Names(check.Rule.Value+check.Name.Value+check.IDColumns.Value)...)
	}
	return names
}

// describeChecks returns a line for each rule of step.
func describeChecks(step *parser.Step, vars *variables.Set) (lines []string, err error) {
	for _, check := range step.Checks.Rules {
		settings := []parser.Setting{check.Rule, check.Name, {Name: "onFail", Value: string(check.OnFail)}}
		if check.OnFail == parser.Reject {
			settings = append(settings, step.Checks.RejectFile, step.Checks.MaxRejects)
		}
		var words []string
		for _, setting := range settings {
			value, err := vars.Text(setting.Value, setting.Pos)
			if err != nil {
				return nil, err
			} else if value != "" {
				words = append(words, setting.Name+"="+vars.Scrub(value))
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	return lines, nil
}
