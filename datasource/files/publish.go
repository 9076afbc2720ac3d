package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// publish moves the staged files into place and then removes the obsolete
// ones, all relative to the target's folder. If it fails, all is as it was.
func (s *stage) publish(ctx context.Context, obsolete []string) error {
	if err := s.syncs.Wait(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := s.move(obsolete)
	if err == nil {
		err = s.journal.commit()
	}
	if err == nil {
		return nil
	}
	if undoErr := s.journal.rollBackFiles(); undoErr != nil {
		kept := filepath.Join(s.target, ".etl-old-"+filepath.Base(s.dir))
		if os.Rename(s.dir, kept) != nil {
			kept = s.dir
		}
		s.dir = ""
		return fmt.Errorf("%w; undoing the write failed too, and the old files are in %s: %w", err, kept, undoErr)
	}
	return err
}

func (s *stage) move(obsolete []string) error {
	backup := func() string { return filepath.Join(s.dir, "old-"+strconv.Itoa(len(s.journal.files))) }
	for _, name := range s.staged {
		path := filepath.Join(s.target, name)
		if err := s.journal.mkdirAll(filepath.Dir(path)); err != nil {
			return err
		}
		if err := s.journal.replace(path, s.stagedPath(name), backup()); err != nil {
			return err
		}
	}
	for _, name := range obsolete {
		if err := s.journal.remove(filepath.Join(s.target, name), backup()); err != nil {
			return err
		}
	}
	return nil
}

// journal makes changes to folders, and remembers them to sync or undo them.
type journal struct {
	folders []string // that it made, parents first
	files   []change
}

// change is undone by moving backup to path, or without a backup by removing path.
type change struct{ path, backup string }

func (j *journal) mkdirAll(path string) error {
	if info, err := statIfExists(path); info != nil || err != nil {
		return err
	}
	if err := j.mkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	switch err := os.Mkdir(path, 0o777); {
	case err == nil:
		j.folders = append(j.folders, path)
	case !errors.Is(err, fs.ErrExist):
		return err
	}
	return nil
}

func (j *journal) replace(path, staged, backup string) error {
	old, err := statIfExists(path)
	switch {
	case err != nil:
		return err
	case old == nil:
		if err := os.Rename(staged, path); err != nil {
			return err
		}
		j.files = append(j.files, change{path: path})
		return nil
	case old.IsDir():
		return fmt.Errorf("%s is a folder", path)
	}
	if err := inherit(staged, old); err != nil {
		return err
	}
	// A second link lets the old file stay in place until the rename. Not every file system has them.
	if os.Link(path, backup) != nil {
		if err := copyAside(path, backup, old); err != nil {
			return err
		}
	}
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	j.files = append(j.files, change{path, backup})
	return nil
}

func copyAside(path, backup string, old fs.FileInfo) error {
	file, err := os.Create(backup)
	if err != nil {
		return err
	}
	return errors.Join(copyFile(file, path), file.Close(), inherit(backup, old))
}

// inherit gives path the permissions of old, and its group and owner as far as this user may.
func inherit(path string, old fs.FileInfo) error {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok && os.Chown(path, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(path, -1, int(stat.Gid))
	}
	return os.Chmod(path, old.Mode().Perm())
}

func (j *journal) remove(path, backup string) error {
	if err := os.Rename(path, backup); err != nil {
		return err
	}
	j.files = append(j.files, change{path, backup})
	return nil
}

// commit makes the changes durable and forgets them.
func (j *journal) commit() error {
	changed := map[string]bool{}
	for _, folder := range j.folders {
		changed[filepath.Dir(folder)] = true
	}
	for _, file := range j.files {
		changed[filepath.Dir(file.path)] = true
	}
	var syncs errgroup.Group
	syncs.SetLimit(concurrentSyncs)
	for folder := range changed {
		syncs.Go(func() error { return syncFolder(folder) })
	}
	if err := syncs.Wait(); err != nil {
		return err
	}
	*j = journal{}
	return nil
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	if err = folder.Sync(); errors.Is(err, syscall.EINVAL) {
		err = nil // a file system, such as CIFS, that has no such operation
	}
	return errors.Join(err, folder.Close())
}

func (j *journal) rollBackFiles() (err error) {
	for _, file := range slices.Backward(j.files) {
		if file.backup == "" {
			err = errors.Join(err, os.Remove(file.path))
		} else {
			err = errors.Join(err, os.Rename(file.backup, file.path))
		}
	}
	j.files = nil
	return err
}

// removeFolders leaves those in which another writer has put something since.
func (j *journal) removeFolders() {
	for _, folder := range slices.Backward(j.folders) {
		_ = os.Remove(folder)
	}
}
