package transformers

import (
	"context"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// noResult ends the Open of a transformer that acts or checks, and has no rows.
func noResult(err error) (rows.Stream, error) {
	if err != nil {
		return nil, err
	}
	return rows.FromBatches(nil), nil
}

// The pause between two tries doubles from the first to the longest.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

// keepTrying calls try until it says not to again or limit has passed, and returns its last error.
func keepTrying(ctx context.Context, limit time.Duration, try func() (again bool, err error)) error {
	deadline := time.Now().Add(limit)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if again, err := try(); !again || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(min(pause, time.Until(deadline))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
