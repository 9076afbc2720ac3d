package transformers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/keys"
)

// sweptFolder is a folder from which files are deleted. Nothing that it does reaches outside, or into a subfolder.
type sweptFolder struct {
	*os.Root
	log *slog.Logger
}

// openSwept returns nil and no error for a folder that does not exist.
func openSwept(path string, log *slog.Logger) (*sweptFolder, error) {
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		log.Warn("the folder does not exist, so it has no files", "folder", path)
		return nil, nil
	case err != nil:
		return nil, err
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, fmt.Errorf("%s is a symbolic link, and no link is followed to delete files; name the folder that it leads to", path)
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &sweptFolder{Root: root, log: log}, nil
}

// files returns the regular files whose names are chosen, in order.
func (f *sweptFolder) files(ctx context.Context, chosen func(name string) bool) (files []fs.FileInfo, err error) {
	dir, err := f.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for ctx.Err() == nil {
		names, err := dir.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, name := range names {
			if !chosen(name) {
				continue
			}
			if info, err := f.Lstat(name); err == nil && info.Mode().IsRegular() {
				files = append(files, info)
			} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return files, context.Cause(ctx)
}

func (f *sweptFolder) delete(ctx context.Context, name string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	switch err := f.Remove(name); {
	case err == nil:
		f.log.Info("deleted", "file", f.pathOf(name))
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("in %s: %w", f.Name(), err)
	}
	return nil
}

func (f *sweptFolder) pathOf(name string) string { return filepath.Join(f.Name(), name) }

// wholeName compiles pattern to match all of a name, so that log does not choose catalog.csv.
func wholeName(pattern keys.Pattern) (*regexp.Regexp, error) {
	// Alone first: within the group, a stray parenthesis could undo the anchors.
	if _, err := regexp.Compile(string(pattern)); err != nil {
		return nil, fmt.Errorf(`fileNamePattern is a regular expression, such as .*\.tmp: %w`, err)
	}
	return regexp.Compile(`^(?:` + string(pattern) + `)$`)
}
