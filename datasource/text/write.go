package text

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

// Writer returns the format for a target. NULL is an empty field.
func (k *Keys) Writer(zone *time.Location) (files.Writer, error) {
	l, err := k.layout()
	return files.Writer{Extension: ".txt", Compression: k.Codec, Write: files.Text(k.Encoding, func(ctx context.Context, w io.Writer, in rows.Stream, _ bool) error {
		return l.encode(ctx, w, in, zone)
	})}, err
}

func (l *layout) encode(ctx context.Context, w io.Writer, in rows.Stream, zone *time.Location) error {
	schema := in.Schema()
	if l.widths != nil && len(l.widths) != len(schema) {
		return fmt.Errorf("fieldLengthConfig has %d widths, but the rows have %d columns", len(l.widths), len(schema))
	}
	var lines []byte
	var written int64
	formatters := make([]rows.Formatter, len(schema))
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return err
		}
		columns := batch.Columns()
		for i, column := range schema {
			formatters[i] = rows.NewFormatter(column.Type, columns[i], zone)
		}
		for row := range int(batch.NumRows()) {
			written++
			for i, format := range formatters {
				start := len(lines)
				if !columns[i].IsNull(row) {
					lines = format(lines, row)
				}
				if lines, err = l.finish(lines, start, i, i == len(schema)-1); err != nil {
					return &rows.ValueError{Row: written, Column: schema[i].Name, Err: err}
				}
			}
			if lines = append(lines, '\n'); len(lines) >= 256<<10 {
				if _, err := w.Write(lines); err != nil {
					return err
				}
				lines = lines[:0]
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	_, err := w.Write(lines)
	return err
}
