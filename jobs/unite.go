package jobs

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// unites reports whether the step's source finds its columns in what it reads.
func (s *stepRun) unites() bool {
	_, ok := s.Source.Connector.NewSource().(datasource.Uniter)
	return ok
}

// openPasses opens a datasource.Uniter for every row of the loop.
func (s *stepRun) openPasses(ctx context.Context, l *loop, declared rows.Schema) (_ datasource.Passes, err error) {
	all := datasource.Loop{Sources: make([]datasource.Source, len(l.items)), Blame: func(i int, err error) error { return s.blame(l, i, err) }}
	uniform := map[string]string{}
	for i, item := range l.items {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		vars := s.loopVariables(l, item)
		if all.Sources[i], err = newSource(s.Step, vars); err == nil {
			err = checkUniform(s.Source, vars, uniform)
		}
		if err != nil {
			return nil, s.blame(l, i, err)
		}
	}
	var read datasource.Read
	if !s.reshapes() {
		read = s.straightRead("", declared)
	}
	return all.Sources[0].(datasource.Uniter).OpenAll(ctx, s.env, all, read)
}

// checkUniform compares the keys that shape the columns with those of earlier passes, which it keeps in seen.
func checkUniform(source parser.Endpoint, vars *variables.Set, seen map[string]string) error {
	for _, setting := range source.Settings {
		if !setting.Key.Uniform {
			continue
		}
		value, err := vars.Text(setting.Value, setting.Pos)
		if err != nil {
			return err
		}
		if earlier, ok := seen[setting.Key.Name]; ok && earlier != value {
			return parser.Diagnostic{Pos: setting.Pos, Message: setting.Key.Name + " has to be the same for every row of the loop; read these rows in separate steps"}
		}
		seen[setting.Key.Name] = value
	}
	return nil
}

// readUnited gives every pass the columns and types of one read over all of them.
func (s *stepRun) readUnited(ctx context.Context, l *loop, declared rows.Schema) (rows.Stream, error) {
	passes, err := s.openPasses(ctx, l, declared)
	if err != nil {
		return nil, err
	}
	if !s.reshapes() {
		return passes(0, len(l.items))
	}
	return s.joinPasses(ctx, l, func(ctx context.Context, i int) (rows.Stream, error) {
		input, err := passes(i, i+1)
		if err != nil {
			return nil, err
		}
		return s.queryInput(ctx, s.loopVariables(l, l.items[i]), input)
	})
}

// readListed returns no rows, as the source would with only the columns that its keys list.
func (s *stepRun) readListed(ctx context.Context, vars *variables.Set) (rows.Stream, error) {
	listed, err := rows.ParseSchema(s.Source.Value("columns"))
	if err != nil || !s.reshapes() {
		return rows.FromBatches(listed), err
	}
	return s.queryInput(ctx, vars, rows.FromBatches(listed))
}

// withoutColumns stands for the result of a source that has no rows to tell its columns by.
// What has to be emptied or read later must not be left as it is.
func (s *stepRun) withoutColumns(declared rows.Schema) (rows.Stream, error) {
	needed := s.Mode == datasource.Overwrite || s.Mode == datasource.Replace || s.Target.Connector == local.Temp
	if needed && !s.SkipFollowingWhenEmpty && !s.FailWhenEmpty && (declared == nil || s.reshapes()) {
		return nil, fmt.Errorf("%w, so its columns are unknown; list them with the key columns, or set skipFollowStepWhenEmpty=true", datasource.ErrNoColumns)
	}
	return rows.FromBatches(declared), nil
}
