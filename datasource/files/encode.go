package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/internal/rows"
)

// Text is the WriteFunc of a format made of lines. Encode writes UTF-8 to w in
// large blocks, which are encoded and compressed. Continued says that they
// follow the complete lines of an old file, so that no header is due.
func Text(charset Encoding, encode func(ctx context.Context, w io.Writer, in rows.Stream, continued bool) error) WriteFunc {
	return func(ctx context.Context, out Output, in rows.Stream) (int64, error) {
		old := textEnd{encoding: charset}
		if out.Old != nil {
			if err := old.read(ctx, *out.Old); err != nil {
				return 0, fmt.Errorf("the file to append to: %w", err)
			}
		}
		return out.fill(out.Old, in, func(w io.Writer, in rows.Stream) error {
			text := old.encoding.encode(w)
			if old.size > 0 && old.last != '\n' {
				if _, err := io.WriteString(text, "\n"); err != nil {
					return err
				}
			}
			if err := encode(ctx, text, in, old.size > 0); err != nil {
				return err
			}
			return text.Close()
		})
	}
}

// Binary is the WriteFunc of a format that encodes a whole file, with the rows
// of old first unless that is nil. What it writes to w is compressed.
func Binary(encode func(ctx context.Context, w io.Writer, in rows.Stream, old *File) error) WriteFunc {
	return func(ctx context.Context, out Output, in rows.Stream) (int64, error) {
		return out.fill(nil, in, func(w io.Writer, in rows.Stream) error { return encode(ctx, w, in, out.Old) })
	}
}

// fill writes the bytes of start, if any, as they are, and then compresses what encode makes of in.
func (o Output) fill(start *File, in rows.Stream, encode func(io.Writer, rows.Stream) error) (count int64, err error) {
	file, err := os.OpenFile(o.Path, os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if start != nil {
		if err := copyFile(file, start.Path); err != nil {
			return 0, err
		}
	}
	var written rows.Meter
	in = written.Watch(o.Meter.Watch(in))
	if o.compression == nil {
		err = encode(file, in)
		return written.Count(), err
	}
	compressed, err := o.compression.newWriter(file)
	if err != nil {
		return 0, err
	}
	err = cmp.Or(encode(compressed, in), compressed.Close()) // Close repeats a failed write's error.
	return written.Count(), err
}

func copyFile(to *os.File, path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, from.Close())
}

// textEnd is what it takes to continue a text.
type textEnd struct {
	encoding Encoding
	size     int
	last     byte
}

// read goes through the whole file: rows added to one that is cut short or in another encoding could not be read back.
func (t *textEnd) read(ctx context.Context, file File) (err error) {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	text, actual := t.encoding.decode(content)
	t.encoding = actual
	text = transform.NewReader(bufio.NewReaderSize(text, 256<<10), encoding.UTF8Validator)
	for block := make([]byte, 4096); ctx.Err() == nil; {
		n, err := text.Read(block)
		if n > 0 {
			t.size, t.last = t.size+n, block[n-1]
		}
		switch {
		case rows.Ended(err):
			return nil
		case errors.Is(err, encoding.ErrInvalidUTF8):
			return errors.New("it is not UTF-8; set encoding to the one that it was saved in")
		case err != nil:
			return err
		}
	}
	return context.Cause(ctx)
}
