package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/kafkaclient"
	"github.com/etl-run/etl/internal/keys"
)

func propertiesOf(list []Property, env *datasource.Env) *kafkaclient.Properties {
	return kafkaclient.New(list, func(name string) string { return env.Resolve(keys.Path(name)) })
}

// cluster is a client that belongs to no group.
type cluster struct {
	*kgo.Client
	connection []kgo.Opt
	// answered says that the connection's settings have worked.
	answered bool
}

func newCluster(properties *kafkaclient.Properties, log *slog.Logger) (*cluster, error) {
	properties.Warn(log)
	connection, err := properties.Connection()
	if err != nil {
		return nil, err
	}
	// Its callers repeat requests, and say so in the log.
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.RetryTimeout(time.Second)}, connection...)...)
	return &cluster{Client: client, connection: connection}, err
}

// describe returns each topic's partitions and leaders, or its error code.
func (c *cluster) describe(ctx context.Context, create bool, topics ...string) ([]kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation, request.Topics = create, make([]kmsg.MetadataRequestTopic, len(topics))
	for i := range topics {
		request.Topics[i].Topic = &topics[i]
	}
	response, err := request.RequestWith(ctx, c)
	if err == nil {
		c.answered = true
		return response.Topics, nil
	}
	if !c.answered && isAny(err, io.EOF, syscall.ECONNRESET) {
		//nolint:errorlint // Wrapped, it would count as an outage.
		err = fmt.Errorf("the broker closed the connection; check security.protocol and the login: %v", err)
	}
	return nil, err
}

// errWrongTopic marks a topic that is missing, misspelt or forbidden.
var errWrongTopic = errors.New("the topic")

func topicError(topic string, code int16) error {
	switch err := kerr.ErrorForCode(code); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return fmt.Errorf("%w %q does not exist; check its name, or create it", errWrongTopic, topic)
	case errors.Is(err, kerr.InvalidTopicException):
		return fmt.Errorf("%w %.300q has an invalid name; use up to 249 letters, digits, dots, dashes and underscores", errWrongTopic, topic)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return fmt.Errorf("%w %q is not open to this login; check its name, and the login's rights", errWrongTopic, topic)
	default:
		return err
	}
}

// The timestamps that ask for the ends of a partition.
const (
	logStart = -2
	logEnd   = -1
)

// list returns one end of each partition of topics.
func (c *cluster) list(ctx context.Context, topics []kmsg.MetadataResponseTopic, which int64, readCommitted bool) (datasource.Offsets, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolation(readCommitted)
	for _, topic := range topics {
		asked := kmsg.ListOffsetsRequestTopic{Topic: *topic.Topic}
		for _, partition := range topic.Partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = partition.Partition, which
			asked.Partitions = append(asked.Partitions, p)
		}
		request.Topics = append(request.Topics, asked)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, err
	}
	offsets := datasource.Offsets{}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, partitionError(topic.Topic, partition.Partition, err)
			}
			offsets.Set(topic.Topic, partition.Partition, partition.Offset)
		}
	}
	return offsets, nil
}

func isolation(readCommitted bool) int8 {
	if readCommitted {
		return 1
	}
	return 0
}

func partitionError(topic string, partition int32, err error) error {
	return fmt.Errorf("topic %s, partition %d: %w", topic, partition, err)
}
