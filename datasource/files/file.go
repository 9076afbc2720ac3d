package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/keys"
)

// File is a file to read.
type File struct {
	// Path is absolute, and that of a copy if the file is remote. Name is for messages: relative to the project folder where it lies inside.
	Path, Name string
	// Size is in bytes on disk, so before decompression.
	Size int64
	// Pass is the pass of a loop that has chosen the file, or 0.
	Pass int
	// partition is the key=value folders between root, the folder that was asked for, and the file.
	root      string
	partition []partitionValue
	// compression is set where Path does not tell it, being what a link leads to.
	compression *codec

	// url is where the file was found, and version changes when it does.
	url     keys.Path
	version string
	// store and entry are set for a remote file.
	store remote.Store
	entry remote.Entry
}

// CompressedAs returns the file with the compression of an extension such as ".gz", whatever its name. The empty one changes nothing.
func (f File) CompressedAs(extension string) File {
	f.compression = cmp.Or(codecOf(extension), f.compression)
	return f
}

func displayName(project, path string) string {
	if name, err := filepath.Rel(project, path); err == nil && filepath.IsLocal(name) {
		return name
	}
	return path
}

// Open returns the file's bytes, decompressed if its extension says so. Errors
// from reading leave it to the caller to name the file and the place.
func (f File) Open() (io.ReadCloser, error) {
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	codec := cmp.Or(f.compression, codecOf(f.Path))
	if codec == nil {
		return file, nil
	}
	content, err := codec.open(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.Name, err), file.Close())
	}
	return readCloser{content, func() error { return errors.Join(content.Close(), file.Close()) }}, nil
}

// OpenText is Open for text, which it returns as UTF-8 without a byte order
// mark. Bytes that are invalid in the encoding are an error, except in UTF-8:
// that passes through unchecked, for the format to check value by value.
func (f File) OpenText(encoding Encoding) (io.ReadCloser, error) {
	content, err := f.Open()
	if err != nil {
		return nil, err
	}
	text, _ := encoding.decode(content)
	return readCloser{text, content.Close}, nil
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }
