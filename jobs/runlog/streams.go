package runlog

import (
	"context"
	"slices"
	"time"

	"github.com/jmoiron/sqlx"
)

// Stream is how a step that moves events stood at its last checkpoint.
type Stream struct {
	Read     int64 `db:"read_count" json:"read"`
	Written  int64 `db:"written_count" json:"written"`
	Dropped  int64 `db:"dropped_count" json:"dropped"`
	Rejected int64 `db:"rejected_count" json:"rejected"`
	// Lag is -1 if it is unknown.
	Lag int64 `db:"lag_count" json:"lag"`
}

const (
	insertStream = `insert into stream_log (job_id, step_id, read_count, written_count, dropped_count, rejected_count, lag_count, last_update_time)
		values (:job_id, :step_id, :read_count, :written_count, :dropped_count, :rejected_count, :lag_count, :last_update_time)`
	updateStream = `update stream_log set read_count = :read_count, written_count = :written_count, dropped_count = :dropped_count,
		rejected_count = :rejected_count, lag_count = :lag_count, last_update_time = :last_update_time where job_id = :job_id and step_id = :step_id`
	selectStreams = `select job_id, step_id, read_count, written_count, dropped_count, rejected_count, lag_count from stream_log where job_id in (?)`
)

type streamRow struct {
	RunID     string `db:"job_id"`
	StepID    string `db:"step_id"`
	UpdatedAt moment `db:"last_update_time"`
	Stream
}

// NoteStream records the Stream of a running step.
func (l *Log) NoteStream(ctx context.Context, run *Run, step *Step) error {
	row := streamRow{run.ID, step.ID, moment(time.Now()), *step.Stream}
	result, err := l.exec(ctx, updateStream, row)
	if err != nil {
		return l.wrap(err)
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		_, err = l.exec(ctx, insertStream, row)
	}
	return l.wrap(err)
}

// AddStreams fills in the Stream of the steps of runs, which no other method reads.
func (l *Log) AddStreams(ctx context.Context, runs []*Run) error {
	for chunk := range slices.Chunk(runs, 200) {
		ids, steps := indexSteps(chunk)
		var records []streamRow
		query, arguments, err := sqlx.In(selectStreams, ids)
		if err == nil {
			err = l.db.SelectContext(ctx, &records, l.db.Rebind(query), arguments...)
		}
		if err != nil && !isMissingTable(err) {
			return l.wrap(err)
		}
		for _, record := range records {
			if step := steps[[2]string{record.RunID, record.StepID}]; step != nil {
				step.Stream = &record.Stream
			}
		}
	}
	return nil
}

// indexSteps returns the IDs of runs, and their steps by the run's ID and their own.
func indexSteps(runs []*Run) (ids []string, steps map[[2]string]*Step) {
	steps = map[[2]string]*Step{}
	for _, run := range runs {
		ids = append(ids, run.ID)
		for _, step := range run.Steps {
			steps[[2]string{run.ID, step.ID}] = step
		}
	}
	return ids, steps
}
