// Package postgres reads and writes PostgreSQL by binary COPY.
package postgres

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const system = "postgres"

// Connector is source=postgres and target=postgres.
var Connector = &datasource.Connector{
	Name:      system,
	Summary:   "A PostgreSQL query or table.",
	NewSource: func() datasource.Source { return &source{} },
	NewTarget: func() datasource.Target { return &target{} },
	Dialect:   sql.Postgres,
	Modes:     relational.Modes,
	Transient: transient,
}

var dialect = &relational.Dialect{
	SQL:    sql.Postgres,
	System: system,
	// Under a stricter default, a delete would miss the rows of the writer that it waited for.
	Begin:      "begin isolation level read committed; " + transactionSettings,
	ColumnType: columnType,
	Denied:     func(err error) bool { return hasCode(err, codeDenied) },
	RunsAlone: func(_ string, err error) bool {
		return hasCode(err, codeInTransaction) || hasCode(err, codeEndsTransaction)
	},
	CaseSensitive: true,
	InsertOption:  "overriding system value",
	// Autovacuum cannot see a temporary table, so the planner would guess its size.
	Prepare: func(stage, key string) []string { return []string{joinSettings, "analyze " + stage + " (" + key + ")"} },
	Exact:   exact,
}

// joinSettings keep a join of a million rows in memory, and spare compiling a statement that runs once.
const joinSettings = `select pg_catalog.set_config(name, case name when 'jit' then 'off' else '64MB' end, true)
	from pg_catalog.pg_settings where case name when 'work_mem' then setting::bigint < 65536 else name = 'jit' end`

// exact compares as text what has no equality, as json, or a loose one, as citext and interval.
func exact(t rows.Type, value string) string {
	if t.Kind == rows.Text || t.Kind == rows.JSON || t.Kind == rows.List || t.Kind == rows.Interval {
		return value + `::text collate "C"`
	}
	return value
}

type target struct {
	relational.ServerKeys
	relational.WriteKeys
}

func (t *target) Validate(mode datasource.WriteMode) error {
	if err := t.ServerKeys.Check(); err != nil {
		return err
	}
	return t.WriteKeys.Check(mode)
}

func (t *target) Open(ctx context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	server, err := findServer(env, t.ServerKeys)
	if err != nil {
		return nil, err
	}
	session, err := server.connect(ctx)
	if err != nil {
		return nil, err
	}
	session.script = mode == datasource.Execute
	sink, err := relational.OpenSink(ctx, env, session, dialect, t.WriteKeys, "", mode)
	if err != nil {
		return nil, err
	}
	return sink, nil
}
