package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

const (
	eventsPerRead = 2048
	watchEvery    = 2 * time.Second
)

// source is a member of a consumer group.
type source struct {
	reader     *reader
	client     *kgo.Client
	opened     chan struct{} // closed once client is set, which its callbacks may precede
	checkpoint func(context.Context) error
	// ids and partitions are the topics' when the source was opened, and before holds those at the last run's checkpoint.
	ids        datasource.TopicIDs
	partitions map[string]int
	before     state
	state      []byte
	// alive ends with Close, or with the error that ends the source.
	alive    context.Context
	end      context.CancelCauseFunc
	watching sync.WaitGroup

	// The locks are taken in this order. Asking guards reader. Committing is held
	// while a commit is under way, and polling from a poll until its records are counted.
	asking, committing, polling, mu sync.Mutex
	claims                          map[partition]*claim
	// interrupt ends the poll that is under way, and none starts while changing is open.
	interrupt context.CancelFunc
	changing  chan struct{}
}

// OpenSource implements event.SourceConfig. It waits for a cluster that is away.
func (c *SourceConfig) OpenSource(ctx context.Context, env *datasource.Env, start event.Start) (event.Source, error) {
	reader, err := newReader(propertiesOf(c.Properties, env), c.Topics, env.Log)
	if err != nil {
		return nil, err
	}
	reader.Patience, reader.Group = 0, cmp.Or(reader.Group, start.Group)
	s := &source{reader: reader, checkpoint: start.Checkpoint, claims: map[partition]*claim{}, interrupt: func() {}, opened: make(chan struct{})}
	defer close(s.opened)
	s.alive, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	now, err := reader.bounds(ctx)
	s.partitions = map[string]int{}
	for topic, ends := range now.To {
		s.partitions[topic] = len(ends)
	}
	if s.ids = now.IDs; reader.Reset == "latest" && len(s.ids) > 0 {
		_ = json.Unmarshal(start.State, &s.before)            // There may be none, or that of another type of source.
		s.state, _ = json.Marshal(state{s.ids, s.partitions}) // Strings and numbers always marshal.
	}
	if err == nil {
		s.client, err = kgo.NewClient(slices.Concat([]kgo.Opt{kgo.MetadataMaxAge(30 * time.Second)}, reader.connection, reader.Options, []kgo.Opt{
			kgo.ConsumerGroup(reader.Group), kgo.ConsumeTopics(reader.topics...), kgo.KeepControlRecords(),
			kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()), kgo.OnOffsetsFetched(s.fetched), kgo.AdjustFetchOffsetsFn(s.place),
			kgo.OnPartitionsAssigned(s.assigned), kgo.OnPartitionsRevoked(s.revoked), kgo.OnPartitionsLost(s.lost),
		})...)
	}
	if err != nil {
		s.end(nil)
		reader.cluster.Close()
		return nil, err
	}
	s.watching.Go(s.watch)
	return s, nil
}

// watch keeps the lag true while nothing is read. It also finds what the consumer
// would retry in silence: an outage, a deleted topic, a login that has lapsed.
func (s *source) watch() {
	for sleep(s.alive, watchEvery) == nil {
		now, err := s.bounds(s.alive)
		if err != nil {
			s.end(err)
		}
		s.mu.Lock()
		for p, claim := range s.claims {
			claim.end = max(claim.end, now.To[p.topic][p.number])
		}
		s.mu.Unlock()
	}
}

// bounds fails if a topic is no longer the one that the source was opened on.
func (s *source) bounds(ctx context.Context) (datasource.OffsetRange, error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	now, err := s.reader.bounds(ctx)
	for topic, id := range now.IDs {
		if s.ids.Differs(topic, id) {
			err = datasource.MadeAnew(topic, restartFlow)
			s.end(err)
		}
	}
	return now, err
}

