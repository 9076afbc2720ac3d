package checks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
)

// Keep stores the rejected rows, which open returns; it is nil if there are none. Keep
// is called once the checks are met, before the target learns that its rows have ended.
type Keep func(open func() rows.Stream) error

// Gate is the stream of the rows that pass a step's checks, in their order. It
// judges on a goroutine of its own, so that the target need not wait.
type Gate struct {
	rows.Stream
	ctx  context.Context
	env  *datasource.Env
	plan Plan
	keep Keep

	report   Report
	stages   []*stage
	rejected rowSet
	rejects  *rejects
	// ended is what Next returns from now on.
	ended error
}

// Open fails for a check that does not fit the columns of in, and reads no row.
// The caller closes in, after the gate.
func Open(ctx context.Context, env *datasource.Env, plan Plan, in rows.Stream, keep Keep) (*Gate, error) {
	g := &Gate{ctx: ctx, env: env, plan: plan, keep: keep, rejects: newRejects(env, in.Schema())}
	for _, check := range plan.Checks {
		outcome := &Outcome{Check: check}
		g.report.Outcomes = append(g.report.Outcomes, outcome)
		if check.Kind.CountsRows() || len(in.Schema()) == 0 {
			continue
		}
		s, err := newStage(ctx, env, in.Schema(), outcome, &g.rejected)
		if err != nil {
			return nil, errors.Join(check.explain(err), g.release())
		}
		g.stages = append(g.stages, s)
	}
	slices.SortStableFunc(g.stages, func(a, b *stage) int { return a.turn() - b.turn() })
	for _, s := range g.stages {
		if c, ok := s.judge.(*condition); ok && g.stages[0].Reduces {
			c.unseen = &g.stages[0].bad
		}
	}
	g.Stream = rows.Generate(ctx, in.Schema(), func(ctx context.Context, emit rows.Emit) error { return g.run(ctx, in, emit) }, g.release)
	return g, nil
}

// turn puts first the checks whose rejects the others leave out.
func (c Check) turn() int {
	switch {
	case c.Reduces:
		return -1
	case c.OnFail != parser.Reject:
		return 2
	case c.Kind == parser.Unique:
		return 1
	default:
		return 0
	}
}

func (g *Gate) release() error {
	for _, s := range g.stages {
		s.close()
	}
	g.rejects.file.discard()
	return nil
}

// Report may be called once the gate is closed.
func (g *Gate) Report() Report { return g.report }

func (g *Gate) run(ctx context.Context, in rows.Stream, emit rows.Emit) error {
	err := eachBlock(in, 0, func(b block) error {
		g.report.Read = b[len(b)-1].end()
		return g.pass(ctx, g.stages, b, emit)
	})
	for i := 0; err == nil && i < len(g.stages); i++ {
		err = g.stages[i].finish(ctx, func(b block) error { return g.pass(ctx, g.stages[i+1:], b, emit) })
	}
	if err != nil {
		return err
	}
	g.report.Complete = true
	for _, o := range g.report.Outcomes {
		if left := g.report.Read - g.report.Rejected; o.Kind == parser.MinRows {
			o.Count = max(0, o.Bound-left)
		} else if o.Kind == parser.MaxRows {
			o.Count = max(0, left-o.Bound)
		}
	}
	return nil
}

// pass takes a block through stages, and then to the target and the rejects.
func (g *Gate) pass(ctx context.Context, stages []*stage, b block, emit rows.Emit) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	for _, s := range stages {
		if goesOn, err := s.take(ctx, b); err != nil || !goesOn {
			return err
		}
	}
	for _, p := range b {
		bad := slices.Collect(g.rejected.within(p))
		if g.report.Rejected += int64(len(bad)); g.isDoomed() {
			continue // The rest is only counted, which also keeps a constraint of the target from speaking first.
		}
		if err := g.rejects.add(p, bad, g.stages); err != nil {
			return err
		}
		if err := emitWithout(g.Schema(), p, bad, emit); err != nil {
			return err
		}
	}
	return nil
}

// isDoomed reports whether the step fails whatever the remaining rows are.
func (g *Gate) isDoomed() bool {
	limit := g.plan.MaxRejects
	return limit != nil && limit.Percent == nil && g.report.Rejected > limit.Rows ||
		slices.ContainsFunc(g.stages, func(s *stage) bool { return s.OnFail == parser.Fail && s.Count > 0 })
}

// shortestSlice is the mean length of the runs between bad rows below which a copy is cheaper than slices.
const shortestSlice = 256

func emitWithout(schema rows.Schema, p piece, bad []int, emit rows.Emit) error {
	if bad == nil {
		return emit(p.RecordBatch)
	}
	copies := len(bad)*shortestSlice > int(p.NumRows())
	var good []int32
	from := 0
	for _, to := range append(bad, int(p.NumRows())) {
		if copies {
			for row := from; row < to; row++ {
				good = append(good, int32(row))
			}
		} else if err := emit(p.NewSlice(int64(from), int64(to))); err != nil {
			return err
		}
		from = to + 1
	}
	return emit(rows.Take(schema, p, good))
}

// Next implements rows.Stream. The verdict takes the place of the end.
func (g *Gate) Next() (arrow.RecordBatch, error) {
	if g.ended != nil {
		return nil, g.ended
	}
	batch, err := g.Stream.Next()
	if rows.Ended(err) {
		if verdict := g.conclude(); verdict != nil {
			err = verdict
		}
	}
	g.ended = err
	return batch, err
}

// Failure is the error of checks that are not met.
type Failure struct{ findings []string }

func (f *Failure) Error() string { return strings.Join(f.findings, "\n") }

func (g *Gate) conclude() error {
	var findings []string
	excess := g.excess()
	if excess != "" {
		findings = append(findings, excess)
	}
	for _, o := range g.report.Outcomes {
		switch {
		case o.Count == 0:
		case o.OnFail == parser.Warn && o.Kind.CountsRows():
			g.env.Log.Warn("check not met", "check", o.String(), "rowsToWrite", g.report.Read-g.report.Rejected)
		case o.OnFail == parser.Warn:
			g.env.Log.Warn("check not met", "check", o.String(), "rows", o.Count, "first", strings.Join(o.IDs[:min(len(o.IDs), maxSamples)], ","))
		case o.OnFail == parser.Fail || excess != "":
			findings = append(findings, g.report.describe(o))
		}
	}
	switch {
	case findings != nil:
		return &Failure{findings}
	case g.plan.RejectFile == "" || len(g.Schema()) == 0: // With no result, the target stays as it is too.
		return nil
	case g.rejects.isEmpty():
		return g.keep(nil)
	}
	if err := g.rejects.seal(); err != nil {
		return err
	}
	return g.keep(func() rows.Stream { return g.rejects.open(g.ctx) })
}

// excess says how the step has rejected too many rows, if it has.
func (g *Gate) excess() string {
	read, rejected := g.report.Read, g.report.Rejected
	switch limit := g.plan.MaxRejects; {
	case limit == nil && rejected > 0 && rejected == read:
		return fmt.Sprintf("every row is rejected (%d); to let that pass, set maxRejects", read)
	case limit != nil && !limit.Allows(rejected, read):
		return fmt.Sprintf("%d of %d rows (%.3g%%) are rejected, which is more than maxRejects allows", rejected, read, 100*float64(rejected)/float64(read))
	default:
		return ""
	}
}
