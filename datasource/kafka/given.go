package kafka

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/rows"
)

// Given returns a source with the keys of Batch that reads these messages, by topic, and no broker.
func Given(name string, topics map[string][]event.Event) *datasource.Connector {
	return &datasource.Connector{Name: name, NewSource: func() datasource.Source { return &givenSource{topics: topics} }}
}

type givenSource struct {
	readKeys
	topics map[string][]event.Event
}

// Open implements datasource.Source.
func (s *givenSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	d, err := s.newDecoder(env.Zone)
	if err != nil {
		return nil, err
	}
	if err := requireGiven(s.Topics, s.topics); err != nil {
		return nil, err
	}
	return rows.Generate(ctx, d.schema, func(_ context.Context, emit rows.Emit) error {
		for _, topic := range s.Topics {
			for offset, message := range s.topics[topic] {
				record := &kgo.Record{Topic: topic, Offset: int64(offset), Key: message.Key, Value: message.Body, Timestamp: env.Window.Start}
				if err := d.add(record, emit); err != nil {
					return err
				}
			}
		}
		return d.flush(emit)
	}, nil), nil
}

// GiveTable has OpenTable hold these messages, by topic, and ask no broker.
func (c *SourceConfig) GiveTable(topics map[string][]event.Event) error {
	c.given = &Table{values: map[string][]byte{}}
	for _, topic := range c.Topics {
		for _, message := range topics[topic] {
			if err := c.given.store(&kgo.Record{Topic: topic, Key: message.Key, Value: message.Body}); err != nil {
				return err
			}
		}
	}
	return requireGiven(c.Topics, topics)
}

func requireGiven(wanted []string, topics map[string][]event.Event) error {
	if slices.ContainsFunc(wanted, func(topic string) bool { _, given := topics[topic]; return given }) {
		return nil
	}
	return fmt.Errorf("the test gives no messages for the topic %s; add them under given.kafka", strings.Join(wanted, " or "))
}
