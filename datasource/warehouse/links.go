package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/digest"
)

// An overwrite removes the old files at once, or plain Parquet readers would see
// rows twice. So a run reads hard links to them, in a hidden folder on which it
// holds a shared lock until it ends. Whoever finds that folder unlocked removes
// the links whose files have gone. Both happen under the table's lock.
const (
	linksName = ".etl-links"
	// staleName, in that folder, says that files have gone since the last sweep.
	staleName = "stale"
	// A sweep that cannot start in this time is left to a later run.
	sweepPatience = time.Second
)

// visit is what a run holds of a table's folder.
type visit struct {
	links *os.File
	// seen are the files that the run found when it first read the table, and those that it has written since.
	seen map[string]bool
	// dropped says that the run has dropped the table, and left its folder for the links.
	dropped bool
}

// visit is called with w.mu held.
func (w *Warehouse) visit(folder string) *visit {
	if w.visits[folder] == nil {
		w.visits[folder] = &visit{}
	}
	return w.visits[folder]
}

// holdLinks reports whether the links of folder will stay until Close.
func (w *Warehouse) holdLinks(folder string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	v, path := w.visit(folder), filepath.Join(folder, linksName)
	if v.links == nil {
		_ = os.Mkdir(path, 0o777) // If it is missing after this, opening fails.
		v.links = lockLinks(path, syscall.LOCK_SH)
	}
	return v.links != nil
}

// lockLinks returns nil if it cannot.
func lockLinks(path string, how int) *os.File {
	links, err := os.Open(path)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(links.Fd()), how|syscall.LOCK_NB) != nil {
		_ = links.Close()
		return nil
	}
	return links
}

// link returns a path that outlasts the file's removal or, if it cannot be had, the file's own.
// The link's name has no extension, as DuckDB's patterns match hidden files.
func link(folder string, p partition, name string, info fs.FileInfo) string {
	path := filepath.Join(folder, name)
	if !info.Mode().IsRegular() {
		return path
	}
	identity := fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
	linked := filepath.Join(folder, linksName, p.key, digest.Of(name, identity))
	err := os.Link(path, linked)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(linked), 0o777) == nil {
		err = os.Link(path, linked)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return path
	}
	return linked
}

// markStale comes before the removal of files. Without links there is nothing to mark.
func markStale(folder string) {
	if mark, err := os.Create(filepath.Join(folder, linksName, staleName)); err == nil {
		_ = mark.Close()
	}
}

// Close ends the run's reads, and frees the space of the files that only they had kept.
func (w *Warehouse) Close() (err error) {
	for folder, v := range w.visits {
		if v.links != nil {
			err = errors.Join(err, v.links.Close())
		}
		sweep(files.TableFolder{Path: folder, Log: w.config.Log})
		if v.dropped {
			_ = syscall.Rmdir(folder) // unless it is in use again
		}
	}
	clear(w.visits)
	return err
}

// sweep cannot fail a run: what stays is hidden, and swept by a later one.
func sweep(folder files.TableFolder) {
	root := filepath.Join(folder.Path, linksName)
	if !exists(filepath.Join(root, staleName)) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), sweepPatience)
	defer cancel()
	unlock, err := folder.Lock(ctx)
	if err != nil {
		return
	}
	if links := lockLinks(root, syscall.LOCK_EX); links != nil {
		removeLastLinks(root)
		_ = links.Close()
	}
	unlock()
}

// removeLastLinks takes the mark with them, last, as it has no other name either.
func removeLastLinks(folder string) {
	entries, _ := os.ReadDir(folder)
	if i := slices.IndexFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == staleName }); i >= 0 {
		entries[i], entries[len(entries)-1] = entries[len(entries)-1], entries[i]
	}
	for _, entry := range entries {
		if path := filepath.Join(folder, entry.Name()); entry.IsDir() {
			removeLastLinks(path)
		} else if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Nlink == 1 {
			_ = os.Remove(path)
		}
	}
	_ = syscall.Rmdir(folder)
}
