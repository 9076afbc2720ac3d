package transformers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var jdbcAutoCreateDim = &datasource.Connector{
	Name:      "JdbcAutoCreateDim",
	Summary:   "Adds a row to a dimension for each key that facts refer to and it lacks.",
	NewSource: func() datasource.Source { return &autoDimSource{} },
	HasEffect: true,
	Transient: databaseTransient,
}

type autoDimSource struct {
	From       string    `key:"updateTable" temp:"true" required:"true" help:"The temp table of facts."`
	Mode       string    `key:"createDimMode" required:"true" oneof:"once,never,always" help:"With once, missing keys are added, and with never nothing is. Always is refused."`
	DBName     string    `key:"dimDb" required:"true" help:"The connection to use."`
	DBType     string    `key:"dimDbType" required:"true" help:"The middle of the connection's keys, such as postgres or mysql."`
	Table      string    `key:"dimTable" required:"true" help:"The dimension, as name or schema.name."`
	CreateTime string    `key:"currentBusinessCreateTime" required:"true" help:"When a fact was created. A key's newest fact gives the row its values and its start."`
	Columns    columnMap `key:"currentAndDimColumnsMapping" required:"true" help:"A JSON object from columns of the facts to those of the dimension."`
	Key        columnMap `key:"currentAndDimPrimaryMapping" required:"true" help:"The same for the key."`
	Types      string    `key:"dimTableColumnsAndType" inert:"true"`
}

func (s *autoDimSource) Validate(datasource.WriteMode) error {
	if s.Mode == "always" {
		return errors.New("createDimMode=always does nothing in SharpETL; write never for that, once to add the missing keys, or use JdbcLoad to follow changes too")
	}
	return nil
}

func (s *autoDimSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	if s.Mode == "never" {
		return noResult(nil)
	}
	return noResult(s.run(ctx, env))
}

func (s *autoDimSource) run(ctx context.Context, env *datasource.Env) error {
	facts, err := findTemp(ctx, env, "updateTable", s.From)
	if err != nil {
		return err
	}
	err = cmp.Or(facts.require("currentAndDimColumnsMapping", s.Columns.names()...), facts.require("currentAndDimPrimaryMapping", s.Key.names()...),
		facts.require("currentBusinessCreateTime", s.CreateTime))
	if err != nil {
		return err
	}
	var key []string
	for _, name := range s.Key.names() {
		key = append(key, s.Key.values[name])
	}
	sink, err := labelledDatabase{DBName: s.DBName, DBType: s.DBType}.openAs(ctx, env, datasource.Upsert,
		setting{"tableName", s.Table}, setting{"primaryKeys", strings.Join(key, ",")}, setting{"createTable", "false"})
	if err != nil {
		return err
	}
	return writeQuery(ctx, facts.engine, s.newest(facts), sink, relational.Rules{OnlyNew: isLatest})
}

// newest selects the dimension's row for each key. A fact with NULL in its key refers to none.
func (s *autoDimSource) newest(facts *tempTable) string {
	mapping := columnMap{values: maps.Clone(s.Columns.values)}
	maps.Copy(mapping.values, s.Key.values)
	var columns, known, order []string
	for _, name := range mapping.names() {
		columns, order = append(columns, "f."+quoteName(name)+" as "+quoteName(mapping.values[name])), append(order, "f."+quoteName(name))
	}
	for _, name := range s.Key.names() {
		known = append(known, "f."+quoteName(name)+" is not null")
	}
	return fmt.Sprintf(`select %s, f.%s as start_time, '1' as is_active, '1' as is_latest, '1' as is_auto_created
		from (select * from %s as f where %s qualify row_number() over (partition by %s order by %[2]s desc nulls last, %[6]s) = 1) as f`,
		strings.Join(columns, ", "), quoteName(s.CreateTime), facts.name, strings.Join(known, " and "), sql.DuckDB.QuoteNames(s.Key.names()), strings.Join(order, ", "))
}
