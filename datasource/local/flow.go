package local

import (
	"context"
	"errors"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// Flow is the type flow. The job's runner runs it, as it has no rows.
var Flow = &datasource.Connector{
	Name:      "flow",
	Summary:   "Runs a [streaming flow](flows.md) until its input ends or it is stopped. The step has no target and no SQL.",
	NewSource: func() datasource.Source { return &FlowSource{} },
	HasEffect: true,
	NoRows:    true,
}

// FlowSource is the keys of source=flow.
type FlowSource struct {
	File     keys.Path `key:"filePath" required:"true" help:"The flow file: HOCON, or YAML if its name ends in .yaml or .yml."`
	Defaults keys.Path `key:"defaultsFile" help:"A file that is merged beneath an event-process-flow."`
	Interval interval  `key:"checkpointInterval" default:"10s" help:"The time between two checkpoints, such as 500ms or 1m."`
}

type interval struct{ time.Duration }

func (i *interval) UnmarshalText(text []byte) (err error) {
	if i.Duration, err = time.ParseDuration(string(text)); err != nil || i.Duration <= 0 {
		return errors.New("it has to be a length of time with its unit, such as 500ms, 10s or 1m")
	}
	return nil
}

// Open implements datasource.Source.
func (*FlowSource) Open(context.Context, *datasource.Env, datasource.Read) (rows.Stream, error) {
	return nil, errors.New("a flow has no rows to read")
}
