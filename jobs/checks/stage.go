package checks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
)

// judge finds the rows that break one check. The pieces that it is given start with the check's columns.
type judge interface {
	// see adds the bad rows of b to the stage's. It reports whether that was all
	// of them; once it was not, it never is again.
	see(ctx context.Context, b block) (settled bool, err error)
	// settle adds the rest, after the last row. Open returns the rows that were left unsettled.
	settle(ctx context.Context, open func() rows.Stream) error
	close()
}

// stage runs one check on each row.
type stage struct {
	*Outcome
	env   *datasource.Env
	judge judge
	// bad are the rows that break this check, and rejected those that any check has rejected.
	bad      rowSet
	rejected *rowSet

	// The stage looks at these columns alone: first the check's own, then those that identify a row.
	columns []int
	narrow  rows.Schema
	layout  *arrow.Schema
	// ids, and shown in a sample, are positions in narrow.
	ids, shown []int

	// unsettled has the rows from the number unsettledFrom on: whole if they have to wait for the verdict, else narrow.
	unsettled     spool
	unsettledFrom int64
}

// contextColumns is how many of a row's first columns a sample shows, where no idColumn says which.
const contextColumns = 3

func newStage(ctx context.Context, env *datasource.Env, schema rows.Schema, outcome *Outcome, rejected *rowSet) (s *stage, err error) {
	s = &stage{Outcome: outcome, env: env, rejected: rejected}
	if s.Kind == parser.Condition {
		s.columns = columnsOf(s.Check, schema)
		s.Columns = schema.Select(s.columns).Names()
	} else if s.columns, err = find(schema, s.Columns); err != nil {
		return nil, err
	}
	own := schema.Select(s.columns)
	if err := s.addContext(schema); err != nil {
		return nil, err
	}
	s.narrow = schema.Select(s.columns)
	s.layout, s.unsettled = s.narrow.Arrow(), spool{env: env, schema: s.narrow}
	if s.OnFail == parser.Reject {
		s.unsettled.schema = schema
	}

	switch s.Kind {
	case parser.NotNull:
		s.judge = notNull{&s.bad}
	case parser.Unique:
		s.judge, err = newUnique(env, own, &s.bad, rejected)
	default:
		s.judge, err = newCondition(ctx, env, s.Check, schema, own, &s.bad)
	}
	return s, err
}

func find(schema rows.Schema, names []string) ([]int, error) {
	columns := make([]int, len(names))
	for i, name := range names {
		if columns[i] = schema.Index(name); columns[i] < 0 {
			known := schema.Names()
			return nil, fmt.Errorf("the rows have no column %q%s", name, cmp.Or(suggest.Hint(name, known), "; they have "+strings.Join(known, ", ")))
		}
	}
	return columns, nil
}

// addContext adds the columns by which people recognise a row.
func (s *stage) addContext(schema rows.Schema) error {
	include := func(column int) int {
		if !slices.Contains(s.columns, column) {
			s.columns = append(s.columns, column)
		}
		return slices.Index(s.columns, column)
	}
	ids, err := find(schema, s.IDColumns)
	if err != nil {
		return fmt.Errorf("idColumn: %w", err)
	}
	for _, column := range ids {
		s.ids = append(s.ids, include(column))
	}
	for column := 0; len(ids) == 0 && column < min(contextColumns, len(schema)); column++ {
		include(column)
	}
	s.samples = [][]string{{"row"}}
	for _, column := range slices.Sorted(slices.Values(s.columns)) {
		s.shown = append(s.shown, include(column))
		s.samples[0] = append(s.samples[0], schema[column].Name)
	}
	return nil
}

func (s *stage) narrowed(whole block) block {
	b := make(block, len(whole))
	for i, p := range whole {
		b[i] = p.only(s.layout, s.columns)
	}
	return b
}

// take judges a block, and reports whether it may go on to the next stage now.
func (s *stage) take(ctx context.Context, whole block) (goesOn bool, err error) {
	kept := s.narrowed(whole)
	settled, err := s.judge.see(ctx, kept)
	if err != nil {
		return false, s.explain(err)
	} else if settled {
		s.tally(kept)
		return true, nil
	}
	if s.unsettled.isEmpty() {
		s.unsettledFrom = whole[0].first
	}
	if s.OnFail == parser.Reject {
		kept = whole
	}
	for _, p := range kept {
		if err := s.unsettled.add(p.RecordBatch); err != nil {
			return false, err
		}
	}
	return s.OnFail != parser.Reject, nil
}

// finish settles the rest, and hands the rows that had to wait to next.
func (s *stage) finish(ctx context.Context, next func(block) error) error {
	defer s.close()
	if s.unsettled.isEmpty() {
		return nil
	}
	if err := s.unsettled.seal(); err != nil {
		return err
	}
	err := s.judge.settle(ctx, func() rows.Stream {
		if s.OnFail == parser.Reject {
			return rows.Select(s.unsettled.open(ctx), s.columns)
		}
		return s.unsettled.open(ctx)
	})
	if err != nil || s.OnFail != parser.Reject && s.bad == nil {
		return s.explain(err)
	}
	again := s.unsettled.open(ctx)
	defer again.Close()
	return eachBlock(again, s.unsettledFrom, func(b block) error {
		if s.OnFail != parser.Reject {
			s.tally(b)
			return nil
		}
		s.tally(s.narrowed(b))
		return next(b)
	})
}

func (s *stage) close() {
	s.judge.close()
	s.unsettled.file.discard()
}

// tally counts the bad rows of a settled block.
func (s *stage) tally(b block) {
	for _, p := range b {
		for row := range s.bad.within(p) {
			switch number := p.first + int64(row); {
			case s.OnFail == parser.Reject:
				s.rejected.add(number)
			case s.OnFail == parser.Fail && s.rejected.has(number):
				continue // It will not reach the target.
			}
			if s.Count++; s.Count <= maxSamples || s.wantsIDs() {
				s.note(p, row)
			}
		}
	}
}

func (s *stage) wantsIDs() bool { return len(s.IDs) < cmp.Or(s.MaxIDs, maxIDs) }

// note keeps the ID of a bad row, and a sample of the first few.
func (s *stage) note(p piece, row int) {
	cells := func(columns []int) (texts []string) {
		for _, column := range columns {
			texts = append(texts, cell(s.narrow[column].Type, p.Column(column), row, s.env.Zone))
		}
		return texts
	}
	number := strconv.FormatInt(p.first+int64(row)+1, 10)
	switch {
	case !s.wantsIDs():
	case s.ids == nil:
		s.IDs = append(s.IDs, number)
	default:
		s.IDs = append(s.IDs, strings.Join(cells(s.ids), "__"))
	}
	if s.Count <= maxSamples {
		s.samples = append(s.samples, append([]string{number}, cells(s.shown)...))
	}
}

// notNull judges one column.
type notNull struct{ bad *rowSet }

func (n notNull) see(_ context.Context, b block) (bool, error) {
	for _, p := range b {
		values := p.Column(0)
		for row, left := 0, values.NullN(); left > 0; row++ {
			if values.IsNull(row) {
				n.bad.add(p.first + int64(row))
				left--
			}
		}
	}
	return true, nil
}

func (notNull) settle(context.Context, func() rows.Stream) error { return nil }
func (notNull) close()                                           {}
