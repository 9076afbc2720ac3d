package jobs

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/variables"
)

// maxLoopRows is far above any list of shops, tables or days, and stops a loop over a fact table at once.
const maxLoopRows = 1_000_000

// maxLoopBytes bounds the memory of those rows, in which a cell takes cellBytes besides its text.
const maxLoopBytes, cellBytes = 512 << 20, 24

func tempKey(table string) string { return strings.ToLower(local.TempName(table)) }

// loop is the rows of a loopOver table.
type loop struct {
	schema rows.Schema
	items  [][]rows.TextCell
}

func (s *stepRun) loadLoop(ctx context.Context) (_ *loop, err error) {
	table, err := local.ReadTemp(ctx, s.env, s.LoopOver)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, table.Close()) }()
	l := &loop{schema: table.Schema()}
	size := 0
	for row, err := range rows.TextRows(table, s.env.Zone) {
		if err != nil {
			return nil, err
		}
		if l.items = append(l.items, row); len(l.items) > maxLoopRows {
			return nil, fmt.Errorf("it has more than %d rows", maxLoopRows)
		}
		for _, cell := range row {
			size += cellBytes + len(cell.Text)
		}
		if size > maxLoopBytes {
			return nil, fmt.Errorf("its rows take more than the limit of %d MiB; keep only the columns that the loop uses", maxLoopBytes>>20)
		}
	}
	return l, nil
}

func (s *stepRun) loopVariables(l *loop, item []rows.TextCell) *variables.Set {
	vars, origin := s.parent.vars.Clone(), originOf(s.parent.fetched[tempKey(s.LoopOver)])
	local.DefineRow(l.schema, item, s.env.JavaValues, func(name, value string) { vars.Define(name, value, origin) })
	return vars
}

// readLoop repeats the read for each row of the loop's table.
func (s *stepRun) readLoop(ctx context.Context, declared rows.Schema) (rows.Stream, error) {
	l, err := s.loadLoop(ctx)
	if err != nil {
		return nil, fmt.Errorf("loopOver=%s: %w", s.LoopOver, err)
	}
	if len(l.items) == 0 {
		return s.emptyLoop(ctx, l, declared)
	}
	if s.unites() {
		return s.readUnited(ctx, l, declared)
	}
	return s.joinPasses(ctx, l, func(ctx context.Context, i int) (rows.Stream, error) {
		return s.readOnce(ctx, s.loopVariables(l, l.items[i]), declared)
	})
}

// blame names the row of the loop that err is from.
func (s *stepRun) blame(l *loop, i int, err error) error {
	return fmt.Errorf("for row %d of %s: %w", i+1, s.LoopOver, scrub(s.loopVariables(l, l.items[i]), err))
}

// joinPasses reads one pass after the other, and joins the results by position.
func (s *stepRun) joinPasses(ctx context.Context, l *loop, read func(context.Context, int) (rows.Stream, error)) (_ rows.Stream, err error) {
	// The first read that has a result gives the columns.
	first, at := rows.FromBatches(nil), -1
	for len(first.Schema()) == 0 && at+1 < len(l.items) {
		s.closeLogged(first.Close)
		at++
		if first, err = read(ctx, at); err != nil {
			return nil, s.blame(l, at, err)
		}
	}
	schema := first.Schema()
	return rows.Generate(ctx, schema, func(ctx context.Context, emit rows.Emit) error {
		for i, part := at, first; i < len(l.items); i++ {
			var err error
			if i > at {
				part, err = read(ctx, i)
			}
			if err == nil {
				err = errors.Join(s.emitAs(schema, part, emit), part.Close())
			}
			if err != nil {
				return s.blame(l, i, err)
			}
		}
		return nil
	}, first.Close), nil
}

// emitAs passes on the rows of part as rows of schema.
func (s *stepRun) emitAs(schema rows.Schema, part rows.Stream, emit rows.Emit) error {
	if len(part.Schema()) == 0 {
		return nil
	}
	if len(part.Schema()) != len(schema) {
		return fmt.Errorf("this result has %d columns, and the first had %d", len(part.Schema()), len(schema))
	}
	types := make([]rows.Type, len(schema))
	var retyped []int // text that would be read as something else, which would turn 007 into 7
	for i, column := range schema {
		types[i] = column.Type
		if part.Schema()[i].Type.Kind == rows.Text && column.Type.Kind != rows.Text {
			retyped = append(retyped, i)
		}
	}
	converted, err := rows.Convert(part, types, s.env.Zone)
	if err != nil {
		return err
	}
	layout := schema.Arrow()
	for batch, err := range rows.Batches(converted) {
		if err != nil {
			return err
		}
		for _, i := range retyped {
			if batch.Column(i).NullN() < batch.Column(i).Len() {
				return fmt.Errorf("column %q is text in this result and %s in the first; give it one type", schema[i].Name, schema[i].Type)
			}
		}
		if err := emit(array.NewRecordBatch(layout, batch.Columns(), batch.NumRows())); err != nil {
			return err
		}
	}
	return nil
}

// emptyLoop returns no rows. It learns their columns, which an overwrite or a
// later step needs, by opening the query for a made-up item and reading nothing.
func (s *stepRun) emptyLoop(ctx context.Context, l *loop, declared rows.Schema) (rows.Stream, error) {
	item := make([]rows.TextCell, len(l.schema))
	for i, column := range l.schema {
		item[i].Text = placeholder(column.Type.Kind)
	}
	if s.unites() && s.Source.Value("columns") != "" {
		if listed, err := s.readListed(ctx, s.loopVariables(l, item)); err == nil {
			return rows.FromBatches(listed.Schema()), listed.Close()
		}
	}
	if !isFetched(s.Step) && !s.Source.Connector.HasEffect && s.SQLDialect.IsQuery(s.SQL) {
		if probe, err := s.readOnce(ctx, s.loopVariables(l, item), declared); err == nil {
			return rows.FromBatches(probe.Schema()), probe.Close()
		}
	}
	if s.Mode == datasource.Overwrite || s.Mode == datasource.Replace {
		if declared == nil && !s.SkipFollowingWhenEmpty {
			return nil, fmt.Errorf("%s is empty, so the columns to write are unknown; set skipFollowStepWhenEmpty=true to leave the target as it is", s.LoopOver)
		}
		return rows.FromBatches(declared), nil
	}
	return rows.FromBatches(nil), nil
}

func placeholder(kind rows.Kind) string {
	switch kind {
	case rows.Date, rows.Timestamp, rows.TimestampNS, rows.TimestampTZ:
		return "2000-01-01"
	case rows.UUID:
		return "00000000-0000-0000-0000-000000000000"
	case rows.Bool:
		return "false"
	default:
		return "1"
	}
}
