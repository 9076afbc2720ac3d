package csv

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

const (
	// chunkBytes keeps a chunk and its index in the processor's cache.
	chunkBytes = 512 << 10
	maxChunks  = 8
)

// A worker handles one run of records after another, on any goroutine. What it
// returns is called in the file's order, unless the run has to be done again.
type worker func(*records) (deliver func() error, err error)

// scan passes the table's rows to workers, in chunks that are handled side by side.
// It returns the number of rows that were judged to be empty.
//
// Whether a line break is inside quotes is certain only to someone who has read
// all that precedes it. So chunks are cut where that is unlikely, and when one
// turns out to end inside a record, the next is done again from that record.
func (t *table) scan(ctx context.Context, newWorker func() worker) (skipped int64, err error) {
	if t.fields == 0 {
		return 0, nil
	}
	content, err := t.file.OpenText(t.encoding)
	if err != nil {
		return 0, err
	}
	defer content.Close()
	if _, err := io.CopyN(io.Discard, content, t.offset); err != nil {
		return 0, fmt.Errorf("%s: %w", t.file.Name, err)
	}
	in := cutter{table: t, in: content, line: t.line, size: int(min(t.file.Size+1, int64(t.chunkBytes)))}
	var running []*chunk
	defer func() {
		for _, c := range running {
			c.done.Wait()
		}
	}()
	var out collector
	for ahead := min(runtime.GOMAXPROCS(0)+1, maxChunks); !in.ended || len(running) > 0; {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		var c *chunk
		if len(running) == ahead || in.ended {
			c, running = running[0], running[1:]
			if err := out.collect(c); err != nil {
				return 0, t.locate(err)
			}
		} else {
			c = &chunk{records: records{table: t, tokenizer: tokenizer{dialect: t.dialect}}, work: newWorker()}
		}
		if in.ended {
			continue
		}
		in.fill(c)
		if running = append(running, c); in.ended {
			c.process()
		} else {
			c.done.Go(c.process)
		}
	}
	if t.totalRow == failTotal && out.last.IsTotal() {
		return 0, fmt.Errorf("%s, line %d: the last row looks like a total of the others; set totalRow=skip to leave it out, or totalRow=keep to read it as data", t.file.Name, out.last.Line)
	}
	return out.skipped, nil
}

// chunk is a part of a file and the result of working on it.
type chunk struct {
	records
	work       worker
	readErr    error // came after the data
	done       sync.WaitGroup
	deliveries []func() error
	last       cells.Row
	err        error
}

func (c *chunk) process() {
	defer func() {
		if cause := recover(); cause != nil {
			c.err = fmt.Errorf("internal error while reading: %v\n%s", cause, debug.Stack())
		}
	}()
	c.deliveries, c.last, c.skipped, c.err = nil, cells.Row{}, 0, nil
	for c.pos < len(c.data) && c.err == nil {
		if c.err = c.next(); len(c.lines) == 0 {
			continue
		}
		deliver, err := c.work(&c.records)
		if err != nil {
			c.err = err
			return
		}
		c.deliveries = append(c.deliveries, deliver)
		for i := len(c.lines) - 1; i >= 0; i-- { // Empty rows may follow a total.
			if fields := c.table.fields; !c.blank(i*(fields+1), fields) {
				c.last = c.row(i)
				break
			}
		}
	}
}

// collector takes finished chunks in the file's order.
type collector struct {
	unfinished []byte // the record that the chunk before ended in
	line       int64  // of that record
	skipped    int64
	last       cells.Row
}

func (out *collector) collect(c *chunk) error {
	c.done.Wait()
	if len(out.unfinished) > 0 {
		c.reset(append(out.unfinished, c.data...), out.line, c.final)
		c.process()
	}
	for _, deliver := range c.deliveries {
		if err := deliver(); err != nil {
			return err
		}
	}
	out.skipped += c.skipped
	if c.last.Cells != nil {
		out.last = c.last
	}
	if c.err != nil && !errors.Is(c.err, errUnfinished) {
		return c.err
	}
	out.unfinished, out.line = nil, c.line
	if c.pos < len(c.data) {
		out.unfinished, c.data = c.data[c.pos:], nil
	}
	return c.readErr
}

// cutter reads a file in chunks of whole lines.
type cutter struct {
	*table
	in    io.Reader
	size  int
	rest  []byte // read, but beyond the last cut
	line  int64
	ended bool
}

func (r *cutter) fill(c *chunk) {
	if cap(c.data) > 4*chunkBytes {
		c.data = nil // one long row is no reason to hold on to the room
	}
	data, cut := c.data[:0], 0
	data = append(data, r.rest...)
	var err error
	for cut == 0 && err == nil {
		data, err = readMore(r.in, data, max(r.size, min(len(data), maxRecordBytes+1-len(data))))
		r.size = r.chunkBytes
		if cut = r.cut(data); rows.Ended(err) || cut == 0 && len(data) > maxRecordBytes {
			cut, err = len(data), io.EOF // the tokenizer refuses a row of that length
		}
	}
	if r.ended = err != nil; r.ended && !rows.Ended(err) {
		cut = max(cut, bytes.LastIndexByte(data, r.newline)+1)
	}
	r.rest = append(r.rest[:0], data[cut:]...)
	c.reset(data[:cut], r.line, rows.Ended(err))
	r.line += int64(bytes.Count(data[:cut], []byte{r.newline}))
	if r.ended && !c.final {
		c.readErr = &cells.Error{Line: r.line, Err: err}
	}
}

// cut returns the end of a late line that an even number of quotes precede, or else of the last line.
func (r *cutter) cut(data []byte) int {
	last := bytes.LastIndexByte(data, r.newline) + 1
	quote := []byte{r.quote}
	quotes := bytes.Count(data[:last], quote)
	for end := last; end > last/2; {
		if quotes%2 == 0 {
			return end
		}
		start := bytes.LastIndexByte(data[:end-1], r.newline) + 1
		quotes, end = quotes-bytes.Count(data[start:end], quote), start
	}
	return last
}

// readMore appends size bytes to data, or fewer and an error, which is io.EOF at the end.
func readMore(in io.Reader, data []byte, size int) ([]byte, error) {
	data = slices.Grow(data, size+blockBytes)
	for end := len(data) + size; len(data) < end; {
		n, err := in.Read(data[len(data):end])
		if data = data[:len(data)+n]; err != nil {
			return data, err
		}
	}
	return data, nil
}
