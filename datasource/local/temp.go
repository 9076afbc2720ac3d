package local

import (
	"context"
	"errors"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Temp is the type temp. A step that has SQL never opens it as a source,
// because the SQL names the temp tables that it reads.
var Temp = &datasource.Connector{
	Name:      "temp",
	Summary:   "A table of the local engine that lasts until the run ends. Writing always replaces it.",
	NewSource: func() datasource.Source { return &tempSource{} },
	NewTarget: func() datasource.Target { return &TempTarget{} },
}

type tempSource struct {
	TableName string `key:"tableName" help:"The temp table to read whole when the step has no SQL."`
	unusedKeys
}

func (s *tempSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	if s.TableName == "" {
		return nil, errors.New("the step has neither SQL nor a tableName to read")
	}
	return ReadTemp(ctx, env, s.TableName)
}

// ReadTemp returns all rows of a temp table.
func ReadTemp(ctx context.Context, env *datasource.Env, table string) (rows.Stream, error) {
	engine, err := env.EngineFor(env.Dialect)
	if err != nil {
		return nil, err
	}
	return engine.Query(ctx, "select * from "+env.Dialect.QuoteName(TempName(table)))
}

// TempName returns a temp table's name without the quotes that it may be written in.
func TempName(written string) string { return strings.Trim(written, "`\"") }

// TempTarget is the keys of target=temp.
type TempTarget struct {
	TableName string `key:"tableName" required:"true" help:"The name by which later steps read the rows."`
	unusedKeys
}

// Open implements datasource.Target.
func (t *TempTarget) Open(_ context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	engine, err := env.EngineFor(env.Dialect)
	if err != nil {
		return nil, err
	}
	name := TempName(t.TableName)
	return sinkFunc(func(ctx context.Context, in rows.Stream) (int64, error) {
		if len(in.Schema()) == 0 {
			// Later steps must not take an earlier table of this name for the result.
			return engine.Exec(ctx, dropTemp(env.Dialect, name))
		}
		if kept := keptColumns(in.Schema(), env.MayRead); len(kept) < len(in.Schema()) {
			return storeNarrow(ctx, env, name, in, kept)
		}
		return engine.Store(ctx, name, in, env.Meter)
	}), nil
}

func dropTemp(dialect sql.Dialect, table string) string {
	name := dialect.QuoteName(table)
	if dialect == sql.Spark { // Without a temporary view of the name, the drop would reach the warehouse.
		return "create or replace temporary view " + name + " as select 1; drop view " + name
	}
	return "drop table if exists " + name
}
