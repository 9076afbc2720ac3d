package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/remote"
)

// tree is where a chooser looks for files. No half of a write is seen in it.
type tree interface {
	stat(path string) (fs.FileInfo, error)
	// list sorts by name.
	list(folder string) ([]fs.DirEntry, error)
	// expect says that what matches pattern below root is about to be looked at, and nothing else there.
	expect(root, pattern string) error
	// url is path itself for a local file.
	url(path string) string
	// actual follows the links in a folder's path.
	actual(folder string) (string, error)
}

type localTree struct {
	ctx         context.Context
	env         *datasource.Env
	entered     map[string]bool
	realFolders map[string]string
}

// enter precedes every look into a folder.
func (t localTree) enter(folder string) error {
	if t.entered[folder] || t.ctx.Err() != nil {
		return context.Cause(t.ctx)
	}
	t.entered[folder] = true
	if actual, err := followLinks(folder); err == nil {
		folder = actual
	}
	return awaitPartitions(t.ctx, folder, t.env.Log)
}

func (t localTree) stat(path string) (fs.FileInfo, error) {
	if err := t.enter(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return os.Stat(path)
}

func (t localTree) list(folder string) ([]fs.DirEntry, error) {
	if err := t.enter(folder); err != nil {
		return nil, err
	}
	return os.ReadDir(folder)
}

func (localTree) expect(_, _ string) error { return nil }

func (localTree) url(path string) string { return path }

func (t localTree) actual(folder string) (_ string, err error) {
	if t.realFolders[folder] == "" {
		t.realFolders[folder], err = filepath.EvalSymlinks(folder)
	}
	return t.realFolders[folder], err
}

// remoteTree keeps its listings, which then answer for the files in them.
type remoteTree struct {
	ctx    context.Context
	env    *datasource.Env
	store  remote.Store
	listed map[string]map[string]remote.Entry // by folder and name
}

func (t remoteTree) url(path string) string { return t.store.URL(path) }

func (remoteTree) actual(folder string) (string, error) { return folder, nil }

func (t remoteTree) stat(path string) (fs.FileInfo, error) {
	siblings, listed := t.listed[filepath.Dir(path)]
	if !listed {
		entry, err := t.store.Stat(t.ctx, path)
		if err != nil {
			return nil, err
		}
		return entry, nil
	}
	if entry, found := siblings[filepath.Base(path)]; found {
		return entry, nil
	}
	return nil, &fs.PathError{Op: "looking for", Path: t.url(path), Err: fs.ErrNotExist}
}

func (t remoteTree) list(folder string) (entries []fs.DirEntry, err error) {
	if t.listed[folder] == nil {
		if err := t.load(folder, "", false); err != nil {
			return nil, err
		}
	}
	for _, entry := range t.listed[folder] {
		entries = append(entries, fs.FileInfoToDirEntry(entry))
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// expect has S3 list a whole tree at once, and only the names that start as the pattern does.
func (t remoteTree) expect(root, pattern string) error {
	if _, onS3 := t.store.(*remote.S3); !onS3 || t.listed[root] != nil {
		return nil
	}
	return t.load(root, pattern[:strings.IndexAny(pattern+"/", `*?[{\/`)], strings.Contains(pattern, "/") || strings.Contains(pattern, "**"))
}

func (t remoteTree) load(folder, start string, deep bool) (err error) {
	var entries []remote.Entry
	if s3, onS3 := t.store.(*remote.S3); onS3 {
		entries, err = searchWhole(t.ctx, t.env, s3, folder, start, deep)
	} else {
		entries, err = t.store.List(t.ctx, folder)
	}
	if err != nil {
		return err
	}
	t.listed[folder] = map[string]remote.Entry{}
	for _, entry := range entries {
		for ; entry.Path != folder; entry = (remote.Entry{Path: filepath.Dir(entry.Path), Folder: true}) {
			parent := filepath.Dir(entry.Path)
			if t.listed[parent] == nil {
				t.listed[parent] = map[string]remote.Entry{}
			}
			// Hadoop's older clients mark a folder with an empty object of its name.
			switch other, twice := t.listed[parent][entry.Name()]; {
			case !twice, entry.Folder && other.Bytes == 0:
				t.listed[parent][entry.Name()] = entry
			case other.Bytes > 0 || entry.Bytes > 0:
				return fmt.Errorf("%s is both an object and a folder; rename one", t.url(entry.Path))
			}
		}
	}
	return nil
}

// globFS is the files below root, for a pattern to search.
type globFS struct {
	tree
	root string
}

func (globFS) Open(string) (fs.File, error) { return nil, fs.ErrInvalid }

func (g globFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return g.list(filepath.Join(g.root, name))
}

func (g globFS) Stat(name string) (fs.FileInfo, error) { return g.stat(filepath.Join(g.root, name)) }
