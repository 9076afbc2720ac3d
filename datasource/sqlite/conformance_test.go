package sqlite

import (
	"testing"

	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	conformance.Run(t, conformance.Subject{
		Connector: Connector,
		Keys:      func(name string) []string { return []string{"filePath=new/data.db", "tableName=" + name} },
		Native: []rows.Kind{
			rows.Text, rows.Bool, rows.Int64, rows.Uint64, rows.Float64, rows.Decimal, rows.Numeric, rows.Binary, rows.JSON,
			rows.UUID, rows.Date, rows.Time, rows.Timestamp, rows.TimestampNS, rows.TimestampTZ, rows.Interval,
		},
		MayRefuse: []string{"NaN"},
	})
}
