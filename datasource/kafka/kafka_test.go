package kafka

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var quiet = &datasource.Env{Log: slog.New(slog.DiscardHandler)}

func listOf(brokers string, pairs ...string) (list []Property) {
	for _, pair := range append([]string{"bootstrap.servers=" + brokers, "heartbeat.interval.ms=100", "fetch.max.wait.ms=50"}, pairs...) {
		name, value, _ := strings.Cut(pair, "=")
		list = append(list, Property{Name: name, Value: secret.New(value)})
	}
	return list
}

// within bounds a test, so that a deadlock fails it.
func within(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := within(t); !holds(); {
		if sleep(ctx, 10*time.Millisecond) != nil {
			t.Fatal("never: " + what)
		}
	}
}

// join makes a member of the group that has the topic's name.
func join(t testing.TB, c *testserver.Cluster, topic string, checkpoint func(context.Context) error, pairs ...string) event.Source {
	config := &SourceConfig{Topics: []string{topic}, Properties: listOf(c.Brokers, pairs...)}
	source := must(config.OpenSource(within(t), quiet, event.Start{Group: topic, Checkpoint: checkpoint}))
	t.Cleanup(func() { _ = source.Close() })
	return source
}

func openSink(t testing.TB, config SinkConfig) event.Sink {
	sink := must(config.OpenSink(within(t), quiet, nil))
	t.Cleanup(func() { _ = sink.Close() })
	return sink
}

func take(t testing.TB, source event.Source, count int) (all []event.Event, at event.Position) {
	t.Helper()
	for ctx := within(t); len(all) < count; {
		events, position, err := source.Read(ctx)
		if err != nil {
			t.Fatalf("after %d events: %v", len(all), err)
		}
		all, at = append(all, events...), position
	}
	return all, at
}

// fill writes the numbers from first up to end, to the partitions in turn.
func fill(t testing.TB, client *kgo.Client, topic string, partitions, first, end int) {
	var records []*kgo.Record
	for n := first; n < end; n++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(n % partitions), Value: []byte(strconv.Itoa(n))})
	}
	must(0, client.ProduceSync(within(t), records...).FirstErr())
}

func committed(t *testing.T, c *testserver.Cluster, group string) (sum int64) {
	offsets, _ := kadm.NewClient(c.Client()).FetchOffsets(within(t), group) // A group may not exist yet.
	offsets.Each(func(o kadm.OffsetResponse) { sum += max(o.At, 0) })
	return sum
}

func bodies(events []event.Event) string {
	var texts []string
	for _, e := range events {
		texts = append(texts, string(e.Body))
	}
	return strings.Join(texts, " ")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || event.IsRetryable(err) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v, want a lasting error with %q", err, text)
	}
}

func TestKcatReadsTheSinkAndWritesTheSource(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	ours, theirs := c.Topic(5), c.Topic(5)
	events := []event.Event{{Key: []byte("gone")}}
	input := "gone:\n"
	for n := range 50 {
		events = append(events, event.Event{Key: fmt.Append(nil, "k", n%20), Body: fmt.Append(nil, "é", n)})
		input += fmt.Sprintf("k%d:é%d\n", n%20, n)
	}
	for i := range events {
		events[i].Headers = []event.Header{{Name: "h", Value: []byte("1")}, {Name: "h", Value: []byte("2")}}
	}
	if failures := must(openSink(t, SinkConfig{Topic: ours, Properties: listOf(c.Brokers, "compression.type=lz4")}).Write(within(t), events)); failures != nil {
		t.Fatal(failures)
	}
	c.Kcat(input, "-P", "-t", theirs, "-K:", "-Z", "-H", "h=1", "-H", "h=2", "-z", "gzip", "-X", "partitioner=murmur2_random")

	seenByKcat := strings.Split(strings.TrimSpace(c.Kcat("", "-C", "-e", "-Z", "-t", ours, "-f", `%p %o %k %s %h\n`)), "\n")
	var seenByUs []string
	read, _ := take(t, join(t, c, theirs, nil), len(events))
	for _, e := range read {
		if e.Body == nil {
			e.Body = []byte("NULL")
		}
		h := e.Headers
		seenByUs = append(seenByUs, fmt.Sprintf("%d %d %s %s %s=%s,%s=%s", e.Partition, e.Offset, e.Key, e.Body, h[0].Name, h[0].Value, h[1].Name, h[1].Value))
	}
	if slices.Sort(seenByKcat); !slices.Equal(seenByKcat, slices.Sorted(slices.Values(seenByUs))) {
		t.Errorf("kcat read\n%q, and we read\n%q", seenByKcat, seenByUs)
	}
}

