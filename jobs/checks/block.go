package checks

import (
	"iter"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
)

// A block ends at any of these. It has to be large enough to be worth a query.
const blockRows, blockBytes = 64 << 10, 8 << 20

var blockBatches = 1 << 10 // Tests make it smaller.

// piece is a batch and the number, from 0, of its first row among the step's.
type piece struct {
	arrow.RecordBatch
	first int64
}

func (p piece) end() int64 { return p.first + p.NumRows() }

// only returns the columns at these positions, which have this layout.
func (p piece) only(layout *arrow.Schema, columns []int) piece {
	arrays := make([]arrow.Array, len(columns))
	for i, column := range columns {
		arrays[i] = p.Column(column)
	}
	return piece{array.NewRecordBatch(layout, arrays, p.NumRows()), p.first}
}

// block is pieces that follow one another and are judged together.
type block []piece

// eachBlock cuts in, whose first row has the number first, into blocks.
func eachBlock(in rows.Stream, first int64, use func(block) error) error {
	var b block
	var size uint64
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return err
		}
		b = append(b, piece{batch, first})
		first += batch.NumRows()
		for _, column := range batch.Columns() {
			size += column.Data().SizeInBytes()
		}
		if first-b[0].first >= blockRows || size >= blockBytes || len(b) == blockBatches {
			if err := use(b); err != nil {
				return err
			}
			b, size = nil, 0
		}
	}
	if b == nil {
		return nil
	}
	return use(b)
}

// rowSet holds row numbers, in one bit for each row up to its last.
type rowSet []uint64

func (s *rowSet) add(row int64) {
	if missing := int(row/64) + 1 - len(*s); missing > 0 {
		*s = append(*s, make([]uint64, missing)...)
	}
	(*s)[row/64] |= 1 << (row % 64)
}

func (s *rowSet) has(row int64) bool {
	return row/64 < int64(len(*s)) && (*s)[row/64]&(1<<(row%64)) != 0
}

// within ranges over the positions in p of the rows that the set holds.
func (s *rowSet) within(p piece) iter.Seq[int] {
	return func(yield func(int) bool) {
		for row, end := p.first, min(p.end(), 64*int64(len(*s))); row < end; row++ {
			ahead := (*s)[row/64] >> (row % 64)
			if ahead == 0 {
				row |= 63
				continue
			}
			if row += int64(bits.TrailingZeros64(ahead)); row >= end || !yield(int(row-p.first)) {
				return
			}
		}
	}
}
