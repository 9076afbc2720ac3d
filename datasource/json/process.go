package json

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"unicode/utf8"
)

// task is the work on one piece.
type task[T any] struct {
	size    int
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
	queued := 0
	for pieces := (&splitter{text: text}); !pieces.done || len(queue) > 0; queue, queued = queue[1:], queued-queue[0].size {
		for !pieces.done && (len(queue) < 2 || queued <= runtime.GOMAXPROCS(0)*blockSize) {
			p, release := pieces.next()
			t := &task[T]{size: max(len(p.text), blockSize), results: make(chan T, 2)}
			queue, queued = append(queue, t), queued+t.size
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
