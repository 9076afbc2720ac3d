package checks

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// scratchFile is written through its buffer, and then read any number of times.
type scratchFile struct {
	*bufio.Writer
	file *os.File
}

const fileBuffer = 64 << 10

func newScratchFile(env *datasource.Env) (*scratchFile, error) {
	dir, err := env.Scratch()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "checks-")
	if err != nil {
		return nil, err
	}
	return &scratchFile{bufio.NewWriterSize(file, fileBuffer), file}, nil
}

// reader starts at the beginning. The file has to be flushed.
func (f *scratchFile) reader() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(f.file, 0, math.MaxInt64), fileBuffer)
}

// discard frees the space early. What it leaves goes with the run's folder.
func (f *scratchFile) discard() {
	if f != nil {
		_, _ = f.file.Close(), os.Remove(f.file.Name())
	}
}

// spool keeps rows on disk. It makes its file with the first of them.
type spool struct {
	env    *datasource.Env
	schema rows.Schema
	file   *scratchFile
	writer *ipc.Writer
}

func (s *spool) isEmpty() bool { return s.file == nil }

func (s *spool) add(batch arrow.RecordBatch) (err error) {
	if s.file == nil {
		if s.file, err = newScratchFile(s.env); err != nil {
			return spoolError(err)
		}
		s.writer = ipc.NewWriter(s.file, ipc.WithSchema(batch.Schema()))
	}
	return spoolError(s.writer.Write(batch))
}

// seal ends the writing of a spool that is not empty.
func (s *spool) seal() error { return spoolError(errors.Join(s.writer.Close(), s.file.Flush())) }

// open returns the rows of a sealed spool.
func (s *spool) open(ctx context.Context) rows.Stream {
	return rows.Generate(ctx, s.schema, func(_ context.Context, emit rows.Emit) error {
		reader, err := ipc.NewReader(s.file.reader())
		if err != nil {
			return spoolError(err)
		}
		for reader.Next() {
			batch := reader.RecordBatch()
			batch.Retain() // The reader would empty it when it moves on.
			if err := emit(batch); err != nil {
				return err
			}
		}
		return spoolError(reader.Err())
	}, nil)
}

func spoolError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("keeping rows for the checks under etl.tempDir: %w", err)
}
