package mysql

import (
	"testing"

	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/testserver"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, database := range servers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, conformance.Subject{
				Connector: Connector,
				URL:       database(t),
				Keys:      func(name string) []string { return []string{"connectionName=db", "tableName=" + name} },
				Native: []rows.Kind{
					rows.Text, rows.Int8, rows.Int16, rows.Int32, rows.Int64, rows.Uint8, rows.Uint16, rows.Uint32, rows.Uint64,
					rows.Float32, rows.Float64, rows.Decimal, rows.Numeric, rows.Binary, rows.Date, rows.Time, rows.Timestamp, rows.TimestampTZ,
				},
				MayRefuse: []string{
					"NaN", "infinite double", "numeric of 80 digits", "numeric NaN",
					"infinite date", "infinite timestamp", "nanoseconds", "timestamptz limits",
				},
			})
		})
	}
}

var servers = map[string]func(testing.TB) string{"mysql": testserver.MySQL, "mariadb": testserver.MariaDB}
