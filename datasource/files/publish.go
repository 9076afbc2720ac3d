package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"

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
	if err := s.prepare(ctx); err != nil {
		return err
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

// prepare makes sure that the staged files are durable and can be renamed, as there is no way back after the first rename.
func (s *stage) prepare(ctx context.Context) error {
	if err := s.tryPartitions(); err != nil {
		return err
	}
	here, err := os.Stat(s.dir)
	if err != nil {
		return err
	}
	usable := map[string]bool{}
	for number, name := range s.staged {
		path := filepath.Join(s.target.folder, name)
		folder := filepath.Dir(path)
		for !usable[folder] && isMissing(folder) {
			folder = filepath.Dir(folder)
		}
		if !usable[folder] {
			if err := checkFolder(folder, here); err != nil {
				return err
			}
			usable[folder] = true
		}
		if err := prepareFile(stagedPath(s.dir, number), path); err != nil {
			return err
		}
	}
	return cmp.Or(s.syncs.flush(), context.Cause(ctx))
}

// checkFolder makes sure that files can be renamed from the stage into folder.
func checkFolder(folder string, stage fs.FileInfo) error {
	if err := checkWritable(folder); err != nil {
		return err
	}
	there, err := os.Stat(folder)
	if err == nil && system(stage).Dev != system(there).Dev {
		return fmt.Errorf("%s is on another file system than the rest of the target, so files cannot be renamed into it", folder)
	}
	return err
}

func prepareFile(staged, path string) error {
	if _, err := os.Stat(staged); err != nil {
		return err
	}
	switch old, err := statIfExists(path); {
	case old == nil:
		return err
	case old.IsDir():
		return fmt.Errorf("%s is a folder", path)
	default:
		return inherit(staged, old)
	}
}

// tryPartitions makes the partitions' folders inside the stage, where only the file system can say whether it takes their names and tells them apart.
func (s *stage) tryPartitions() error {
	folders := make([]string, 0, len(s.staged))
	for _, name := range s.staged {
		if folder := filepath.Dir(name); folder != "." {
			folders = append(folders, folder)
		}
	}
	if arePortable(folders) {
		return nil
	}
	for _, folder := range folders {
		trial := filepath.Join(s.dir, folder)
		if _, err := os.Stat(trial); err == nil {
			return fmt.Errorf("partition %s: another has the same folder, as this file system ignores letter case; make their values equal, or more different", folder)
		}
		if err := os.MkdirAll(trial, 0o777); err != nil {
			return fmt.Errorf("partition %s: %w", folder, err)
		}
	}
	return nil
}

// arePortable reports whether every file system takes these folders, and tells them apart.
func arePortable(folders []string) bool {
	const longest = 140 // under eCryptfs
	const portable = "abcdefghijklmnopqrstuvwxyz0123456789_-=%+. /"
	seen := make(map[string]bool, len(folders))
	for _, folder := range folders {
		if len(folder) > longest || strings.ContainsFunc(folder, func(r rune) bool { return r > unicode.MaxASCII }) {
			return false
		}
		// Windows drops a dot or space that ends a name.
		folder = strings.ToLower(folder) + "/"
		if seen[folder] || strings.Trim(folder, portable) != "" || strings.Contains(folder, "./") || strings.Contains(folder, " /") {
			return false
		}
		seen[folder] = true
	}
	return true
}

func isMissing(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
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
