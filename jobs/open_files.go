package jobs

import (
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/csv"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/parser"
)

// onlyMovesRows reports whether a step cannot copy a database file, or have another program open it.
func onlyMovesRows(step *parser.Step) bool {
	return isPlain(step.Source.Connector) && isPlain(step.Target.Connector)
}

func isPlain(c *datasource.Connector) bool {
	return c.Dialect != 0 || slices.Contains([]*datasource.Connector{local.Temp, local.Nothing, local.Variables, local.Console, csv.Connector, json.Connector, parquet.Connector}, c)
}

// closeIdleFiles only warns, as all that they hold is committed.
func (r *run) closeIdleFiles() {
	if err := duckdb.CloseIdle(); err != nil {
		r.log.Warn("could not close", "error", err)
	}
}
