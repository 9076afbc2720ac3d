package lines

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/internal/keys"
)

// parts is the state of a sink. It is all that publishing takes, whatever has become of the flow's file.
type parts struct {
	Version int `json:"version"`
	// Owner is in the names of the sink's hidden files, as others may write to its folder too.
	Owner  string    `json:"owner"`
	Folder keys.Path `json:"folder"`
	Prefix string    `json:"prefix"`
	Suffix string    `json:"suffix"`
	Hidden []part    `json:"hidden"`

	// next is the lowest number that the next file may get.
	next int
}

// part is a hidden file, whose name is never used again.
type part struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func (p *parts) hiddenPrefix() string { return ".part-" + p.Owner + "-" }
func (p *parts) namePrefix() string   { return p.Prefix + "-part-0-" }

// Settle publishes what a file sink had at the checkpoint with this state, and discards what it wrote later.
func Settle(env *datasource.Env, state []byte) error {
	var p parts
	if err := decodeState(state, &p); err != nil || state == nil {
		return err
	}
	folder := env.Resolve(p.Folder)
	names, err := p.survey(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// One that is gone has been published.
	kept := slices.DeleteFunc(p.Hidden, func(hidden part) bool { return !slices.Contains(names, hidden.Name) })
	for _, name := range names {
		path := filepath.Join(folder, name)
		if i := slices.IndexFunc(kept, func(hidden part) bool { return hidden.Name == name }); i >= 0 {
			err = errors.Join(err, cut(path, kept[i].Size))
		} else {
			err = errors.Join(err, os.Remove(path))
		}
	}
	if err != nil {
		return err
	}
	return p.publish(folder, kept)
}

func cut(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() < size {
		return errors.Join(err, errors.New(path+" is shorter than it was at the last checkpoint; restore it, or remove it to go on without its events"))
	}
	return errors.Join(file.Truncate(size), file.Sync())
}

// survey returns the sink's hidden files, and moves next past the published ones.
func (p *parts) survey(folder string) (hidden []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), p.hiddenPrefix()) {
			hidden = append(hidden, entry.Name())
		} else if rest, ok := strings.CutPrefix(entry.Name(), p.namePrefix()); ok {
			if n, err := strconv.Atoi(strings.TrimSuffix(rest, "-"+p.Suffix)); err == nil {
				p.next = max(p.next, n+1)
			}
		}
	}
	return hidden, err
}

// publish gives hidden files the next free names.
func (p *parts) publish(folder string, hidden []part) error {
	if len(hidden) == 0 {
		return nil
	}
	lock, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer lock.Close()
	// It keeps two sinks from choosing one name. Some network file systems cannot lock a folder.
	for errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX), syscall.EINTR) {
		continue
	}
	for len(hidden) > 0 {
		path := filepath.Join(folder, p.namePrefix()+strconv.Itoa(p.next)+"-"+p.Suffix)
		p.next++
		if _, err = os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			err, hidden = os.Rename(filepath.Join(folder, hidden[0].Name), path), hidden[1:]
		}
		if err != nil {
			return err
		}
	}
	return durable.SyncFolder(folder)
}
