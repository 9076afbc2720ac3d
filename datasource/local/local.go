// Package local holds the sources and targets that stay inside the run:
// temp tables, variables, the console and nothing at all.
package local

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// sinkFunc is a Sink with nothing to open or close.
type sinkFunc func(ctx context.Context, in rows.Stream) (int64, error)

func (f sinkFunc) Write(ctx context.Context, in rows.Stream) (int64, error) { return f(ctx, in) }
func (sinkFunc) Declared() rows.Schema                                      { return nil }
func (sinkFunc) Close() error                                               { return nil }

// unusedKeys are keys that SharpETL files set on these types to no effect.
type unusedKeys struct {
	DBName string `key:"dbName" inert:"true"`
}

// Nothing is the type do_nothing.
var Nothing = &datasource.Connector{
	Name:      "do_nothing",
	Summary:   "As a source, one row with the empty text column line. As a target, reads the rows and discards them.",
	NewSource: func() datasource.Source { return &nothingSource{} },
	NewTarget: func() datasource.Target { return &nothingTarget{} },
}

type nothingSource struct{}

func (*nothingSource) Open(context.Context, *datasource.Env, datasource.Read) (rows.Stream, error) {
	schema := rows.Schema{{Name: "line"}}
	batch := rows.NewBatch(schema)
	batch.Columns[0].Text("")
	return rows.FromBatches(schema, batch.Finish(1)), nil
}

type nothingTarget struct{}

func (*nothingTarget) Open(_ context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	return sinkFunc(func(_ context.Context, in rows.Stream) (int64, error) {
		return rows.Drain(env.Meter.Watch(in))
	}), nil
}
