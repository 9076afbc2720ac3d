// Package json reads JSON lines, arrays and documents, and writes JSON lines.
package json

import (
	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
)

// Connector is the type json.
var Connector = &datasource.Connector{
	Name:        "json",
	Summary:     "JSON files: lines, one array or documents in turn. It writes lines.",
	NewSource:   func() datasource.Source { return &source{} },
	NewTarget:   func() datasource.Target { return &target{} },
	Modes:       files.Modes,
	DefaultMode: datasource.Overwrite,
}

// Limits on what is read.
const (
	maxRowBytes = 128 << 20
	maxColumns  = 10_000
	// Past these a value is kept as JSON: its keys are data rather than names.
	maxStructKeys  = 200
	maxColumnKeys  = 2000 // at all depths of one column
	maxStructDepth = 32
)
