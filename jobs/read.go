package jobs

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/sql"
)

// inputTable is the name by which a step's SQL reads a source that runs no SQL itself.
const inputTable = "input"

// read returns the step's result. Declared are the columns of its target.
func (s *stepRun) read(ctx context.Context, declared rows.Schema) (in rows.Stream, err error) {
	derived := make([]Var, len(s.DerivedColumns))
	for i, column := range s.DerivedColumns {
		derived[i].Name = column.Name
		if derived[i].Value, err = s.parent.vars.Text(column.Value, column.Pos); err != nil {
			return nil, err
		}
	}
	if s.LoopOver != "" {
		in, err = s.readLoop(ctx, declared)
	} else {
		in, err = s.readOnce(ctx, s.parent.vars, declared)
	}
	if errors.Is(err, datasource.ErrNoColumns) {
		return s.withoutColumns(declared)
	}
	if err != nil || len(derived) == 0 || len(in.Schema()) == 0 {
		return in, err
	}
	return withConstants(in, derived), nil
}

// readOnce opens the source and has the step's SQL run by whoever runs it.
func (s *stepRun) readOnce(ctx context.Context, vars *variables.Set, declared rows.Schema) (rows.Stream, error) {
	source, err := newSource(s.Step, vars)
	if err != nil {
		return nil, err
	}
	env, dialect := *s.env, s.SQLDialect
	env.Variable, ctx = vars.Lookup, sql.WithSecrets(ctx, vars.Tokens)
	if finder, ok := source.(datasource.DialectFinder); ok {
		if dialect, err = finder.FindDialect(&env); err != nil {
			return nil, err
		}
	}
	query, err := s.expandSQL(vars, dialect)
	switch connector := s.Source.Connector; {
	case err != nil:
		return nil, err
	case connector.Dialect != 0 || connector.TakesSQL || !s.reshapes():
		in, err := source.Open(ctx, &env, s.straightRead(query.Text, declared))
		return in, query.Locate(err, 0)
	case connector == local.Temp || connector.InCatalog:
		return s.queryLocal(ctx, query)
	}
	input, err := source.Open(ctx, &env, datasource.Read{})
	if err != nil {
		return nil, err
	}
	return s.queryInput(ctx, vars, input)
}

// straightRead is the request for rows that go to the target as the source gives them.
func (s *stepRun) straightRead(query string, declared rows.Schema) datasource.Read {
	target := s.Target.Connector.Dialect
	return datasource.Read{SQL: query, Declared: declared, NoStructs: target != 0 && target != sql.DuckDB}
}

// withConstants adds text columns that have one value in every row. One that
// has the name of a column of in takes its place.
func withConstants(in rows.Stream, constants []Var) rows.Stream {
	schema := slices.Clone(in.Schema())
	positions := make([]int, len(constants))
	for i, constant := range constants {
		if positions[i] = schema.Index(constant.Name); positions[i] < 0 {
			positions[i] = len(schema)
			schema = append(schema, rows.Column{})
		}
		schema[positions[i]] = rows.Column{Name: constant.Name}
	}
	layout, builder := schema.Arrow(), rows.NewBuilder(rows.Of(rows.Text))
	return rows.Transform(in, schema, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		columns := make([]arrow.Array, len(schema))
		copy(columns, batch.Columns())
		for i, constant := range constants {
			for range batch.NumRows() {
				builder.Text(constant.Value)
			}
			columns[positions[i]] = builder.Finish()
		}
		return array.NewRecordBatch(layout, columns, batch.NumRows()), nil
	})
}
