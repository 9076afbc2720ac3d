// Package statement runs SQL statements on Postgres, MySQL or SQLite for each event of a flow.
package statement

import (
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
)

// SinkConfig is a database sink of a flow. An event has its mapped record both
// as Fields and as a JSON Body, and for SQLite may have its file as Target.
type SinkConfig struct {
	// System is postgres, mysql or sqlite.
	System   string
	URL      secret.Value
	User     string
	Password secret.Value
	// SQL has placeholders such as %{field}, which become bound parameters.
	SQL string
	// Fields are the names and types of the Fields of an event.
	Fields rows.Schema
}
