package cassandra

import (
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

// OpenSink is a placeholder that the connector replaces.
func (c *SinkConfig) OpenSink(context.Context, *datasource.Env, []byte) (event.Sink, error) {
	return nil, errors.ErrUnsupported
}
