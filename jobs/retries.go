package jobs

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"
)

// The wait before a retry doubles from the first to the longest.
const (
	firstBackoff   = time.Second
	longestBackoff = time.Minute
)

// Retries counts down a job's retries.
type Retries struct {
	Left    int
	backoff time.Duration
}

// Await uses up a retry after err, and waits for its time. It is false if none is left or ctx ends.
func (r *Retries) Await(ctx context.Context, log *slog.Logger, err error) bool {
	if r.Left == 0 || ctx.Err() != nil {
		return false
	}
	r.backoff = min(max(2*r.backoff, firstBackoff), longestBackoff)
	// The jitter keeps the jobs that one outage has stopped from all coming back at once.
	wait := r.backoff + rand.N(r.backoff/4)
	log.Warn("the run failed, and will be retried", "in", wait.Round(10*time.Millisecond), "retriesLeft", r.Left, "error", err)
	r.Left--
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
