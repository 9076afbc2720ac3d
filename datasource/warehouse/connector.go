package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/metastore"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Hive and DeltaLake are the two types. They share their tables, and reach them through Env.Catalog alone.
var (
	Hive = connector("hive", "A table of the [warehouse](warehouse.md). Columns are matched by name.",
		func() datasource.Target { return &hiveTarget{} })
	DeltaLake = connector("delta_lake", "A table of the [warehouse](warehouse.md), which is not in Delta's format. Columns are matched by position.",
		func() datasource.Target { return &deltaTarget{} })
)

func connector(name, summary string, newTarget func() datasource.Target) *datasource.Connector {
	return &datasource.Connector{
		Name:      name,
		Summary:   summary,
		NewSource: func() datasource.Source { return &source{} },
		NewTarget: newTarget,
		InCatalog: true,
		Modes:     []datasource.WriteMode{datasource.Append, datasource.Overwrite, datasource.MergeWrite, datasource.Execute},
		Transient: func(err error) bool { return errors.Is(err, errConflict) || errors.Is(err, metastore.ErrRepaired) },
	}
}

type tableKeys struct {
	DBName    string `key:"dbName" help:"The table's database. Without it, the one that tableName starts with, else default."`
	TableName string `key:"tableName" help:"The table. A source reads it whole when the step has no SQL."`
}

func (k tableKeys) name() datasource.TableName {
	unquote := func(name string) string {
		if len(name) > 2 && name[0] == '`' && name[len(name)-1] == '`' {
			return name[1 : len(name)-1]
		}
		return name
	}
	database, table, qualified := strings.Cut(k.TableName, ".")
	if !qualified {
		database, table = k.DBName, k.TableName
	}
	return datasource.TableName{Database: cmp.Or(unquote(database), datasource.DefaultDatabase), Table: unquote(table)}
}

// source is opened only by a step without SQL, as source=temp is.
type source struct{ tableKeys }

func (s *source) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	catalog, err := env.Catalog()
	if err != nil {
		return nil, err
	}
	name := s.name()
	if _, err := catalog.Describe(ctx, name); err != nil {
		return nil, err
	}
	engine, err := env.EngineFor(env.Dialect)
	if err != nil {
		return nil, err
	}
	return engine.Query(ctx, "select * from "+env.Dialect.QuoteName(name.Database)+"."+env.Dialect.QuoteName(name.Table))
}

type targetKeys struct {
	tableKeys
	CreateTable bool     `key:"createTable" default:"true" help:"Create the table, and its database, if it is missing."`
	PartitionBy []string `key:"partitionBy" help:"The partition columns of a table that the step creates."`
}

func (k *targetKeys) Validate(mode datasource.WriteMode) error {
	if k.TableName == "" && mode != datasource.Execute {
		return errors.New("name the table to write in tableName")
	}
	return nil
}

type hiveTarget struct {
	targetKeys
	OnNewColumn     string `key:"onNewColumn" default:"fail" oneof:"add,ignore,fail" help:"What to do with a result column that the table lacks."`
	UseTargetSchema bool   `key:"isUseTargetSchema" default:"false" help:"Give a column that the result lacks by name the result's column at its position."`
}

func (t *hiveTarget) Open(ctx context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	match := byName
	if t.UseTargetSchema {
		match = byNameOrPosition
	}
	return t.open(ctx, env, datasource.TableWrite{Mode: mode, Match: func(result rows.Schema, table datasource.Table) ([]int, rows.Schema, error) {
		origins, err := match(result, table.Columns)
		if err != nil {
			return nil, nil, err
		}
		added, err := judgeLeftovers(result, table.Columns, origins, t.OnNewColumn, env.Log)
		return append(positionsOf(origins), added...), slices.Concat(table.Columns, result.Select(added)), err
	}})
}

type deltaTarget struct{ targetKeys }

func (t *deltaTarget) Open(ctx context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	if mode == datasource.MergeWrite {
		mode = datasource.Overwrite // as in SharpETL
	}
	return t.open(ctx, env, datasource.TableWrite{Mode: mode, Delta: true, Match: func(result rows.Schema, table datasource.Table) ([]int, rows.Schema, error) {
		origins, err := byPosition(result, table.Columns)
		return positionsOf(origins), slices.Clone(table.Columns), err
	}})
}

func (k *targetKeys) open(ctx context.Context, env *datasource.Env, write datasource.TableWrite) (datasource.Sink, error) {
	if write.Mode == datasource.Execute {
		return executor{env}, nil
	}
	catalog, err := env.Catalog()
	if err != nil {
		return nil, err
	}
	write.Name, write.Create, write.PartitionBy = k.name(), k.CreateTable, k.PartitionBy
	if write.Mode == datasource.MergeWrite {
		write.Replaces = func() (string, error) {
			script, dialect, err := env.SQL()
			if err != nil {
				return "", err
			}
			return lastCondition(script, dialect, env.Dialect)
		}
	}
	return catalog.Open(ctx, env, write)
}

// executor runs Spark's SQL, each statement in a commit of its own.
type executor struct{ env *datasource.Env }

func (executor) Declared() rows.Schema { return nil }
func (executor) Close() error          { return nil }

func (executor) Write(context.Context, rows.Stream) (int64, error) {
	return 0, fmt.Errorf("the mode %s takes no rows", datasource.Execute)
}

func (e executor) Execute(ctx context.Context, script string) (int64, error) {
	engine, err := e.env.EngineFor(sql.Spark)
	if err != nil {
		return 0, err
	}
	return engine.Exec(ctx, script)
}
