package flowfile

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/datasource/lines"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/parser/hocon"
)

// config returns the object that e holds, or that it names under defaults or at the top level.
func (l *loader) config(e entry) *object {
	if !e.is(hocon.Scalar) {
		return e.object()
	}
	x := e.expand()
	for _, parent := range []*hocon.Value{l.root.Get("defaults"), l.root} {
		if v := parent.Get(x.text); v != nil {
			return l.entry(e.key, v).object()
		}
	}
	if x.known {
		l.fail(e.pos, "the config %s is not defined; define it under defaults, in this file or the defaults file%s",
			e.shown(), e.hint(slices.Concat(l.root.Get("defaults").Keys(), l.root.Keys())))
	}
	return &object{loader: l, quiet: true}
}

var (
	ibmMQ          = lazy.Regexp(`(?i)^(ibm.*|w?mq)$`)
	eventDiscovery = lazy.Regexp(`(?i)^(event[-_. ]?)?discovery`)
	vaultSetting   = lazy.Regexp(`(?i)vault`)
)

const noDiscovery = `Event Discovery is not supported; use type kafka, with the brokers in "bootstrap.servers"`

// transport returns the type of a step's config, or "" if there is none to read.
func (l *loader) transport(config *object, more ...string) string {
	kind := config.get("type")
	switch {
	case config.quiet:
	case ibmMQ().MatchString(kind.text()):
		l.fail(kind.pos, "IBM MQ is not supported; bridge the queue to Kafka or Artemis, and use type kafka or artemis_mq")
	case eventDiscovery().MatchString(kind.text()):
		l.fail(kind.pos, noDiscovery)
	default:
		return kind.choice("kafka", append([]string{"kafka", "file", "file-stream", "artemis_mq"}, more...)...)
	}
	return ""
}

func (l *loader) stepSource(o *object) event.SourceConfig {
	config := l.config(o.need("config"))
	switch kind := l.transport(config); kind {
	case "kafka":
		return &kafka.SourceConfig{Topics: o.need("topic").words(), Properties: l.stepProperties(config, consumer)}
	case "artemis_mq":
		return l.artemisSource(config, o.need("topic").name())
	case "file", "file-stream":
		o.allow("topic")
		return fileSource(config, kind)
	}
	o.allow("topic")
	return nil
}

func (l *loader) stepSink(o *object) event.SinkConfig {
	config, topic, deadLetters := l.config(o.need("config")), "output", o.get("deadLetterTopic")
	if e := o.get("topic"); e.isSet() {
		topic = e.name()
	}
	kind := l.transport(config, "stdout")
	switch kind {
	case "":
		return nil
	case "kafka":
		return &kafka.SinkConfig{Topic: topic, DeadLetterTopic: deadLetters.text(), Properties: l.stepProperties(config, producer)}
	case "artemis_mq":
		return l.artemisSink(config, topic, deadLetters.text())
	}
	if deadLetters.isSet() {
		l.warn(deadLetters.pos, "deadLetterTopic has no effect on a destination of type %s", kind)
	}
	if kind == "stdout" {
		return stdoutSink(config)
	}
	return fileSink(config, kind)
}

// The sides of a Kafka client, which are also the keys of their own properties.
const (
	consumer = "consumer"
	producer = "producer"
)

// stepProperties reads the rest of a step's config as Kafka properties.
func (l *loader) stepProperties(config *object, side string) []kafka.Property {
	read := func(config *object) []kafka.Property {
		config.allow("type", "secret")
		own := map[string]entry{consumer: config.get(consumer), producer: config.get(producer)}[side]
		return slices.Concat(l.properties("", config.rest()), l.properties("", own.object().fields))
	}
	properties := read(config)
	// The vendor's examples leave the brokers to the installation's defaults.
	if shared := l.root.Get("defaults").Get("kafka"); shared != nil && !hasBrokers(properties) {
		properties = slices.Concat(read(l.entry("defaults.kafka", shared).object()), properties)
	}
	return l.client(config, side, properties)
}

func hasBrokers(properties []kafka.Property) bool {
	return slices.ContainsFunc(properties, func(p kafka.Property) bool { return p.Name == "bootstrap.servers" })
}

// client checks the properties that were read from o, and adds the default ones.
func (l *loader) client(o *object, side string, properties []kafka.Property) []kafka.Property {
	if !hasBrokers(properties) && !o.quiet {
		names := make([]string, len(properties))
		for i, p := range properties {
			names[i] = p.Name
		}
		l.fail(o.pos, `%s needs "bootstrap.servers", the Kafka brokers as host:port%s`, o.what, misspelt("bootstrap.servers", names))
	}
	const reset = "auto.offset.reset"
	if side == consumer && !slices.ContainsFunc(properties, func(p kafka.Property) bool { return p.Name == reset }) {
		properties = append(properties, kafka.Property{Name: reset, Value: secret.New("earliest")})
	}
	return properties
}

