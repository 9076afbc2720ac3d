package files

import (
	"context"
	"errors"
	"io"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// Modes are the write modes of a file target. The default is datasource.Overwrite.
var Modes = []datasource.WriteMode{datasource.Overwrite, datasource.Append}

// TargetKeys are the keys of every file target. A format embeds them.
type TargetKeys struct {
	FilePath    keys.Path `key:"filePath" required:"true" help:"The file to write, or with partitionBy the folder."`
	PartitionBy []string  `key:"partitionBy" help:"Columns whose values become folders named column=value, each with a file of the other columns."`
}

// Writer is a format's part in writing.
type Writer struct {
	// Extension, such as ".csv", ends the names of a partition's files.
	Extension string
	// Columns returns the column names of a file, not empty, that is about to be
	// appended to. The rows are then put in that order, and other names are an
	// error. Where Columns or its result is nil, they are appended as they are.
	Columns func(ctx context.Context, old File) ([]string, error)
	// Write fills one file. Text and Binary make one from an encoder.
	Write WriteFunc
}

// WriteFunc writes what out.Old holds, if anything, and then all rows of in to
// out.Path. It counts the rows of in on out.Meter and returns their number.
type WriteFunc func(ctx context.Context, out Output, in rows.Stream) (int64, error)

// Output is a file that is being written aside.
type Output struct {
	// Path is an existing, empty file with the target's extensions. Write into
	// it; do not replace it. It is synced and published afterwards.
	Path string
	// Old is the file that is appended to, or nil.
	Old   *File
	Meter *rows.Meter
}

// Text is the WriteFunc of a format made of lines. Encode writes UTF-8 to w in
// large blocks, which are encoded and compressed. Continued says that they
// follow the complete lines of an old file, so that no header is due.
func Text(encoding Encoding, encode func(ctx context.Context, w io.Writer, in rows.Stream, continued bool) error) WriteFunc {
	return nil
}

// Binary is the WriteFunc of a format that encodes a whole file, with the rows
// of old first unless that is nil. What it writes to w is compressed.
func Binary(encode func(ctx context.Context, w io.Writer, in rows.Stream, old *File) error) WriteFunc {
	return nil
}

// Sink opens the target, changing nothing.
func (k *TargetKeys) Sink(env *datasource.Env, mode datasource.WriteMode, format Writer) (datasource.Sink, error) {
	return nil, errors.ErrUnsupported
}