func TestSecondConsumerJoinsWhileTheSinkIsBlocked(t *testing.T) {
	t.Parallel()
	for name, unblocks := range map[string]bool{"for a while": true, "for too long": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testserver.Kafka(t)
			topic, client := c.Topic(2), c.Client()
			fill(t, client, topic, 2, 0, 100)
			asked, done := make(chan struct{}, 8), make(chan struct{})
			patience := "max.poll.interval.ms=" + map[bool]string{true: "30000", false: "1000"}[unblocks]
			first := join(t, c, topic, func(ctx context.Context) error {
				asked <- struct{}{}
				select {
				case <-done:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}, patience, "enable.auto.commit=true", "auto.commit.interval.ms=1")
			_, at := take(t, first, 100)
			second := join(t, c, topic, nil, patience)
			<-asked
			if sum := committed(t, c, topic); sum != 0 {
				t.Fatalf("%d offsets are committed ahead of the sink", sum)
			}
			if unblocks {
				must(0, first.Commit(within(t), at))
				close(done)
				fill(t, client, topic, 2, 100, 102)
				if events, _ := take(t, second, 1); events[0].Offset != 50 {
					t.Errorf("the second consumer starts at %d", events[0].Offset)
				}
				return
			}
			if events, _ := take(t, second, 50); events[0].Offset != 0 {
				t.Errorf("the second consumer starts at %d", events[0].Offset)
			}
			must(0, first.Commit(within(t), at))
			if sum := committed(t, c, topic); sum != 50 {
				t.Errorf("%d offsets are committed, want the 50 of the partition that was kept", sum)
			}
		})
	}
}

func TestStartingPoints(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic, client := c.Topic(1), c.Client()
	fill(t, client, topic, 1, 0, 5)
	source := join(t, c, topic, nil, "auto.offset.reset=latest")
	eventually(t, "latest is fixed", func() bool { return committed(t, c, topic) == 5 })
	must(0, source.Close())

	fill(t, client, topic, 1, 5, 8)
	source = join(t, c, topic, nil, "auto.offset.reset=latest")
	eventually(t, "the lag is 3", func() bool { return source.Lag() == 3 })
	if events, _ := take(t, source, 3); bodies(events) != "5 6 7" || source.Lag() != 0 {
		t.Errorf("got %s, and a lag of %d", bodies(events), source.Lag())
	}
	must(0, source.Close())

	must(kadm.NewClient(client).DeleteRecords(within(t), kadm.OffsetsList{{Topic: topic, At: 7}}.Offsets()))
	_, _, err := join(t, c, topic, nil, "auto.offset.reset=earliest").Read(within(t))
	wantError(t, err, "partition 0: offset 5 is not in the partition: retention")
	_, _, err = join(t, c, topic, nil, "group.id=new"+topic, "auto.offset.reset=none").Read(within(t))
	wantError(t, err, "auto.offset.reset is none")
}

func TestLatestReadsAnAddedPartitionFromItsStart(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic := c.Topic(1)
	addPartition := func(number int32) {
		added := must(kadm.NewClient(c.Client()).CreatePartitions(within(t), 1, topic))
		must(0, added.Error())
		must(0, c.Client().ProduceSync(within(t), &kgo.Record{Topic: topic, Partition: number, Value: fmt.Append(nil, "in", number)}).FirstErr())
	}
	config := &SourceConfig{Topics: []string{topic}, Properties: listOf(c.Brokers, "auto.offset.reset=latest", "metadata.max.age.ms=5000")}
	fill(t, c.Client(), topic, 1, 0, 5)
	source := must(config.OpenSource(within(t), quiet, event.Start{Group: topic}))
	eventually(t, "latest is fixed", func() bool { return committed(t, c, topic) == 5 })
	addPartition(1)
	running, at := take(t, source, 1)
	must(0, source.Commit(within(t), at))
	must(0, source.Close())

	addPartition(2)
	source = must(config.OpenSource(within(t), quiet, event.Start{Group: topic, State: at.State()}))
	defer source.Close()
	if stopped, _ := take(t, source, 1); bodies(append(running, stopped...)) != "in1 in2" {
		t.Errorf("got %s, and then %s", bodies(running), bodies(stopped))
	}
}

