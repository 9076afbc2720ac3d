// Package steps makes stages of a flow.
package steps

import (
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

// New returns the stage that does a node's work.
func New(ctx context.Context, env *datasource.Env, node *flowfile.Node) (stage.Stage, error) {
	return nil, errors.ErrUnsupported
}
