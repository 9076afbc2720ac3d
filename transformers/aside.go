package transformers

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// keepAside reads in to its end, and returns the same rows from a scratch file.
func keepAside(ctx context.Context, env *datasource.Env, in rows.Stream) (rows.Stream, error) {
	dir, err := env.Scratch()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "result")
	if err != nil {
		return nil, err
	}
	discard := func() error { return errors.Join(file.Close(), os.Remove(file.Name())) }
	if err := writeBatches(file, in); err != nil {
		return nil, errors.Join(err, discard())
	}
	layout := in.Schema().Arrow()
	return rows.Generate(ctx, in.Schema(), func(_ context.Context, emit rows.Emit) error {
		if _, err := file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		reader, err := ipc.NewReader(file)
		if err != nil {
			return err
		}
		for reader.Next() {
			// The new batch retains the columns, which the reader's next step releases.
			batch := reader.RecordBatch()
			if err := emit(array.NewRecordBatch(layout, batch.Columns(), batch.NumRows())); err != nil {
				return err
			}
		}
		return reader.Err()
	}, discard), nil
}

func writeBatches(out io.Writer, in rows.Stream) error {
	writer := ipc.NewWriter(out, ipc.WithSchema(in.Schema().Arrow()))
	for batch, err := range rows.Batches(in) {
		if err == nil {
			err = writer.Write(batch)
		}
		if err != nil {
			return err
		}
	}
	return writer.Close()
}