// properties flattens fields, so that a name with dots means the same with and without quotes.
func (l *loader) properties(prefix string, fields []hocon.Field) []kafka.Property {
	var properties []kafka.Property
	for _, f := range fields {
		e := l.entry(prefix+f.Key, f.Value)
		switch {
		case !e.isSet() || !l.spend(entrySize+len(e.key), f.Pos) || l.refuseVault(f):
		case eventDiscovery().MatchString(e.key):
			l.fail(f.Pos, noDiscovery)
		case e.is(hocon.Object):
			properties = append(properties, l.properties(e.key+".", e.object().fields)...)
		case e.is(hocon.List) || e.key == "bootstrap.servers":
			properties = append(properties, kafka.Property{Name: e.key, Value: secret.New(strings.Join(e.words(), ","))})
		case strings.HasPrefix(e.key, "ssl.") && strings.HasSuffix(e.key, ".location") && e.text() != "":
			properties = append(properties, kafka.Property{Name: e.key, Value: secret.New(string(e.path()))})
		default:
			properties = append(properties, kafka.Property{Name: e.key, Value: e.secret()})
		}
	}
	return properties
}

// refuseVault reports whether f is one of the vendor's Vault settings, which are not documented.
func (l *loader) refuseVault(f hocon.Field) bool {
	is := vaultSetting().MatchString(f.Key)
	if is {
		l.fail(f.Pos, "Vault settings are not read from a flow; remove %q, and write each secret as ${vault:PATH#KEY}", f.Key)
	}
	return is
}

func fileSource(config *object, kind string) event.SourceConfig {
	defer config.close()
	return &lines.SourceConfig{Path: config.need("path").path(), Follow: kind == "file-stream"}
}

func stdoutSink(config *object) event.SinkConfig {
	defer config.close()
	return &lines.SinkConfig{Stdout: true, Prefix: config.get("prefix").text()}
}

func fileSink(config *object, kind string) event.SinkConfig {
	defer config.close()
	prefix := config.get("partPrefix")
	sink := &lines.SinkConfig{Path: config.need("path").path(), Prefix: prefix.fileNamePart(), Suffix: config.get("partSuffix").fileNamePart()}
	if strings.HasPrefix(sink.Prefix, ".") {
		prefix.must("not start with a dot, which marks the files that are still open")
	}
	e := config.get("rollingPolicy")
	if !e.isSet() && kind == "file" {
		return sink
	}
	policy := e.object()
	defer policy.close()
	if policy.get("type").choice("default", "default", "onCheckpoint") != "onCheckpoint" {
		sink.Rolling = &lines.Rolling{
			Interval:   policy.get("rolloverInterval").interval(time.Minute),
			Inactivity: policy.get("inactivityInterval").interval(time.Minute),
			MaxSize:    int64(policy.get("maxPartSize").integer(128<<20, 1, math.MaxInt)),
		}
	}
	return sink
}

func (e entry) fileNamePart() string {
	x := e.expand()
	if x.known && strings.ContainsAny(x.text, "/\\\x00") {
		e.must("be part of a file's name, without a slash; put the folder in path")
	}
	return x.text
}

// checkFolders refuses file sinks that would take each other's files, or feed a source of the flow.
func (l *loader) checkFolders(nodes []*Node) {
	readers, writers := map[string]*Node{}, map[[2]string]*Node{}
	for _, node := range nodes {
		if source, ok := node.Work.(*Source); ok {
			if files, ok := source.Config.(*lines.SourceConfig); ok {
				readers[string(files.Path)] = node
			}
		}
	}
	for _, node := range nodes {
		sink, _ := node.Work.(*Sink)
		if sink == nil {
			continue
		}
		files, ok := sink.Config.(*lines.SinkConfig)
		if !ok || files.Path == "" {
			continue
		}
		place := [2]string{string(files.Path), files.Prefix}
		if other := writers[place]; other != nil {
			l.fail(node.Pos, "%q and %q write files with the same path and partPrefix; give each its own", other.Name, node.Name)
		}
		if source := readers[string(files.Path)]; source != nil {
			l.fail(node.Pos, "%q writes to the folder that %q reads, so the flow would read its own output; give it another path", node.Name, source.Name)
		}
		writers[place] = node
	}
}
