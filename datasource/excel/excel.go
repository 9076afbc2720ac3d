// Package excel reads and writes the sheets of .xlsx workbooks.
package excel

import (
	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
)

// Connector is the source and target "excel".
var Connector = &datasource.Connector{
	Name:        "excel",
	Summary:     "One sheet of an Excel workbook (.xlsx).",
	NewSource:   func() datasource.Source { return &source{} },
	NewTarget:   func() datasource.Target { return &target{} },
	Modes:       files.Modes,
	DefaultMode: datasource.Overwrite,
}
