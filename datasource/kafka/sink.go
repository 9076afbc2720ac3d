package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/kafkaclient"
	"github.com/etl-run/etl/internal/lazy"
)

const (
	// maxTopics bounds what is remembered, as events may name any number of topics.
	maxTopics    = 10_000
	recheckAfter = 10 * time.Second
)

var topicName = lazy.Regexp(`^[a-zA-Z0-9._-]{1,249}$`)

type sink struct {
	SinkConfig
	kafkaclient.Producer
	cluster *cluster
	client  *kgo.Client // nil after a failure that may have left messages in it
	topics  map[string]verdict

	records []kgo.Record
	headers []kgo.RecordHeader
}

// verdict says whether a topic is wrong, and when that was found.
type verdict struct {
	wrong error
	at    time.Time
}

// OpenSink implements event.SinkConfig. A cluster that is away is left to Write.
func (c *SinkConfig) OpenSink(ctx context.Context, env *datasource.Env, _ []byte) (event.Sink, error) {
	return c.open(ctx, env, propertiesOf(c.Properties, env))
}

func (c *SinkConfig) open(ctx context.Context, env *datasource.Env, properties *kafkaclient.Properties) (event.Sink, error) {
	producer, err := properties.Producer()
	if err != nil {
		return nil, err
	}
	cluster, err := newCluster(properties, env.Log)
	if err != nil {
		return nil, err
	}
	s := &sink{SinkConfig: *c, Producer: producer, cluster: cluster, topics: map[string]verdict{}}
	// The client goes on in silence. The messages under way are sent again, so only earlier ones are at stake.
	s.Options = append(s.Options, kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
		env.Log.Warn("the broker has lost track of this producer, and may have lost messages that it had confirmed", "topic", topic, "partition", partition)
	}))
	if err = s.connect(); err == nil {
		_, err = cluster.describe(ctx, false)
	}
	if err != nil && !passes(err) {
		return nil, errors.Join(explain(err), s.Close())
	}
	return s, nil
}

func (s *sink) connect() (err error) {
	if s.client == nil {
		s.client, err = kgo.NewClient(slices.Concat(s.cluster.connection, s.Options)...)
	}
	return err
}

func (s *sink) disconnect() {
	if s.client != nil {
		s.client.Close()
	}
	s.client = nil
	clear(s.topics)
}

// check returns an errWrongTopic for a topic that cannot be written.
func (s *sink) check(ctx context.Context, topic string) error {
	if known, ok := s.topics[topic]; ok && (known.wrong == nil || time.Since(known.at) < recheckAfter) {
		return known.wrong
	}
	if !topicName().MatchString(topic) {
		return topicError(topic, kerr.InvalidTopicException.Code)
	}
	// A broker calls a topic unknown while it creates it, so it is asked a few times.
	for wait := 50 * time.Millisecond; ; wait *= 2 {
		described, err := s.cluster.describe(ctx, s.CreateTopics, topic)
		if err != nil {
			return err
		}
		code := described[0].ErrorCode
		if s.CreateTopics && wait < time.Second && kerr.IsRetriable(kerr.ErrorForCode(code)) && sleep(ctx, wait) == nil {
			continue
		}
		if err = topicError(topic, code); err == nil || errors.Is(err, errWrongTopic) {
			s.topics[topic] = verdict{err, time.Now()}
		}
		return err
	}
}

// Write implements event.Sink.
func (s *sink) Write(ctx context.Context, events []event.Event) ([]event.Failure, error) {
	if len(s.topics) > maxTopics {
		s.disconnect()
	}
	limited, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := cmp.Or(s.connect(), s.prepare(limited, events))
	var failures []event.Failure
	if err == nil {
		failures = s.send(ctx, nil)
	}
	for i, failure := range failures {
		switch {
		case errors.Is(failure.Err, kerr.InvalidRecord) && s.records[failure.Index].Key == nil:
			failures[i].Err = fmt.Errorf("the topic %s refuses the message; if the topic is compacted, each needs a key: %w", s.records[failure.Index].Topic, failure.Err)
		case isRecordsFault(failure.Err):
			failures[i].Err = fmt.Errorf("the topic %s refuses the message; if it is too large, see max.request.size and the topic's max.message.bytes: %w", s.records[failure.Index].Topic, failure.Err)
		case !event.IsRetryable(failure.Err):
			err = fmt.Errorf("topic %s: %w", s.records[failure.Index].Topic, failure.Err)
		}
	}
	switch {
	case err == nil && failures == nil:
		return nil, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err == nil:
		return failures, nil
	case passes(err):
		s.disconnect()
		return nil, unavailable(err)
	}
	return nil, explain(err)
}

