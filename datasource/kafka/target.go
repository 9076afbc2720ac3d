package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/spool"
	"github.com/etl-run/etl/internal/rows"
)

const textColumn = "json"

type target struct {
	connectionKey
	Topics    []string `key:"topics" required:"true" help:"The topic to write. Each of several gets every row."`
	Serialize bool     `key:"enableSerDes" default:"true" help:"Send each row as a JSON object. With false, the column json is sent as it is, and NULL as a tombstone."`
	KeyColumn string   `key:"keyColumn" help:"The column whose text is the message's key, and so chooses its partition."`
	Format    string   `key:"format" inert:"true" oneof:"json" help:"Messages are JSON."`
}

// Open implements datasource.Target.
func (t *target) Open(ctx context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	properties, err := t.properties(env, "producer")
	if err != nil {
		return nil, err
	}
	events, err := (&SinkConfig{}).open(ctx, env, properties)
	return &rowSink{Sink: events, target: t, env: env}, err
}

type rowSink struct {
	event.Sink
	*target
	env *datasource.Env
}

func (*rowSink) Declared() rows.Schema { return nil }

// Write implements datasource.Sink.
func (s *rowSink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	if len(in.Schema()) == 0 {
		return 0, nil
	}
	encode, err := s.encoder(in.Schema())
	if err != nil {
		return 0, err
	}
	return spool.Write(ctx, s.env, in, encode, s.send)
}

// finalError is not retryable: the client has tried for delivery.timeout.ms, and other topics may have the rows.
type finalError struct{ error }

func (e finalError) Is(target error) bool { return errors.Is(e.error, target) }

func (s *rowSink) send(ctx context.Context, events []event.Event) ([]event.Failure, error) {
	for _, topic := range s.Topics {
		for i := range events {
			events[i].Target = topic
		}
		if failures, err := s.Sink.Write(ctx, events); err != nil {
			return nil, finalError{err}
		} else if len(failures) > 0 {
			return []event.Failure{{Index: failures[0].Index, Err: finalError{failures[0].Err}}}, nil
		}
	}
	return nil, nil
}

func (s *rowSink) encoder(schema rows.Schema) (spool.Encoder, error) {
	key, text := schema.Index(s.KeyColumn), schema.Index(textColumn)
	switch {
	case s.KeyColumn != "" && key < 0:
		return nil, fmt.Errorf("keyColumn: the result has no column %s", s.KeyColumn)
	case !s.Serialize && text < 0:
		return nil, fmt.Errorf("enableSerDes=false sends the column %s, which the result lacks", textColumn)
	case s.Serialize && schema.Distinct() != nil:
		return nil, schema.Distinct()
	}
	return func(batch arrow.RecordBatch) func(int) ([]byte, []byte, error) {
		keys, values := plain(schema, batch, key, s.env.Zone), plain(schema, batch, text, s.env.Zone)
		if s.Serialize {
			objects := array.RecordToStructArray(batch)
			values = column{values: objects, format: rows.NewJSONFormatter(rows.StructOf(schema), objects, s.env.Zone)}
		}
		return func(row int) ([]byte, []byte, error) { return keys.at(row), values.at(row), nil }
	}, nil
}

// column is where keys or values come from. The zero column has only NULLs.
type column struct {
	values arrow.Array
	format rows.Formatter
	text   []byte
}

// plain gives a Binary column's own bytes, and any other's text.
func plain(schema rows.Schema, batch arrow.RecordBatch, index int, zone *time.Location) column {
	if index < 0 {
		return column{}
	}
	values := batch.Column(index)
	if schema[index].Type.Kind != rows.Binary {
		return column{values: values, format: rows.NewFormatter(schema[index].Type, values, zone)}
	}
	raw := rows.StringsOf(values)
	return column{values: values, format: func(dst []byte, row int) []byte { return append(dst, raw.At(row)...) }}
}

// at returns nil only for NULL. Its result lasts until the next call.
func (c *column) at(row int) []byte {
	if c.values == nil || c.values.IsNull(row) {
		return nil
	}
	c.text = c.format(slices.Grow(c.text[:0], 1), row)
	return c.text
}
