package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/keys"
)

const (
	concurrentFiles = 8
	// listedComma stands for a comma in an item of a list of paths.
	listedComma = "\x00"
)

// Stores tells where paths lead: to a server if it has one, else to S3 or the
// project folder. It connects on first use, and has to be closed.
type Stores struct {
	Env *datasource.Env
	// Connection names the S3 connection, and may be empty.
	Connection string
	// Server, if set, logs in to the server that holds all paths.
	Server func(context.Context) (remote.Store, error)
	// Permissions, if set, are those of local copies.
	Permissions fs.FileMode

	store remote.Store
}

// Close ends the connection, if there is one.
func (s *Stores) Close() {
	if s.store != nil {
		_ = s.store.Close() // Each transfer has been confirmed.
		s.store = nil
	}
}

// locate returns no store for a local path.
func (s *Stores) locate(ctx context.Context, written keys.Path) (_ remote.Store, path string, err error) {
	if err := keys.CheckPaths(string(written), true); err != nil && s.Server == nil {
		return nil, "", err
	}
	path = strings.ReplaceAll(string(written), listedComma, ",")
	switch {
	case s.Server == nil && !written.OnS3():
		return nil, s.Env.Resolve(keys.Path(strings.TrimPrefix(path, "file://"))), nil
	case s.store != nil:
	case s.Server != nil:
		s.store, err = s.Server(ctx)
	default:
		var s3 *remote.S3
		if s3, err = remote.OpenS3(ctx, s.Env.Settings, s.Connection); err == nil {
			s.store = s3
		}
	}
	if err != nil {
		return nil, "", err
	}
	return s.store, s.store.Abs(path), nil
}

// Copy puts local files into a folder under their own names, each whole or not at all, and returns where they are.
func (s *Stores) Copy(ctx context.Context, from []string, folder keys.Path) ([]string, error) {
	store, path, err := s.locate(ctx, folder)
	if err != nil {
		return nil, err
	}
	copies, taken := make([]string, len(from)), map[string]bool{}
	for i, file := range from {
		if copies[i] = filepath.Join(path, filepath.Base(file)); taken[copies[i]] {
			return nil, fmt.Errorf("two files are named %s, so one would replace the other; copy them in separate steps", filepath.Base(file))
		}
		taken[copies[i]] = true
	}
	if store != nil || len(from) == 0 {
		return upload(ctx, store, from, copies)
	}
	delivery, err := s.Deliver(ctx, folder)
	if err != nil {
		return nil, err
	}
	defer delivery.Close()
	for _, file := range from {
		if err := errors.Join(delivery.addCopy(file), context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	return delivery.Finish(ctx)
}

// upload sends each local file to its path, and returns their URLs.
func upload(ctx context.Context, store remote.Store, from, paths []string) ([]string, error) {
	urls := make([]string, len(from))
	return urls, each(ctx, len(from), func(ctx context.Context, i int) error {
		urls[i] = store.URL(paths[i])
		return store.Put(ctx, from[i], paths[i])
	})
}

// Put is Copy for one file, to a path of its own.
func (s *Stores) Put(ctx context.Context, from string, to keys.Path) (string, error) {
	store, path, err := s.locate(ctx, to)
	if err != nil {
		return "", err
	}
	if store != nil {
		return store.URL(path), store.Put(ctx, from, path)
	}
	content, err := os.Open(from)
	if err != nil {
		return "", err
	}
	defer content.Close()
	_, err = save(ctx, path, content, s.Permissions, s.Env.Log)
	return path, err
}

// JoinPaths writes paths as the value of a key such as filePaths.
func JoinPaths(paths []string) string {
	items := make([]string, len(paths))
	for i, path := range paths {
		items[i] = strings.ReplaceAll(path, ",", listedComma)
	}
	return strings.Join(items, ",")
}

// each runs the transfers from 0 to count, several at a time, until one fails.
func each(ctx context.Context, count int, transfer func(ctx context.Context, i int) error) error {
	transfers, running := errgroup.WithContext(ctx)
	transfers.SetLimit(concurrentFiles)
	for i := 0; i < count && running.Err() == nil; i++ {
		transfers.Go(func() error { return transfer(running, i) })
	}
	if err := transfers.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}

// TempFolder makes a folder that goes when the run ends.
func TempFolder(env *datasource.Env) (string, error) {
	scratch, err := env.Scratch()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(scratch, "files-")
}

// fetch downloads the remote ones among files, whose Path then names the copy.
// The formats read a file more than once, and the engine reads only local ones.
func fetch(ctx context.Context, env *datasource.Env, files []File) (err error) {
	var dir string
	for _, file := range files {
		if file.store != nil && dir == "" {
			if dir, err = TempFolder(env); err != nil {
				return err
			}
		}
	}
	return each(ctx, len(files), func(ctx context.Context, i int) error {
		file := &files[i]
		if file.store == nil {
			return nil
		}
		file.Path = filepath.Join(dir, strconv.Itoa(i), file.entry.Name())
		if err := os.Mkdir(filepath.Dir(file.Path), 0o700); err != nil {
			return err
		}
		return download(ctx, file.store, file.entry, file.Path)
	})
}

func download(ctx context.Context, store remote.Store, entry remote.Entry, path string) error {
	local, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := store.Get(ctx, entry, local); err != nil {
		_ = local.Close()
		return err
	}
	return local.Close()
}
