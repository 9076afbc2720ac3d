package json

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/etl-run/etl/internal/jsonscan"
	"github.com/etl-run/etl/internal/rows"
)

// blockSize is about the text that one goroutine takes at a time.
const blockSize = 1 << 20

var blocks = sync.Pool{New: func() any { return new([]byte) }}

var errLongRow = fmt.Errorf("this row is longer than the limit of %d MB; if it wraps the real rows, take them out first, as with jq -c '.data[]'", maxRowBytes>>20)

// splitter cuts text into pieces of whole rows.
type splitter struct {
	text    io.Reader
	least   int // bytes to read for a piece, by default blockSize
	offset  int64
	carried []byte // read, but beyond the last cut
	inArray bool   // at the last cut
	done    bool
}

// next returns a piece, and what to call when it has been read.
func (s *splitter) next() (p *piece, release func()) {
	block := blocks.Get().(*[]byte)
	*block = append((*block)[:0], s.carried...)
	p, cut := &piece{start: s.offset, startsInArray: s.inArray}, 0
	for cut == 0 && !s.done {
		err := s.fill(block)
		if err == nil {
			cut, p.endsInArray = lastCut(*block, s.inArray)
		}
		switch {
		case rows.Ended(err):
		case err != nil:
			p.cutShort = &problem{s.offset + int64(len(*block)), err}
		case cut == 0 && len(*block) > maxRowBytes:
			p.cutShort = &problem{s.offset + int64(max(0, bytes.IndexByte(*block, '{'))), errLongRow}
		default:
			continue
		}
		cut, p.endsInArray, s.done = len(*block), false, true
	}
	p.text = (*block)[:cut]
	s.carried, s.offset, s.inArray = append(s.carried[:0], (*block)[cut:]...), s.offset+int64(cut), p.endsInArray
	return p, func() { blocks.Put(block) }
}

// fill reads until the block is at least twice as long, or past the limit of a row.
func (s *splitter) fill(block *[]byte) (err error) {
	size := len(*block)
	want := max(min(max(2*size, cmp.Or(s.least, blockSize)), maxRowBytes), size+1)
	*block = slices.Grow(*block, want-size)
	for n := 0; size < want && err == nil; size += n {
		n, err = s.text.Read((*block)[size:want])
	}
	*block = (*block)[:size]
	return err
}

// lastCut returns a place after a row near the end of text, or 0, and whether that is inside an array.
func lastCut(text []byte, inArray bool) (cut int, cutInArray bool) {
	if !inArray {
		if cut = lastBoundary(text); cut > 0 {
			return cut, false
		}
	}
	for at := 0; at < len(text); at++ {
		switch c := text[at]; {
		case c == '{':
			end := jsonscan.NestedEnd(text, at)
			if end < 0 {
				return cut, cutInArray
			}
			cut, cutInArray, at = end, inArray, end-1
		case c == '[' && !inArray, c == ']' && inArray:
			inArray = !inArray
		case c != ',' && !jsonscan.IsSpace(c):
			return len(text), false // The piece fails here.
		}
	}
	return cut, cutInArray
}

// lastBoundary returns the start of the last line that opens an object right
// after one has closed, or 0. That is between two documents: no string holds a
// line break, and inside a document there would be a comma.
func lastBoundary(text []byte) int {
	for {
		at := bytes.LastIndex(text, []byte("\n{"))
		if at < 0 {
			return 0
		}
		if text = bytes.TrimRight(text[:at], " \t\r\n"); bytes.HasSuffix(text, []byte("}")) {
			return at + 1
		}
	}
}
