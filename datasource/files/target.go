package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// Modes are the write modes of a file target. The default is datasource.Overwrite.
var Modes = []datasource.WriteMode{datasource.Overwrite, datasource.Append}

// TargetKeys are the keys of every file target. A format embeds them.
type TargetKeys struct {
	FilePath       keys.Path `key:"filePath" required:"true" remote:"true" help:"The file to write, or with partitionBy the folder. It may start with s3://."`
	PartitionBy    []string  `key:"partitionBy" help:"Columns whose values become folders named column=value, each with a file of the other columns."`
	ConnectionName string    `key:"connectionName" help:"The S3 connection for an s3:// path. By default the settings s3.*, and then AWS's variables and files."`
}

// Writer is a format's part in writing.
type Writer struct {
	// Extension, such as ".csv", ends the names of a partition's files.
	Extension string
	// Compression, such as ".gz", beats the one that the target's name tells.
	Compression string
	// Columns returns the column names of a file, not empty, that is about to be
	// appended to. The rows are then put in that order, and other names are an
	// error. Where Columns or its result is nil, they are appended as they are.
	Columns func(ctx context.Context, old File) ([]string, error)
	// KeepsOld says that an overwrite replaces only a part of a file, such as one
	// sheet. Write then gets the old file as it does in an append.
	KeepsOld bool
	// Write fills one file, or several partitions' at once. Text and Binary make one from an encoder.
	Write WriteFunc
	// WriteSeveral, if set, is tried before Write for partitions of few rows.
	WriteSeveral SeveralFunc
	// OnCluster is set where a Spark cluster can write a new file as Write does.
	OnCluster *ClusterWriter
}

// WriteFunc writes what out.Old holds, if anything, and then all rows of in to
// out.Path. It counts the rows of in on out.Meter and returns their number.
type WriteFunc func(ctx context.Context, out Output, in rows.Stream) (int64, error)

// SeveralFunc writes each batch as a file in the empty folder dir, and returns their
// paths. Where it cannot, it returns nil, and Write is left to succeed or to say why.
type SeveralFunc func(ctx context.Context, dir string, schema rows.Schema, batches []arrow.RecordBatch) []string

// Output is a file that is being written aside.
type Output struct {
	// Path is an existing, empty file. Write into it; do not replace it. It is
	// synced and published afterwards.
	Path string
	// Old is the file that is appended to, or nil.
	Old   *File
	Meter *rows.Meter

	compression *codec
}

// Sink opens the target, changing nothing.
func (k *TargetKeys) Sink(env *datasource.Env, mode datasource.WriteMode, format Writer) (datasource.Sink, error) {
	if !slices.Contains(Modes, mode) {
		return nil, fmt.Errorf("a file cannot be written in mode %q; use overwrite or append", mode)
	}
	path := env.Resolve(keys.Path(strings.TrimPrefix(string(k.FilePath), "file://")))
	s := &sink{env: env, format: format, name: displayName(env.Dir, path), partitionBy: k.PartitionBy, appends: mode == datasource.Append}
	_, s.compression = cutCompression(path)
	if s.compression = cmp.Or(format.Compression, s.compression); k.FilePath.OnS3() {
		return s.inBucket(string(k.FilePath), k.ConnectionName)
	}
	var err error
	if s.path, err = followLinks(path); err != nil {
		return nil, err
	}
	info, err := statIfExists(s.path)
	switch partitioned := len(k.PartitionBy) > 0; {
	case err != nil:
		return nil, err
	case partitioned && info != nil && !info.IsDir():
		return nil, fmt.Errorf("%s is a file, but with partitionBy filePath names a folder", s.name)
	case partitioned:
	case strings.HasSuffix(string(k.FilePath), "/") || (info != nil && info.IsDir()):
		return nil, fmt.Errorf("%s is a folder; name a file in it, or set partitionBy", s.name)
	case info != nil && !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file, so it cannot be replaced safely; write to a file", s.name)
	}
	return s, nil
}

type sink struct {
	env         *datasource.Env
	format      Writer
	path, name  string
	compression string // a suffix such as ".gz"
	partitionBy []string
	appends     bool
	receipt     *datasource.Receipt
}

func (s *sink) place() place {
	if len(s.partitionBy) > 0 {
		return place{s.path, partitionsLabel}
	}
	return filePlace(s.path)
}

func (s *sink) Declared() rows.Schema { return nil }

func (s *sink) Close() error { return nil }

