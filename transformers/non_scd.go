package transformers

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var nonSCD = &datasource.Connector{
	Name:      "NonSCD",
	Summary:   "Returns the newest of the new and the stored rows for each key, for an overwrite.",
	NewSource: func() datasource.Source { return &nonSCDSource{} },
}

type nonSCDSource struct{ views }

// Open lets a new row win a tie with a stored one. Other ties go by the values, so that a rerun picks the same row.
func (s *nonSCDSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	p, err := s.open(ctx, env)
	if err != nil {
		return nil, err
	}
	data := sql.DuckDB.QuoteNames(p.data)
	side := func(table *tempTable) string {
		partition := "null"
		if s.PartFormat != "" {
			partition = p.timeOf(table, s.PartField)
		}
		return fmt.Sprintf("select %s, %s as %s, %t as _etl_stored, %s as _etl_partition from %s", data, p.updated(table), updatedAt, table == p.stored, partition, table.name)
	}
	return p.fresh.engine.Query(ctx, fmt.Sprintf(`select %s, %s from (%s union all %s)
		qualify row_number() over (partition by %s order by %s desc nulls last, _etl_stored, %[1]s) = 1`,
		data, p.trailer("_etl_partition"), side(p.fresh), side(p.stored), sql.DuckDB.QuoteNames(s.Key), updatedAt))
}
