// Package offloadtest opens sessions on the tests' Spark Connect server.
package offloadtest

import (
	"context"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// Open returns a session in UTC that lasts as long as the test.
func Open(t testing.TB) sql.Cluster {
	t.Helper()
	address, err := cluster.ParseAddress(secret.New(testserver.Spark(t)), secret.Value{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	engine, err := cluster.Open(context.Background(), cluster.Config{Address: address, Zone: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() }) // A test may have had it ended.
	return engine
}
