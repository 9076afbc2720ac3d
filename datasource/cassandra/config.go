// Package cassandra writes to Apache Cassandra, for flows and for SQL jobs.
package cassandra

import (
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
)

// SinkConfig is a Cassandra sink of a flow. An event has a row, as a JSON object, as its Body.
type SinkConfig struct {
	Hosts           []string
	Port            int
	Keyspace, Table string
	User            string
	Password        secret.Value
	CAFile          keys.Path
	Consistency     string
	// Fields are the mapping's names, which the table must have. Seconds are
	// those whose epoch numbers count seconds, not milliseconds.
	Fields, Seconds []string
}
