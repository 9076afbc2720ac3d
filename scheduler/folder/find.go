// Package folder finds the jobs below some paths, orders them by their
// dependencies, and runs each in a process of its own.
package folder

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/parser"
)

// File is a candidate for a job. Two are equal while the file is unchanged.
type File struct {
	Path string

	// place is the same however the path was written.
	place         string
	size, changed int64
	mode          fs.FileMode
	// problem says why it, or a folder at Path, cannot be read.
	problem string
}

// Find returns the paths that are files, and the *.sql and flow files below those that
// are folders, each once. It leaves out hidden names and links to folders.
func Find(paths []string) ([]File, error) {
	var files []File
	seen := map[string]bool{}
	add := func(file File) {
		if !seen[file.place] {
			seen[file.place], files = true, append(files, file)
		}
	}
	for _, root := range paths {
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !info.IsDir() {
			add(describe(root))
			continue
		}
		root += string(filepath.Separator) // The root itself may be a link.
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			hidden := path != root && strings.HasPrefix(entry.Name(), ".")
			switch {
			case err != nil && path == root:
				return err
			case os.IsNotExist(err): // A running job has removed a folder of its output.
			case err != nil:
				add(File{Path: path, place: path, problem: err.Error()})
			case hidden && entry.IsDir():
				return fs.SkipDir
			case !hidden && strings.EqualFold(filepath.Ext(path), ".sql"):
				if file := describe(path); file.mode.IsRegular() {
					add(file)
				}
			case !hidden && parser.HasFlowExtension(path):
				if file := describe(path); file.mode.IsRegular() && parser.IsFlowFile(path) {
					add(file)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

func describe(path string) File {
	file := File{Path: path, place: path}
	info, err := os.Stat(path)
	if err == nil {
		file.size, file.changed, file.mode = info.Size(), info.ModTime().UnixNano(), info.Mode()
		file.place, err = resolve(path)
	}
	if err != nil {
		file.problem = err.Error()
	}
	return file
}

// resolve follows the links among the folders of path. A link to a file stays
// a job of its own, since it can be in another project.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), err
}
