package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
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

// Write sends nothing until it has read all rows into a file: a message cannot
// be taken back when a later row, or a check, fails.
func (s *rowSink) Write(ctx context.Context, in rows.Stream) (count int64, err error) {
	if len(in.Schema()) == 0 {
		return 0, nil
	}
	dir, err := s.env.Scratch()
	if err != nil {
		return 0, err
	}
	spool, err := os.CreateTemp(dir, "kafka")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, spool.Close(), os.Remove(spool.Name())) }()
	sizes, err := s.encode(ctx, in, spool)
	if err != nil {
		return 0, err
	}
	var chunk []byte
	var events []event.Event
	var offset int64
	for _, size := range sizes {
		chunk = append(chunk[:0], make([]byte, size)...)
		if _, err := spool.ReadAt(chunk, offset); err != nil {
			return 0, err
		}
		events, offset = events[:0], offset+int64(size)
		for rest := chunk; len(rest) > 0; {
			var e event.Event
			e.Key, rest = cutValue(rest)
			e.Body, rest = cutValue(rest)
			events = append(events, e)
		}
		if err := s.send(ctx, events, count); err != nil {
			return 0, err
		}
		count += int64(len(events))
		s.env.Meter.Add(int64(len(events)))
	}
	return count, nil
}

func (s *rowSink) send(ctx context.Context, events []event.Event, before int64) error {
	for _, topic := range s.Topics {
		for i := range events {
			events[i].Target = topic
		}
		if failures, err := s.Sink.Write(ctx, events); err != nil {
			return err
		} else if len(failures) > 0 {
			return fmt.Errorf("row %d: %w", before+int64(failures[0].Index)+1, failures[0].Err)
		}
	}
	return nil
}

// encode writes the keys and values of each batch as one chunk, and returns their sizes.
func (s *rowSink) encode(ctx context.Context, in rows.Stream, spool io.Writer) (sizes []int, err error) {
	schema := in.Schema()
	key, text := schema.Index(s.KeyColumn), schema.Index(textColumn)
	switch {
	case s.KeyColumn != "" && key < 0:
		return nil, fmt.Errorf("keyColumn: the result has no column %s", s.KeyColumn)
	case !s.Serialize && text < 0:
		return nil, fmt.Errorf("enableSerDes=false sends the column %s, which the result lacks", textColumn)
	case s.Serialize && schema.Distinct() != nil:
		return nil, schema.Distinct()
	}
	var chunk []byte
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return nil, err
		}
		keys, values := plain(schema, batch, key, s.env.Zone), plain(schema, batch, text, s.env.Zone)
		if s.Serialize {
			objects := array.RecordToStructArray(batch)
			values = column{objects, rows.NewJSONFormatter(rows.StructOf(schema), objects, s.env.Zone)}
		}
		chunk = chunk[:0]
		for row := range int(batch.NumRows()) {
			chunk = values.appendValue(keys.appendValue(chunk, row), row)
		}
		if _, err := spool.Write(chunk); err != nil {
			return nil, err
		}
		sizes = append(sizes, len(chunk))
	}
	return sizes, context.Cause(ctx)
}

// column is where keys or values come from. The zero column has only NULLs.
type column struct {
	values arrow.Array
	format rows.Formatter
}

// plain gives a Binary column's own bytes, and any other's text.
func plain(schema rows.Schema, batch arrow.RecordBatch, index int, zone *time.Location) column {
	if index < 0 {
		return column{}
	}
	values := batch.Column(index)
	if schema[index].Type.Kind != rows.Binary {
		return column{values, rows.NewFormatter(schema[index].Type, values, zone)}
	}
	raw := rows.StringsOf(values)
	return column{values, func(dst []byte, row int) []byte { return append(dst, raw.At(row)...) }}
}

const prefixSize = 4

// appendValue prefixes a value with its length and that of the prefix. NULL is a prefix of 0.
func (c column) appendValue(chunk []byte, row int) []byte {
	start := len(chunk)
	chunk = binary.LittleEndian.AppendUint32(chunk, 0)
	if c.values != nil && !c.values.IsNull(row) {
		chunk = c.format(chunk, row)
		binary.LittleEndian.PutUint32(chunk[start:], uint32(len(chunk)-start))
	}
	return chunk
}

func cutValue(chunk []byte) (value, rest []byte) {
	end := binary.LittleEndian.Uint32(chunk)
	if end == 0 {
		return nil, chunk[prefixSize:]
	}
	return chunk[prefixSize:end], chunk[end:]
}
