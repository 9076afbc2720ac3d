package httpclient

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sys/unix"
)

const (
	// MaxBody bounds, after decompression, an answer that is held in memory.
	MaxBody = 256 << 20
	// smallBody is the most that Borrow keeps on the heap.
	smallBody = 1 << 20
)

// Do returns the whole answer to a request. Any status but 2xx is a *StatusError.
func (c *Client) Do(ctx context.Context, request Request) (*Response, error) {
	return c.whole(ctx, request, io.ReadAll)
}

// Borrow is Do for an answer that may be large. Its Body lasts only until use returns.
func (c *Client) Borrow(ctx context.Context, request Request, use func(*Response) error) error {
	var room mapping
	defer room.release()
	response, err := c.whole(ctx, request, room.readAll)
	if err != nil {
		return err
	}
	return use(response)
}

func (c *Client) whole(ctx context.Context, request Request, readAll func(io.Reader) ([]byte, error)) (response *Response, err error) {
	err = c.Stream(ctx, request, func(r *Response, body io.Reader) (err error) {
		response = r
		if r.Body, err = readAll(io.LimitReader(body, MaxBody+1)); len(r.Body) > MaxBody {
			return fmt.Errorf("the answer is larger than %d MB; ask for it in pages, or save it with source=http_file", MaxBody>>20)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

// mapping is room for the largest body, of which only the used part takes memory. On the
// heap, a body is copied as it grows, and lets garbage grow to a multiple of its size.
type mapping struct{ memory []byte }

func (m *mapping) readAll(body io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(body, smallBody))
	if err != nil || len(start) < smallBody {
		return start, err
	}
	if m.memory == nil {
		m.memory, err = unix.Mmap(-1, 0, MaxBody+1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE|unix.MAP_NORESERVE)
		if err != nil {
			return nil, fmt.Errorf("reserving memory for the answer: %w", err)
		}
		_ = unix.Madvise(m.memory, unix.MADV_HUGEPAGE) // It only saves page faults.
	}
	size := copy(m.memory, start)
	for n := 0; err == nil; size += n {
		n, err = body.Read(m.memory[size:])
	}
	if err != io.EOF { //nolint:errorlint // Only io.EOF itself is the end.
		return nil, err
	}
	return m.memory[:size:size], nil
}

func (m *mapping) release() {
	if m.memory != nil {
		_ = unix.Munmap(m.memory) // It fails only for memory that was not mapped.
	}
}
