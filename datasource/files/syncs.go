package files

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// A file is synced this often while it grows, which leaves little for the last sync to wait for.
	syncInterval = 100 * time.Millisecond
	// File systems commit concurrent syncs together.
	concurrentSyncs = 32
	// syncBatch is the most files that wait, open, for their sync.
	syncBatch = 256
)

// openAtOnce lowers a number of open files so that all writers, each with a
// batch to write and one to sync, leave half of the process's limit free.
func openAtOnce(wanted int) int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return wanted
	}
	return max(1, int(min(uint64(wanted), limit.Cur/(4*maxWriters))))
}

// syncQueue syncs files in batches. New files share the blocks of their folder
// and their inodes, which a sync after each file would write again each time.
type syncQueue struct {
	mu      sync.Mutex
	waiting []*os.File
}

// add takes over a file that is complete. An error may be about one added earlier.
func (q *syncQueue) add(file *os.File) error {
	q.mu.Lock()
	q.waiting = append(q.waiting, file)
	full := len(q.waiting) >= openAtOnce(syncBatch)
	q.mu.Unlock()
	if full {
		return q.flush()
	}
	return nil
}

// flush syncs and closes the files that wait.
func (q *syncQueue) flush() error {
	return inParallel(q.take(), func(file *os.File) error { return errors.Join(file.Sync(), file.Close()) })
}

// discard closes them unsynced.
func (q *syncQueue) discard() {
	for _, file := range q.take() {
		_ = file.Close() // It is about to be removed.
	}
}

func (q *syncQueue) take() (files []*os.File) {
	q.mu.Lock()
	defer q.mu.Unlock()
	files, q.waiting = q.waiting, nil
	return files
}

// inParallel calls sync for every item, whatever becomes of the others.
func inParallel[T any](items []T, sync func(T) error) error {
	var workers errgroup.Group
	for first := range min(len(items), concurrentSyncs) {
		workers.Go(func() (err error) {
			for i := first; i < len(items); i += concurrentSyncs {
				err = cmp.Or(err, sync(items[i]))
			}
			return err
		})
	}
	return workers.Wait()
}

// keepSynced syncs a growing file from time to time, until stop is called.
func keepSynced(file *os.File) (stop func() error) {
	written, result := make(chan struct{}), make(chan error, 1)
	first := time.AfterFunc(syncInterval, func() {
		for {
			if err := file.Sync(); err != nil {
				result <- err
				return
			}
			select {
			case <-written:
				result <- nil
				return
			case <-time.After(syncInterval):
			}
		}
	})
	return func() error {
		if first.Stop() {
			return nil
		}
		close(written)
		return <-result
	}
}
