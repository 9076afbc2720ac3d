package transformers

import (
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// The step's SQL is parsed in the dialect that dbType suggests.
var jdbcResultSet = func() *datasource.Connector {
	inDialect := func(dialect sql.Dialect) *datasource.Connector {
		return &datasource.Connector{
			Name:      "JdbcResultSet",
			Summary:   "Runs the step's statements on a database, and returns the first result that one of them has.",
			NewSource: func() datasource.Source { return &resultSetSource{} },
			Dialect:   dialect,
			TakesSQL:  true,
			HasEffect: true,
			Transient: databaseTransient,
		}
	}
	family := inDialect(sql.Postgres)
	family.Family = &datasource.Family{Choose: func(key func(string) string) (*datasource.Connector, error) {
		return inDialect(likelySystem(key("dbType")).Dialect), nil
	}}
	return family
}()

type resultSetSource struct{ labelledDatabase }

func (s *resultSetSource) FindDialect(env *datasource.Env) (sql.Dialect, error) {
	if env.Sandbox() != nil {
		return sql.DuckDB, nil
	}
	connector, _, err := s.find(env)
	return connector.Dialect, err
}

// Open commits before it returns. A transaction that stayed open while the
// target writes could hold a lock that the target waits for.
func (s *resultSetSource) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	if read.SQL == "" {
		return nil, errors.New("there is no SQL to run; write it below the step's directives")
	}
	result, changed, err := s.call(ctx, env, read.SQL)
	if err != nil {
		return nil, err
	}
	env.Log.Info("statements committed", "changed", changed)
	return result, nil
}

// call runs and commits script, and returns its first result.
func (d labelledDatabase) call(ctx context.Context, env *datasource.Env, script string) (rows.Stream, int64, error) {
	if env.Rehearsal != nil {
		result, err := d.rehearse(ctx, env, script)
		return result, 0, err
	}
	session, err := d.open(ctx, env)
	if err != nil {
		return nil, 0, err
	}
	defer session.Close()
	result := rows.FromBatches(nil)
	changed, err := session.Call(ctx, script, func(in rows.Stream) error {
		kept, err := keepAside(ctx, env, in)
		if err == nil {
			result = kept
		}
		return err
	})
	if err != nil {
		return nil, 0, errors.Join(err, result.Close())
	}
	return result, changed, nil
}
