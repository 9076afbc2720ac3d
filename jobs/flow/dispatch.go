package flow

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/flow/mapping"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/steps"
	"github.com/etl-run/etl/parser/flowfile"
)

func newStage(ctx context.Context, env *datasource.Env, node *flowfile.Node) (stage.Stage, error) {
	if _, ok := node.Work.(*flowfile.Mapping); ok {
		return mapping.New(ctx, env, node)
	}
	return steps.New(ctx, env, node)
}
