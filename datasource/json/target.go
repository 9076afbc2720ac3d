package json

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

type target struct {
	files.TargetKeys
	files.EncodingKey
}

func (t *target) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	return t.Sink(env, mode, files.Writer{
		Extension: ".json",
		Columns:   t.firstKeys,
		Write: files.Text(t.Encoding, func(ctx context.Context, w io.Writer, in rows.Stream, _ bool) error {
			return encode(ctx, w, in, env.Zone)
		}),
	})
}

var errEnough = errors.New("no more rows are needed")

// firstKeys returns the keys of the first row.
func (t *target) firstKeys(_ context.Context, old files.File) ([]string, error) {
	text, err := old.OpenText(t.Encoding)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	p, release := (&splitter{text: text, least: 4 << 10}).next()
	defer release()
	switch p.Reset(p.text, false); {
	case p.Ended() && p.cutShort == nil:
		return nil, nil
	case !p.Ended() && p.Peek() != '{':
		return nil, errors.New("the file is not JSON lines, so lines cannot be appended to it; overwrite it, or write another file")
	}
	first := &shape{}
	err = p.eachRow(func() error { return cmp.Or(first.observeObject(p, 0), errEnough) })
	if !errors.Is(err, errEnough) {
		return nil, textOf(old, t.Encoding).locate(err)
	}
	return first.names.list, nil
}

func encode(ctx context.Context, w io.Writer, in rows.Stream, zone *time.Location) error {
	if err := in.Schema().Distinct(); err != nil {
		return err
	}
	var lines []byte
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return err
		}
		format := rows.NewJSONFormatter(rows.StructOf(in.Schema()), array.RecordToStructArray(batch), zone)
		for row, count := 0, int(batch.NumRows()); row < count; row++ {
			if lines = append(format(lines, row), '\n'); len(lines) < 256<<10 {
				continue
			}
			if _, err := w.Write(lines); err != nil {
				return err
			}
			lines = lines[:0]
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	_, err := w.Write(lines)
	return err
}
