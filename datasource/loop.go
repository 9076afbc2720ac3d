package datasource

import (
	"context"
	"errors"

	"github.com/etl-run/etl/internal/rows"
)

// Uniter is a Source that finds its columns in what it reads. A loop opens all
// its passes at once, so that they get the columns and types of one read.
type Uniter interface {
	Source
	// OpenAll is called on the first of the loop's sources.
	OpenAll(ctx context.Context, env *Env, loop Loop, read Read) (Passes, error)
}

// Loop is one source with its keys filled in for each row of a table.
type Loop struct {
	// Sources agree in the keys that are tagged uniform. There is at least one.
	Sources []Source
	// Blame adds to an error which pass it is from.
	Blame func(pass int, err error) error
}

// Passes returns the rows of the passes from first to before end. All calls give the same schema.
type Passes func(first, end int) (rows.Stream, error)

// ErrNoColumns is what a source returns that has rightly no rows, and so cannot tell their columns.
var ErrNoColumns = errors.New("the source has no rows")

// SourcesOf returns the sources of a loop as the type that they have.
func SourcesOf[S any](loop Loop) []S {
	sources := make([]S, len(loop.Sources))
	for i, source := range loop.Sources {
		sources[i] = source.(S)
	}
	return sources
}

// OpenAlone opens source as a loop of one pass.
func OpenAlone(ctx context.Context, env *Env, source Uniter, read Read) (rows.Stream, error) {
	passes, err := source.OpenAll(ctx, env, Loop{Sources: []Source{source}, Blame: func(_ int, err error) error { return err }}, read)
	if err != nil {
		return nil, err
	}
	return passes(0, 1)
}
