package files

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/etl-run/etl/internal/rows"
)

// runBytes is how much of the rows is sorted in memory at a time. Tests lower it.
var runBytes int64 = 16 << 20

// About what an array and a row of a run take besides their values.
const arrayBytes, rowBytes = 300, 8

// group is the rows of one partition, in the order that they came in.
type group struct {
	folder string
	// number is its place among all groups, until they are put in order.
	number int32
	count  int
	// spilled numbers its batches in the spill file, which take spilledBytes.
	spilled      []int32
	spilledBytes int64
	// start and end are its rows in the sorted run, which follow those.
	start, end int
}

// groups divides rows by partition in bounded memory: it sorts a run of them at a time, and spills all runs but the last.
type groups struct {
	how    Partitioning
	schema rows.Schema // without the partition columns
	all    []*group
	byKey  map[string]*group

	// The run that is being gathered, and the group of each of its rows.
	batches []arrow.RecordBatch
	owners  []int32
	size    int64

	sorted    arrow.RecordBatch
	batchRows int // of sorted
	spill     *spill
}

// divide reads all of in. The caller closes the result, also after an error.
func divide(ctx context.Context, in rows.Stream, how Partitioning, keys, data []int) (*groups, error) {
	g := &groups{how: how, schema: in.Schema().Select(data), byKey: map[string]*group{}}
	for batch, err := range rows.Batches(in) {
		if err == nil && g.size >= runBytes {
			err = g.spillRun()
		}
		if err != nil {
			return g, err
		} else if ctx.Err() != nil {
			return g, context.Cause(ctx)
		}
		g.assign(in.Schema(), batch, keys)
		batch, _ = rows.Select(rows.FromBatches(in.Schema(), batch), data).Next() // Neither can fail.
		g.batches, g.size = append(g.batches, batch), g.size+rowBytes*batch.NumRows()
		for _, column := range batch.Columns() {
			g.size += arrayBytes + int64(column.Data().SizeInBytes())
		}
	}
	err := g.sortRun()
	slices.SortFunc(g.all, func(a, b *group) int { return strings.Compare(a.folder, b.folder) })
	if err != nil || g.spill == nil {
		return g, err
	}
	return g, g.spill.finish()
}

// assign finds the group of each row. As text, values that SQL holds equal, such as 0.0 and -0.0, are as apart as their folders.
func (g *groups) assign(schema rows.Schema, batch arrow.RecordBatch, keys []int) {
	formatters, identities, columns := make([]rows.Formatter, len(keys)), make([]rows.Formatter, len(keys)), make([]arrow.Array, len(keys))
	for i, key := range keys {
		columns[i] = batch.Column(key)
		formatters[i] = rows.NewFormatter(schema[key].Type, columns[i], g.how.Zone)
		if identities[i] = formatters[i]; schema[key].Type.Kind == rows.Date {
			// The usual key is spared being spelled for each row.
			days := rows.Fixed[uint32](columns[i])
			identities[i] = func(key []byte, row int) []byte { return binary.BigEndian.AppendUint32(key, days[row]) }
		}
	}
	var key, lastKey []byte
	var owner *group
	for row := range int(batch.NumRows()) {
		key, lastKey = lastKey[:0], key
		for i, column := range columns {
			start := -1 // of NULL
			if column.IsValid(row) {
				start = len(key)
				key = identities[i](key, row)
			}
			key = binary.BigEndian.AppendUint32(key, uint32(start))
		}
		if !bytes.Equal(key, lastKey) {
			owner = g.byKey[string(key)]
		}
		if owner == nil {
			owner = &group{number: int32(len(g.all))}
			for i, column := range columns {
				value := partitionValue{column: schema[keys[i]].Name, null: column.IsNull(row)}
				if !value.null {
					value.text = string(formatters[i](nil, row))
				}
				owner.folder = filepath.Join(owner.folder, value.folder())
			}
			g.byKey[string(key)], g.all = owner, append(g.all, owner)
		}
		g.owners = append(g.owners, owner.number)
	}
}