func TestTransactionsAndTable(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic := c.Topic(1, "cleanup.policy", "compact")
	client := c.Client(kgo.TransactionalID(topic))
	transact := func(end kgo.TransactionEndTry, pairs ...string) {
		must(0, client.BeginTransaction())
		for _, pair := range pairs {
			key, value, kept := bytes.Cut([]byte(pair), []byte("="))
			if !kept {
				value = nil
			}
			must(0, client.ProduceSync(within(t), &kgo.Record{Topic: topic, Key: key, Value: value}).FirstErr())
		}
		must(0, client.EndTransaction(within(t), end))
	}
	transact(kgo.TryCommit, "a=1", "b=2", "a=3")
	transact(kgo.TryAbort, "a=bad")
	table := must((&SourceConfig{Topics: []string{topic}, Properties: listOf(c.Brokers)}).OpenTable(within(t), quiet))
	defer table.Close()
	if value, _ := table.Lookup([]byte("a")); string(value) != "3" {
		t.Errorf("a is %q", value)
	}
	transact(kgo.TryCommit, "c=4", "b")
	eventually(t, "b is deleted", func() bool { _, found := table.Lookup([]byte("b")); return !found })
	if events, _ := take(t, join(t, c, topic, nil), 5); bodies(events) != "1 2 3 4 " || table.Err() != nil {
		t.Errorf("got %q, %v", bodies(events), table.Err())
	}
}

func TestMarkerAloneIsCommitted(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic := c.Topic(1)
	client := c.Client(kgo.TransactionalID(topic))
	source := join(t, c, topic, nil)
	must(0, client.BeginTransaction())
	fill(t, client, topic, 1, 0, 2)
	must(0, client.EndTransaction(within(t), kgo.TryAbort))
	events, at, err := source.Read(within(t))
	if err != nil || len(events) > 0 {
		t.Fatal(events, err)
	}
	if must(0, source.Commit(within(t), at)); committed(t, c, topic) != 3 {
		t.Errorf("committed %d", committed(t, c, topic))
	}
}

func TestTopicMadeAnew(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic, admin := c.Topic(1), kadm.NewClient(c.Client())
	fill(t, c.Client(), topic, 1, 0, 2)
	r := must(newReader(propertiesOf(listOf(c.Brokers), quiet), []string{topic}, quiet.Log))
	defer r.Close()
	ids := must(r.bounds(within(t))).IDs
	read := func(from, to int64) error {
		stretch := datasource.OffsetRange{From: datasource.Offsets{topic: {0: from}}, To: datasource.Offsets{topic: {0: to}}, IDs: ids}
		return r.read(within(t), stretch, "", func(*kgo.Record) error { return nil })
	}
	must(0, read(0, 2))
	table := must((&SourceConfig{Topics: []string{topic}, Properties: listOf(c.Brokers)}).OpenTable(within(t), quiet))
	defer table.Close()
	member := join(t, c, topic, nil)
	take(t, member, 2)

	must(admin.DeleteTopic(within(t), topic))
	must(admin.CreateTopic(within(t), 1, -1, nil, topic))
	fill(t, c.Client(), topic, 1, 0, 5)
	wantError(t, read(2, 5), "has been deleted and made anew")
	ids = nil // as from a broker that gives none
	must(0, read(0, 5))
	// These two may also notice the moment without the topic.
	eventually(t, "the table fails", func() bool { return table.Err() != nil })
	var err error
	for ctx := within(t); err == nil; {
		_, _, err = member.Read(ctx)
	}
	wantError(t, err, "topic")
}

