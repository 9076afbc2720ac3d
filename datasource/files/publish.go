package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/etl-run/etl/datasource"
)

// publish moves the staged files into place, removes the obsolete ones and
// keeps receipt, which may be nil. The caller has taken its turn. After an error
// all is as it was, unless the error says that the write will be completed.
func (s *stage) publish(ctx context.Context, obsolete []string, receipt *datasource.Receipt) (err error) {
	c := &commit{Version: commitVersion, Publish: s.staged, Remove: obsolete}
	if receipt != nil {
		if c.ReceiptAt, err = s.target.manifest().admit(*receipt); err != nil {
			return err
		}
		c.Receipt = encodeReceipt(*receipt)
	}
	for number, name := range s.staged {
		if err := prepare(stagedPath(s.dir, number), filepath.Join(s.target.folder, name)); err != nil {
			return err
		}
	}
	if err := s.syncs.Wait(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if len(c.Publish) <= 1 && len(c.Remove) == 0 && receipt == nil {
		return c.moveFiles(s.dir, s.target.folder)
	}
	if err := c.record(s.dir, s.target); err != nil {
		return err
	}
	err = c.complete(s.target)
	if err == nil {
		return nil
	}
	if begun, statErr := c.begun(s.target); !begun && statErr == nil {
		return errors.Join(err, c.abandon(s.target))
	}
	return fmt.Errorf("the write is committed but not complete; once the cause is gone, the next read or write of the target completes it: %w", err)
}

// prepare makes sure that staged can be renamed to path, as there is no way back after the first rename.
func prepare(staged, path string) error {
	if _, err := os.Stat(staged); err != nil {
		return err
	}
	folder := filepath.Dir(path)
	for _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist); _, err = os.Lstat(folder) {
		folder = filepath.Dir(folder)
	}
	if err := checkWritable(folder); err != nil {
		return err
	}
	here, hereErr := os.Stat(filepath.Dir(staged))
	there, thereErr := os.Stat(folder)
	old, oldErr := statIfExists(path)
	switch err := errors.Join(hereErr, thereErr, oldErr); {
	case err != nil:
		return err
	case system(here).Dev != system(there).Dev:
		return fmt.Errorf("%s is on another file system than the rest of the target, so files cannot be renamed into it", folder)
	case old == nil:
		return nil
	case old.IsDir():
		return fmt.Errorf("%s is a folder", path)
	}
	return inherit(staged, old)
}

func checkWritable(path string) error {
	if err := unix.Access(path, unix.W_OK); err != nil {
		return &fs.PathError{Op: "write to", Path: path, Err: err}
	}
	return nil
}

func system(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// inherit gives path the permissions of old, and its group and owner as far as this user may.
func inherit(path string, old fs.FileInfo) error {
	if stat := system(old); os.Chown(path, int(stat.Uid), int(stat.Gid)) != nil {
		_ = os.Chown(path, -1, int(stat.Gid))
	}
	return os.Chmod(path, old.Mode().Perm())
}

// writeSynced creates or replaces the file at path.
func writeSynced(path string, fill func(*os.File) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Sync(), file.Close())
}
