package duckdb

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
)

// assumedRows is a feed's size for the planner, whose own guess of one row
// would have every join build its hash table from the feed.
const assumedRows = 1_000_000

var (
	feeds     sync.Map // of *feed by id
	lastID    atomic.Int64
	chunkRows = int(duck.VectorSize())
)

// feed offers a stream to DuckDB as a table.
type feed struct {
	id    int64
	in    rows.Stream
	taken atomic.Bool
	// failure is the stream's own error, of which DuckDB relays only the text.
	failure atomic.Pointer[error]
}

func newFeed(in rows.Stream) *feed {
	f := &feed{id: lastID.Add(1), in: in}
	feeds.Store(f.id, f)
	return f
}

func findFeed(id int64) (*feed, error) {
	f, ok := feeds.Load(id)
	if !ok {
		return nil, errors.New("the rows of an earlier step's input are gone; keep them with target=temp")
	}
	return f.(*feed), nil
}

func (f *feed) relation() string { return fmt.Sprintf("%s(%d)", scanFunction, f.id) }

func (f *feed) withdraw() { feeds.Delete(f.id) }

// explain returns the feed's own error where that is what made a statement fail.
func (f *feed) explain(err error) error {
	if failure := f.failure.Load(); err != nil && failure != nil {
		return *failure
	}
	return err
}

// scan is one pass over a feed, shared by DuckDB's threads.
type scan struct {
	feed *feed
	// columns are the feed's that are read, and outputs says which of them each
	// output vector takes; -1 for the placeholder that count(*) asks for.
	columns, outputs []int

	mu     sync.Mutex
	in     rows.Stream
	owned  bool
	batch  arrow.RecordBatch
	offset int // into batch
	ended  bool
}

func (f *feed) newScan(wanted []int) *scan {
	s := &scan{feed: f}
	for _, column := range wanted {
		if column >= 0 && column < len(f.in.Schema()) && !slices.Contains(s.columns, column) {
			s.columns = append(s.columns, column)
		}
		s.outputs = append(s.outputs, slices.Index(s.columns, column))
	}
	if len(s.columns) == 0 {
		s.columns = []int{0}
	}
	return s
}

func (s *scan) open() (err error) {
	if again, ok := s.feed.in.(rows.Rescanner); ok {
		s.in, err = again.Rescan(s.columns)
		s.owned = err == nil
		return err
	}
	if s.feed.taken.Swap(true) {
		return errors.New("internal error: a stream was scanned twice")
	}
	s.in = rows.Select(s.feed.in, s.columns)
	return nil
}

// take claims the next rows: count of them from row from of batch, or none at the end.
func (s *scan) take() (batch arrow.RecordBatch, from, count int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return nil, 0, 0, nil
	}
	if s.in == nil {
		err = s.open()
	}
	if err == nil && (s.batch == nil || s.offset == int(s.batch.NumRows())) {
		s.batch, err = s.in.Next()
		s.offset = 0
	}
	if s.ended = err != nil; s.ended {
		if rows.Ended(err) {
			err = nil
		}
		return nil, 0, 0, err
	}
	from, count = s.offset, min(chunkRows, int(s.batch.NumRows())-s.offset)
	s.offset += count
	return s.batch, from, count, nil
}

// fill gives DuckDB the next chunk. An empty one ends the scan.
func (s *scan) fill(chunk duck.DataChunk) (err error) {
	defer func() {
		if err != nil {
			s.feed.failure.CompareAndSwap(nil, &err)
		}
	}()
	batch, from, count, err := s.take()
	if err != nil {
		return err
	}
	schema := s.feed.in.Schema()
	for output, at := range s.outputs {
		if at < 0 || count == 0 {
			continue
		}
		column := schema[s.columns[at]]
		if err := fillVector(duck.DataChunkGetVector(chunk, duck.IdxT(output)), column.Type, batch.Column(at).Data(), from, count); err != nil {
			return fmt.Errorf("column %q: %w", column.Name, err)
		}
	}
	duck.DataChunkSetSize(chunk, duck.IdxT(count))
	return nil
}

func (s *scan) close() error {
	if !s.owned {
		return nil
	}
	return s.in.Close()
}
