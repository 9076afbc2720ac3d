package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

func (k *SourceKeys) skipsLoaded() bool {
	return k.SkipLoaded || k.OnlyOneName == "false"
}

// loadsOnce reports whether the run log is to know which files the source has taken.
func (c *chooser) loadsOnce() bool {
	return c.env.Intake != nil && (c.keys.DeleteSource || c.keys.skipsLoaded())
}

// dropLoaded takes out the files that other runs have loaded. It removes those
// that were to be deleted, where the run that loaded them did not get to it.
func (c *chooser) dropLoaded() error {
	chosen := map[string]string{}
	for _, file := range c.files {
		chosen[quotePin(file.Name)] = file.version
	}
	unchanged := map[string]bool{} // has all that were loaded
	err := c.env.Intake.Earlier(c.ctx, func(name, version string) {
		if now, ok := chosen[name]; ok {
			unchanged[name] = unchanged[name] || now == version
		}
	})
	if err != nil {
		return err
	}
	var leftovers []File
	all := len(c.files)
	c.files = slices.DeleteFunc(c.files, func(file File) bool {
		name := quotePin(file.Name)
		switch same, loaded := unchanged[name]; {
		case same:
			leftovers = append(leftovers, file)
		case loaded && !c.keys.DeleteSource:
			c.env.Log.Warn("a file has changed since it was loaded, and is not loaded again", "file", file.Name)
		default:
			return !c.env.Intake.Claim(name, file.version)
		}
		return true
	})
	if skipped := all - len(c.files); skipped > 0 {
		c.env.Log.Info("skipped files that other runs have loaded", "count", skipped)
	}
	if c.keys.DeleteSource {
		if err := c.remove(leftovers); err != nil {
			c.env.Log.Warn("could not remove loaded files", "error", err)
		}
	}
	return nil
}

// take records the chosen files as loaded, should the run succeed.
func (c *chooser) take() {
	taken := slices.Clone(c.files)
	for i, file := range taken {
		taken[i].version = c.env.Intake.Take(quotePin(file.Name), file.version)
	}
	if c.keys.DeleteSource && len(taken) > 0 {
		c.env.Intake.AfterSuccess(func(ctx context.Context) error {
			later := newChooser(ctx, c.env, c.keys, c.origin)
			defer later.stores.Close()
			return later.remove(taken)
		})
	}
}

func (c *chooser) remove(loaded []File) (err error) {
	for _, file := range loaded {
		if failure := c.removeOne(file); failure != nil && !errors.Is(failure, fs.ErrNotExist) && err == nil {
			err = failure
		}
	}
	return err
}

// removeOne leaves a file that has changed, as it has rows that no run has seen.
func (c *chooser) removeOne(loaded File) error {
	file, err := c.lookAgain(loaded)
	if err == nil && file.version == loaded.version && c.origin.KeepIn != "" {
		if err = c.keep(file); err == nil {
			file, err = c.lookAgain(loaded)
		}
	}
	switch {
	case err != nil:
		return err
	case file.version != loaded.version:
		c.env.Log.Warn("a file has changed since it was read, so it stays", "file", file.Name)
		return nil
	case file.store != nil:
		err = file.store.Remove(c.ctx, file.Path)
	default:
		err = os.Remove(file.Path)
	}
	if err == nil && c.origin.KeepIn != "" {
		c.env.Log.Info("moved a loaded file", "file", file.Name, "to", c.origin.KeepIn)
	} else if err == nil {
		c.env.Log.Info("removed a loaded file", "file", file.Name)
	}
	return err
}

func (c *chooser) lookAgain(file File) (File, error) {
	path, err := c.turnTo(file.url)
	if err != nil {
		return File{}, err
	}
	info, err := c.tree.stat(path)
	if err != nil {
		return File{}, err
	}
	return c.newFile(filepath.Dir(path), path, info), nil
}

func (c *chooser) keep(file File) error {
	local := []File{file}
	if err := fetch(c.ctx, c.env, local); err != nil {
		return err
	}
	copies, err := c.stores.Copy(c.ctx, []string{local[0].Path}, c.origin.KeepIn)
	if err == nil && copies[0] == string(file.url) {
		return fmt.Errorf("%s is already in the folder that it is to be moved to", file.Name)
	}
	return err
}
