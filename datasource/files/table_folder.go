package files

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// TableFolder is a folder of partitions for a writer that chooses itself which
// files come and go. It shares lock, commit and receipts with the file targets.
type TableFolder struct {
	Path string
	Log  *slog.Logger
}

// ReceiptsName is the file in a TableFolder that holds its receipts.
const ReceiptsName = hiddenPrefix + partitionsLabel + manifestSuffix

func (f TableFolder) place() place { return place{f.Path, partitionsLabel} }

// Lock keeps every Change from publishing. The folder is whole once it returns.
func (f TableFolder) Lock(ctx context.Context) (unlock func(), err error) {
	return f.place().lock(ctx, f.Log)
}

// AwaitWhole returns once no Change is half published.
func (f TableFolder) AwaitWhole(ctx context.Context) error { return f.place().awaitWhole(ctx, f.Log) }

// Receipts is that of datasource.ReceiptKeeper.
func (f TableFolder) Receipts(ctx context.Context, like datasource.Receipt) ([]datasource.Receipt, error) {
	return f.place().receipts(ctx, f.Log, like)
}

// Forget is that of datasource.ReceiptKeeper.
func (f TableFolder) Forget(ctx context.Context, series string, from, to time.Time) (int64, error) {
	return f.place().forget(ctx, f.Log, series, from, to)
}

// Change is files that appear in a TableFolder, and others that go, all or none.
// Their names are relative to the folder.
type Change struct{ stage *stage }

// Begin makes the folder if it is missing. The caller closes the Change.
func (f TableFolder) Begin(ctx context.Context) (Change, error) {
	stage, err := newStage(ctx, f.place(), f.Log)
	return Change{stage}, err
}

// Write stages the rows of in as the file name, the only one in its partition.
func (c Change) Write(ctx context.Context, name string, in rows.Stream, meter *rows.Meter, write WriteFunc) (int64, error) {
	return c.stage.write(ctx, name, Output{Meter: meter}, in, write)
}

// WritePartitions is Write for a file in each partition.
func (c Change) WritePartitions(ctx context.Context, in rows.Stream, how Partitioning, meter *rows.Meter, format Writer) (int64, error) {
	return c.stage.writePartitions(ctx, in, how, Output{Meter: meter}, format)
}

// Put is Write for a file with this content.
func (c Change) Put(ctx context.Context, name string, content []byte) error {
	_, err := c.Write(ctx, name, nil, nil, func(_ context.Context, out Output, _ rows.Stream) (int64, error) {
		return 0, os.WriteFile(out.Path, content, 0o666) //nolint:gosec // The file exists, with the permissions of the umask.
	})
	return err
}

// Retract takes back the file that was staged last.
func (c Change) Retract() { c.stage.staged = c.stage.staged[:len(c.stage.staged)-1] }

// TakeTurn holds the folder's lock until Close.
func (c Change) TakeTurn(ctx context.Context) error { return c.stage.takeTurn(ctx) }

// Publish commits, after TakeTurn. Receipt may be nil.
func (c Change) Publish(ctx context.Context, obsolete []string, receipt *datasource.Receipt) error {
	return c.stage.publish(ctx, obsolete, receipt)
}

// Close removes what was not published.
func (c Change) Close() { c.stage.close() }

// PartitionFolder returns the folders of a partition, as Hive names them.
func PartitionFolder(partition datasource.Partition) string {
	folders := make([]string, len(partition))
	for i, value := range partition {
		folders[i] = partitionValue{value.Column, value.Text, value.Null}.folder()
	}
	return filepath.Join(folders...)
}

// ParsePartitionFolder reads the name of one such folder.
func ParsePartitionFolder(name string) (datasource.PartitionValue, bool) {
	value, ok := parseFolder(name)
	if value.null {
		value.text = ""
	}
	return datasource.PartitionValue{Column: value.column, Text: value.text, Null: value.null}, ok
}

// EscapeName returns a visible folder's name for any text but the empty one.
func EscapeName(text string) string {
	return strings.TrimSuffix(partitionValue{column: text}.folder(), "=")
}

// UnescapeName is the inverse of EscapeName.
func UnescapeName(name string) string { return hiveUnescape(name) }
