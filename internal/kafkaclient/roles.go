package kafkaclient

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// tuning translates the properties that are just a number.
type tuning map[string]func(n int32) kgo.Opt

var (
	connectionTuning = tuning{
		"request.timeout.ms": func(n int32) kgo.Opt {
			return kgo.RequestTimeoutOverhead(min(max(millis(n), time.Second), 15*time.Minute))
		},
		"socket.connection.setup.timeout.ms": func(n int32) kgo.Opt { return kgo.DialTimeout(millis(n)) },
		"metadata.max.age.ms":                func(n int32) kgo.Opt { return kgo.MetadataMaxAge(min(max(millis(n), 5*time.Second), time.Hour)) },
	}
	groupTuning = tuning{
		"session.timeout.ms":    func(n int32) kgo.Opt { return kgo.SessionTimeout(millis(n)) },
		"heartbeat.interval.ms": func(n int32) kgo.Opt { return kgo.HeartbeatInterval(millis(n)) },
	}
)

// largestTransfer leaves room within the 100 MB that a broker takes in one request.
const largestTransfer = 96 << 20

func (p *Properties) tuning(t tuning) (options []kgo.Opt) {
	for name, option := range t {
		if p.get(name) != "" {
			options = append(options, option(p.number(name, 0)))
		}
	}
	return options
}

// Consumer is how to read.
type Consumer struct {
	// Options are for a member of a group, and include all that follows but Group and Reset.
	Options []kgo.Opt
	Group   string
	// Reset is where a partition starts that has no committed offset: earliest, latest or none.
	Reset         string
	ReadCommitted bool
	// FetchBytes is what one broker is asked for at once, and PartitionBytes one partition.
	FetchBytes, PartitionBytes int32
	RebalanceTimeout           time.Duration
	// Patience is how long work that has an end waits for the cluster.
	Patience time.Duration
}

// Consumer translates the properties of a consumer, but those of its connection.
func (p *Properties) Consumer() (Consumer, error) {
	c := Consumer{
		Group:            p.get("group.id"),
		Reset:            p.choice("auto.offset.reset", "earliest", "latest", "none"),
		ReadCommitted:    p.choice("isolation.level", "read_committed", "read_uncommitted") == "read_committed",
		FetchBytes:       min(p.number("fetch.max.bytes", 4<<20), largestTransfer),
		PartitionBytes:   p.number("max.partition.fetch.bytes", 1<<20),
		RebalanceTimeout: p.duration("max.poll.interval.ms", time.Minute),
		Patience:         p.duration("default.api.timeout.ms", time.Minute),
	}
	c.Options = append(p.tuning(groupTuning), kgo.DisableAutoCommit(), kgo.RebalanceTimeout(c.RebalanceTimeout), kgo.Rack(p.get("client.rack")),
		kgo.FetchMaxBytes(c.FetchBytes), kgo.FetchMaxPartitionBytes(c.PartitionBytes),
		kgo.FetchMinBytes(p.number("fetch.min.bytes", 1)), kgo.FetchMaxWait(max(p.duration("fetch.max.wait.ms", 500*time.Millisecond), 10*time.Millisecond)))
	if c.ReadCommitted {
		c.Options = append(c.Options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if id := p.get("group.instance.id"); id != "" {
		c.Options = append(c.Options, kgo.InstanceID(id))
	}
	if balancers := p.balancers(); balancers != nil {
		c.Options = append(c.Options, kgo.Balancers(balancers...))
	}
	return c, p.fault
}

func (p *Properties) balancers() (balancers []kgo.GroupBalancer) {
	const name = "partition.assignment.strategy"
	for class := range strings.FieldsSeq(strings.ReplaceAll(p.get(name), ",", " ")) {
		balancer := map[string]func() kgo.GroupBalancer{
			"RangeAssignor": kgo.RangeBalancer, "RoundRobinAssignor": kgo.RoundRobinBalancer,
			"StickyAssignor": kgo.StickyBalancer, "CooperativeStickyAssignor": kgo.CooperativeStickyBalancer,
		}[class[strings.LastIndex(class, ".")+1:]]
		if balancer == nil {
			p.fault = cmp.Or(p.fault, p.errorf(name, "choose from RangeAssignor, RoundRobinAssignor, StickyAssignor and CooperativeStickyAssignor"))
			return nil
		}
		balancers = append(balancers, balancer())
	}
	return balancers
}

// Producer is how to write.
type Producer struct {
	// Options make a client that sends only when it is flushed.
	Options []kgo.Opt
	// Timeout is how long one write waits for the cluster.
	Timeout      time.Duration
	CreateTopics bool
}

// Producer translates the properties of a producer, but those of its connection.
func (p *Properties) Producer() (Producer, error) {
	codec := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[p.choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")]
	// Without a hasher, keys are partitioned as by the Java client.
	options := []kgo.Opt{
		kgo.ProducerBatchCompression(codec), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		kgo.ManualFlushing(), kgo.MaxBufferedRecords(math.MaxInt32),
		kgo.ProducerBatchMaxBytes(min(p.number("max.request.size", 1<<20), largestTransfer)),
	}
	// Without idempotence the client has one request under way, which keeps the order.
	if p.choice("acks", "all", "-1", "1", "0") == "1" {
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	}
	if p.choice("enable.idempotence", "true", "false") == "false" {
		options = append(options, kgo.DisableIdempotentWrite())
	}
	producer := Producer{
		Options: options, Timeout: p.duration("delivery.timeout.ms", 30*time.Second),
		CreateTopics: p.choice("allow.auto.create.topics", "true", "false") == "true",
	}
	return producer, p.fault
}
