// Package spark runs Spark SQL on the embedded engine.
package spark

import (
	"time"

	"github.com/etl-run/etl/sql"
)

// Config is what an Engine starts with.
type Config struct {
	Zone    *time.Location
	Catalog Catalog
	Warn    func(message string)
}

// Engine is a sql.Engine that takes Spark's SQL.
type Engine struct{ sql.Engine }

// New returns an engine on top of embedded.
func New(embedded sql.Engine, _ Config) *Engine { return &Engine{embedded} }

// Close leaves the embedded engine open.
func (e *Engine) Close() error { return nil }
