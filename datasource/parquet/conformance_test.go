package parquet

import (
	"testing"
	"time"

	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

var subject = conformance.Subject{
	Connector: Connector,
	Keys:      func(name string) []string { return []string{"filePath=" + name + ".parquet"} },
	Engine: func(zone *time.Location, tempDir string) (sql.Engine, error) {
		return duckdb.Open(duckdb.Config{Zone: zone, TempDir: tempDir})
	},
	Native: []rows.Kind{
		rows.Text, rows.Bool, rows.Int8, rows.Int16, rows.Int32, rows.Int64, rows.Uint8, rows.Uint16, rows.Uint32, rows.Uint64,
		rows.Float32, rows.Float64, rows.Decimal, rows.Binary, rows.JSON, rows.UUID, rows.Date, rows.Time,
		rows.Timestamp, rows.TimestampNS, rows.TimestampTZ, rows.Interval, rows.List, rows.Struct, rows.Map,
	},
	MayRefuse: []string{"numeric of 80 digits", "numeric NaN"},
}

func TestConformance(t *testing.T) { conformance.Run(t, subject) }
