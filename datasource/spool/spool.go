// Package spool writes the rows of a SQL step to a system that takes events and cannot roll back.
package spool

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/rows"
)

// Encoder returns a function that gives each row of a batch as an event's key
// and body. Either may be nil, and is needed only until the next call.
type Encoder func(batch arrow.RecordBatch) func(row int) (key, body []byte, err error)

// Sender is event.Sink's Write, with the failures in the order of the events. Their bytes are used again once it returns.
type Sender func(ctx context.Context, events []event.Event) ([]event.Failure, error)

type unavailableError struct{ error }

func (e unavailableError) Unwrap() error { return e.error }

// Transient reports whether a step failed for a cause that may pass.
func Transient(err error) bool { return errors.As(err, &unavailableError{}) }

// Mark makes an error that is retryable for a flow Transient.
func Mark(err error) error {
	if event.IsRetryable(err) {
		return unavailableError{err}
	}
	return err
}

// Write sends nothing until it has read all rows into a file, since an event
// cannot be taken back when a later row, or a check, fails.
func Write(ctx context.Context, env *datasource.Env, in rows.Stream, encode Encoder, send Sender) (count int64, err error) {
	dir, err := env.Scratch()
	if err != nil {
		return 0, err
	}
	file, err := os.CreateTemp(dir, "events")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	sizes, err := fill(ctx, file, in, encode)
	if err != nil {
		return 0, err
	}
	var events []event.Event
	var offset int64
	var room []byte
	for _, size := range sizes {
		room = slices.Grow(room[:0], size)
		chunk := room[:size]
		if _, err := file.ReadAt(chunk, offset); err != nil {
			return 0, err
		}
		for events, offset = events[:0], offset+int64(size); len(chunk) > 0; {
			count++
			e := event.Event{Offset: count}
			e.Key, chunk = cutValue(chunk)
			e.Body, chunk = cutValue(chunk)
			events = append(events, e)
		}
		if err := deliver(ctx, events, send); err != nil {
			return 0, fmt.Errorf("%w; rows that were already written stay", Mark(err))
		}
		env.Meter.Add(int64(len(events)))
	}
	return count, nil
}

// fill writes each batch as one chunk, and returns their sizes.
func fill(ctx context.Context, file io.Writer, in rows.Stream, encode Encoder) (sizes []int, _ error) {
	out := bufio.NewWriterSize(file, 256<<10)
	var count int64
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return nil, err
		}
		at, size := encode(batch), 0
		for row := range int(batch.NumRows()) {
			count++
			key, body, err := at(row)
			if err != nil {
				return nil, fmt.Errorf("row %d: %w", count, err)
			}
			n, err := out.Write(appendValue(appendValue(out.AvailableBuffer(), key), body))
			if err != nil {
				return nil, err
			}
			size += n
		}
		sizes = append(sizes, size)
	}
	return sizes, cmp.Or(out.Flush(), context.Cause(ctx))
}

const firstWait, longestWait = 100 * time.Millisecond, 7 * time.Second

// deliver tries again for as long as that stores some events, and for about 13 seconds more.
func deliver(ctx context.Context, events []event.Event, send Sender) error {
	for wait := firstWait; ; wait *= 2 {
		failures, err := send(ctx, events)
		if err == nil && len(failures) > 0 {
			worst := failures[max(0, slices.IndexFunc(failures, func(f event.Failure) bool { return !event.IsRetryable(f.Err) }))]
			err = fmt.Errorf("row %d: %w", events[worst.Index].Offset, worst.Err)
			if len(failures) < len(events) {
				wait = firstWait
			}
			for i, failure := range failures {
				events[i] = events[failure.Index]
			}
			events = events[:len(failures)]
		}
		if !event.IsRetryable(err) || wait > longestWait {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// appendValue prefixes a value with its length plus one, and writes nil as 0.
func appendValue(chunk, value []byte) []byte {
	if value == nil {
		return append(chunk, 0)
	}
	return append(binary.AppendUvarint(chunk, uint64(len(value))+1), value...)
}

func cutValue(chunk []byte) (value, rest []byte) {
	size, prefix := binary.Uvarint(chunk)
	if chunk = chunk[prefix:]; size == 0 {
		return nil, chunk
	}
	return chunk[:size-1], chunk[size-1:]
}