// sortRun turns the gathered batches into sorted.
func (g *groups) sortRun() error {
	if len(g.owners) == 0 {
		return nil
	}
	whole, err := concatenate(g.schema, g.batches)
	if err != nil {
		return err
	}
	for _, number := range g.owners {
		g.all[number].end++
	}
	next := 0
	for _, one := range g.all {
		one.count += one.end
		one.start, one.end, next = next, next, next+one.end
	}
	order := make([]int32, len(g.owners))
	for row, number := range g.owners {
		owner := g.all[number]
		order[owner.end] = int32(row)
		owner.end++
	}
	g.batchRows = int(min(rows.BatchRows, max(1, rows.BatchBytes*whole.NumRows()/g.size)))
	g.batches, g.owners, g.size = nil, g.owners[:0], 0
	if g.sorted = whole; !slices.IsSorted(order) {
		g.sorted = rows.Take(g.schema, whole, order)
	}
	return nil
}

func concatenate(schema rows.Schema, batches []arrow.RecordBatch) (_ arrow.RecordBatch, err error) {
	if len(batches) == 1 {
		return batches[0], nil
	}
	columns, parts := make([]arrow.Array, len(schema)), make([]arrow.Array, len(batches))
	for c := range columns {
		for i, batch := range batches {
			parts[i] = batch.Column(c)
		}
		if columns[c], err = array.Concatenate(parts, memory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(batches[0].Schema(), columns, int64(columns[0].Len())), nil
}

// takeSorted returns the next batch of a group's rows in the sorted run.
func (g *groups) takeSorted(one *group) arrow.RecordBatch {
	start := one.start
	one.start = min(start+g.batchRows, one.end)
	return g.sorted.NewSlice(int64(start), int64(one.start))
}

func (g *groups) spillRun() (err error) {
	if err := g.sortRun(); err != nil {
		return err
	}
	if g.spill == nil {
		if g.spill, err = newSpill(g.how.Scratch, g.sorted.Schema()); err != nil {
			return err
		}
	}
	for _, one := range g.all {
		for one.start < one.end {
			before := g.spill.size
			if err := g.spill.writer.Write(g.takeSorted(one)); err != nil {
				return err
			}
			one.spilled, one.spilledBytes = append(one.spilled, g.spill.batches), one.spilledBytes+g.spill.size-before
			g.spill.batches++
		}
		one.start, one.end = 0, 0
	}
	g.sorted = nil
	return nil
}

func (g *groups) close() {
	if g.spill != nil {
		_ = g.spill.file.Close() // It has been read, or is not needed.
		_ = os.Remove(g.spill.file.Name())
	}
}

// open returns the rows of a group, from their start.
func (g *groups) open(one *group) rows.Stream { return &groupStream{g, *one} }

type groupStream struct {
	*groups
	left group
}

func (s *groupStream) Schema() rows.Schema { return s.schema }

func (s *groupStream) Next() (arrow.RecordBatch, error) {
	switch left := &s.left; {
	case len(left.spilled) > 0:
		number := left.spilled[0]
		left.spilled = left.spilled[1:]
		return s.spill.reader.RecordBatchAt(int(number))
	case left.start < left.end:
		return s.takeSorted(left), nil
	}
	return nil, io.EOF
}

func (s *groupStream) Close() error { return nil }

// spill is a temporary file of batches, which are read by number once all are written.
type spill struct {
	file     *os.File
	buffered *bufio.Writer
	writer   *ipc.FileWriter
	reader   *ipc.FileReader
	batches  int32
	size     int64
}

func newSpill(scratch func() (string, error), schema *arrow.Schema) (*spill, error) {
	dir, err := scratch()
	if err != nil {
		return nil, err
	}
	s := &spill{}
	if s.file, err = os.CreateTemp(dir, "partitions-"); err != nil {
		return nil, err
	}
	s.buffered = bufio.NewWriterSize(s.file, 256<<10)
	s.writer, err = ipc.NewFileWriter(s, ipc.WithSchema(schema))
	return s, err
}

func (s *spill) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	return s.buffered.Write(p)
}

func (s *spill) finish() error {
	err := errors.Join(s.writer.Close(), s.buffered.Flush())
	if err == nil {
		s.reader, err = ipc.NewFileReader(s.file)
	}
	return err
}
