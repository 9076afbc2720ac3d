package json

import (
	"testing"

	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

var subject = conformance.Subject{
	Connector:   Connector,
	Keys:        func(name string) []string { return []string{"filePath=" + name + ".json"} },
	Native:      []rows.Kind{rows.Text, rows.Bool, rows.Int64, rows.List, rows.Struct},
	NamesInRows: true,
	OneNull:     true,
}

func TestConformance(t *testing.T) { conformance.Run(t, subject) }
