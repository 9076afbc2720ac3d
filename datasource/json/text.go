package json

import (
	"context"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

// Text is rows of JSON that can be read more than once.
type Text struct {
	// Name is for messages.
	Name string
	Open func() (io.ReadCloser, error)
	// Locate adds to an error the place of the byte at offset.
	Locate func(offset int64, err error) error
}

func textOf(file files.File, encoding files.Encoding) Text {
	text := Text{Name: file.Name, Open: func() (io.ReadCloser, error) { return file.OpenText(encoding) }}
	text.Locate = text.lineAndColumn
	return text
}

// Decode emits the rows, with the columns at these positions of schema, which is from Infer.
func (t Text) Decode(ctx context.Context, schema rows.Schema, columns []int, zone *time.Location, emit rows.Emit) error {
	return process(ctx, t, func(p *piece, deliver func(arrow.RecordBatch) error) error {
		return decode(p, schema, columns, zone, deliver)
	}, emit)
}
