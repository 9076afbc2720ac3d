package checks

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/csv"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
)

// File is where a step's rejected rows go. Each file has one owner, a step in a
// window or run, whose attempts replace it and which nobody else touches. The
// first to need the name gets it, and the others get files beside it.
type File struct {
	env *datasource.Env
	// stem and extension make up the absolute path that the job names.
	stem, extension string
	format          *datasource.Connector
	// claim is a hidden file that holds the owner of that path. It is locked while File is open.
	claim *os.File
	owner string
}

// OpenFile returns nil if there is nothing to replace, unless create is set.
func OpenFile(env *datasource.Env, name string, create bool) (f *File, err error) {
	format, extension, err := parser.RejectFormat(name)
	if err != nil {
		return nil, err
	}
	path := env.Resolve(keys.Path(name))
	f = &File{env: env, stem: strings.TrimSuffix(path, extension), extension: extension, format: json.Connector}
	if format == csv.Connector.Name {
		f.format = csv.Connector
	}
	flags := os.O_RDWR
	if create {
		flags |= os.O_CREATE
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
	}
	f.claim, err = os.OpenFile(filepath.Join(filepath.Dir(path), ".etl-"+filepath.Base(path)+".owner"), flags, 0o666)
	if errors.Is(err, fs.ErrNotExist) && !create {
		return nil, nil //nolint:nilnil // See above.
	} else if err != nil {
		return nil, err
	}
	var owner []byte
	if err = unix.Flock(int(f.claim.Fd()), unix.LOCK_EX); err == nil {
		owner, err = io.ReadAll(f.claim)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	f.owner = string(owner)
	return f, nil
}

// Close lets others have their turn.
func (f *File) Close() error { return f.claim.Close() }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// PathOf returns the file that owner has, or "". An owner is fit to be part of a file's name.
func (f *File) PathOf(owner string) string {
	if path := f.beside(owner); exists(path) {
		return path
	}
	if path := f.stem + f.extension; f.owner == owner && exists(path) {
		return path
	}
	return ""
}

func (f *File) beside(owner string) string { return f.stem + "." + owner + f.extension }

// Remove deletes the file that owner has, if any.
func (f *File) Remove(owner string) error {
	path := f.PathOf(owner)
	if path == "" {
		return nil
	}
	f.env.Log.Info("removing the rejected rows of an earlier attempt", "file", path)
	return os.Remove(path)
}

// Publish makes the rows that open returns the content of the owner's file.
func (f *File) Publish(ctx context.Context, owner string, open func() rows.Stream) error {
	path := f.PathOf(owner)
	switch {
	case path != "":
	case exists(f.stem + f.extension):
		path = f.beside(owner)
	default:
		path, f.owner = f.stem+f.extension, owner
		_, err := f.claim.WriteAt([]byte(owner), 0)
		if err := errors.Join(err, f.claim.Truncate(int64(len(owner))), f.claim.Sync()); err != nil {
			return err
		}
	}
	count, err := f.write(ctx, path, open)
	if err == nil {
		f.env.Log.Warn("rows rejected", "rows", count, "file", path)
	}
	return err
}

// Holds reports whether the owner's file has just the rows that open, which may be nil, returns.
func (f *File) Holds(ctx context.Context, owner string, open func() rows.Stream) (bool, error) {
	path := f.PathOf(owner)
	if path == "" || open == nil {
		return false, nil
	}
	dir, err := f.env.Scratch()
	if err != nil {
		return false, err
	}
	draft := filepath.Join(dir, "rejects"+f.extension)
	if _, err := f.write(ctx, draft, open); err != nil {
		return false, err
	}
	old, oldErr := checksum(path)
	now, err := checksum(draft)
	return bytes.Equal(old, now), errors.Join(oldErr, err)
}

func checksum(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}

// write replaces the file at path as a target of its format does.
func (f *File) write(ctx context.Context, path string, open func() rows.Stream) (int64, error) {
	target, env := f.format.NewTarget(), *f.env
	keys.SetDefaults(target)
	key, _ := keys.Find(keys.Of(target), "filePath")
	if err := key.Set(target, path); err != nil {
		return 0, err
	}
	env.Meter = &rows.Meter{} // The step's own counts what its target takes.
	sink, err := target.Open(ctx, &env, datasource.Overwrite)
	if err != nil {
		return 0, err
	}
	in := open()
	count, err := sink.Write(ctx, in)
	return count, errors.Join(err, in.Close(), sink.Close())
}
