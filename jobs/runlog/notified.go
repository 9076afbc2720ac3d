package runlog

import (
	"context"
	"strings"
)

// Notified returns what NoteNotified has recorded for run.
func (l *Log) Notified(ctx context.Context, run *Run) ([]string, error) {
	var blocks string
	err := l.db.GetContext(ctx, &blocks, l.db.Rebind("select coalesce(notified, '') from job_log where job_id = ?"), run.ID)
	return strings.Fields(blocks), l.wrap(err)
}

// NoteNotified records which notify blocks know of the failure of run. Their names hold no spaces.
func (l *Log) NoteNotified(ctx context.Context, run *Run, blocks []string) error {
	ctx, cancel := context.WithTimeout(ctx, recordLimit)
	defer cancel()
	_, err := l.exec(ctx, "update job_log set notified = :notified where job_id = :job_id",
		map[string]any{"notified": strings.Join(blocks, " "), "job_id": run.ID})
	return l.wrap(err)
}