// Read implements event.Source.
func (s *source) Read(ctx context.Context) ([]event.Event, event.Position, error) {
	for {
		if err := cmp.Or(context.Cause(ctx), context.Cause(s.alive)); err != nil {
			return nil, nil, err
		}
		// Markers of transactions give a position without events. Left uncommitted,
		// they would count as unread messages once retention has removed them.
		if events, at := s.poll(ctx); at != nil {
			return events, position{at, s.state}, nil
		}
	}
}

func (s *source) poll(ctx context.Context) ([]event.Event, []progress) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	s.mu.Lock()
	changing := s.changing
	s.interrupt = cancel
	s.mu.Unlock()
	if changing != nil {
		<-changing
		return nil, nil
	}
	s.polling.Lock()
	defer s.polling.Unlock()
	fetches := s.client.PollRecords(ctx, eventsPerRead)
	fetches.EachError(s.report)
	if fetches.NumRecords() == 0 {
		return nil, nil
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	events := make([]event.Event, 0, fetches.NumRecords())
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		claim := s.claims[partition{fetched.Topic, fetched.Partition}]
		if claim == nil || len(fetched.Records) == 0 {
			return
		}
		events = appendEvents(events, fetched.Records)
		last := fetched.Records[len(fetched.Records)-1]
		claim.next, claim.end = kgo.EpochOffset{Epoch: last.LeaderEpoch, Offset: last.Offset + 1}, fetched.HighWatermark
		if s.reader.ReadCommitted {
			claim.end = fetched.LastStableOffset
		}
	})
	at := make([]progress, 0, len(s.claims))
	for _, claim := range s.claims {
		at = append(at, progress{claim, claim.next})
	}
	return events, at
}

func appendEvents(events []event.Event, records []*kgo.Record) []event.Event {
	count := 0
	for _, record := range records {
		count += len(record.Headers)
	}
	headers := make([]event.Header, 0, count)
	for _, record := range records {
		if record.Attrs.IsControl() {
			continue
		}
		e := event.Event{Key: record.Key, Body: record.Value, Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}
		if len(record.Headers) > 0 {
			for _, header := range record.Headers {
				headers = append(headers, event.Header{Name: header.Key, Value: header.Value})
			}
			e.Headers, headers = slices.Clip(headers), headers[len(headers):]
		}
		events = append(events, e)
	}
	return events
}

// report ends the source for an error that will not pass.
func (s *source) report(topic string, number int32, err error) {
	switch {
	case isAny(err, context.Canceled, context.DeadlineExceeded):
	case errors.Is(err, kerr.OffsetOutOfRange):
		s.end(s.gone(partition{topic, number}, "the next offset"))
	case passes(err), errors.As(err, new(*kgo.ErrDataLoss)):
		// After a truncation the client goes on where the log diverged, so it skips nothing.
		s.reader.log.Warn("the Kafka consumer was interrupted, and goes on", "error", err)
	case topic == "":
		s.end(fmt.Errorf("consumer group %s: %w", s.reader.Group, explain(err)))
	default:
		s.end(partitionError(topic, number, explain(err)))
	}
}

func (s *source) gone(p partition, offset string) error {
	return partitionError(p.topic, p.number, fmt.Errorf("%s %w; to go on without them, %s", offset, errGone, s.resetGroup()))
}

func (s *source) resetGroup() string {
	return fmt.Sprintf("reset the offsets of the group %s, or set another group.id", s.reader.Group)
}

// Lag implements event.Source. It counts the partitions of this process.
func (s *source) Lag() (lag int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, claim := range s.claims {
		if claim.next.Offset < 0 {
			return -1
		}
		lag += max(0, claim.end-claim.next.Offset)
	}
	return lag
}

// Close leaves the group, and commits nothing.
func (s *source) Close() error {
	s.end(errors.New("the Kafka source is closed"))
	s.watching.Wait()
	// If the cluster is away, the session's timeout does the same.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if s.client.LeaveGroupContext(ctx) == nil {
		s.client.Close()
	} else {
		go s.client.Close()
	}
	s.reader.cluster.Close()
	return nil
}
