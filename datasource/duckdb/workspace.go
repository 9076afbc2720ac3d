package duckdb

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

// SinkIn opens the table of a workspace for one write, which leaves the workspace open.
func SinkIn(ctx context.Context, env *datasource.Env, space *embedded.Workspace, keys relational.WriteKeys, mode datasource.WriteMode) (*relational.Sink, error) {
	return relational.OpenSink(ctx, env, borrowed{&conn{handle: &handle{Engine: space.Engine}, env: env}}, dialect, keys, "", mode)
}

type borrowed struct{ *conn }

func (borrowed) Close() error { return nil }
