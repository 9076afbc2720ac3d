// Package elasticsearch writes to Elasticsearch and OpenSearch, for flows and for SQL jobs.
package elasticsearch

import (
	"time"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
)

// SinkConfig is an Elasticsearch sink of a flow. An event has its index as
// Target, its document ID as Key and the body of the request as Body.
type SinkConfig struct {
	// Hosts are URLs, which may hold a login.
	Hosts    []secret.Value
	User     string
	Password secret.Value
	CAFile   keys.Path
	Method   string
	// Action is create, delete, index or update.
	Action string

	Bulk         bool
	BulkInterval time.Duration
	BulkEvents   int
	BulkBytes    int
}
