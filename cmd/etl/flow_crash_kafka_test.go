package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/internal/testserver"
)

const (
	crashGroup = "crash"
	// eventMark is in each event, so the proxy can tell a write from other talk.
	eventMark = "an-event"

	topicFlow = `flow:
  name: crash
  steps:
    - name: read
      type: source
      topic: %s
      config: { bootstrap.servers: '%s', session.timeout.ms: 1000, heartbeat.interval.ms: 100, fetch.max.wait.ms: 50 }
      destination: map
    - { name: map, type: dsl, dsl: map.tr, destination: write }
    - { name: write, type: destination, topic: %s, config: { bootstrap.servers: '%s', compression.type: none } }
`
	tableFlow = `namespace: crash
source:
  - type: kafka
    config:
      topic: %s
      properties: { bootstrap.servers: '%s', session.timeout.ms: 1000, heartbeat.interval.ms: 100, fetch.max.wait.ms: 50 }
sink:
  - type: postgresql
    config: { properties: { host: '%s', sql: 'INSERT INTO events VALUES (%%{id}, %%{note})' } }
    mapping: [{ name: id, type: long }, { name: note, type: string }]
`
)

// kafkaPath is a flow from a topic, through a proxy, to a sink.
type kafkaPath struct {
	*faultSeries
	cluster *testserver.Cluster
	client  *kgo.Client
	topic   string
	proxy   sinkProxy
	// stored passes on each event that the sink holds, in the form that it was fed.
	stored func(each func(event string))
}

func newKafkaPath(s *faultSeries) *kafkaPath {
	cluster := testserver.OwnKafka(s.t)
	return &kafkaPath{faultSeries: s, cluster: cluster, client: cluster.Client(kgo.ProducerLinger(0)), topic: cluster.Topic(4)}
}

func newTopicPath(s *faultSeries) flowPath {
	p := newKafkaPath(s)
	output := p.cluster.Topic(4)
	s.write("map.tr", "OUT.id = IN.id\nOUT.note = IN.note\n")
	s.writeFlow("flow.yaml", fmt.Sprintf(topicFlow, p.topic, p.cluster.Brokers, output, p.proxy.before(s, p.cluster.Brokers)))
	p.stored = func(each func(string)) {
		ends, err := kadm.NewClient(p.client).ListEndOffsets(s.t.Context(), output)
		must(s.t, err)
		var left int64
		ends.Each(func(end kadm.ListedOffset) { left += end.Offset })
		for consumer := p.cluster.Client(kgo.ConsumeTopics(output)); left > 0; {
			fetches := consumer.PollFetches(s.t.Context())
			must(s.t, fetches.Err())
			fetches.EachRecord(func(record *kgo.Record) { left--; each(string(record.Value)) })
		}
	}
	return p
}

func newTablePath(s *faultSeries) flowPath {
	address, err := url.Parse(testserver.Postgres(s.t))
	must(s.t, err)
	db, err := testserver.Open(address)
	must(s.t, err)
	s.t.Cleanup(func() { _ = db.Close() })
	_, err = db.ExecContext(s.t.Context(), "create table events (id bigint, note text)")
	must(s.t, err)
	p := newKafkaPath(s)
	address.Host, address.RawQuery = p.proxy.before(s, address.Host), "sslmode=disable"
	s.writeFlow("flow.yaml", fmt.Sprintf(tableFlow, p.topic, p.cluster.Brokers, address))
	p.stored = func(each func(string)) {
		for _, row := range queryLines(s.t, db, "select row_to_json(events)::text from events") {
			each(row)
		}
	}
	return p
}

func markedEvent(id int) string { return fmt.Sprintf(`{"id":%d,"note":"%s-%[1]d"}`, id, eventMark) }

func (p *kafkaPath) feed(first, end int) {
	var records []*kgo.Record
	for id := first; id < end; id++ {
		records = append(records, &kgo.Record{Topic: p.topic, Partition: int32(id % 4), Value: []byte(markedEvent(id))})
	}
	must(p.t, p.client.ProduceSync(p.t.Context(), records...).FirstErr())
}

func (p *kafkaPath) progress() int64 { return p.proxy.writes.Load() }

func (p *kafkaPath) pending() bool {
	offsets, err := kadm.NewClient(p.client).FetchOffsets(p.t.Context(), crashGroup)
	must(p.t, err)
	var committed int64
	offsets.Each(func(offset kadm.OffsetResponse) { committed += max(offset.At, 0) })
	return committed < int64(p.fed)
}

// A rebalance has two turns in a round, one to join and one to leave.
func (p *kafkaPath) faults() []flowFault {
	return []flowFault{{"kill", p.kill}, {"outage", p.outage}, {"rebalance", p.rebalance}, {"rebalance", p.rebalance}}
}

