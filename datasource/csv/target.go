package csv

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

type target struct {
	files.TargetKeys
	files.EncodingKey
	Header    bool   `key:"header" default:"true" help:"Start the file with the column names."`
	Sep       string `key:"sep" alias:"delimiter,separator" help:"What separates fields: one or more characters, with \\t for a tab. By default a comma, or a tab in a .tsv file."`
	Quote     string `key:"quote" default:"\"" help:"The character around a value that needs it. With none, such a value is an error."`
	NullValue string `key:"nullValue" help:"What is written for NULL. By default nothing, while the empty string is two quotes."`
}

func (t *target) dialect() (dialect, error) {
	return newDialect(cmp.Or(t.Sep, usualSeparator(string(t.FilePath))), t.Quote, "", t.NullValue)
}

// Validate implements datasource.Validator.
func (t *target) Validate(datasource.WriteMode) error {
	_, err := t.dialect()
	return err
}

// Open implements datasource.Target.
func (t *target) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	d, err := t.dialect()
	if err != nil {
		return nil, err
	}
	write := files.Text(t.Encoding, func(ctx context.Context, w io.Writer, in rows.Stream, continued bool) error {
		return newEncoder(d, in.Schema(), env).encode(ctx, w, in, t.Header && !continued)
	})
	// continueFile makes sure that rows which follow the old ones will read back.
	continueFile := func(ctx context.Context, old files.File) (*table, error) {
		layout, err := t.inspect(old, d, env.Zone)
		if err != nil {
			return nil, err
		}
		d.trimLeft = layout.trimLeft
		return layout, layout.checkRows(ctx)
	}
	return t.Sink(env, mode, files.Writer{
		Extension: ".csv",
		Columns: func(ctx context.Context, old files.File) ([]string, error) {
			if !t.Header {
				return nil, nil
			}
			layout, err := continueFile(ctx, old)
			if err != nil {
				return nil, err
			}
			return layout.schema.Names(), nil
		},
		Write: func(ctx context.Context, out files.Output, in rows.Stream) (int64, error) {
			if out.Old != nil && out.Old.Size > 0 && !t.Header {
				layout, err := continueFile(ctx, *out.Old)
				if err != nil {
					return 0, err
				}
				if layout.fields > 0 && layout.fields != len(in.Schema()) {
					return 0, fmt.Errorf("the rows of %s have %d fields, but the new ones have %d", out.Old.Name, layout.fields, len(in.Schema()))
				}
			}
			return write(ctx, out, in)
		},
	})
}

// inspect returns the layout of a file that is appended to, if new rows can match it.
func (t *target) inspect(old files.File, d dialect, zone *time.Location) (*table, error) {
	reader := source{EncodingKey: t.EncodingKey, Header: t.Header, Sep: t.Sep, Quote: t.Quote, SkipRows: findHeader, EmptyRows: keepEmpty, chunkBytes: chunkBytes}
	layout, err := reader.inspect(old, zone, nil)
	switch {
	case err != nil:
		return nil, err
	case layout.fields == 0 && t.Header:
		return nil, fmt.Errorf("%s has no header; remove it, or overwrite it", old.Name)
	case layout.sep != d.sep:
		return nil, fmt.Errorf("%s is separated by %q; set sep=%s to append to it", old.Name, layout.sep, showSeparator(layout.sep))
	case layout.newline != d.newline || layout.fields != len(layout.schema):
		return nil, fmt.Errorf("the rows of %s end in a separator or a bare carriage return, so new ones would not match; write another file", old.Name)
	}
	return layout, nil
}

// checkRows fails for a file that is cut short inside a row: an open quote would swallow the rows that follow.
func (t *table) checkRows(ctx context.Context) error {
	ignore := func(*records) (func() error, error) { return func() error { return nil }, nil }
	if _, err := t.scan(ctx, func() worker { return ignore }); err != nil {
		return fmt.Errorf("the file to append to: %w", err)
	}
	return nil
}
