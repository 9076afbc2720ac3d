package runlog

import "context"

// Furthest returns the newest run at the greatest of a series' slots from first to last, or nil.
func (l *Log) Furthest(ctx context.Context, series Series, first, last string) (*Run, error) {
	runs, err := l.selectRuns(ctx, selectRuns+" where series = ? and slot between ? and ? order by slot desc, "+newestFirst+" limit 1", series.ID(), first, last)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	return runs[0], nil
}
