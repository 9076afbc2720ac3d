package files

import (
	"bufio"
	"context"
	"errors"
	"os"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/etl-run/etl/internal/rows"
)

// setAside saves the rows of in at path, and returns a way to read them any number of times.
func setAside(ctx context.Context, path string, in rows.Stream) (func() rows.Stream, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() // Nothing has to outlast the run.
	buffered := bufio.NewWriterSize(file, 64<<10)
	var writer *ipc.Writer
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return nil, err
		}
		if writer == nil {
			writer = ipc.NewWriter(buffered, ipc.WithSchema(batch.Schema()))
		}
		if err := errors.Join(writer.Write(batch), context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	if writer == nil {
		return func() rows.Stream { return rows.FromBatches(in.Schema()) }, nil
	}
	replay := func(_ context.Context, emit rows.Emit) error { return emitSaved(path, emit) }
	return func() rows.Stream { return rows.Generate(ctx, in.Schema(), replay, nil) }, errors.Join(writer.Close(), buffered.Flush())
}

func emitSaved(path string, emit rows.Emit) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := ipc.NewReader(bufio.NewReaderSize(file, 64<<10))
	if err != nil {
		return err
	}
	for reader.Next() {
		batch := reader.RecordBatch()
		batch.Retain() // The reader would empty it when it moves on.
		if err := emit(batch); err != nil {
			return err
		}
	}
	return reader.Err()
}
