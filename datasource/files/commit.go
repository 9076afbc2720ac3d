package files

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/etl-run/etl/internal/durable"
)

const (
	commitVersion = 1
	recordName    = "record"
)

// commit is the record of a write that takes more than one rename. Under the target's lock:
//
//  1. The record is synced into the stage, which becomes the target's commit folder.
//  2. The staged files are renamed into place. The first rename commits the write.
//  3. Obsolete files are removed, and the receipt is added to the manifest.
//  4. The record is removed, and then its folder.
//
// Whoever gets the lock next and finds a record repeats steps 2 to 4, or drops
// the write if no file has moved. So a single file is never published late,
// over whatever another program has done to it in the meantime.
type commit struct {
	Version int
	// Publish and Remove are relative to the target's folder.
	Publish, Remove []string
	// Receipt is a line for the manifest, and ReceiptAt its offset there.
	Receipt   []byte
	ReceiptAt int64
}

// record turns the stage in dir into the commit folder of p.
func (c *commit) record(dir string, p place) error {
	if err := writeSynced(filepath.Join(dir, recordName), func(file *os.File) error { return gob.NewEncoder(file).Encode(c) }); err != nil {
		return err
	}
	folder, err := os.Stat(p.folder)
	if err != nil {
		return err
	}
	_ = inherit(dir, folder) // so that the folder's other users can complete the write
	if err := durable.SyncFolder(dir); err != nil {
		return err
	}
	atCrashPoint()
	if err := os.Rename(dir, p.path(commitSuffix)); err != nil {
		return err
	}
	atCrashPoint()
	return durable.SyncFolder(p.folder)
}

// begun reports whether a staged file has moved. After a power cut that need not be the first.
func (c *commit) begun(p place) (bool, error) {
	for number := range c.Publish {
		if staged, err := statIfExists(stagedPath(p.path(commitSuffix), number)); staged == nil {
			return err == nil, err
		}
	}
	return len(c.Publish) == 0, nil
}

// complete takes the steps that remain.
func (c *commit) complete(p place) error {
	if err := c.moveFiles(p.path(commitSuffix), p.folder); err != nil {
		return err
	}
	for _, name := range c.Remove {
		if err := removeIfExists(filepath.Join(p.folder, name)); err != nil {
			return err
		}
		atCrashPoint()
	}
	if err := syncParents(p.folder, c.Remove); err != nil {
		return err
	}
	if c.Receipt != nil {
		if err := p.manifest().put(c.Receipt, c.ReceiptAt); err != nil {
			return err
		}
	}
	return p.dropCommit()
}

// moveFiles publishes the files that are still in dir.
func (c *commit) moveFiles(dir, folder string) error {
	for number, name := range c.Publish {
		if err := moveIfThere(stagedPath(dir, number), filepath.Join(folder, name)); err != nil {
			return err
		}
	}
	return syncParents(folder, c.Publish)
}

func moveIfThere(staged, path string) error {
	if info, err := statIfExists(staged); info == nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	atCrashPoint()
	defer atCrashPoint()
	return os.Rename(staged, path)
}

// abandon drops a write that has not begun, and the empty partitions that it may have made.
func (c *commit) abandon(p place) error {
	for partition := filepath.Dir(c.Publish[0]); partition != "."; partition = filepath.Dir(partition) {
		_ = syscall.Rmdir(filepath.Join(p.folder, partition))
	}
	return p.dropCommit()
}

// dropCommit removes the record first and for good: staged files that are gone would count as published.
func (p place) dropCommit() error {
	dir := p.path(commitSuffix)
	atCrashPoint()
	if err := removeIfExists(filepath.Join(dir, recordName)); err != nil {
		return err
	}
	if err := durable.SyncFolder(dir); err != nil {
		return err
	}
	atCrashPoint()
	return os.RemoveAll(dir)
}

// settle completes or drops the write that the lock's last holder left, if any.
func (p place) settle(log *slog.Logger) error {
	dir := p.path(commitSuffix)
	if info, err := statIfExists(dir); info == nil {
		return err
	}
	c, err := readCommit(filepath.Join(dir, recordName))
	if errors.Is(err, fs.ErrNotExist) {
		return p.dropCommit()
	} else if err != nil {
		return err
	}
	if begun, err := c.begun(p); err != nil {
		return err
	} else if !begun {
		return c.abandon(p)
	}
	if err := c.complete(p); err != nil {
		return err
	}
	log.Info("completed a write that an interrupted run had committed", "folder", p.folder, "files", len(c.Publish))
	return nil
}

func readCommit(path string) (*commit, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var c commit
	outside := func(name string) bool { return !filepath.IsLocal(name) }
	if gob.NewDecoder(file).Decode(&c) != nil || c.Version != commitVersion || slices.ContainsFunc(slices.Concat(c.Publish, c.Remove), outside) {
		return nil, fmt.Errorf("%s is damaged, or from a newer version of etl; use that version, or remove its folder and write the target again", path)
	}
	return &c, nil
}

// awaitWhole returns once no write to p is half done. It locks only if one is.
func (p place) awaitWhole(ctx context.Context, log *slog.Logger) error {
	if _, err := os.Lstat(p.path(commitSuffix)); err != nil {
		return nil //nolint:nilerr // Whoever uses the folder reports that it cannot be searched.
	}
	unlock, err := p.lock(ctx, log)
	if err != nil {
		return fmt.Errorf("a write to %s was interrupted halfway and cannot be completed from here; run its job again, or this one as a user who may write there: %w", p.folder, err)
	}
	unlock()
	return nil
}

// awaitPartitions is awaitWhole for folder, and for each that it may be a partition of.
func awaitPartitions(ctx context.Context, folder string, log *slog.Logger) error {
	if _, partition := parseFolder(filepath.Base(folder)); partition {
		if err := awaitPartitions(ctx, filepath.Dir(folder), log); err != nil {
			return err
		}
	}
	return place{folder, partitionsLabel}.awaitWhole(ctx, log)
}

// syncParents makes it durable that names, which are relative to folder, have come or gone.
func syncParents(folder string, names []string) error {
	var parents []string
	listed := map[string]bool{}
	for _, name := range names {
		for parent := filepath.Dir(name); !listed[parent]; parent = filepath.Dir(parent) {
			listed[parent], parents = true, append(parents, filepath.Join(folder, parent))
		}
	}
	return inParallel(parents, syncIfThere)
}

func syncIfThere(folder string) error {
	if err := durable.SyncFolder(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil // A consumer has taken the partition.
}

func removeIfExists(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
