package kafkaclient

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
)

// Property is a client setting under its Java name, such as bootstrap.servers.
type Property struct {
	Name  string
	Value secret.Value
}

// Properties are the settings of one client.
type Properties struct {
	values map[string]secret.Value
	path   func(name string) string
	// prefix and place tell the user where a property is set.
	prefix, place string
	// fault is the first value that could not be read.
	fault error
}

// New takes list in order, so a later property wins. Path resolves the locations of stores.
func New(list []Property, path func(name string) string) *Properties {
	p := &Properties{values: map[string]secret.Value{}, path: path}
	for _, property := range list {
		p.values[strings.ToLower(property.Name)] = property.Value
	}
	return p
}

// FromSettings returns the project's settings that start with prefix.
func FromSettings(settings *config.Config, prefix string) (*Properties, error) {
	p := New(nil, settings.Path)
	p.prefix, p.place = prefix, " in "+config.FileName
	for _, name := range settings.Names(prefix) {
		value, _, err := settings.Get(prefix + name)
		if err != nil {
			return nil, err
		}
		p.values[name] = value
	}
	return p, nil
}

func (p *Properties) lookup(name string) (text string, set bool) {
	value, set := p.values[name]
	return value.Reveal(), set
}

func (p *Properties) get(name string) string {
	text, _ := p.lookup(name)
	return strings.TrimSpace(text)
}

func (p *Properties) errorf(name, format string, args ...any) error {
	return fmt.Errorf("%s%s: %w", p.prefix, name, fmt.Errorf(format, args...))
}

func (p *Properties) number(name string, unset int32) int32 {
	text := p.get(name)
	if text == "" {
		return unset
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		p.fault = cmp.Or(p.fault, p.errorf(name, "write a whole number that is not negative"))
	}
	return int32(min(max(n, 0), math.MaxInt32))
}

func (p *Properties) duration(name string, unset time.Duration) time.Duration {
	return millis(p.number(name, int32(unset.Milliseconds())))
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }

// choice returns one of choices, by default the first.
func (p *Properties) choice(name string, choices ...string) string {
	chosen := cmp.Or(strings.ToLower(p.get(name)), choices[0])
	if !slices.Contains(choices, chosen) {
		p.fault = cmp.Or(p.fault, p.errorf(name, "choose from %s", strings.Join(choices, ", ")))
	}
	return chosen
}

// known are the properties that are read by name, and then those that change
// nothing here: they tune the Java client, or what etl has to control itself.
var known = strings.Fields(`
	bootstrap.servers client.id client.rack security.protocol sasl.mechanism sasl.jaas.config
	ssl.truststore.location ssl.truststore.password ssl.truststore.type ssl.truststore.certificates
	ssl.keystore.location ssl.keystore.password ssl.keystore.type ssl.keystore.key ssl.keystore.certificate.chain
	ssl.key.password ssl.endpoint.identification.algorithm ssl.enabled.protocols default.api.timeout.ms
	group.id group.instance.id auto.offset.reset isolation.level max.poll.interval.ms partition.assignment.strategy
	fetch.max.bytes max.partition.fetch.bytes fetch.min.bytes fetch.max.wait.ms enable.auto.commit
	acks enable.idempotence compression.type max.request.size delivery.timeout.ms allow.auto.create.topics

	key.serializer value.serializer key.deserializer value.deserializer auto.commit.interval.ms max.poll.records
	batch.size linger.ms buffer.memory max.block.ms retries max.in.flight.requests.per.connection
	retry.backoff.ms retry.backoff.max.ms reconnect.backoff.ms reconnect.backoff.max.ms connections.max.idle.ms
	send.buffer.bytes receive.buffer.bytes socket.connection.setup.timeout.max.ms client.dns.lookup check.crcs
	exclude.internal.topics metadata.max.idle.ms metric.reporters metrics.num.samples metrics.recording.level
	metrics.sample.window.ms enable.metrics.push group.protocol transaction.timeout.ms
	ssl.protocol ssl.provider ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation`)

// Warn logs the properties that do not do what their author expects.
func (p *Properties) Warn(log *slog.Logger) {
	names := slices.Clone(known)
	for _, tuning := range []tuning{connectionTuning, groupTuning} {
		names = slices.AppendSeq(names, maps.Keys(tuning))
	}
	for _, name := range slices.Sorted(maps.Keys(p.values)) {
		switch value := strings.ToLower(p.get(name)); {
		case name == "enable.auto.commit" && value == "true":
			log.Warn("enable.auto.commit is overridden: offsets are committed once the sinks hold the events")
		case name == "acks" && value == "0":
			log.Warn("acks=0 is overridden by acks=all, because it could lose events unnoticed")
		case !slices.Contains(names, name):
			log.Warn("the Kafka property " + p.prefix + name + " has no effect" + suggest.Hint(name, names))
		}
	}
}
