package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// reshapes reports whether the step does anything with its source's rows but pass them on.
func (s *stepRun) reshapes() bool { return s.SQL != "" || s.SelectExpr.Value != "" }

// queryInput applies the step's selectExpr and then its SQL to input, which it takes over.
func (s *stepRun) queryInput(ctx context.Context, vars *variables.Set, input rows.Stream) (_ rows.Stream, err error) {
	if len(input.Schema()) == 0 {
		return input, nil
	}
	s.parent.decimals.admit(input.Schema())
	if s.SelectExpr.Value != "" {
		if input, err = s.applySelectExpr(ctx, vars, input); err != nil || s.SQL == "" {
			return input, err
		}
	}
	query, err := s.expandSQL(vars, s.SQLDialect)
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	return s.queryLocal(ctx, query, sql.Input{Name: inputTable, Rows: input})
}

// queryLocal runs the step's SQL on the engine of its dialect.
func (s *stepRun) queryLocal(ctx context.Context, query variables.Expanded, inputs ...sql.Input) (rows.Stream, error) {
	result, err := s.queryIn(ctx, s.SQLDialect, query.Text, inputs...)
	if err != nil && s.SQLDialect == sql.DuckDB && s.looksLikeSpark(ctx, err, query.Text, inputs) {
		return nil, fmt.Errorf("%w\n%s", err, parser.SparkHint)
	}
	return result, query.Locate(err, 0)
}

func (s *stepRun) queryIn(ctx context.Context, dialect sql.Dialect, script string, inputs ...sql.Input) (rows.Stream, error) {
	engine, err := s.env.EngineFor(dialect)
	if err != nil {
		for _, input := range inputs {
			s.closeLogged(input.Rows.Close)
		}
		return nil, err
	}
	return engine.Query(ctx, script, inputs...)
}

// looksLikeSpark reports whether DuckDB has failed on syntax or a function that Spark has.
func (s *stepRun) looksLikeSpark(ctx context.Context, failure error, script string, inputs []sql.Input) bool {
	if _, err := syntax.Parse(script); err != nil {
		return false
	}
	message := strings.ToLower(failure.Error())
	if strings.Contains(message, "parser error") {
		return true
	}
	// Without such a sign, a misspelt "name" would do, since Spark takes it for a string.
	if signs := strings.Contains(message, "function") || strings.Contains(script, "`"); !signs || !sql.Spark.OnlyReads(script) {
		return false
	}
	empty := make([]sql.Input, len(inputs))
	for i, input := range inputs {
		empty[i] = sql.Input{Name: input.Name, Rows: rows.FromBatches(input.Rows.Schema())}
	}
	unread, err := s.queryIn(ctx, sql.Spark, script, empty...)
	return err == nil && unread.Close() == nil
}

// applySelectExpr takes over input. As in SharpETL, the columns that come from a file's name follow those selected.
func (s *stepRun) applySelectExpr(ctx context.Context, vars *variables.Set, input rows.Stream) (rows.Stream, error) {
	const table, head = "file", "select "
	list, err := vars.SQL(s.SelectExpr.Value, s.SelectExpr.Pos, sql.Spark)
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	query, kept := head+list.Text+"\n", s.fileNameColumns(input.Schema())
	if len(kept) > 0 {
		query += ", " + sql.Spark.QuoteNames(kept)
	}
	result, err := s.queryIn(ctx, sql.Spark, query+" from "+table, sql.Input{Name: table, Rows: input})
	if err != nil {
		return nil, list.Locate(fmt.Errorf("selectExpr: %w", err), len(head))
	}
	var once []int // A star has selected them too.
	for i, column := range result.Schema() {
		if i >= len(result.Schema())-len(kept) || !slices.Contains(kept, column.Name) {
			once = append(once, i)
		}
	}
	if len(once) == len(result.Schema()) {
		return result, nil
	}
	return rows.Select(result, once), nil
}

func (s *stepRun) fileNameColumns(schema rows.Schema) (names []string) {
	if strings.EqualFold(s.Source.Value("includeFileName"), "true") {
		names = append(names, "file_name")
	}
	if s.Source.Value("parseTimeFromFileNameRegex") != "" {
		names = append(names, cmp.Or(s.Source.Value("parseTimeColumnName"), "parsedTime"))
	}
	return slices.DeleteFunc(names, func(name string) bool { return schema.Index(name) < 0 })
}
