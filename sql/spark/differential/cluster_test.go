package differential

import (
	"flag"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql/cluster"
)

var clusterURL = flag.String("cluster", "", "list where the Spark Connect server at this sc:// URL differs from the recorded answers")

func openCluster(t *testing.T) *cluster.Engine {
	address, err := cluster.ParseAddress(secret.New(*clusterURL), secret.Value{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	engine, err := cluster.Open(t.Context(), cluster.Config{Address: address, Zone: time.UTC})
	if err != nil {
		t.Fatal(err)
	}
	return engine
}
