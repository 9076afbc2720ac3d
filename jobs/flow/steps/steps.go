// Package steps holds the stages of an event-process-flow: dsl, filter and aggregation.
package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/flow/format"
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

// CheckFormats finds a format of node that cannot be used, as for an invalid Avro schema.
func CheckFormats(node *flowfile.Node) error {
	var formats []flowfile.Format
	switch work := node.Work.(type) {
	case *flowfile.Transform:
		formats = []flowfile.Format{work.Input, work.Output}
	case *flowfile.Aggregation:
		formats = []flowfile.Format{work.Input, work.Output}
	case *flowfile.Filter:
		formats = slices.Clone(work.Inputs)
		for _, block := range append(slices.Clone(work.Blocks), work.Default) {
			if block.Output != nil {
				formats = append(formats, *block.Output)
			}
		}
	}
	for _, described := range formats {
		// A schema whose path holds a reference is read only when the flow starts.
		if slices.ContainsFunc(described.Schemas, func(s flowfile.AvroSchema) bool { return s.Text == "" }) {
			continue
		}
		if _, err := format.New(described); err != nil {
			return err
		}
	}
	return nil
}
