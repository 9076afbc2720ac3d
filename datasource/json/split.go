package json

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"unicode/utf8"
)

// blockSize is about the text that one goroutine takes at a time.
const blockSize = 1 << 20

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// task is the work on one piece.
type task[T any] struct {
	results chan T
	err     error // set before results is closed
}

// process runs work on the pieces of a file, several at once, and passes what
// they deliver to collect in the order of the file.
func process[T any](ctx context.Context, in Text, work func(p *piece, deliver func(T) error) error, collect func(T) error) error {
	text, err := in.Open()
	if err != nil {
		return err
	}
	defer text.Close()
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var queue []*task[T]
	for pieces := (&splitter{text: text}); !pieces.done || len(queue) > 0; queue = queue[1:] {
		for !pieces.done && len(queue) <= runtime.GOMAXPROCS(0) {
			p, release := pieces.next()
			t := &task[T]{results: make(chan T, 2)}
			queue = append(queue, t)
			running.Go(func() {
				defer close(t.results)
				defer release()
				t.err = work(p, func(result T) error {
					select {
					case t.results <- result:
					case <-ctx.Done():
					}
					return context.Cause(ctx)
				})
			})
		}
		for result := range queue[0].results {
			if err := collect(result); err != nil {
				return in.locate(err)
			}
		}
		if err := queue[0].err; err != nil {
			return in.locate(err)
		}
	}
	return nil
}

// splitter cuts text into pieces of whole documents.
type splitter struct {
	text    io.Reader
	offset  int64
	carried []byte // read, but beyond the last cut
	done    bool
}

// next returns a piece, and what to call when it has been read. Where a block
// has no place to cut, as in one large array, the piece is all the rest.
func (s *splitter) next() (p *piece, release func()) {
	block := blocks.Get().(*[blockSize]byte)
	release = func() { blocks.Put(block) }
	size := copy(block[:], s.carried)
	n, err := io.ReadFull(s.text, block[size:])
	size += n
	cut := lastBoundary(block[:size])
	s.done = err != nil || cut == 0
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		cut = size
	case err != nil:
		return streamedPiece(io.MultiReader(bytes.NewReader(block[:size]), failing{err}), s.offset), release
	case cut == 0:
		return streamedPiece(io.MultiReader(bytes.NewReader(block[:size]), bufio.NewReaderSize(s.text, 256<<10)), s.offset), release
	}
	p = newPiece(bytes.NewBuffer(block[:cut]), s.offset)
	s.carried, s.offset = append(s.carried[:0], block[cut:size]...), s.offset+int64(cut)
	return p, release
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
		if text = bytes.TrimRight(text[:at], space); bytes.HasSuffix(text, []byte("}")) {
			return at + 1
		}
	}
}

const space = " \t\r\n"

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

func (t Text) locate(err error) error {
	if problem, ok := errors.AsType[*problem](err); ok {
		return t.Locate(problem.offset, err)
	}
	return err
}

// lineAndColumn counts them only for an error, which costs good files nothing.
func (t Text) lineAndColumn(offset int64, err error) error {
	text, openErr := t.Open()
	if openErr != nil {
		return fmt.Errorf("%s: %w", t.Name, err)
	}
	defer text.Close()
	line, column := 1, 1
	for before := bufio.NewReaderSize(io.LimitReader(text, offset), 64<<10); ; {
		part, readErr := before.ReadSlice('\n')
		switch {
		case readErr == nil:
			line, column = line+1, 1
		case errors.Is(readErr, bufio.ErrBufferFull):
			column += utf8.RuneCount(part)
		default:
			return fmt.Errorf("%s: line %d, column %d: %w", t.Name, line, column+utf8.RuneCount(part), err)
		}
	}
}
