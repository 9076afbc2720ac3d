package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/lazy"
)

const stampLayout = "20060102T150405Z"

var windowFileName = lazy.Regexp(`^window-(\d{8}T\d{6}Z)-(\d{8}T\d{6}Z)`)

func stamp(t time.Time) string { return t.UTC().Format(stampLayout) }

// partitionFileName is the name of this write's file in each partition. An
// overwrite always takes the same one, so that one rename replaces a partition.
func (s *sink) partitionFileName() string {
	name := "data"
	if window := s.env.Window; window.Periodic {
		name = "window-" + stamp(window.Start) + "-" + stamp(window.End)
	}
	if s.appends {
		// The underscore and the time make it sort after the files that are there.
		name += "_" + time.Now().UTC().Format("20060102T150405.000000Z") + "-" + strings.ToLower(rand.Text()[:8])
	}
	return name + s.format.Extension + s.compression
}

// superseded checks that the staged files fit the folders that exist, and returns the other files that they replace.
func (s *sink) superseded(staged []string, list func(folder string) ([]fs.DirEntry, error)) (obsolete []string, err error) {
	checked := map[string]bool{}
	for _, name := range staged {
		for child := name; child != "." && !checked[filepath.Dir(child)]; child = filepath.Dir(child) {
			folder := filepath.Dir(child)
			checked[folder] = true
			entries, err := list(filepath.Join(s.path, folder))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for _, entry := range entries {
				if hidden(entry.Name()) {
					continue
				}
				path := filepath.Join(folder, entry.Name())
				replaces := child == name && !s.appends
				if err := s.checkEntry(path, entry.IsDir(), child, replaces); err != nil {
					return nil, err
				}
				if replaces && path != name {
					obsolete = append(obsolete, path)
				}
			}
		}
	}
	return obsolete, nil
}

// checkEntry looks at what exists at path, beside which sibling is about to be put.
func (s *sink) checkEntry(path string, isDir bool, sibling string, replaces bool) error {
	have, partition := parseFolder(filepath.Base(path))
	want, amongFolders := parseFolder(filepath.Base(sibling))
	// Rows on another level or under another column would stay, and be read along with the new ones.
	strayFile := !isDir && amongFolders && hasExtension(path, s.format.Extension)
	if strayFile || isDir && (replaces || partition && have.column != want.column) {
		return fmt.Errorf("%s in it does not fit partitionBy=%s; write to another folder, or remove the old partitions",
			path, strings.Join(s.partitionBy, ","))
	}
	window := s.env.Window
	other := windowFileName().FindStringSubmatch(filepath.Base(path))
	if replaces && window.Periodic && other != nil && (other[1] < stamp(window.Start) || other[2] > stamp(window.End)) {
		return fmt.Errorf("partition %s holds the rows of the window from %s to %s, so windows would share it and each would erase the last; "+
			"add a column to partitionBy that differs from window to window, or use writeMode=append", filepath.Dir(path), other[1], other[2])
	}
	return nil
}
