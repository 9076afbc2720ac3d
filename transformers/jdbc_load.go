package transformers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

var jdbcLoad = &datasource.Connector{
	Name:      "JdbcLoad",
	Summary:   "Merges a temp table into a table of PostgreSQL or MySQL, with or without history, in one transaction.",
	NewSource: func() datasource.Source { return &loadSource{} },
	HasEffect: true,
	Transient: databaseTransient,
}

type loadSource struct {
	From         string    `key:"updateTable" temp:"true" required:"true" help:"The temp table of new rows."`
	DBName       string    `key:"currentDb" required:"true" help:"The connection to use."`
	DBType       string    `key:"currentDbType" required:"true" help:"The middle of the connection's keys, such as postgres or mysql."`
	Table        string    `key:"currentTable" required:"true" help:"The table to change, as name or schema.name."`
	Columns      columnMap `key:"currentTableColumnsAndType" required:"true" help:"A JSON object whose names are the columns to write. The table's own types apply."`
	Key          []string  `key:"primaryFields" required:"true" help:"The columns that all versions of a row share."`
	CreateTime   string    `key:"businessCreateTime" help:"When a row was created. By default, businessUpdateTime."`
	UpdateTime   string    `key:"businessUpdateTime" required:"true" help:"When a row was last changed."`
	SlowChanging bool      `key:"slowChanging" required:"true" help:"Keep the earlier versions."`
	UpdateType   string    `key:"updateType" required:"true" oneof:"incremental,full" help:"With full, a key that the new rows lack is deleted, or gets an inactive version."`
	snapshotGuard
}

func (s *loadSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	return noResult(s.run(ctx, env))
}

func (s *loadSource) run(ctx context.Context, env *datasource.Env) error {
	from, err := findTemp(ctx, env, "updateTable", s.From)
	if err != nil {
		return err
	}
	created := cmp.Or(s.CreateTime, s.UpdateTime)
	err = cmp.Or(from.require("currentTableColumnsAndType", s.Columns.names()...), from.require("primaryFields", s.Key...),
		from.require("businessUpdateTime", s.UpdateTime), from.require("businessCreateTime", created))
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.Columns.names(), func(name string) bool { return strings.EqualFold(name, s.UpdateTime) }) {
		return fmt.Errorf("businessUpdateTime is %q, which currentTableColumnsAndType has to list", s.UpdateTime)
	}
	columns := from.dialect.QuoteNames(s.Columns.names())
	mode, rules := datasource.Upsert, relational.Rules{OnlyChanges: true, DeleteMissing: s.UpdateType == fullLoad}
	if s.SlowChanging {
		mode, rules = datasource.SCD2, relational.Rules{FirstStart: createdAt, Active: isActive, Placeholder: isAutoCreated}
		columns += ", " + from.dialect.QuoteName(created) + " as " + createdAt
	}
	settings := append(versionSettings(s.Key, s.UpdateTime, isLatest, s.UpdateType, s.snapshotGuard), setting{"onLateRow", "ignore"}, setting{"createTable", "false"})
	sink, err := s.openTable(ctx, env, mode, settings)
	if err != nil {
		return err
	}
	return writeQuery(ctx, from.engine, "select "+columns+" from "+from.name, sink, rules)
}

// openTable looks first where SharpETL does on PostgreSQL: in the schema that is named as the connection.
func (s *loadSource) openTable(ctx context.Context, env *datasource.Env, mode datasource.WriteMode, settings []setting) (*relational.Sink, error) {
	database := labelledDatabase{DBName: s.DBName, DBType: s.DBType}
	if connector, _, _ := database.find(env); connector == postgres.Connector && !strings.Contains(s.Table, ".") {
		sink, err := database.openAs(ctx, env, mode, append(settings, setting{"tableName", quoteName(s.DBName) + "." + s.Table})...)
		if err != nil || sink.Declared() != nil {
			return sink, err
		}
		_ = sink.Close() // It has changed nothing.
	}
	return database.openAs(ctx, env, mode, append(settings, setting{"tableName", s.Table})...)
}