func TestTopicMadeAnewBetweenMembers(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic, admin := c.Topic(1), kadm.NewClient(c.Client())
	start := func(reset string, state []byte) event.Source {
		config := &SourceConfig{Topics: []string{topic}, Properties: listOf(c.Brokers, "auto.offset.reset="+reset)}
		return must(config.OpenSource(within(t), quiet, event.Start{Group: topic, State: state}))
	}
	refused := func(source event.Source, wayOut string) {
		t.Helper()
		_, _, err := source.Read(within(t))
		wantError(t, err, "made anew")
		wantError(t, err, wayOut)
		must(0, source.Close())
	}
	first := start("latest", nil)
	eventually(t, "the member is placed", func() bool {
		offsets, _ := admin.FetchOffsets(within(t), topic)
		return len(offsets) > 0
	})
	fill(t, c.Client(), topic, 1, 0, 2)
	_, at := take(t, first, 2)
	must(0, first.Commit(within(t), at))
	must(0, first.Close())
	old, _ := must(admin.FetchOffsets(within(t), topic)).Lookup(topic, 0)

	must(admin.DeleteTopic(within(t), topic))
	must(admin.CreateTopic(within(t), 1, -1, nil, topic))
	fill(t, c.Client(), topic, 1, 0, 5)
	refused(start("latest", at.State()), "auto.offset.reset=earliest")

	commit := func(offset kadm.Offset) {
		admin := kadm.NewClient(c.Client()) // The other remembers the old topic.
		must(0, admin.CommitAllOffsets(within(t), topic, kadm.OffsetsList{offset}.Offsets()))
	}
	commit(kadm.Offset{Topic: topic, At: old.At, LeaderEpoch: -1, Metadata: old.Metadata}) // as a member does that has not yet noticed
	refused(start("earliest", nil), "reset the offsets of the group")

	commit(kadm.Offset{Topic: topic, At: 1, LeaderEpoch: -1})
	last := start("latest", at.State())
	defer last.Close()
	if events, _ := take(t, last, 4); bodies(events) != "1 2 3 4" {
		t.Errorf("got %s", bodies(events))
	}
}

func TestBrokerRestart(t *testing.T) {
	t.Parallel()
	c := testserver.OwnKafka(t)
	topic := c.Topic(1)
	source := join(t, c, topic, nil)
	sink := openSink(t, SinkConfig{Topic: topic, Properties: listOf(c.Brokers, "delivery.timeout.ms=500")})
	write := func(body string) error {
		failures, err := sink.Write(within(t), []event.Event{{Body: []byte(body)}})
		if len(failures) > 0 {
			return failures[0].Err
		}
		return err
	}
	eventually(t, "a write succeeds", func() bool { return write("before") == nil })
	_, at := take(t, source, 1)

	c.Stop()
	commit := make(chan error)
	go func() { commit <- source.Commit(within(t), at) }()
	for range 2 {
		if err := write("during"); !event.IsRetryable(err) {
			t.Fatalf("got %v, want a retryable error", err)
		}
	}
	c.Start()
	eventually(t, "a write succeeds", func() bool { return write("after") == nil })
	must(0, <-commit)
	eventually(t, "the source goes on", func() bool {
		var events []event.Event
		events, at = take(t, source, 1)
		return strings.HasSuffix(bodies(events), "after")
	})
}

func TestRefusedEvents(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	topic, other, dead := c.Topic(1, "max.message.bytes", "2000"), c.Topic(1), c.Topic(1)
	config := SinkConfig{Topic: topic, Properties: listOf(c.Brokers, "allow.auto.create.topics=false")}
	events := []event.Event{
		{Body: []byte("a")}, {Body: make([]byte, 3000)}, {Body: []byte("b")}, {Body: make([]byte, 2<<20)}, {Body: []byte("c")},
		{Body: []byte("d"), Target: other}, {Body: []byte("e"), Target: "missing"}, {Body: []byte("f"), Target: "no name"},
	}
	_, err := openSink(t, config).Write(within(t), events)
	wantError(t, err, `the topic "missing" does not exist`)

	config.DeadLetterTopic = dead
	failures := must(openSink(t, config).Write(within(t), events))
	if len(failures) != 2 || failures[0].Index != 1 || failures[1].Index != 3 {
		t.Fatal(failures)
	}
	wantError(t, failures[0].Err, "max.message.bytes")
	for name, want := range map[string]string{topic: "a b c", other: "d", dead: "e f"} {
		if got, _ := take(t, join(t, c, name, nil), len(strings.Fields(want))); bodies(got) != want {
			t.Errorf("got %q, want %q", bodies(got), want)
		}
	}
}

func TestLargestMessageIsJavas(t *testing.T) {
	t.Parallel()
	c := testserver.Kafka(t)
	sink := openSink(t, SinkConfig{Topic: c.Topic(1), Properties: listOf(c.Brokers)})
	failures := must(sink.Write(within(t), []event.Event{{Body: make([]byte, 1<<20-200)}, {Body: make([]byte, 1<<20)}}))
	if len(failures) != 1 || failures[0].Index != 1 {
		t.Error(failures)
	}
}

