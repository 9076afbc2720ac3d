package runlog

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

// ErrLocked says that another runner holds a job's lock.
var ErrLocked = errors.New("the job is already running")

const (
	// lockPatience outlasts a glance by etl history, and a server's noticing a closed connection.
	lockPatience = 100 * time.Millisecond
	lockRetry    = 20 * time.Millisecond
	// A holder that is cut off gives up after these two, well before its server does.
	heartbeat      = 2 * time.Second
	heartbeatLimit = 25 * time.Second

	diedError = "its process died, or lost the job lock, before the run ended"
)

// latch is one lock, which ends with its process.
type latch interface {
	try(ctx context.Context) (taken bool, err error)
	// check fails once a lock that was taken is lost.
	check(ctx context.Context) error
	close()
}

// Lock makes the caller the only runner of job in this log, until it calls
// release or dies, and records the runs that a dead runner left as failed. If
// the lock is lost, held is cancelled with the cause. If another runner has it,
// the error wraps ErrLocked.
func (l *Log) Lock(ctx context.Context, job string) (held context.Context, release func(), err error) {
	latch, err := l.acquire(ctx, job, lockPatience)
	if errors.Is(err, ErrLocked) {
		return nil, nil, l.describeHolder(ctx, job)
	} else if err != nil {
		return nil, nil, l.wrap(err)
	}
	left, err := l.running(ctx, job)
	if err == nil {
		err = l.bury(ctx, left)
	}
	if err != nil {
		latch.close()
		return nil, nil, l.wrap(err)
	}

	held, cancel := context.WithCancelCause(ctx)
	released := make(chan struct{})
	var watcher sync.WaitGroup
	// The watch outlives ctx, since a cancelled run still rolls back under the lock.
	watcher.Go(func() {
		if err := watch(context.WithoutCancel(ctx), latch, released); err != nil {
			cancel(l.wrap(fmt.Errorf("the lock of job %s was lost: %w", job, err)))
		}
	})
	return held, sync.OnceFunc(func() {
		close(released)
		watcher.Wait()
		cancel(nil)
		latch.close()
	}), nil
}

func (l *Log) acquire(ctx context.Context, job string, patience time.Duration) (latch, error) {
	latch, err := l.store.latch(ctx, job)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(lockRetry) {
		taken, err := latch.try(ctx)
		if taken {
			return latch, nil
		}
		if err == nil && time.Now().After(deadline) {
			err = ErrLocked
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			latch.close()
			return nil, err
		}
	}
}

func watch(ctx context.Context, latch latch, released <-chan struct{}) error {
	for {
		select {
		case <-released:
			return nil
		case <-time.After(heartbeat):
		}
		limited, cancel := context.WithTimeout(ctx, heartbeatLimit)
		err := latch.check(limited)
		cancel()
		if err != nil {
			return err
		}
	}
}

// openRun is a run whose status is Running.
type openRun struct {
	ID        string `db:"job_id"`
	Job       string `db:"workflow_name"`
	StartedAt moment `db:"job_start_time"`
}

// running returns the open runs of job, or of every job if that is empty, oldest first within a job.
func (l *Log) running(ctx context.Context, job string) (runs []openRun, err error) {
	var where conditions
	where.equal("status", string(Running))
	where.equal("workflow_name", job)
	query := "select job_id, workflow_name, job_start_time from job_log" + where.sql + " order by workflow_name, job_start_time"
	err = l.db.SelectContext(ctx, &runs, l.db.Rebind(query), where.arguments...)
	return runs, err
}

func (l *Log) describeHolder(ctx context.Context, job string) error {
	runs, err := l.running(ctx, job)
	if err != nil || len(runs) == 0 {
		return fmt.Errorf("%w: another runner holds the lock of %s, and is between runs; try again later", ErrLocked, job)
	}
	return fmt.Errorf("%w: run %s of %s has held its lock since %s; try again when it has ended",
		ErrLocked, runs[0].ID, job, time.Time(runs[0].StartedAt).Format(time.RFC3339))
}

// bury records runs whose owner is dead as failed, unless they had ended after
// all. When they died is not known, so they get no end time.
func (l *Log) bury(ctx context.Context, runs []openRun) error {
	for _, run := range runs {
		err := l.durably(ctx, func(tx *sqlx.Tx) error {
			_, err := tx.ExecContext(ctx, tx.Rebind("update job_log set status = ?, error = ?, last_update_time = ? where job_id = ? and status = ?"),
				Failure, diedError, moment(time.Now()), run.ID, Running)
			if err == nil {
				_, err = tx.ExecContext(ctx, tx.Rebind("update step_log set status = ?, error = ? where job_id = ? and status = ?"), Failure, diedError, run.ID, Running)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
