package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
)

// rootMark stands, in a pinned path, before the folders whose names are columns.
const rootMark = "/./"

// Origin is what decides a choice of files besides the keys.
type Origin struct {
	// Extensions are as in Reader. With none, any file is taken, and no folder that a pattern matches.
	Extensions []string
	// Server, if set, logs in to the server that holds the files.
	Server func(context.Context) (remote.Store, error)
	// Label tells the server from others.
	Label string
	// Modified, unless it is zero, is when the files have last changed.
	Modified datasource.Window
	// NeedsFolder makes a missing FileDir an error even with AllowNoFiles, as a share that is not mounted should be.
	NeedsFolder bool
	// KeepIn, if set, is the folder that gets the files that DeleteSource removes.
	KeepIn keys.Path
}

func (o Origin) accepts(file fs.FileInfo) bool {
	return o.Modified.IsZero() || !file.ModTime().Before(o.Modified.Start) && file.ModTime().Before(o.Modified.End)
}

// Choose lists the files that the keys name, each once, or those that an earlier
// attempt chose, and reports them to env. Remote ones are downloaded. Extensions
// are as in Reader. Finding none is an error without AllowNoFiles.
func (k *SourceKeys) Choose(ctx context.Context, env *datasource.Env, extensions []string) ([]File, error) {
	return k.ChooseFrom(ctx, env, Origin{Extensions: extensions})
}

// ChooseFrom is Choose with more to say.
func (k *SourceKeys) ChooseFrom(ctx context.Context, env *datasource.Env, origin Origin) ([]File, error) {
	if err := errors.Join(k.Validate(""), k.Inspect(env)); err != nil {
		return nil, err
	}
	if k.paths()[0] == "" {
		return nil, fmt.Errorf("no file is named; set fileDir, or %s.hdfs.dir in %s", k.ConfigPrefix, config.FileName)
	}
	c := newChooser(ctx, env, k, origin)
	defer c.stores.Close()
	if err := c.chooseOnce(); err != nil {
		return nil, err
	}
	paths := make([]string, len(c.files))
	for i, file := range c.files {
		paths[i] = string(file.url)
	}
	if env.FilesRead != nil {
		env.FilesRead(paths)
	}
	if c.loadsOnce() {
		c.take()
	}
	return c.files, fetch(ctx, env, c.files)
}

func (c *chooser) chooseOnce() error {
	if c.env.PinFiles == nil {
		return c.search()
	}
	searched := false
	pins, err := c.env.PinFiles(c.selector(), func() ([]string, error) {
		searched = true
		err := c.search()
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
func (c *chooser) selector() string {
	k, words := c.keys, []string{"files"}
	if c.origin.Extensions != nil {
		words[0] = c.origin.Extensions[0]
	}
	for _, path := range k.paths() {
		words = append(words, strconv.Quote(displayName(c.env.Dir, c.env.Resolve(path))))
	}
	if k.byFolder() || len(k.FilePaths) == 0 && k.FileNamePattern != "" {
		words = append(words, "matching", strconv.Quote(k.FileNamePattern))
	}
	if place := cmp.Or(c.origin.Label, k.ConnectionName); place != "" {
		words = append(words, "at", strconv.Quote(place))
	}
	if !c.origin.Modified.IsZero() {
		words = append(words, "modified", c.origin.Modified.String())
	}
	if c.loadsOnce() {
		words = append(words, "not loaded")
	}
	if k.AllowNoFiles {
		words = append(words, "or none")
	}
	return strings.Join(words, " ")
}

// pin is the file's Name with its root marked.
func (f File) pin(project string) string {
	pin := f.Name
	if len(f.partition) > 0 {
		pin = displayName(project, f.root) + rootMark + below(f.root, string(f.url))
	}
	return quotePin(pin)
}

// quotePin puts quotes around text that JSON would alter.
func quotePin(pin string) string {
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
	before, rest, marked := strings.Cut(pin, rootMark)
	root, err := c.turnTo(keys.Path(before))
	if err != nil {
		return err
	}
	path := filepath.Join(root, rest)
	if !marked {
		root = filepath.Dir(path)
	}
	info, err := c.tree.stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s was part of the first attempt, whose files a retry reads again, but it is gone; "+
			"put it back, or clear the window with etl forget to choose files anew", displayName(c.env.Dir, c.tree.url(path)))
	} else if err != nil {
		return err
	}
	return c.addChosen(root, path, info)
}
