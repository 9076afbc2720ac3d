package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/kafkaclient"
)

// reader reads stretches of topics, for one goroutine at a time. It makes its own
// fetch requests, because a consumer does not tell when it has passed offsets that
// hold no message, which compaction and aborted transactions leave at a stretch's end.
type reader struct {
	*cluster
	kafkaclient.Consumer
	topics []string
	log    *slog.Logger
}

type topicID = [16]byte

func newReader(properties *kafkaclient.Properties, topics []string, log *slog.Logger) (*reader, error) {
	if len(topics) == 0 {
		return nil, errors.New("there is no topic to read; name one")
	}
	consumer, err := properties.Consumer()
	if err != nil {
		return nil, err
	}
	cluster, err := newCluster(properties, log)
	return &reader{cluster: cluster, Consumer: consumer, topics: slices.Compact(slices.Sorted(slices.Values(topics))), log: log}, err
}

// Close makes a reader an io.Closer.
func (r *reader) Close() error {
	r.cluster.Close()
	return nil
}

func (r *reader) layout(ctx context.Context) ([]kmsg.MetadataResponseTopic, error) {
	topics, err := r.describe(ctx, false, r.topics...)
	for _, topic := range topics {
		if err := topicError(*topic.Topic, topic.ErrorCode); err != nil {
			return nil, err
		}
	}
	return topics, err
}

// idsOf spells the IDs as Kafka's own tools do.
func idsOf(topics []kmsg.MetadataResponseTopic) datasource.TopicIDs {
	ids := datasource.TopicIDs{}
	for _, topic := range topics {
		if topic.TopicID != (topicID{}) {
			ids[*topic.Topic] = base64.RawURLEncoding.EncodeToString(topic.TopicID[:])
		}
	}
	return ids
}

// bounds returns the range from where each partition starts up to where it can be read now.
func (r *reader) bounds(ctx context.Context) (all datasource.OffsetRange, err error) {
	err = persist(ctx, r.log, r.Patience, func(ctx context.Context) error {
		topics, err := r.layout(ctx)
		if all.IDs = idsOf(topics); err == nil {
			all.From, err = r.list(ctx, topics, logStart, r.ReadCommitted)
		}
		if err == nil {
			all.To, err = r.list(ctx, topics, logEnd, r.ReadCommitted)
		}
		return err
	})
	return all, err
}

const restartFlow = "restart the flow"

// read passes on the messages of a stretch, each partition's in order. It moves its From along.
// WayOut is for a topic that is no longer the stretch's.
func (r *reader) read(ctx context.Context, stretch datasource.OffsetRange, wayOut string, take func(*kgo.Record) error) error {
	from, to := stretch.From, stretch.To
	var topics []kmsg.MetadataResponseTopic
	for to.Beyond(from) > 0 {
		var records [][]*kgo.Record
		err := persist(ctx, r.log, r.Patience, func(ctx context.Context) (err error) {
			if topics == nil {
				if topics, err = r.layout(ctx); err != nil {
					return err
				} else if topic, replaced := stretch.Replaced(idsOf(topics)); replaced {
					return datasource.MadeAnew(topic, wayOut)
				}
			}
			left := to.Beyond(from)
			if err = r.fetch(ctx, topics, from, to, &records); err == nil && to.Beyond(from) == left {
				err = event.Retryable(errors.New("the broker has not yet delivered the next message"))
			}
			if err != nil {
				topics = nil
			}
			return err
		})
		if err != nil {
			return err
		}
		for _, partition := range records {
			for _, record := range partition {
				if err := take(record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// fetch asks one broker for the next messages of its partitions.
func (r *reader) fetch(ctx context.Context, topics []kmsg.MetadataResponseTopic, from, to datasource.Offsets, records *[][]*kgo.Record) error {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes, request.IsolationLevel = 500, 1, r.FetchBytes, isolation(r.ReadCommitted)
	leader, names := int32(-1), map[topicID]string{}
	for _, topic := range topics {
		name := *topic.Topic
		names[topic.TopicID] = name
		asked := kmsg.FetchRequestTopic{Topic: name, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			p := kmsg.NewFetchRequestTopicPartition()
			p.Partition, p.FetchOffset, p.PartitionMaxBytes = partition.Partition, from[name][partition.Partition], r.PartitionBytes
			if p.FetchOffset < to[name][p.Partition] && partition.Leader >= 0 && (leader < 0 || leader == partition.Leader) {
				leader, asked.Partitions = partition.Leader, append(asked.Partitions, p)
			}
		}
		if asked.Partitions != nil {
			request.Topics = append(request.Topics, asked)
		}
	}
	if leader < 0 {
		return kerr.LeaderNotAvailable
	}
	response, err := request.RequestWith(ctx, r.Broker(int(leader)))
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if topic.Topic == "" {
			topic.Topic = names[topic.TopicID]
		}
		for _, partition := range topic.Partitions {
			options := kgo.ProcessFetchPartitionOpts{Topic: topic.Topic, Partition: partition.Partition, Offset: from[topic.Topic][partition.Partition]}
			if r.ReadCommitted {
				options.IsolationLevel = kgo.ReadCommitted()
			}
			fetched, next := kgo.ProcessFetchPartition(options, &partition, kgo.DefaultDecompressor(), nil)
			if errors.Is(fetched.Err, kerr.OffsetOutOfRange) {
				return partitionError(topic.Topic, partition.Partition, fmt.Errorf("offset %d %w", options.Offset, errGone))
			} else if fetched.Err != nil {
				return partitionError(topic.Topic, partition.Partition, fetched.Err)
			}
			end := to[topic.Topic][partition.Partition]
			*records = append(*records, slices.DeleteFunc(fetched.Records, func(record *kgo.Record) bool { return record.Offset >= end }))
			from.Set(topic.Topic, partition.Partition, min(next, end))
		}
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

var errGone = errors.New("is not in the partition: retention has removed messages that were never read, or the topic has been made anew")
