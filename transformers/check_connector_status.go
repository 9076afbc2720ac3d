package transformers

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
)

var checkConnectorStatus = &datasource.Connector{
	Name:      "CheckConnectorStatus",
	Summary:   "Fails unless each named connector of Kafka Connect is running, and has tasks that are all running.",
	NewSource: func() datasource.Source { return &statusSource{} },
	Transient: httpclient.Transient,
}

type statusSource struct {
	Names []string `key:"connectorName" required:"true" help:"The connectors to check."`
	connectKeys
}

func (s *statusSource) Validate(datasource.WriteMode) error { return checkConnectorNames(s.Names) }

func (s *statusSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	cluster, err := s.openCluster(env)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	return noResult(cluster.requireHealthy(ctx, s.Names))
}
