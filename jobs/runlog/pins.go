package runlog

import "context"

// FinishedPins visits the pins that contain part, of the runs of a series that have finished a slot other than except.
func (l *Log) FinishedPins(ctx context.Context, series Series, except, part string, visit func(pins string) error) error {
	query := "select pins from job_log where series = ? and finished = 1 and slot <> ? and pins like ?"
	found, err := l.db.QueryContext(ctx, l.db.Rebind(query), series.ID(), except, "%"+part+"%")
	if err != nil {
		return l.wrap(err)
	}
	defer found.Close()
	for found.Next() {
		var pins string
		if err := found.Scan(&pins); err != nil {
			return l.wrap(err)
		}
		if err := visit(pins); err != nil {
			return err
		}
	}
	return l.wrap(found.Err())
}
