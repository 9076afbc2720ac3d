package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
)

// rootMark stands, in a pinned path, before the folders whose names are columns.
const rootMark = "/./"

// Choose lists the files that the keys name, each once, or those that an earlier
// attempt chose, and reports them to env. Extensions are as in Reader. Finding
// none is an error without AllowNoFiles.
func (k *SourceKeys) Choose(ctx context.Context, env *datasource.Env, extensions []string) ([]File, error) {
	if err := k.Validate(""); err != nil {
		return nil, err
	}
	c := newChooser(ctx, env, extensions)
	if err := k.chooseOnce(c); err != nil {
		return nil, err
	}
	paths := make([]string, len(c.files))
	for i, file := range c.files {
		paths[i] = file.Path
	}
	if env.FilesRead != nil {
		env.FilesRead(paths)
	}
	return c.files, nil
}

func (k *SourceKeys) chooseOnce(c *chooser) error {
	if c.env.PinFiles == nil {
		return k.search(c)
	}
	searched := false
	pins, err := c.env.PinFiles(k.selector(c.env, c.extensions), func() ([]string, error) {
		searched = true
		err := k.search(c)
		pins := make([]string, len(c.files))
		for i, file := range c.files {
			pins[i] = file.pin(c.env.Dir)
		}
		return pins, err
	})
	if err != nil || searched {
		return err
	}
	for _, pin := range pins {
		if err := c.addPinned(pin); err != nil {
			return err
		}
	}
	return nil
}

// selector spells all that decides the choice, the same wherever the project folder is. Run logs and receipts hold it.
func (k *SourceKeys) selector(env *datasource.Env, extensions []string) string {
	relative := func(path keys.Path) string { return strconv.Quote(displayName(env.Dir, env.Resolve(path))) }
	words := []string{extensions[0]}
	if paths := k.paths(); paths == nil {
		words = append(words, relative(k.FileDir), "matching", strconv.Quote(k.FileNamePattern))
	} else {
		for _, path := range paths {
			words = append(words, relative(path))
		}
	}
	if k.AllowNoFiles {
		words = append(words, "or none")
	}
	return strings.Join(words, " ")
}

// pin is the file's Name with its root marked, in quotes if JSON would alter it.
func (f File) pin(project string) string {
	pin := f.Name
	if len(f.partition) > 0 {
		pin = displayName(project, f.root) + rootMark + below(f.root, f.Path)
	}
	if !utf8.ValidString(pin) || pin[0] == '"' {
		return strconv.Quote(pin)
	}
	return pin
}

func (c *chooser) addPinned(pin string) (err error) {
	if strings.HasPrefix(pin, `"`) {
		if pin, err = strconv.Unquote(pin); err != nil {
			return fmt.Errorf("the first attempt's list of files is damaged: %w", err)
		}
	}
	path := c.env.Resolve(keys.Path(pin))
	root := filepath.Dir(path)
	if before, _, marked := strings.Cut(pin, rootMark); marked {
		root = c.env.Resolve(keys.Path(before))
	}
	if err := c.enter(filepath.Dir(path)); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if os.IsNotExist(err) {
		return fmt.Errorf("%s was part of the first attempt, whose files a retry reads again, but it is gone; "+
			"put it back, or clear the window with etl forget to choose files anew", displayName(c.env.Dir, path))
	} else if err != nil {
		return err
	}
	return c.addFile(root, path, info)
}
