package artemis

import (
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

// OpenSource is a placeholder that the connector replaces.
func (c *SourceConfig) OpenSource(context.Context, *datasource.Env, event.Start) (event.Source, error) {
	return nil, errors.ErrUnsupported
}

// OpenSink is a placeholder that the connector replaces.
func (c *SinkConfig) OpenSink(context.Context, *datasource.Env, []byte) (event.Sink, error) {
	return nil, errors.ErrUnsupported
}
