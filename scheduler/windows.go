package scheduler

import (
	"errors"
	"fmt"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/parser"
)

// maxWindows is two years of windows of a minute. More is a mistyped date.
const maxWindows = 1_100_000

// ErrNotClosed marks a window whose end is still to come.
var ErrNotClosed = errors.New("has not closed yet")

// Windows cuts the half-open range from, to into the job's windows, oldest
// first. Without a range, a job with no period has the one zero window.
func Windows(job *parser.Job, from, to, now time.Time) ([]datasource.Window, error) {
	switch {
	case from.IsZero() && job.Period.IsZero():
		return []datasource.Window{{}}, nil
	case from.IsZero():
		return nil, errors.New("the job has a period, so it needs --from and --to; catching up from the run log is not available in this version")
	case !from.Before(to):
		return nil, fmt.Errorf("the range from %s up to %s is empty; --to is not included, so it has to be later than --from", show(from), show(to))
	case job.Period.IsZero():
		return []datasource.Window{{Start: from, End: to}}, nil
	}
	g := grid{anchor: job.DefaultStart, period: job.Period}
	if g.anchor.IsZero() {
		g.anchor = from
	}
	first, last := g.index(from), g.index(to)
	if err := errors.Join(g.requireBound("--from", from), g.requireBound("--to", to)); err != nil {
		return nil, err
	}
	if last-first > maxWindows {
		return nil, fmt.Errorf("the range holds %d windows, and the limit is %d", last-first, maxWindows)
	}
	if to.After(now) {
		return nil, fmt.Errorf("the window %s %w", g.window(max(first, g.index(now))), ErrNotClosed)
	}
	var windows []datasource.Window
	for i := first; i < last; i++ {
		if window := g.window(i); window.Start.Before(window.End) {
			windows = append(windows, window)
		}
	}
	return windows, nil
}

func (g grid) requireBound(flag string, t time.Time) error {
	if window := g.window(g.index(t)); !window.Start.Equal(t) {
		return fmt.Errorf("%s %s is inside a window of %s; the nearest bounds are %s and %s", flag, show(t), g.period, show(window.Start), show(window.End))
	}
	return nil
}

func show(t time.Time) string { return t.Format(time.RFC3339) }
