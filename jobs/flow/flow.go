// Package flow runs streaming flows.
//
// Each source, stage and sink has a goroutine, and a short queue leads to each
// stage and sink. The graph has no cycles, so a full queue only holds up those
// before it. One more goroutine, the coordinator, is the only way in for events
// and ticks. For a checkpoint it lets nothing in, and waits for each node in
// the graph's order to finish what it has. The whole flow then stands still.
package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/lines"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/steps"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/flowfile"
)

// ErrStopped marks a flow that was told to stop, and left work undone.
var ErrStopped = errors.New("the flow was stopped")

var errNotStarted = fmt.Errorf("%w before it had read anything", ErrStopped)

// Options say how a flow is run.
type Options struct {
	// Dir is the flow's state folder, which one process uses at a time.
	Dir string
	// Interval is the time between two checkpoints.
	Interval time.Duration
	// Drain is how long a flow that is told to stop has for the events under way.
	Drain time.Duration
	// Replay takes the events from the dead-letter file, and leaves the sources closed.
	Replay bool
	// Report, if set, is called after each checkpoint.
	Report func(Counts)

	// newStage, if set, takes the place of the real stages.
	newStage func(context.Context, *datasource.Env, *flowfile.Node) (stage.Stage, error)
}

// Counts are the events of one run, up to a checkpoint.
type Counts struct {
	// Written counts an event once for each sink. Dropped are those that a step
	// passed to nobody, and Rejected those that went to an error edge or became dead letters.
	Read, Written, Dropped, Rejected int64
	// Lag is the events, or for files bytes, that are still to be read; -1 if that is unknown.
	Lag int64
}

// Run runs a flow until its input or ctx ends, and returns the counts of its
// last checkpoint. When ctx ends it drains. That is a success for a flow that
// never ends by itself.
func Run(ctx context.Context, env *datasource.Env, flow *flowfile.Flow, options Options) (Counts, error) {
	r := newRuntime(ctx, env, flow, options)
	// Until it is open a flow has nothing to drain, so it waits for no server that is away.
	disarm := context.AfterFunc(ctx, func() { r.cancel(errNotStarted) })
	err := r.open()
	if !disarm() {
		r.cancel(errNotStarted)
		err = errNotStarted
	} else if err == nil {
		err = r.coordinate()
	}
	if err = r.shutDown(err); errors.Is(err, errNotStarted) && NeverEnds(flow) && !options.Replay {
		err = nil
	}
	return r.counts, err
}

// NeverEnds reports whether flow has a source that waits for more events.
func NeverEnds(flow *flowfile.Flow) bool {
	return slices.ContainsFunc(flow.Nodes, func(node *flowfile.Node) bool {
		source, ok := node.Work.(*flowfile.Source)
		if !ok {
			return false
		}
		files, ok := source.Config.(*lines.SourceConfig)
		return !ok || files.Follow
	})
}

// Check finds what would keep a flow from running, without opening anything.
func Check(flow *flowfile.Flow) error {
	for _, node := range flow.Nodes {
		if err := steps.CheckFormats(node); err != nil {
			return parser.Diagnostic{Pos: node.Pos, Message: fmt.Sprintf("%q: %v", node.Name, err)}
		}
	}
	return flow.Runnable()
}
