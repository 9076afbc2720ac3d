package lines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// errMoved says that a file has changed under us, so the folder needs another look.
var errMoved = errors.New("the file has changed")

// file is a file as it was last seen.
type file struct {
	Name    name   `json:"name"`
	Inode   uint64 `json:"inode"`
	Size    int64  `json:"size"`
	Changed int64  `json:"changed"`
}

// name is a file's, which need not be UTF-8 as a JSON string does.
type name string

func (n name) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%q", string(n)), nil }

func (n *name) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%q", (*string)(n))
	return err
}

func describe(n name, info fs.FileInfo) file {
	f := file{Name: n, Size: info.Size(), Changed: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		f.Inode = stat.Ino
	}
	return f
}

func (s *source) pathOf(f file) string { return filepath.Join(s.folder, string(f.Name)) }

// wants reports whether f is input by its name. Any other file is read only as the sequel of one that was.
func (s *source) wants(f file) bool { return s.only == "" || f.Name == s.only }

// list returns the files of the folder in name order; for one file, also those that rotation may have made of it.
func (s *source) list() (files []file, err error) {
	if s.folder == "" {
		switch info, err := os.Stat(s.path); {
		case err != nil:
			return nil, err
		case info.IsDir():
			s.folder = s.path
		case info.Mode().IsRegular():
			s.folder, s.only = filepath.Dir(s.path), name(filepath.Base(s.path))
		default:
			return nil, fmt.Errorf("%s is neither a file nor a folder, so a flow could not take it up again; save its lines to a file", s.path)
		}
	}
	entries, err := os.ReadDir(s.folder)
	if err != nil {
		return nil, err
	}
	stem := strings.TrimSuffix(string(s.only), filepath.Ext(string(s.only)))
	for _, entry := range entries {
		n := entry.Name()
		if name(n) != s.only && (strings.HasPrefix(n, ".") || !strings.HasPrefix(n, stem)) {
			continue
		}
		info, err := os.Stat(filepath.Join(s.folder, n))
		if err == nil && info.Mode().IsRegular() {
			files = append(files, describe(name(n), info))
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

// match returns a mark for each file to read: the one that it had, under whatever name, or a new one.
func (s *source) match(old []mark, files []file) (marks []mark, err error) {
	byName, byInode := map[name]int{}, map[uint64][]int{}
	for i, f := range files {
		byName[f.Name], byInode[f.Inode] = i, append(byInode[f.Inode], i)
	}
	named := func(m mark) []int {
		if i, ok := byName[m.Name]; ok {
			return []int{i}
		}
		return nil
	}
	found := make([]*mark, len(files))
	lost := slices.DeleteFunc(slices.Clone(old), func(m mark) bool { return m.Offset == 0 })
	for _, candidates := range []func(mark) []int{
		func(m mark) []int { // as it was
			return slices.DeleteFunc(named(m), func(i int) bool { return files[i].Inode != m.Inode })
		},
		func(m mark) []int { return byInode[m.Inode] }, // renamed
		named, // saved anew
		func(m mark) (copies []int) { // copied, then truncated
			if named(m) != nil {
				for i := range files {
					copies = append(copies, i)
				}
			}
			return copies
		},
	} {
		lost = slices.DeleteFunc(lost, func(m mark) (fits bool) {
			for _, i := range candidates(m) {
				if found[i] != nil || err != nil {
					continue
				}
				if fits, err = m.fits(s.pathOf(files[i]), files[i]); fits {
					found[i] = &m
					break
				}
			}
			return fits
		})
	}
	if err != nil {
		return nil, err
	}
	for _, m := range lost {
		if m.Offset < m.Size {
			s.log.Warn("a file was removed or replaced before all of it was read", "file", s.pathOf(m.file), "bytesUnread", m.Size-m.Offset)
		}
		if named(m) != nil {
			s.log.Warn("a file no longer starts with the lines that were read, so it is read from its start", "file", s.pathOf(m.file))
		}
	}
	return s.order(old, files, found), nil
}

// order puts the files that were renamed first, since their lines are older than those under their former names.
func (s *source) order(old []mark, files []file, found []*mark) []mark {
	unread := map[uint64]bool{}
	for _, m := range old {
		unread[m.Inode] = m.Offset == 0
	}
	var renamed, rest []mark
	for i, f := range files {
		m := found[i]
		if m == nil {
			if s.wants(f) || unread[f.Inode] {
				rest = append(rest, mark{file: f, checked: true})
			}
			continue
		}
		former := m.file
		if m.file = f; f != former {
			m.checked, m.stalled = true, false
		}
		if f.Name == former.Name {
			rest = append(rest, *m)
		} else {
			s.log.Info("a file goes on where it stopped under another name", "file", s.pathOf(f), "was", string(former.Name))
			renamed = append(renamed, *m)
		}
	}
	return append(renamed, rest...)
}
