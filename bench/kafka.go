package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/internal/testserver"
)

const (
	partitions = 4
	pollEvery  = 10 * time.Millisecond
)

// stream is a dataset's events. Each part is made when a case first needs it.
type stream struct {
	want    checksum
	brokers string
	client  *kgo.Client
	// topic holds the events.
	topic string
	// finish is set for a tool that does not end by itself. It returns the time to report, once the work is done.
	finish func(ctx context.Context, started time.Time) (time.Duration, error)
}

// newTopic creates a topic and names it in an environment variable. The first starts the broker.
func (d *dataset) newTopic(ctx context.Context, variable string) (string, error) {
	s := &d.stream
	if s.client == nil {
		brokers, stop, err := testserver.StartKfake("", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		d.drops = append(d.drops, func() error { stop(); return nil })
		if s.client, err = kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ProducerLinger(0), kgo.RecordPartitioner(kgo.RoundRobinPartitioner())); err != nil {
			return "", err
		}
		s.brokers, d.drops = brokers, append(d.drops, func() error { s.client.Close(); return nil })
	}
	name := rand.Text()
	_, err := kadm.NewClient(s.client).CreateTopic(ctx, partitions, 1, nil, name)
	return name, errors.Join(err, os.Setenv(variable, name), os.Setenv("BROKERS", s.brokers))
}

// provideTopic gives the next tool the topic of events, and a consumer group that has not read it.
func (d *dataset) provideTopic(ctx context.Context) (err error) {
	s := &d.stream
	if s.topic == "" {
		if s.topic, err = d.newTopic(ctx, "INPUT_TOPIC"); err != nil {
			return err
		}
		var batch []*kgo.Record
		flush := func() { err, batch = cmp.Or(err, s.client.ProduceSync(ctx, batch...).FirstErr()), nil }
		s.want = generateEvents(d.eventCount(), func(event []byte) {
			if batch = append(batch, &kgo.Record{Topic: s.topic, Value: event}); len(batch) == 8000 {
				flush()
			}
		})
		flush()
	}
	return errors.Join(err, os.Setenv("INPUT_TOPIC", s.topic), os.Setenv("GROUP", rand.Text()))
}

// finishWhenStored ends the next tool's time when count reaches the number of mapped events.
func (s *stream) finishWhenStored(count func(context.Context) (uint64, error)) {
	s.finish = func(ctx context.Context, started time.Time) (time.Duration, error) {
		for ; ; time.Sleep(pollEvery) {
			// Counting takes time that is not the tool's.
			took := time.Since(started)
			if stored, err := count(ctx); err != nil || stored >= s.want.rows {
				return took, err
			}
		}
	}
}

// consumer fetches little at a time, since the benchmark's own peak counts towards each tool's.
func (s *stream) consumer(topic string) (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(s.brokers), kgo.ConsumeTopics(topic), kgo.FetchMaxBytes(1<<20))
}

// eventTopic has a flow read the topic of events, and write to a new one.
type eventTopic struct{ name string }

func (o *eventTopic) reset(ctx context.Context, d *dataset) (err error) {
	if err := d.provideTopic(ctx); err != nil {
		return err
	}
	o.name, err = d.newTopic(ctx, "OUTPUT_TOPIC")
	d.stream.finishWhenStored(func(ctx context.Context) (uint64, error) { return o.count(ctx, d) })
	return err
}

func (o *eventTopic) count(ctx context.Context, d *dataset) (total uint64, err error) {
	ends, err := kadm.NewClient(d.stream.client).ListEndOffsets(ctx, o.name)
	ends.Each(func(end kadm.ListedOffset) { total += uint64(max(end.Offset, 0)) })
	return total, err
}

func (o *eventTopic) check(ctx context.Context, d *dataset) error {
	return o.holds(ctx, d, d.stream.want)
}

func (o *eventTopic) holds(ctx context.Context, d *dataset, want checksum) error {
	consumer, err := d.stream.consumer(o.name)
	if err != nil {
		return err
	}
	defer consumer.Close()
	var got checksum
	total, err := o.count(ctx, d)
	for err == nil && got.rows < total {
		fetches := consumer.PollFetches(ctx)
		err = fetches.Err()
		fetches.EachRecord(func(record *kgo.Record) { err = cmp.Or(err, got.addMapped(record.Value)) })
	}
	if err != nil {
		return err
	}
	_, err = kadm.NewClient(d.stream.client).DeleteTopic(ctx, o.name)
	return errors.Join(want.equal(got), err)
}

// eventTable has a flow read the topic of events, and write to the table events.
type eventTable struct{}

func (eventTable) reset(ctx context.Context, d *dataset) error {
	if err := errors.Join(d.provideTopic(ctx), d.connect(ctx, pgTarget)); err != nil {
		return err
	}
	create := "create table events (" + mapped.list("NAME TYPE") + ") with (autovacuum_enabled = false)"
	if _, _, err := d.run(ctx, d.client(pgTarget, create, "checkpoint")); err != nil {
		return err
	}
	db, err := testserver.Open(d.databases[pgTarget])
	if err != nil {
		return err
	}
	d.drops = append(d.drops, db.Close)
	var size int64
	d.stream.finishWhenStored(func(ctx context.Context) (rows uint64, err error) {
		// A count competes with the tool, so it waits until the table has room for all rows and has stopped growing.
		const leastRowBytes = 90
		err = db.QueryRowContext(ctx, `select size, case when size = $1 and size >= $2 then (select count(*) from events) else 0 end
			from pg_relation_size('events') size`, size, leastRowBytes*d.stream.want.rows).Scan(&size, &rows)
		return rows, err
	})
	return nil
}

func (eventTable) check(ctx context.Context, d *dataset) error {
	answer, _, err := d.run(ctx, d.client(pgTarget, checksumQuery(postgresHash, mapped.list("NAME"), "events"), "drop table events"))
	if err != nil {
		return err
	}
	return d.stream.want.match(answer)
}

// trickle sends a running flow one event at a time. It reports the 99th percentile of
// the time from sending an event until a consumer has the flow's output.
type trickle struct {
	eventTopic
	want checksum
}

func (o *trickle) reset(ctx context.Context, d *dataset) error {
	input, err := d.newTopic(ctx, "INPUT_TOPIC")
	if err != nil {
		return err
	}
	if o.name, err = d.newTopic(ctx, "OUTPUT_TOPIC"); err != nil {
		return err
	}
	d.stream.finish = func(ctx context.Context, _ time.Time) (time.Duration, error) { return o.send(ctx, d, input) }
	return os.Setenv("GROUP", rand.Text())
}

func (o *trickle) send(ctx context.Context, d *dataset, input string) (time.Duration, error) {
	consumer, err := d.stream.consumer(o.name)
	if err != nil {
		return 0, err
	}
	defer consumer.Close()
	var events [][]byte
	o.want = generateEvents(min(max(d.eventCount(), 2), 1000), func(event []byte) { events = append(events, event) })
	var delays []time.Duration
	for id, event := range events {
		time.Sleep(5 * time.Millisecond)
		sent := time.Now()
		err := d.stream.client.ProduceSync(ctx, &kgo.Record{Topic: input, Value: event}).FirstErr()
		if err == nil && !dropped(id) {
			err = consumer.PollRecords(ctx, 1).Err()
			delays = append(delays, time.Since(sent))
		}
		if err != nil {
			return 0, err
		}
	}
	delays = delays[1:] // The first has waited for the flow to start.
	slices.Sort(delays)
	return delays[len(delays)*99/100], nil
}

func (o *trickle) check(ctx context.Context, d *dataset) error { return o.holds(ctx, d, o.want) }