// lines is a log that a test can wait on.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestBrokersObjections(t *testing.T) {
	t.Parallel()
	for objection, want := range map[*kerr.Error]string{
		kerr.InvalidRecord:              "each needs a key",
		kerr.ClusterAuthorizationFailed: "enable.idempotence=false",
		kerr.OutOfOrderSequenceNumber:   "may have lost messages",
	} {
		cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t")))
		t.Cleanup(cluster.Close)
		cluster.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response, partition := request.ResponseKind().(*kmsg.ProduceResponse), kmsg.NewProduceResponseTopicPartition()
			partition.ErrorCode = objection.Code
			response.Topics = []kmsg.ProduceResponseTopic{{
				Topic: "t", TopicID: request.(*kmsg.ProduceRequest).Topics[0].TopicID, Partitions: []kmsg.ProduceResponseTopicPartition{partition},
			}}
			return response, nil, true
		})
		said := make(lines, 10)
		config := SinkConfig{Topic: "t", Properties: listOf(cluster.ListenAddrs()[0])}
		sink := must(config.OpenSink(within(t), &datasource.Env{Log: slog.New(slog.NewTextHandler(said, nil))}, nil))
		if failures, err := sink.Write(within(t), []event.Event{{Body: []byte("a")}}); err != nil || failures != nil {
			said <- fmt.Sprint(failures, err)
		}
		must(0, sink.Close())
		eventually(t, "a word on "+objection.Message, func() bool { return len(said) > 0 })
		if got := <-said; !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "hunter2")))
	defer cluster.Close()
	list := func(pairs ...string) []Property {
		return listOf(cluster.ListenAddrs()[0], append([]string{"security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", `sasl.jaas.config=X required username="ann" password="hunter2";`}, pairs...)...)
	}
	for pair, want := range map[string]string{
		`sasl.jaas.config=X required username="ann" password="hunter3";`: "login",
		"security.protocol=PLAINTEXT":                                    "check security.protocol",
		"request.timeout.ms=soon":                                        "request.timeout.ms: write a whole number",
	} {
		_, err := (&SourceConfig{Topics: []string{"t"}, Properties: list(pair)}).OpenSource(within(t), quiet, event.Start{Group: "g"})
		wantError(t, err, want)
		_, err = (&SinkConfig{Topic: "t", Properties: list(pair)}).OpenSink(within(t), quiet, nil)
		wantError(t, err, want)
	}
	var log strings.Builder
	env := &datasource.Env{Log: slog.New(slog.NewTextHandler(&log, nil))}
	_, err := (&SourceConfig{Topics: []string{"u"}, Properties: list("group.idd=x", "max.poll.records=5")}).OpenSource(within(t), env, event.Start{Group: "g"})
	wantError(t, err, `the topic "u" does not exist`)
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, "group.idd has no effect; did you mean") {
		t.Error(got)
	}
}

// BenchmarkEvents passes events of 225 bytes through a sink and a source.
func BenchmarkEvents(b *testing.B) {
	c := testserver.Kafka(b)
	topic := c.Topic(4)
	sink, events := openSink(b, SinkConfig{Topic: topic, Properties: listOf(c.Brokers)}), make([]event.Event, 1500)
	for i := range events {
		events[i] = event.Event{Key: fmt.Append(nil, i), Body: make([]byte, 225)}
	}
	measure := func(unit string, count int, work func()) {
		before := cpuTime()
		work()
		b.ReportMetric(float64(cpuTime()-before)/float64(count), unit)
	}
	measure("cpu-ns/write", b.N*len(events), func() {
		for range b.N {
			must(sink.Write(b.Context(), events))
		}
	})
	measure("cpu-ns/read", b.N*len(events), func() {
		source := join(b, c, topic, nil)
		for left := b.N * len(events); left > 0; {
			read, _, err := source.Read(b.Context())
			left -= len(must(read, err))
		}
	})
	began := time.Now()
	for range 100 {
		must(sink.Write(b.Context(), events[:1]))
	}
	b.ReportMetric(float64(time.Since(began).Microseconds())/100, "µs/lone-write")
}

func cpuTime() int64 {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return usage.Utime.Nano() + usage.Stime.Nano()
}
