package rehearse

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// maxBorrowed bounds the bytes of the project's own files that one path brings into a test.
const maxBorrowed = 1 << 30

func within(folder, path string) (rest string, ok bool) {
	rest, err := filepath.Rel(folder, path)
	return rest, err == nil && filepath.IsLocal(rest)
}

// Place implements datasource.Sandbox.
func (b *Sandbox) Place(path string) string {
	if _, key, _ := strings.Cut(path, "://"); keys.Path(path).OnS3() {
		return filepath.Join(b.root, "s3", filepath.Clean("/"+key))
	}
	if path = strings.TrimPrefix(path, "file://"); !filepath.IsAbs(path) {
		path = filepath.Join(b.project, path)
	}
	if rest, ok := within(b.root, path); ok {
		return filepath.Join(b.root, rest)
	} else if rest, ok := within(b.project, path); ok {
		return filepath.Join(b.dir, rest)
	}
	return filepath.Join(b.root, "outside", filepath.Clean(path))
}

// placePaths has every path among endpoint's keys lead into the sandbox.
func (b *Sandbox) placePaths(endpoint *parser.Endpoint, borrow bool) {
	endpoint.Settings = slices.Clone(endpoint.Settings)
	for i, setting := range endpoint.Settings {
		if !setting.Key.Path {
			continue
		}
		endpoint.Settings[i].Redirect = func(value string) (_ string, err error) {
			paths := []string{value}
			if setting.Key.Type == "paths" {
				paths = strings.Split(value, ",")
			}
			for i, path := range paths {
				if path = strings.TrimSpace(path); path == "" {
					continue
				}
				if paths[i] = b.Place(path); borrow {
					err = errors.Join(err, b.borrow(path))
				}
			}
			return strings.Join(paths, ","), err
		}
	}
}

var variable = lazy.Regexp(`\$\{[^}]*\}`)

// placeInSQL has the absolute paths that DuckDB's SQL reads lead into the sandbox.
func (b *Sandbox) placeInSQL(script string) string {
	for _, use := range slices.Backward(sql.DuckDB.Tables(script)) {
		if path := use.Name[0]; use.File && filepath.IsAbs(path) && strings.HasPrefix(script[use.Offset:], "'"+path) {
			script = script[:use.Offset+1] + strings.ReplaceAll(b.Place(path), "'", "''") + script[use.Offset+1+len(path):]
		}
	}
	return script
}

// BorrowForSQL copies in the project's files that the job's SQL names, unless the test has given them.
func (b *Sandbox) BorrowForSQL() (err error) {
	for _, step := range b.written {
		tokens, _ := step.SQLDialect.Lex(step.SQL) // The parser has reported what does not lex.
		for _, token := range tokens {
			if token.Kind == sql.String && dataFile().MatchString(token.Body()) {
				err = errors.Join(err, b.borrow(variable().ReplaceAllString(token.Body(), "*")))
			}
		}
	}
	return err
}

var dataFile = lazy.Regexp(`(?i)\.([ct]sv|txt|parquet|(nd)?jsonl?)(\.\w+)?$`)

// borrow copies in the project's files that a path or pattern names, unless the sandbox has some.
// Working on copies, a job may delete or append to them.
func (b *Sandbox) borrow(path string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	placed := b.Place(path)
	pattern, inProject := within(b.dir, placed)
	isEmpty := func(folder string) bool { _, ok := within(folder, placed); return ok }
	if !inProject || slices.ContainsFunc(b.emptyFolders, isEmpty) || len(matching(b.dir, pattern)) > 0 {
		return nil
	}
	var size int64
	for _, name := range matching(b.project, pattern) {
		from := filepath.Join(b.project, name)
		info, err := os.Stat(from)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		if size += info.Size(); size > maxBorrowed {
			return fmt.Errorf("the project's files at %s are over %d MB; give the test smaller ones under given.files", pattern, maxBorrowed>>20)
		}
		if err := b.CopyFile(name, from); err != nil {
			return err
		}
		b.borrowed = append(b.borrowed, name)
	}
	return nil
}

// Borrowed returns the project's files that the job has had because the test gives none in their place.
func (b *Sandbox) Borrowed() []string { return b.borrowed }

// matching returns the files that pattern names below dir, or that are in the folders that it names.
func matching(dir, pattern string) (names []string) {
	tree := os.DirFS(dir)
	found := []string{pattern}
	if _, err := fs.Stat(tree, pattern); err != nil {
		found, _ = doublestar.Glob(tree, pattern) // The source reports a bad pattern.
	}
	for _, top := range found {
		_ = fs.WalkDir(tree, top, func(name string, entry fs.DirEntry, _ error) error {
			switch {
			case entry == nil:
			case entry.IsDir() && name != top && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case !entry.IsDir():
				names = append(names, name)
			}
			return nil
		})
	}
	return names
}

// WriteFile gives the job a file, or with a path that ends in a slash a folder that has none of the project's.
func (b *Sandbox) WriteFile(path string, content io.Reader) error {
	placed := b.Place(path)
	if strings.HasSuffix(path, "/") {
		b.emptyFolders = append(b.emptyFolders, placed)
		return os.MkdirAll(placed, 0o700)
	}
	if err := os.MkdirAll(filepath.Dir(placed), 0o700); err != nil {
		return err
	}
	file, err := os.Create(placed)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// CopyFile gives the job a real file under another path.
func (b *Sandbox) CopyFile(path, from string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.WriteFile(path, file)
}
