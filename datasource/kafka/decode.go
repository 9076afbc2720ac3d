package kafka

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/internal/rows"
)

// part returns a part of a message as text, or nil for NULL. It may append to scratch.
type part func(scratch []byte, r *kgo.Record, zone *time.Location) []byte

var parts = map[string]part{
	"key":   func(_ []byte, r *kgo.Record, _ *time.Location) []byte { return r.Key },
	"value": func(_ []byte, r *kgo.Record, _ *time.Location) []byte { return r.Value },
	"topic": func(b []byte, r *kgo.Record, _ *time.Location) []byte { return append(b, r.Topic...) },
	"partition": func(b []byte, r *kgo.Record, _ *time.Location) []byte {
		return strconv.AppendInt(b, int64(r.Partition), 10)
	},
	"offset": func(b []byte, r *kgo.Record, _ *time.Location) []byte { return strconv.AppendInt(b, r.Offset, 10) },
	"timestamp": func(b []byte, r *kgo.Record, zone *time.Location) []byte {
		return r.Timestamp.In(zone).AppendFormat(b, "2006-01-02 15:04:05.999")
	},
	"timestampType": func(b []byte, r *kgo.Record, _ *time.Location) []byte {
		return strconv.AppendInt(b, int64(r.Attrs.TimestampType()), 10)
	},
}

// decoder turns messages into rows: the fields of schemaDDL, and then the parts.
type decoder struct {
	schema   rows.Schema
	zone     *time.Location
	batch    *rows.Batch
	messages *json.Messages // nil without fields
	parts    []part
	scratch  []byte

	count, size int
}

func (s *readKeys) newDecoder(zone *time.Location) (_ *decoder, err error) {
	var fields rows.Schema
	if s.SchemaDDL != "" {
		if fields, err = rows.ParseSchema(s.SchemaDDL); err != nil {
			return nil, fmt.Errorf("schemaDDL: %w", err)
		}
	} else if len(s.MessageColumns) == 0 {
		return nil, errors.New("name the fields of a message in schemaDDL, or take its whole text with topicMessageColumns=value")
	}
	d := &decoder{schema: slices.Clone(fields), zone: zone, scratch: make([]byte, 0, 256)}
	for _, name := range s.MessageColumns {
		if parts[name] == nil {
			return nil, fmt.Errorf("topicMessageColumns: a message has no part %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(parts)), ", "))
		}
		d.schema, d.parts = append(d.schema, rows.Column{Name: name}), append(d.parts, parts[name])
	}
	for i, column := range d.schema {
		d.schema[i].Name = snakeCase(column.Name)
	}
	if err := d.schema.Distinct(); err != nil {
		return nil, fmt.Errorf("schemaDDL and topicMessageColumns: %w", err)
	}
	if d.batch = rows.NewBatch(d.schema); fields != nil {
		d.messages = json.NewMessages(fields, d.batch.Columns, zone)
	}
	return d, nil
}

func snakeCase(name string) string {
	var snake strings.Builder
	for i, letter := range name {
		if i > 0 && unicode.IsUpper(letter) && name != strings.ToUpper(name) {
			snake.WriteByte('_')
		}
		snake.WriteRune(unicode.ToLower(letter))
	}
	return snake.String()
}

var emptyObject = []byte("{}")

func (d *decoder) add(record *kgo.Record, emit rows.Emit) error {
	if err := d.decode(record); err != nil {
		return fmt.Errorf("topic %s, partition %d, offset %d: %w", record.Topic, record.Partition, record.Offset, err)
	}
	// NULLs take room in the batch, though none in the message.
	d.count, d.size = d.count+1, d.size+len(record.Key)+len(record.Value)+8*len(d.schema)
	if d.count < rows.BatchRows && d.size < rows.BatchBytes {
		return nil
	}
	return d.flush(emit)
}

func (d *decoder) decode(record *kgo.Record) error {
	if value := record.Value; d.messages != nil {
		if value == nil { // a tombstone
			value = emptyObject
		}
		if err := d.messages.Add(value); err != nil {
			return err
		}
	}
	for i, part := range d.parts {
		column := len(d.schema) - len(d.parts) + i
		switch text := part(d.scratch, record, d.zone); {
		case text == nil:
			d.batch.Columns[column].Null()
		case utf8.Valid(text):
			d.batch.Columns[column].Bytes(text)
		default:
			return fmt.Errorf("the %s, %s, is not UTF-8 text; take it out of topicMessageColumns", d.schema[column].Name, rows.Quote(text))
		}
	}
	return nil
}

func (d *decoder) flush(emit rows.Emit) error {
	count := d.count
	d.count, d.size = 0, 0
	return emit(d.batch.Finish(count))
}
