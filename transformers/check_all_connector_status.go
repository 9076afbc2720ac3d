package transformers

import (
	"context"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
)

var checkAllConnectorStatus = &datasource.Connector{
	Name:      "CheckAllConnectorStatus",
	Summary:   "CheckConnectorStatus for every connector of the cluster.",
	NewSource: func() datasource.Source { return &allStatusSource{} },
	Transient: httpclient.Transient,
}

type allStatusSource struct{ connectKeys }

func (s *allStatusSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	cluster, err := s.openCluster(env)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	names, err := getJSON[[]string](ctx, cluster, "connectors")
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	return noResult(cluster.requireHealthy(ctx, names))
}
