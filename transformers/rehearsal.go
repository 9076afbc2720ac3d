package transformers

import (
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// rehearse takes the place of call in a test, which has a stand-in for the
// database, and in a preview, which reads as a source does: in a read-only transaction.
func (d labelledDatabase) rehearse(ctx context.Context, env *datasource.Env, script string) (rows.Stream, error) {
	if box := env.Sandbox(); box != nil {
		session, err := box.Database(d.DBName, likelySystem(d.DBType).Dialect)
		if err != nil {
			return nil, err
		}
		defer session.Close()
		return setAside(ctx, env)(session.Query(ctx, script))
	}
	connector, connection, err := d.find(env)
	if err != nil {
		return nil, err
	}
	if !connector.Dialect.OnlyReads(script) {
		return nil, datasource.ErrPreview
	}
	own, source := *env, connector.NewSource()
	own.Connection = func(string, string) (config.Connection, error) { return connection, nil }
	if err := configure(source, []setting{{"connectionName", d.DBName}}); err != nil {
		return nil, err
	}
	return setAside(ctx, env)(source.Open(ctx, &own, datasource.Read{SQL: script}))
}

func setAside(ctx context.Context, env *datasource.Env) func(rows.Stream, error) (rows.Stream, error) {
	return func(in rows.Stream, err error) (rows.Stream, error) {
		if err != nil {
			return nil, err
		} else if len(in.Schema()) == 0 {
			_, err := rows.Drain(in)
			return rows.FromBatches(nil), errors.Join(err, in.Close())
		}
		defer in.Close()
		return keepAside(ctx, env, in)
	}
}

// rehearseExec takes the place of a script's Exec.
func (d labelledDatabase) rehearseExec(ctx context.Context, env *datasource.Env, script string) (int64, error) {
	if env.IsPreview() {
		return 0, datasource.ErrPreview
	}
	session, err := env.Sandbox().Database(d.DBName, sql.Postgres)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	return session.Exec(ctx, script)
}
