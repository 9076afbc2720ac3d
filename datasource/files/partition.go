package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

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
	engine, err := s.env.Engine()
	if err != nil {
		return 0, err
	}
	name := s.partitionFileName()
	how := Partitioning{Engine: engine, By: s.partitionBy, Zone: s.env.Zone, File: func(folder string) (string, error) { return filepath.Join(folder, name), nil }}
	return stage.writePartitions(ctx, in, how, s.output(), s.format)
}

// Partitioning says how rows are divided among files, which lack the columns By.
type Partitioning struct {
	Engine sql.Engine
	By     []string
	Zone   *time.Location
	// File names the file in a partition's folder. It is called once for each.
	File func(folder string) (string, error)
}

// sort has the engine order the rows, so that few files are open at a time however many there are.
func (p Partitioning) sort(ctx context.Context, in rows.Stream, keys []int) (rows.Stream, error) {
	var order strings.Builder
	for _, key := range keys {
		// As bytes of text, values that SQL holds equal, such as 0.0 and -0.0, are as apart as their folders.
		fmt.Fprintf(&order, "encode(#%d::varchar), ", key+1)
	}
	return p.Engine.Query(ctx, "select * from etl_unsorted order by "+order.String()+"row_number() over ()", sql.Input{Name: "etl_unsorted", Rows: in})
}

func (s *stage) writePartitions(ctx context.Context, in rows.Stream, how Partitioning, out Output, format Writer) (total int64, err error) {
	keys, data, err := splitColumns(in.Schema(), how.By)
	if err != nil {
		return 0, err
	}
	sorted, err := how.sort(ctx, in, keys)
	if err != nil {
		return 0, err
	}
	defer func() { _ = sorted.Close() }() // a failure to read has been returned by Next
	all := &partitions{in: sorted, keys: keys, zone: how.Zone}
	// written are the files of the next runs, which WriteSeveral has made.
	var written []string
	for {
		folder, err := all.peek()
		if rows.Ended(err) {
			return total, nil
		} else if err != nil {
			return 0, err
		}
		if len(written) == 0 && format.WriteSeveral != nil {
			if small := all.small(); len(small) > 1 {
				if written = s.writeSeveral(ctx, format.WriteSeveral, sorted.Schema(), small, data); written == nil {
					format.WriteSeveral = nil
				}
			}
		}
		var count int64
		name, err := how.File(folder)
		if err == nil && len(written) > 0 {
			count, err = all.runs[0].rows.NumRows(), s.adopt(written[0], name)
			out.Meter.Add(count)
			all.runs, written = all.runs[1:], written[1:]
		} else if err == nil {
			count, err = s.write(ctx, name, out, rows.Select(&partition{all, folder}, data), format.Write)
		}
		if total += count; err != nil {
			return 0, fmt.Errorf("partition %s: %w", folder, err)
		}
	}
}

// writeSeveral writes the columns data of each run into a new folder of the stage.
func (s *stage) writeSeveral(ctx context.Context, write SeveralFunc, schema rows.Schema, runs []run, data []int) []string {
	dir, err := os.MkdirTemp(s.dir, "several-")
	if err != nil {
		return nil
	}
	batches := make([]arrow.RecordBatch, len(runs))
	for i, r := range runs {
		batches[i], _ = rows.Select(rows.FromBatches(schema, r.rows), data).Next() // Neither can fail.
	}
	return write(ctx, dir, schema.Select(data), batches)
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

// partitions cuts sorted rows into runs that belong in one folder.
type partitions struct {
	in   rows.Stream
	keys []int
	zone *time.Location
	runs []run // what is left of the last batch
	err  error
}

type run struct {
	folder string
	rows   arrow.RecordBatch
}

// peek returns the folder of the next row.
func (p *partitions) peek() (string, error) {
	if len(p.runs) == 0 && p.err == nil {
		var batch arrow.RecordBatch
		if batch, p.err = p.in.Next(); p.err == nil {
			p.runs = p.cut(batch)
		}
	}
	if p.err != nil {
		return "", p.err
	}
	return p.runs[0].folder, nil
}

const (
	// smallRows is the most in a partition for WriteSeveral. Beyond it the rows take longer than their file.
	smallRows = 1024
	// severalFiles is the most that WriteSeveral gets, and so may have open, at once.
	severalFiles = 256
)

// small returns the next runs that are whole, small partitions. The last of a batch may go on in the next.
func (p *partitions) small() []run {
	whole := p.runs[:min(len(p.runs)-1, severalFiles)]
	if large := slices.IndexFunc(whole, func(r run) bool { return r.rows.NumRows() > smallRows }); large >= 0 {
		return whole[:large]
	}
	return whole
}

func (p *partitions) cut(batch arrow.RecordBatch) (runs []run) {
	columns := p.in.Schema().Select(p.keys)
	formatters := make([]rows.Formatter, len(p.keys))
	for i, key := range p.keys {
		formatters[i] = rows.NewFormatter(columns[i].Type, batch.Column(key), p.zone)
	}
	folderOf := func(row int) string {
		folders := make([]string, len(p.keys))
		for i, key := range p.keys {
			value := partitionValue{column: columns[i].Name, null: batch.Column(key).IsNull(row)}
			if !value.null {
				value.text = string(formatters[i](nil, row))
			}
			folders[i] = value.folder()
		}
		return filepath.Join(folders...)
	}
	for start, count := 0, int(batch.NumRows()); start < count; {
		folder := folderOf(start)
		length := sort.Search(count-start, func(i int) bool { return folderOf(start+i) != folder })
		runs = append(runs, run{folder, batch.NewSlice(int64(start), int64(start+length))})
		start += length
	}
	return runs
}

// partition is the stream of one folder's rows.
type partition struct {
	all    *partitions
	folder string
}

func (p *partition) Schema() rows.Schema { return p.all.in.Schema() }

func (p *partition) Next() (arrow.RecordBatch, error) {
	folder, err := p.all.peek()
	if err != nil {
		return nil, err
	}
	if folder != p.folder {
		return nil, io.EOF
	}
	batch := p.all.runs[0].rows
	p.all.runs = p.all.runs[1:]
	return batch, nil
}

func (p *partition) Close() error { return nil }
