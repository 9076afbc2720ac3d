package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
)

// search gives c the files that the keys name now.
func (k *SourceKeys) search(c *chooser) error {
	if k.FilePath != "" && (len(k.FilePaths) > 0 || k.FileDir != "") {
		c.env.Log.Warn("filePath is ignored, since filePaths or fileDir is set")
	}
	var missing error // of the paths that are no pattern
	for _, find := range k.finders(c) {
		var none *noFilesError
		switch err := find(); {
		case errors.As(err, &none) && k.AllowNoFiles:
			if none.literal {
				missing = err
			}
		case err != nil:
			return err
		}
	}
	if missing != nil && len(c.files) > 0 {
		return missing
	}
	if len(c.foreign) > 0 {
		c.env.Log.Warn("files with another extension are not read; a pattern such as folder/* takes them too",
			"count", len(c.foreign), "first", displayName(c.env.Dir, c.foreign[0]))
	}
	return nil
}

// paths returns nil where FileDir chooses the files.
func (k *SourceKeys) paths() []keys.Path {
	switch {
	case len(k.FilePaths) > 0:
		return k.FilePaths
	case k.FileDir != "":
		return nil
	}
	return []keys.Path{k.FilePath}
}

func (k *SourceKeys) finders(c *chooser) []func() error {
	paths := k.paths()
	if paths == nil {
		pattern, _ := k.namePattern() // validated
		return []func() error{func() error { return c.addMatching(c.env.Resolve(k.FileDir), pattern) }}
	}
	finders := make([]func() error, len(paths))
	for i, path := range paths {
		finders[i] = func() error { return c.addPath(c.env.Resolve(path)) }
	}
	return finders
}

func (k *SourceKeys) namePattern() (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(k.FileNamePattern)
	if err != nil {
		return nil, fmt.Errorf("fileNamePattern is a regular expression, such as ^orders_.*\\.csv$: %w", err)
	}
	return pattern, nil
}

type noFilesError struct {
	message string
	literal bool
}

func (e *noFilesError) Error() string { return e.message }

type chooser struct {
	ctx         context.Context
	env         *datasource.Env
	extensions  []string
	files       []File
	found       int // counts the files that were chosen before, too
	foreign     []string
	seen        map[string]bool
	realFolders map[string]string
	entered     map[string]bool
}

func newChooser(ctx context.Context, env *datasource.Env, extensions []string) *chooser {
	return &chooser{ctx: ctx, env: env, extensions: extensions, seen: map[string]bool{}, realFolders: map[string]string{}, entered: map[string]bool{}}
}

// enter precedes every look into a folder, so that no half of a write is seen.
func (c *chooser) enter(folder string) error {
	if c.entered[folder] {
		return nil
	}
	c.entered[folder] = true
	if actual, err := followLinks(folder); err == nil {
		folder = actual
	}
	return awaitPartitions(c.ctx, folder, c.env.Log)
}

func (c *chooser) list(folder string) ([]fs.DirEntry, error) {
	if err := c.enter(folder); err != nil {
		return nil, err
	}
	return os.ReadDir(folder)
}

// globFS is the files below root, for a pattern to search.
type globFS struct {
	fs.FS
	root    string
	chooser *chooser
}

func (g globFS) ReadDir(name string) ([]fs.DirEntry, error) {
	return g.chooser.list(filepath.Join(g.root, name))
}

func (g globFS) Stat(name string) (fs.FileInfo, error) {
	if err := g.chooser.enter(filepath.Join(g.root, filepath.Dir(name))); err != nil {
		return nil, err
	}
	return fs.Stat(g.FS, name)
}

func (c *chooser) addPath(path string) error {
	if err := c.enter(filepath.Dir(path)); err != nil {
		return err
	}
	info, err := statIfExists(path)
	switch {
	case err != nil:
		return err
	case info == nil:
		return c.addGlob(path)
	case !info.IsDir():
		return c.addFile(filepath.Dir(path), path, info)
	}
	before := c.found
	if err := c.addFolder(path, path); err != nil || c.found > before {
		return err
	}
	return &noFilesError{message: fmt.Sprintf("the folder %s has no %s file", path, strings.Join(c.extensions, " or "))}
}

