package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/keys"
)

// search finds the files that the keys name now.
func (c *chooser) search() error {
	k := c.keys
	if k.FilePath != "" && (len(k.FilePaths) > 0 || k.FileDir != "") {
		c.env.Log.Warn("filePath is ignored, since filePaths or fileDir is set")
	}
	var missing error // of the paths that are no pattern
	for _, path := range k.paths() {
		var none *noFilesError
		switch err := c.add(path); {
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
	if c.loadsOnce() {
		if err := c.dropLoaded(); err != nil {
			return err
		}
	}
	if len(c.files) == 0 && !k.AllowNoFiles {
		return errors.New("every file is loaded already or filtered out; set allowNoFiles=true or skipFollowStepWhenEmpty=true if that is to be expected")
	}
	return nil
}

// byFolder reports whether FileDir chooses the files.
func (k *SourceKeys) byFolder() bool { return len(k.FilePaths) == 0 && k.FileDir != "" }

func (k *SourceKeys) paths() []keys.Path {
	if len(k.FilePaths) > 0 {
		return k.FilePaths
	}
	return []keys.Path{cmp.Or(k.FileDir, k.FilePath)}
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
	ctx    context.Context
	env    *datasource.Env
	keys   *SourceKeys
	origin Origin
	names  *regexp.Regexp
	stores *Stores
	local  localTree
	// tree and store are where the path at hand is. Store is nil for a local one.
	tree  tree
	store remote.Store

	files   []File
	found   int // counts the files that were chosen before, too
	foreign []string
	seen    map[string]bool
}

func newChooser(ctx context.Context, env *datasource.Env, k *SourceKeys, origin Origin) *chooser {
	names, _ := k.namePattern() // validated
	return &chooser{
		ctx: ctx, env: env, keys: k, origin: origin, names: names, seen: map[string]bool{},
		stores: &Stores{Env: env, Connection: k.ConnectionName, Server: origin.Server},
		local:  localTree{ctx, env, map[string]bool{}, map[string]string{}},
	}
}

// turnTo sets the tree for a path as the user wrote it, and returns the path in there.
func (c *chooser) turnTo(written keys.Path) (path string, err error) {
	c.tree = c.local
	if c.store, path, err = c.stores.locate(c.ctx, written); c.store != nil {
		c.tree = remoteTree{c.ctx, c.env, c.store, map[string]map[string]remote.Entry{}}
	}
	return path, err
}

func (c *chooser) add(written keys.Path) error {
	path, err := c.turnTo(written)
	if err != nil {
		return err
	}
	if c.keys.byFolder() {
		return c.addMatching(path)
	}
	info, err := c.tree.stat(path)
	switch {
	// A list in braces may be longer than a name can be.
	case errors.Is(err, syscall.ENAMETOOLONG) && isPattern(path):
		return c.addGlob(path)
	// S3 hides from a user who may list only a part of a bucket that a name is missing.
	case errors.Is(err, fs.ErrNotExist), c.store != nil && errors.Is(err, fs.ErrPermission) && isPattern(path):
		return c.addGlob(path)
	case err != nil:
		return err
	case !info.IsDir():
		return c.addFile(filepath.Dir(path), path, info)
	}
	before := c.found
	if err := c.addFolder(path, path); err != nil || c.found > before {
		return err
	}
	return &noFilesError{message: fmt.Sprintf("the folder %s has no %s file", c.tree.url(path), cmp.Or(strings.Join(c.origin.Extensions, " or "), "visible"))}
}

func isPattern(path string) bool { return strings.ContainsAny(path, "*?[{") }

// maxAlternatives bounds the paths that a pattern's braces stand for, each of which is looked for.
const maxAlternatives = 100_000

// alternatives counts those paths, up to just past the limit.
func alternatives(pattern string) int {
	type group struct{ before, current int }
	open := []group{{0, 1}}
	for _, c := range pattern {
		switch last := len(open) - 1; {
		case c == '{':
			open = append(open, group{0, 1})
		case c == ',' && last > 0:
			open[last] = group{open[last].before + open[last].current, 1}
		case c == '}' && last > 0:
			open[last-1].current = min(open[last-1].current*(open[last].before+open[last].current), maxAlternatives+1)
			open = open[:last]
		}
	}
	return open[0].current
}

func (c *chooser) addGlob(path string) error {
	// Folders that exist are themselves, whatever characters their names have.
	root := filepath.Dir(path)
	for info, _ := c.tree.stat(root); info == nil && root != filepath.Dir(root); info, _ = c.tree.stat(root) {
		root = filepath.Dir(root)
	}
	pattern := filepath.ToSlash(below(root, path))
	path = c.tree.url(path)
	if !isPattern(pattern) {
		return &noFilesError{message: fmt.Sprintf("the file %s does not exist", path), literal: true}
	}
	if alternatives(pattern) > maxAlternatives {
		return fmt.Errorf("the braces of %.200s stand for more than the limit of %d paths; use * or ? for some of them", path, maxAlternatives)
	}
	if err := c.tree.expect(root, pattern); err != nil {
		return err
	}
	matches, err := doublestar.Glob(globFS{c.tree, root}, pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden())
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

func (c *chooser) addMatching(folder string) error {
	entries, err := c.tree.list(folder)
	if errors.Is(err, fs.ErrNotExist) && !c.origin.NeedsFolder {
		return &noFilesError{message: fmt.Sprintf("the folder %s does not exist", c.tree.url(folder))}
	} else if err != nil {
		return err
	}
	for _, entry := range entries {
		if !hidden(entry.Name()) && c.names.MatchString(entry.Name()) {
			if err := c.addMatch(folder, filepath.Join(folder, entry.Name())); err != nil {
				return err
			}
		}
	}
	if c.found == 0 {
		return &noFilesError{message: fmt.Sprintf("no file in %s matches fileNamePattern=%s", c.tree.url(folder), c.names)}
	}
	return nil
}

// addMatch takes a folder only if it is a partition, or is named like a file as Spark's outputs are.
func (c *chooser) addMatch(root, path string) error {
	info, err := c.tree.stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return c.addFile(root, path, info)
	}
	if _, partition := parseFolder(info.Name()); c.origin.Extensions != nil && (partition || hasExtension(path, c.origin.Extensions...)) {
		return c.addFolder(root, path)
	}
	return nil
}

func (c *chooser) addFolder(root, folder string) error {
	if err := c.tree.expect(folder, "**"); err != nil {
		return err
	}
	entries, err := c.tree.list(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if entry.Name() == "_delta_log" {
			return fmt.Errorf("%s is a Delta Lake table, whose files also hold deleted rows; export it first", c.tree.url(folder))
		}
		if hidden(entry.Name()) {
			continue
		}
		info, err := c.tree.stat(path)
		switch {
		case err != nil:
		case info.IsDir():
			err = c.addFolder(root, path)
		case c.origin.Extensions == nil || hasExtension(path, c.origin.Extensions...):
			err = c.addFile(root, path, info)
		default:
			c.foreign = append(c.foreign, c.tree.url(path))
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

// addFile applies the filters.
func (c *chooser) addFile(root, path string, info fs.FileInfo) error {
	byPath := len(c.keys.FilePaths) == 0 && c.keys.FileDir == ""
	if byPath && !c.names.MatchString(info.Name()) || !c.origin.accepts(info) {
		return nil
	}
	return c.addChosen(root, path, info)
}

func (c *chooser) addChosen(root, path string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, so it cannot be read twice; save its content to a file first", c.tree.url(path))
	}
	c.found++
	folder, err := c.tree.actual(filepath.Dir(path))
	if err != nil {
		return err
	}
	if identity := c.tree.url(filepath.Join(folder, info.Name())); !c.seen[identity] {
		c.seen[identity] = true
		c.files = append(c.files, c.newFile(root, path, info))
	}
	return nil
}

// newFile reads the key=value folders between root and path as columns.
func (c *chooser) newFile(root, path string, info fs.FileInfo) File {
	url := c.tree.url(path)
	file := File{Path: path, Name: displayName(c.env.Dir, url), Size: info.Size(), url: keys.Path(url), root: c.tree.url(root), store: c.store}
	file.entry, _ = info.(remote.Entry)
	file.version = fmt.Sprintf("%d %d %s", info.Size(), info.ModTime().UnixNano(), file.entry.ETag)
	for name := range strings.SplitSeq(below(root, filepath.Dir(path)), string(filepath.Separator)) {
		if value, ok := parseFolder(name); ok {
			file.partition = append(file.partition, value)
		}
	}
	return file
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