func (s *sink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	return s.named(ctx, in, s.write)
}

func (s *sink) output() Output {
	return Output{Meter: s.env.Meter, compression: codecOf(s.compression)}
}

// named runs write, with the target's name in its errors.
func (s *sink) named(ctx context.Context, in rows.Stream, write func(context.Context, rows.Stream) (int64, error)) (int64, error) {
	if len(in.Schema()) == 0 {
		return 0, fmt.Errorf("writing %s: the step's result has no columns", s.name)
	}
	count, err := write(ctx, in)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "writing" && failure.Path == s.name {
		return 0, err // A store has named it already.
	} else if err != nil {
		return 0, fmt.Errorf("writing %s: %w", s.name, err)
	}
	return count, nil
}

func (s *sink) write(ctx context.Context, in rows.Stream) (int64, error) {
	// The target may lie inside another's partition.
	if err := awaitPartitions(ctx, s.place().folder, s.env.Log); err != nil {
		return 0, err
	}
	stage, err := newStage(ctx, s.place(), s.env.Log)
	if err != nil {
		return 0, err
	}
	defer stage.close()
	if len(s.partitionBy) > 0 {
		return s.writePartitions(ctx, stage, in)
	}
	return s.writeFile(ctx, stage, in)
}

func (s *sink) writeFile(ctx context.Context, stage *stage, in rows.Stream) (count int64, err error) {
	out := s.output()
	keepsOld := s.appends || s.format.KeepsOld
	var old fs.FileInfo
	if keepsOld {
		// From here on the old file must stay as it is, or its new rows would be lost.
		if err := stage.takeTurn(ctx); err != nil {
			return 0, err
		}
		if old, err = statIfExists(s.path); err != nil {
			return 0, err
		}
		if out.Old, in, err = s.matchOld(ctx, s.path, old, in); err != nil {
			return 0, err
		}
	}
	staged := false
	if out.Old == nil {
		count, staged, err = s.stageOnCluster(ctx, stage, in)
	}
	if !staged && err == nil {
		count, err = stage.write(ctx, filepath.Base(s.path), out, in, s.format.Write)
	}
	if err != nil {
		return 0, err
	}
	if err := stage.takeTurn(ctx); err != nil {
		return 0, err
	}
	if keepsOld && !isStill(s.path, old) {
		return 0, errors.New("another program changed or moved the file meanwhile, which this write would undo; run it again")
	}
	return count, s.publish(ctx, stage, nil, count)
}

// isStill reports whether path has the file that it had, or still none.
func isStill(path string, old fs.FileInfo) bool {
	now, _ := os.Stat(path)
	if now == nil || old == nil {
		return now == old
	}
	return os.SameFile(now, old) && now.Size() == old.Size() && now.ModTime().Equal(old.ModTime())
}

// matchOld returns the file to append to, if there is one, and in with its columns in that file's order.
func (s *sink) matchOld(ctx context.Context, path string, info fs.FileInfo, in rows.Stream) (*File, rows.Stream, error) {
	if info == nil || info.Size() == 0 {
		return nil, in, nil
	}
	old := &File{Path: path, Name: s.name, Size: info.Size(), compression: codecOf(s.compression)}
	if s.format.Columns == nil {
		return old, in, nil
	}
	names, err := s.format.Columns(ctx, *old)
	if err != nil || names == nil || slices.Equal(names, in.Schema().Names()) {
		return old, in, err
	}
	var order []int
	for _, name := range names {
		if i := in.Schema().Index(name); i >= 0 && !slices.Contains(order, i) {
			order = append(order, i)
		}
	}
	if len(order) != len(names) || len(order) != len(in.Schema()) {
		return nil, nil, fmt.Errorf("the file has the columns %q, but the rows to append have %q; select the same columns, or overwrite the file",
			names, in.Schema().Names())
	}
	return old, rows.Select(in, order), nil
}

// followLinks returns the path that a symbolic link leads to, even if nothing is there yet.
func followLinks(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := followLinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	link, err := os.Readlink(path)
	switch {
	case err != nil:
		return filepath.Join(parent, filepath.Base(path)), nil //nolint:nilerr // It is no link.
	case filepath.IsAbs(link):
		return followLinks(link)
	default:
		return followLinks(filepath.Join(parent, link))
	}
}

// statIfExists returns nil and no error where nothing is at path.
func statIfExists(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil //nolint:nilnil // See above.
	}
	return info, err
}
