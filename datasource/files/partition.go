package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

func (s *sink) writePartitions(ctx context.Context, stage *stage, in rows.Stream) (int64, error) {
	total, err := s.stagePartitions(ctx, stage, in)
	if err != nil {
		return 0, err
	}
	if err := stage.takeTurn(ctx); err != nil {
		return 0, err
	}
	obsolete, err := s.superseded(stage.staged, os.ReadDir)
	if err != nil {
		return 0, err
	}
	return total, s.publish(ctx, stage, obsolete, total)
}

func (s *sink) stagePartitions(ctx context.Context, stage *stage, in rows.Stream) (total int64, err error) {
	if count, staged, err := s.stageOnCluster(ctx, stage, in); staged || err != nil {
		return count, err
	}
	name := s.partitionFileName()
	how := Partitioning{By: s.partitionBy, Zone: s.env.Zone, Engine: s.env.Engine, Scratch: s.env.Scratch,
		File: func(folder string) (string, error) { return filepath.Join(folder, name), nil }}
	return stage.writePartitions(ctx, in, how, s.output(), s.format)
}

// Partitioning says how rows are divided among files, which lack the columns By.
type Partitioning struct {
	By   []string
	Zone *time.Location
	// Engine and Scratch are those of datasource.Env.
	Engine  func() (sql.Engine, error)
	Scratch func() (string, error)
	// File names the file in a partition's folder. It is called once for each.
	File func(folder string) (string, error)
}

// writePartitions closes in. It divides all rows first, so that few files are open at a time however many there are.
func (s *stage) writePartitions(ctx context.Context, in rows.Stream, how Partitioning, out Output, format Writer) (total int64, err error) {
	if rows.StructOf(in.Schema()).Contains(rows.Numeric) {
		// The engine finds the decimal type that holds the values of all partitions.
		engine, err := how.Engine()
		if err != nil {
			return 0, err
		}
		if in, err = engine.Query(ctx, "select * from etl_undivided", sql.Input{Name: "etl_undivided", Rows: in}); err != nil {
			return 0, err
		}
	}
	defer func() { _ = in.Close() }() // a failure to read has been returned by Next
	keys, data, err := splitColumns(in.Schema(), how.By)
	if err != nil {
		return 0, err
	}
	divided, err := divide(ctx, in, how, keys, data)
	defer divided.close()
	if err != nil {
		return 0, err
	}
	for _, one := range divided.all {
		total += int64(one.count)
	}
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(min(runtime.GOMAXPROCS(0), maxWriters))
	err = s.startWriters(ctx, writers, divided, out, format)
	return total, cmp.Or(writers.Wait(), err)
}

// startWriters stages a file for each group, in order, and has writers fill them side by side.
func (s *stage) startWriters(ctx context.Context, writers *errgroup.Group, divided *groups, out Output, format Writer) error {
	for left := divided.all; len(left) > 0; {
		some := left[:1]
		if format.WriteSeveral != nil {
			some = left[:max(1, countSmall(left))]
		}
		left = left[len(some):]
		paths := make([]string, len(some))
		for i, one := range some {
			name, err := divided.how.File(one.folder)
			if err := cmp.Or(one.explain(err), context.Cause(ctx)); err != nil {
				return err
			}
			paths[i] = s.add(name)
		}
		writers.Go(func() error { return s.writeGroups(ctx, divided, some, paths, out, format) })
	}
	return nil
}

// writeGroups fills the staged path of each group.
func (s *stage) writeGroups(ctx context.Context, divided *groups, some []*group, paths []string, out Output, format Writer) (err error) {
	var written []string
	if len(some) > 1 {
		written = s.writeSeveral(ctx, format.WriteSeveral, divided, some)
	}
	for i, one := range some {
		if out.Path = paths[i]; written != nil {
			out.Meter.Add(int64(one.count))
			err = s.adopt(written[i], out.Path)
		} else {
			_, err = s.create(out.Path, func(*os.File) (int64, error) { return format.Write(ctx, out, divided.open(one)) })
		}
		if err != nil {
			return one.explain(err)
		}
	}
	return nil
}

func (g *group) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("partition %s: %w", g.folder, err)
}

const (
	// maxWriters bounds the memory of the files that are being filled.
	maxWriters = 8
	// A partition for WriteSeveral has at most this much. Beyond it the rows take longer than their file.
	smallRows, smallSpill = 1024, 64 << 10
	// severalFiles is the most that WriteSeveral gets, and so may have open, at once.
	severalFiles = 128
)

// countSmall returns how many of the next groups WriteSeveral can take at once.
func countSmall(next []*group) int {
	next = next[:min(len(next), openAtOnce(severalFiles))]
	if large := slices.IndexFunc(next, func(g *group) bool { return g.count > smallRows || g.spilledBytes > smallSpill }); large >= 0 {
		return large
	}
	return len(next)
}

// writeSeveral writes small groups into a new folder of the stage. Like a SeveralFunc, it leaves errors to Write.
func (s *stage) writeSeveral(ctx context.Context, write SeveralFunc, divided *groups, small []*group) []string {
	dir, err := os.MkdirTemp(s.dir, "several-")
	if err != nil {
		return nil
	}
	batches := make([]arrow.RecordBatch, len(small))
	for i, one := range small {
		var pieces []arrow.RecordBatch
		for piece, err := range rows.Batches(divided.open(one)) {
			if err != nil {
				return nil
			}
			pieces = append(pieces, piece)
		}
		if batches[i], err = concatenate(divided.schema, pieces); err != nil {
			return nil
		}
	}
	return write(ctx, dir, divided.schema, batches)
}

// splitColumns returns the positions of the partition columns and of the others.
func splitColumns(schema rows.Schema, partitionBy []string) (keys, data []int, err error) {
	for _, name := range partitionBy {
		i := schema.Index(name)
		switch {
		case i < 0:
			return nil, nil, fmt.Errorf("partitionBy names %q, but the columns are %q", name, schema.Names())
		case slices.Contains(keys, i):
			return nil, nil, fmt.Errorf("partitionBy names %q twice", name)
		case slices.Contains([]rows.Kind{rows.List, rows.Struct, rows.Map, rows.Binary, rows.Interval}, schema[i].Type.Kind):
			return nil, nil, fmt.Errorf("partitionBy column %q is %s, which cannot name a folder; cast it to varchar", name, schema[i].Type)
		}
		keys = append(keys, i)
	}
	for i := range schema {
		if !slices.Contains(keys, i) {
			data = append(data, i)
		}
	}
	if data == nil {
		return nil, nil, errors.New("partitionBy names every column, which leaves none for the files")
	}
	return keys, data, nil
}