// outage begins in the middle of a write, so it always lands.
func (p *kafkaPath) outage() bool {
	p.proxy.cue.Store(new([]stage{unsent, sent, answered}[p.random.IntN(3)]))
	p.feedUntil("a write to cut", p.proxy.down.Load)
	end := time.Now().Add(time.Duration(p.random.Int64N(int64(300 * time.Millisecond))))
	p.feedUntil("the end of the outage", func() bool { return time.Now().After(end) })
	p.proxy.down.Store(false)
	return true
}

// rebalance has the second instance join, or else leave by draining or by being killed.
func (p *kafkaPath) rebalance() bool {
	signal := []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}[p.random.IntN(2)]
	before, pending, members := p.progress(), p.pending(), 1
	if p.second == nil {
		p.second, members = p.start("second"), 2
	} else {
		p.stop(p.second, signal)
		p.second = nil
	}
	p.feedUntil("the partitions to move", func() bool { return p.sharedBy(members) })
	return pending && p.progress() > before
}

func (p *kafkaPath) sharedBy(members int) bool {
	groups, err := kadm.NewClient(p.client).DescribeGroups(p.t.Context(), crashGroup)
	must(p.t, err)
	group := groups[crashGroup]
	return group.State == "Stable" && len(group.Members) == members && len(group.AssignedPartitions()[p.topic]) == 4
}

func (p *kafkaPath) finish() { p.waitFor("the last commit", func() bool { return !p.pending() }) }

func (p *kafkaPath) verify() string {
	seen, total := make([]bool, p.fed), 0
	p.stored(func(event string) {
		var id int
		if _, err := fmt.Sscanf(event, `{"id":%d,`, &id); err != nil || id >= p.fed || event != markedEvent(id) {
			p.t.Fatalf("the sink holds %q, which was not fed", event)
		}
		seen[id], total = true, total+1
	})
	if id := slices.Index(seen, false); id >= 0 {
		p.t.Fatalf("event %d of %d is lost, after the faults %v", id, p.fed, p.landed)
	}
	return fmt.Sprintf("none lost, %d repeated", total-p.fed)
}

// sinkProxy counts the writes to a sink's servers, and takes them all away on cue.
type sinkProxy struct {
	writes atomic.Int64
	// cue says how far the next write gets.
	cue  atomic.Pointer[stage]
	down atomic.Bool
}

// before returns the proxy's addresses for those of the servers, both separated by commas.
func (x *sinkProxy) before(s *faultSeries, servers string) string {
	listeners := map[string]net.Listener{}
	var addresses, swaps []string
	for server := range strings.SplitSeq(servers, ",") {
		listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
		must(s.t, err)
		s.t.Cleanup(func() { _ = listener.Close() })
		listeners[server], addresses = listener, append(addresses, listener.Addr().String())
		// Brokers tell their addresses, which would lead a client past the proxy.
		if broker, err := netip.ParseAddrPort(server); err == nil {
			swaps = append(swaps, advertised(broker), advertised(listener.Addr().(*net.TCPAddr).AddrPort()))
		}
	}
	for server, listener := range listeners {
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				go x.relay(s.t.Context(), client, server, strings.NewReplacer(swaps...))
			}
		}()
	}
	return strings.Join(addresses, ",")
}

// advertised is an address as Kafka's metadata has it.
func advertised(address netip.AddrPort) string {
	return string(binary.BigEndian.AppendUint32([]byte(address.Addr().Unmap().String()), uint32(address.Port())))
}

func (x *sinkProxy) relay(ctx context.Context, client net.Conn, address string, swap *strings.Replacer) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var unheard atomic.Bool
	go func() {
		defer client.Close()
		eachPacket(server, func(packet []byte) bool {
			if unheard.Load() {
				x.down.Store(true)
			}
			return x.pass(client, []byte(swap.Replace(string(packet))))
		})
	}()
	eachPacket(client, func(packet []byte) bool {
		if x.down.Load() || !bytes.Contains(packet, []byte(eventMark)) {
			return x.pass(server, packet)
		}
		x.writes.Add(1)
		switch cue := x.cue.Swap(nil); {
		case cue == nil:
			return x.pass(server, packet)
		case *cue == answered:
			unheard.Store(true)
			return x.pass(server, packet)
		case *cue == sent:
			x.pass(server, packet)
		}
		x.down.Store(true)
		return false
	})
}

func (x *sinkProxy) pass(to net.Conn, packet []byte) bool {
	if x.down.Load() {
		return false
	}
	_, err := to.Write(packet)
	return err == nil
}
