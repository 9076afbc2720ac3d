// Package remote reaches files that are elsewhere: on S3, or on an SFTP or FTP server.
package remote

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"
)

// Store is a tree of files, safe for concurrent use. Its paths are clean and
// absolute; on S3 they start with the bucket. What is missing is fs.ErrNotExist.
type Store interface {
	// Abs returns the path for what a user wrote, or URL returned.
	Abs(written string) string
	// URL names a path for messages and records. It holds no login.
	URL(path string) string
	Stat(ctx context.Context, path string) (Entry, error)
	// List returns what is directly in a folder, in any order.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Get fills an empty file, or fails with ErrChanged.
	Get(ctx context.Context, file Entry, to *os.File) error
	// Put makes a local file the one at path, whole or not at all. It creates folders.
	Put(ctx context.Context, from, path string) error
	Remove(ctx context.Context, path string) error
	Close() error
}

// ErrChanged says that a file is no longer what it was when it was looked at.
var ErrChanged = errors.New("the file changed meanwhile; run the job again once nothing is writing to it")

// MaxEntries bounds the memory that a listing takes.
const MaxEntries = 2_000_000

// Entry is a file or a folder. It is an fs.FileInfo.
type Entry struct {
	Path     string
	Bytes    int64
	Modified time.Time
	Folder   bool
	// ETag is set on S3.
	ETag string
}

// Name returns the last part of the path.
func (e Entry) Name() string { return path.Base(e.Path) }

// Size returns the length in bytes.
func (e Entry) Size() int64 { return e.Bytes }

// ModTime returns the time of the last change.
func (e Entry) ModTime() time.Time { return e.Modified }

// IsDir reports whether e is a folder.
func (e Entry) IsDir() bool { return e.Folder }

// Sys returns nil.
func (e Entry) Sys() any { return nil }

// Mode tells only folders from files.
func (e Entry) Mode() fs.FileMode {
	if e.Folder {
		return fs.ModeDir
	}
	return 0
}

// failed adds to err, which may be nil, what was done to which file.
func failed(store Store, doing, path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := err.(*fs.PathError); ok && inner.Path == path { //nolint:errorlint // Only the outermost would repeat the path.
		err = inner.Err
	}
	return &fs.PathError{Op: doing, Path: store.URL(path), Err: markPassing(err)}
}
