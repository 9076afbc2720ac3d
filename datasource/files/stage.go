package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/internal/rows"
)

const (
	stagePrefix = ".etl-staging-"
	lockPrefix  = ".etl-lock-"

	// A file is synced this often while it grows, which leaves little for the last sync to wait for.
	syncInterval = 100 * time.Millisecond
	// File systems commit concurrent syncs together.
	concurrentSyncs = 32
)

// stage is a hidden folder inside the target's, where files wait to be published.
type stage struct {
	target, dir string
	staged      []string // relative to both
	owner       *flock.Flock
	turn        *flock.Flock // among the writers of one target
	syncs       errgroup.Group
	journal     journal
}

func newStage(target string) (*stage, error) {
	s := &stage{target: target}
	s.syncs.SetLimit(concurrentSyncs)
	err := s.journal.mkdirAll(target)
	if err == nil {
		sweep(target)
		s.dir, err = os.MkdirTemp(target, stagePrefix)
	}
	if err == nil {
		s.owner = ownerLock(s.dir)
		err = s.owner.Lock()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func ownerLock(dir string) *flock.Flock { return flock.New(filepath.Join(dir, "owner")) }

// sweep removes the stages of processes that were killed. A young one may not have its lock yet.
func sweep(target string) {
	entries, _ := os.ReadDir(target)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), stagePrefix) {
			continue
		}
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		dir := filepath.Join(target, entry.Name())
		owner := ownerLock(dir)
		if abandoned, _ := owner.TryLock(); abandoned {
			_ = owner.Unlock()
			_ = os.RemoveAll(dir)
		}
	}
}

// close removes every trace but what was published. It cannot fail the write: what stays is hidden, and swept later.
func (s *stage) close() {
	_ = s.syncs.Wait()
	if s.turn != nil {
		_ = os.Remove(s.turn.Path())
		_ = s.turn.Unlock()
	}
	if s.owner != nil {
		_ = s.owner.Unlock()
	}
	if s.dir != "" {
		_ = os.RemoveAll(s.dir)
	}
	s.journal.removeFolders()
}

// lock waits for the other writers of name, and keeps them waiting until close.
func (s *stage) lock(ctx context.Context, name string, log *slog.Logger) error {
	// Cutting a long name only makes more writers take turns.
	path := filepath.Join(s.target, fmt.Sprintf("%s%.50s", lockPrefix, name))
	waiting := time.AfterFunc(time.Second, func() { log.Info("waiting for another run that writes the same file", "lock", path) })
	defer waiting.Stop()
	for s.turn == nil {
		turn := flock.New(path, flock.SetPermissions(0o666))
		if _, err := turn.TryLockContext(ctx, 20*time.Millisecond); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		// The last holder removes the file, so this may be a lock on one that is gone.
		held, err := turn.Stat()
		if current, _ := os.Stat(path); err == nil && os.SameFile(held, current) {
			s.turn = turn
		} else if err := errors.Join(err, turn.Unlock()); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) stagedPath(name string) string { return filepath.Join(s.dir, "new", name) }

// write stages the file that will be name, relative to the target's folder.
func (s *stage) write(ctx context.Context, name string, out Output, in rows.Stream, write WriteFunc) (int64, error) {
	out.Path = s.stagedPath(name)
	if err := os.MkdirAll(filepath.Dir(out.Path), 0o777); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(out.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return 0, fmt.Errorf("two partitions would both be %s, as this file system ignores letter case; make their values equal, or more different", filepath.Dir(name))
	} else if err != nil {
		return 0, err
	}
	written := make(chan struct{})
	defer close(written)
	s.syncs.Go(func() error { return errors.Join(keepSynced(file, written), file.Close()) })
	s.staged = append(s.staged, name)
	return write(ctx, out, in)
}

func keepSynced(file *os.File, written <-chan struct{}) error {
	for {
		select {
		case <-written:
			return file.Sync()
		case <-time.After(syncInterval):
			if err := file.Sync(); err != nil {
				return err
			}
		}
	}
}