func (c *chooser) addGlob(path string) error {
	// Folders that exist are themselves, whatever characters their names have.
	root := filepath.Dir(path)
	for info, _ := os.Stat(root); info == nil && root != filepath.Dir(root); info, _ = os.Stat(root) {
		root = filepath.Dir(root)
	}
	pattern := filepath.ToSlash(below(root, path))
	if !strings.ContainsAny(pattern, "*?[{") {
		return &noFilesError{message: fmt.Sprintf("the file %s does not exist", path), literal: true}
	}
	matches, err := doublestar.Glob(globFS{os.DirFS(root), root, c}, pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
	if err != nil {
		return fmt.Errorf("looking for %s: %w", path, err)
	}
	slices.Sort(matches)
	before := c.found
	for _, match := range matches {
		if !slices.ContainsFunc(strings.Split(match, "/"), bookkeeping) {
			if err := c.addMatch(root, filepath.Join(root, match)); err != nil {
				return err
			}
		}
	}
	if c.found == before {
		return &noFilesError{message: "no file matches " + path}
	}
	return nil
}

func (c *chooser) addMatching(folder string, pattern *regexp.Regexp) error {
	entries, err := c.list(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return &noFilesError{message: fmt.Sprintf("the folder %s does not exist", folder)}
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if !hidden(entry.Name()) && pattern.MatchString(entry.Name()) {
			if err := c.addMatch(folder, filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	if c.found == 0 {
		return &noFilesError{message: fmt.Sprintf("no file in %s matches fileNamePattern=%s", folder, pattern)}
	}
	return nil
}

// addMatch takes a folder only if it is a partition, or is named like a file as Spark's outputs are.
func (c *chooser) addMatch(root, path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return c.addFile(root, path, info)
	}
	if _, partition := parseFolder(info.Name()); partition || hasExtension(path, c.extensions...) {
		return c.addFolder(root, path)
	}
	return nil
}

func (c *chooser) addFolder(root, folder string) error {
	entries, err := c.list(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.Name() == "_delta_log" {
			return fmt.Errorf("%s is a Delta Lake table, whose files also hold deleted rows; export it first", folder)
		}
		if hidden(entry.Name()) {
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = c.addFolder(root, path)
		case hasExtension(path, c.extensions...):
			err = c.addFile(root, path, info)
		default:
			c.foreign = append(c.foreign, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasExtension(path string, extensions ...string) bool {
	plain, _ := cutCompression(path)
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(plain)))
}

// addFile reads the key=value folders between root and path as columns.
func (c *chooser) addFile(root, path string, info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be read twice; save its content to a file first", path)
	}
	c.found++
	folder := filepath.Dir(path)
	if c.realFolders[folder] == "" {
		if c.realFolders[folder], err = filepath.EvalSymlinks(folder); err != nil {
			return err
		}
	}
	identity := filepath.Join(c.realFolders[folder], info.Name())
	if c.seen[identity] {
		return nil
	}
	c.seen[identity] = true
	file := File{Path: path, Name: displayName(c.env.Dir, path), Size: info.Size(), root: root}
	for name := range strings.SplitSeq(below(root, folder), string(filepath.Separator)) {
		if value, ok := parseFolder(name); ok {
			file.partition = append(file.partition, value)
		}
	}
	c.files = append(c.files, file)
	return nil
}

// below returns what path adds to root, with which it starts.
func below(root, path string) string {
	return strings.TrimLeft(strings.TrimPrefix(path, root), string(filepath.Separator))
}

func hidden(name string) bool { return strings.HasPrefix(name, ".") || bookkeeping(name) }

// bookkeeping recognises what this program, Spark and Excel leave beside the data.
func bookkeeping(name string) bool {
	return slices.Contains([]string{"_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_spark_metadata"}, name) ||
		slices.ContainsFunc([]string{hiddenPrefix, "_started_", "_committed_", "~$"},
			func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
