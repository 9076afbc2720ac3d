package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

type source struct{ files.SourceKeys }

func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	return datasource.OpenAlone(ctx, env, s, read)
}

// OpenAll implements datasource.Uniter.
func (s *source) OpenAll(ctx context.Context, env *datasource.Env, loop datasource.Loop, _ datasource.Read) (datasource.Passes, error) {
	chosen, err := files.ChooseAll(ctx, env, loop, []string{extension, ".parq", ".pq"})
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		return files.NoResult, nil
	}
	engine, err := env.Engine()
	if err != nil {
		return nil, err
	}
	layouts, err := inspect(ctx, engine, chosen)
	if err != nil {
		return nil, err
	}
	schemas := make([]rows.Schema, len(chosen))
	for i, l := range layouts {
		schemas[i] = l.schema
	}
	constants, err := s.Constants(chosen, schemas)
	if err != nil {
		return nil, err
	}
	schema, err := unite(cutRuns(layouts, 0, len(layouts)))
	if err != nil {
		return nil, err
	}
	return func(first, end int) (rows.Stream, error) {
		from, to := files.Span(chosen, first, end)
		if from == to {
			return engine.Query(ctx, cutRuns(layouts, 0, 1)[0].query(chosen, schema, constants)+" limit 0")
		}
		var selects []string
		runs := cutRuns(layouts, from, to)
		for _, run := range runs {
			selects = append(selects, run.query(chosen, schema, constants))
		}
		in, err := engine.Query(ctx, strings.Join(selects, "\nunion all\n"))
		if err != nil || len(chosen) != to-from { // The passes of a loop are united here.
			return in, err
		}
		return files.Movable(env, in, chosen, func(ctx context.Context, on sql.Cluster) (rows.Stream, error) {
			scans, err := scanOn(ctx, env, on, runs, chosen, schema)
			if scans == nil {
				return nil, err
			}
			return files.UniteScans(ctx, on, scans, in.Schema(), chosen, constants)
		}), nil
	}, nil
}

// run is files of one layout that one scan reads, by their positions.
type run struct {
	*layout
	members []int
}

// maxRuns bounds the size of the query. Past it, files leave their order to join others of their layout.
const maxRuns = 200

func cutRuns(layouts []*layout, from, to int) (runs []*run) {
	latest := map[*layout]*run{}
	for i := from; i < to; i++ {
		l := layouts[i]
		if latest[l] == nil || layouts[i-1] != l && len(runs) < maxRuns {
			latest[l] = &run{layout: l}
			runs = append(runs, latest[l])
		}
		latest[l].members = append(latest[l].members, i)
	}
	return runs
}

// query selects the columns of schema, and then the constants.
func (r *run) query(all []files.File, schema rows.Schema, constants []files.Constant) string {
	var columns []string
	for _, column := range schema {
		value := "null"
		if i := r.schema.Index(column.Name); i >= 0 && r.values[i] != "" {
			value = exactly(r.values[i], r.schema[i], column.Type)
		}
		columns = append(columns, castAs(value, column))
	}
	for _, constant := range constants {
		values := make([]string, len(r.members))
		for i, file := range r.members {
			if values[i] = "null"; constant.Values[file] != nil {
				values[i] = sql.DuckDB.QuoteString(*constant.Values[file])
			}
		}
		value := fmt.Sprintf("cast([%s] as %s[])[file_index::bigint + 1]", strings.Join(values, ", "), constant.Column.Type)
		columns = append(columns, castAs(value, constant.Column))
	}
	list := make([]files.File, len(r.members))
	for i, file := range r.members {
		list[i] = all[file]
	}
	aliases := make([]string, len(r.schema))
	for i := range aliases {
		aliases[i] = alias(i)
	}
	return fmt.Sprintf("select %s from %s as file(%s)", strings.Join(columns, ", "), r.scan(list), strings.Join(aliases, ", "))
}

func castAs(value string, column rows.Column) string {
	return fmt.Sprintf("cast(%s as %s) as %s", value, column.Type, sql.DuckDB.QuoteName(column.Name))
}

// exactly guards the one cast of unite's that could round.
func exactly(value string, from rows.Column, to rows.Type) string {
	if !from.Type.Kind.IsInteger() || to.Kind != rows.Float64 {
		return value
	}
	message := sql.DuckDB.QuoteString(fmt.Sprintf("column %q is a double in other files, which cannot hold ", from.Name))
	return fmt.Sprintf("case when %[1]s::double::hugeint <> %[1]s then error(%[2]s || %[1]s || '; read the files in separate steps') else %[1]s end", value, message)
}

// unite returns the columns of all runs, each in a type that holds its values
// in every file. DuckDB's union_by_name would round them instead.
func unite(runs []*run) (rows.Schema, error) {
	var all rows.Schema
	typedBy := map[int]*run{}
	for _, r := range runs {
		for c, column := range r.schema {
			i := all.Index(column.Name)
			if i < 0 {
				i, all = len(all), append(all, column)
			}
			if r.values[c] == "" {
				continue
			}
			if typedBy[i] == nil {
				all[i].Type, typedBy[i] = column.Type, r
			}
			wider, ok := widen(all[i].Type, column.Type)
			if kinds := []rows.Kind{all[i].Type.Kind, column.Type.Kind}; slices.Contains(kinds, rows.Float64) && slices.ContainsFunc(kinds, rows.Kind.IsInteger) {
				wider, ok = rows.Of(rows.Float64), true // as pandas writes integers with gaps; checked value by value
			}
			if !ok {
				return nil, fmt.Errorf("column %q is %s in %s but %s in %s, and no type holds both exactly; read the files in separate steps",
					column.Name, all[i].Type, typedBy[i].files[0].Name, column.Type, r.files[0].Name)
			}
			all[i].Type = wider
		}
	}
	return all, nil
}
