package transformers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

var detectChange = &datasource.Connector{
	Name:      "DetectChange",
	Summary:   "Compares a temp table with a warehouse table. New and changed rows have is_newest 1, and vanished ones 0.",
	NewSource: func() datasource.Source { return &changeSource{} },
}

type changeSource struct {
	View     string   `key:"sourceViewName" temp:"true" required:"true" help:"The temp table of the rows as they are now. It has all columns of the other."`
	Database string   `key:"targetDbName" required:"true" help:"The database of the rows as they were."`
	Table    string   `key:"targetHiveTableName" required:"true" help:"Their table."`
	Key      []string `key:"pkCols" required:"true" help:"The columns that identify a row."`
	Ignored  []string `key:"ignoreCols" help:"Columns in which a difference is no change."`
}

func (s *changeSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	catalog, err := env.Catalog()
	if err != nil {
		return nil, err
	}
	name := datasource.TableName{Database: s.Database, Table: s.Table[strings.LastIndex(s.Table, ".")+1:]}
	table, err := catalog.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(s.Key) == 0 {
		return nil, errors.New("pkCols names no column")
	}
	all := table.Columns.Names()
	for _, column := range s.Key {
		if !containsFold(all, column) {
			return nil, fmt.Errorf("pkCols: %s has no column %q%s", name, column, suggest.Hint(column, all))
		}
	}
	compared := slices.DeleteFunc(slices.Clone(all), func(column string) bool { return containsFold(s.Ignored, column) && !containsFold(s.Key, column) })

	quote := sql.Spark.QuoteName
	fresh, stored := quote(local.TempName(s.View)), quote(name.Database)+"."+quote(name.Table)
	unmatched := func(these, those string, by []string, isNewest int) string {
		equal := make([]string, len(by))
		for i, column := range by {
			equal[i] = fmt.Sprintf("a.%s <=> b.%[1]s", quote(column))
		}
		return fmt.Sprintf("select %s, %d as is_newest from %s a left anti join %s b on %s", sql.Spark.QuoteNames(all), isNewest, these, those, strings.Join(equal, " and "))
	}
	engine, err := env.Spark()
	if err != nil {
		return nil, err
	}
	changes, err := engine.Query(ctx, unmatched(fresh, stored, compared, 1)+" union all "+unmatched(stored, fresh, s.Key, 0))
	if err != nil {
		// Its place would be one in a text that the user has not written.
		return nil, fmt.Errorf("comparing %s with %s: %s", s.View, name, err.Error())
	}
	return changes, nil
}
