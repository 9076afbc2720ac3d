package files

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/etl-run/etl/internal/digest"
)

// What writers keep beside the data is named hiddenPrefix, a label and a suffix.
// No name ends as a data file's does, since DuckDB's patterns match hidden files.
const (
	hiddenPrefix = ".etl-"

	lockSuffix     = ".lock"
	scratchSuffix  = ".tmp"
	commitSuffix   = ".commit"
	manifestSuffix = ".receipts"

	partitionsLabel = "partitions"
	maxLabel        = 200
)

// place is the hidden files of one target, or of one stage. Only the holder of its lock changes them.
type place struct{ folder, label string }

func filePlace(path string) place {
	label := filepath.Base(path)
	if len(label) > maxLabel {
		label = digest.Of(label)
	}
	return place{filepath.Dir(path), label}
}

func (p place) path(suffix string) string {
	return filepath.Join(p.folder, hiddenPrefix+p.label+suffix)
}

// tryLock returns nil where another holds the lock.
func (p place) tryLock() (unlock func(), err error) {
	path := p.path(lockSuffix)
	lock := flock.New(path, flock.SetPermissions(0o666))
	if locked, err := lock.TryLock(); !locked {
		return nil, err
	}
	// Each holder removes the file, so this may be a lock on one that is gone.
	held, err := lock.Stat()
	if current, _ := os.Stat(path); err != nil || !os.SameFile(held, current) {
		return nil, errors.Join(err, lock.Unlock())
	}
	atCrashPoint()
	return func() {
		_ = os.Remove(path)
		_ = lock.Unlock()
	}, nil
}

// lock waits for the place's lock, and then settles what a dead holder has left.
func (p place) lock(ctx context.Context, log *slog.Logger) (unlock func(), err error) {
	waiting := time.AfterFunc(time.Second, func() {
		log.Info("waiting for another run that writes the same file", "lock", p.path(lockSuffix))
	})
	defer waiting.Stop()
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if unlock, err = p.tryLock(); unlock != nil || err != nil || ctx.Err() != nil {
			break
		}
		time.Sleep(pause)
	}
	if unlock == nil {
		return nil, cmp.Or(err, context.Cause(ctx))
	}
	if err := p.settle(log); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// sweep clears up after the writers to folder that have died. What it cannot clear waits for the next write.
func sweep(folder string, log *slog.Logger) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		name, ours := strings.CutPrefix(entry.Name(), hiddenPrefix)
		suffix := filepath.Ext(name)
		if !ours || !slices.Contains([]string{lockSuffix, scratchSuffix, commitSuffix}, suffix) {
			continue
		}
		p := place{folder, strings.TrimSuffix(name, suffix)}
		if unlock, _ := p.tryLock(); unlock != nil {
			_ = os.RemoveAll(p.path(scratchSuffix))
			_ = p.settle(log)
			unlock()
		}
	}
}

// atCrashPoint is called between the steps of a write, for tests to see what a kill would leave.
var atCrashPoint = func() {}
