package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/etl-run/etl/internal/rows"
)

// maxZstdWindow is the most history that a reader holds. The zstd program stops at a quarter of it.
const maxZstdWindow = 512 << 20

// codec is a compression format in which streams that follow one another read as one.
type codec struct {
	name      string
	newReader func(io.Reader) (io.ReadCloser, error)
	newWriter func(io.Writer) (io.WriteCloser, error)
}

var (
	gzipCodec = &codec{
		name:      "gzip",
		newReader: func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) },
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(w), nil },
	}
	zstdCodec = &codec{
		name: "zstd",
		newReader: func(r io.Reader) (io.ReadCloser, error) {
			decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
			if err != nil {
				return nil, err
			}
			return decoder.IOReadCloser(), nil
		},
		newWriter: func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, zstd.WithZeroFrames(true)) },
	}
	codecs = map[string]*codec{".gz": gzipCodec, ".gzip": gzipCodec, ".zst": zstdCodec, ".zstd": zstdCodec}
)

// codecOf returns the compression that the path's extension names, or nil.
func codecOf(path string) *codec { return codecs[strings.ToLower(filepath.Ext(path))] }

// Compressed reports whether the path's extension names a compression.
func Compressed(path string) bool { return codecOf(path) != nil }

// cutCompression splits "a.csv.gz" into "a.csv" and ".gz".
func cutCompression(path string) (plain, suffix string) {
	if Compressed(path) {
		suffix = filepath.Ext(path)
	}
	return strings.TrimSuffix(path, suffix), suffix
}

func (c *codec) open(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	if _, err := buffered.Peek(1); err != nil {
		return nil, c.damaged(err) // Even no content has a header.
	}
	content, err := c.newReader(buffered)
	if err != nil {
		return nil, c.damaged(err)
	}
	return &decompressed{content, c}, nil
}

// damaged does not wrap cause: callers of io.ReadFull take io.ErrUnexpectedEOF for a short last block.
func (c *codec) damaged(cause error) error {
	if errors.Is(cause, zstd.ErrWindowSizeExceeded) {
		return fmt.Errorf("the file needs a zstd window over the limit of %d MiB, or is damaged; pack it with at most --long=29", maxZstdWindow>>20)
	}
	return fmt.Errorf("the file is cut short, damaged or not in %s format as its name says (%s)", c.name, cause.Error())
}

type decompressed struct {
	io.ReadCloser
	codec *codec
}

func (d *decompressed) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !rows.Ended(err) {
		err = d.codec.damaged(err)
	}
	return n, err
}
