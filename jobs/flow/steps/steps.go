// Package steps holds the stages of an event-process-flow: dsl, filter and aggregation.
package steps

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

// New returns the stage that does a node's work.
func New(ctx context.Context, env *datasource.Env, node *flowfile.Node) (stage.Stage, error) {
	switch work := node.Work.(type) {
	case *flowfile.Transform:
		return newTransform(ctx, env, node, work)
	case *flowfile.Aggregation:
		return newAggregation(ctx, env, node, work)
	case *flowfile.Filter:
		return newFilter(env, node, work)
	default:
		return nil, fmt.Errorf("internal error: %T is no step", work)
	}
}