// prepare makes a record of each event.
func (s *sink) prepare(ctx context.Context, events []event.Event) error {
	s.records, s.headers = slices.Grow(s.records[:0], len(events))[:len(events)], s.headers[:0]
	var checked string
	var wrong error
	now := time.Now()
	for i := range events {
		e, first := &events[i], len(s.headers)
		topic := cmp.Or(e.Target, s.Topic)
		if i == 0 || topic != checked {
			checked, wrong = topic, s.check(ctx, topic)
		}
		for _, header := range e.Headers {
			s.headers = append(s.headers, kgo.RecordHeader{Key: header.Name, Value: header.Value})
		}
		if wrong != nil {
			if topic = s.DeadLetterTopic; topic == "" || !errors.Is(wrong, errWrongTopic) {
				return wrong
			} else if err := s.check(ctx, topic); err != nil {
				return fmt.Errorf("deadLetterTopic: %w", err)
			}
			s.headers = append(s.headers, kgo.RecordHeader{Key: "error.message", Value: []byte(wrong.Error())})
		}
		s.records[i] = kgo.Record{Topic: topic, Key: e.Key, Value: e.Body, Headers: s.headers[first:], Timestamp: now}
	}
	return nil
}

func isRecordsFault(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord)
}

// send stores the records at these indexes, or all. A broker refuses a whole batch
// for one record's fault, so what it has refused is sent again in halves.
func (s *sink) send(ctx context.Context, indexes []int) (failures []event.Failure) {
	if indexes == nil {
		indexes = make([]int, len(s.records))
		for i := range indexes {
			indexes[i] = i
		}
	}
	var suspects []int
	for _, failure := range s.flush(ctx, indexes) {
		if len(indexes) > 1 && isRecordsFault(failure.Err) {
			suspects = append(suspects, failure.Index)
		} else {
			failures = append(failures, failure)
		}
	}
	if suspects == nil {
		return failures
	}
	for half := range slices.Chunk(suspects, (len(suspects)+1)/2) {
		failures = append(failures, s.send(ctx, half)...)
	}
	slices.SortFunc(failures, func(a, b event.Failure) int { return a.Index - b.Index })
	return failures
}

// flush sends nothing until all is buffered, so a failure takes every later record of its partition with it.
func (s *sink) flush(ctx context.Context, indexes []int) (failures []event.Failure) {
	var pending sync.WaitGroup
	failed := map[*kgo.Record]error{}
	settle := func(record *kgo.Record, err error) { // The client calls it serially.
		if err != nil {
			failed[record] = err
		}
		pending.Done()
	}
	if s.client != nil {
		pending.Add(len(indexes))
		for _, i := range indexes {
			s.client.Produce(context.Background(), &s.records[i], settle)
		}
		ctx, cancel := context.WithTimeout(ctx, s.Timeout)
		defer cancel()
		if s.client.Flush(ctx) != nil {
			s.disconnect() // Nothing else makes an idempotent client give up.
		}
		pending.Wait()
		if len(failed) == 0 {
			return nil
		}
	}
	timeout := unavailable(fmt.Errorf("it has not taken the message within delivery.timeout.ms, %s", s.Timeout))
	sent := len(failed) > 0
	for _, i := range indexes {
		switch err := failed[&s.records[i]]; {
		case !sent, errors.Is(err, kgo.ErrClientClosed):
			failures = append(failures, event.Failure{Index: i, Err: timeout})
		case err != nil && passes(err):
			clear(s.topics) // It may have been deleted.
			failures = append(failures, event.Failure{Index: i, Err: unavailable(err)})
		case err != nil:
			failures = append(failures, event.Failure{Index: i, Err: err})
		}
	}
	return failures
}

// Close implements event.Sink.
func (s *sink) Close() error {
	s.disconnect()
	s.cluster.Close()
	return nil
}
