package kafka

import (
	"context"
	"fmt"
	"slices"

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
	if !slices.ContainsFunc(s.Topics, func(topic string) bool { _, given := s.topics[topic]; return given }) {
		return nil, fmt.Errorf("the test gives no messages for the topic %s; add them under given.kafka", s.Topics[0])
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
