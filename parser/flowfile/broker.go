package flowfile

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/hocon"
)

// brokerSource is a DataBroker source, with what decides its edges.
type brokerSource struct {
	*Node
	route    entry
	metadata []Field
}

// broker builds the graph of a DataBroker file.
type broker struct {
	*loader
	sources []brokerSource
	names   map[string]*Node
}

func (l *loader) dataBroker(flow *Flow) {
	const longestNamespace, mostEntries = 128, 200
	b := &broker{loader: l, names: map[string]*Node{}}
	o := l.entry("the file", l.root).object()
	o.allow("kubernetes")
	javaPackage := regexp.MustCompile(`^[\pL_$][\pL\d_$]*(\.[\pL_$][\pL\d_$]*)*$`)
	namespace := o.need("namespace")
	flow.Name = namespace.text()
	if namespace.expand().known && (!javaPackage.MatchString(flow.Name) || utf8.RuneCountInString(flow.Name) > longestNamespace) {
		namespace.must("be named like a Java package, such as shop.orders, in at most %d characters", longestNamespace)
	}
	entries := func(key string) []entry {
		e := o.need(key)
		list := e.list()
		if e.isSet() && len(list) == 0 || len(list) > mostEntries {
			e.must("list from 1 to %d entries", mostEntries)
			return nil
		}
		return list
	}
	sources, sinks := entries("source"), entries("sink")
	// A key that only holds anchors is used where they are.
	for _, f := range o.rest() {
		if f.Value.Anchored {
			o.allow(f.Key)
		}
	}
	o.close()
	for i, e := range sources {
		source := b.source(e.object(), i)
		b.sources, flow.Nodes = append(b.sources, source), append(flow.Nodes, source.Node)
	}
	for i, e := range sinks {
		flow.Nodes = append(flow.Nodes, b.sink(e.object(), i)...)
	}
	for _, source := range b.sources {
		if len(source.Next) == 0 && len(sinks) > 0 {
			l.fail(source.route.pos, "no sink's route matches %s, so the events of this source would be lost; a pattern has to match the whole name", source.route.shown())
		}
	}
}

func (b *broker) node(name string, o *object) *Node {
	node := &Node{Name: name, Pos: o.pos}
	// Of entries with one name, the nodes that are named after them need no message of their own.
	if other := b.names[name]; other != nil && !slices.ContainsFunc(b.errors, func(d parser.Diagnostic) bool { return d.Pos == o.pos }) {
		b.fail(o.pos, "the entry at %s has the name %q too; give each its own", other.Pos, name)
	}
	b.names[name] = node
	return node
}

// namedNode makes the node of a source or sink, which is named by its place in the list unless it has a name.
func (b *broker) namedNode(o *object, index int) *Node {
	o.what = fmt.Sprintf("%s-%d", o.what, index+1)
	if name := o.get("name").name(); name != "" {
		o.what = name
	}
	return b.node(o.what, o)
}

// connector returns the type of a source, sink or writer, or "" if it is none of options.
func (l *loader) connector(o *object, options ...string) string {
	kind := o.need("type")
	if kind.text() == "redis" {
		l.fail(kind.pos, "Redis streams are not supported; use type kafka")
		return ""
	}
	return kind.choice("", options...)
}

func (b *broker) source(o *object, index int) brokerSource {
	defer o.close()
	source := brokerSource{b.namedNode(o, index), o.get("route"), b.metadata(o.get("metadata"))}
	source.route.text()
	work := &Source{}
	switch kind := b.connector(o, "kafka", "file", "file-stream"); kind {
	case "":
		o.allow("config")
	case "kafka":
		config := o.need("config").object()
		work.Config = &kafka.SourceConfig{Topics: config.need("topic").words(), Properties: b.brokerProperties(config, consumer)}
		config.close()
	default:
		work.Config = fileSource(o.need("config").object(), kind)
	}
	source.Work = work
	return source
}

func (l *loader) brokerProperties(config *object, side string) []kafka.Property {
	o := config.need("properties").object()
	return l.client(o, side, l.properties("", o.fields))
}

// sink returns the nodes of a sink in their order, or none if no source reaches it.
func (b *broker) sink(o *object, index int) []*Node {
	defer o.close()
	sink := b.namedNode(o, index)
	matches := o.get("route").matcher()
	var mapping Mapping
	sink.Work = &Sink{b.brokerSink(o, &mapping)}
	sink.OnRetry, sink.OnError = b.writer(sink, o.get("on_retry")), b.writer(sink, o.get("on_failure"))

	// Sources that describe their fields alike share a mapping.
	var nodes []*Node
	for _, source := range b.sources {
		if route := source.route.expand(); route.known && !matches(route.text) {
			continue
		}
		i := slices.IndexFunc(nodes, func(n *Node) bool { return sameMetadata(n.Work.(*Mapping).Metadata, source.metadata) })
		if i < 0 {
			name, work := sink.Name+".mapping", mapping
			if i = len(nodes); i > 0 {
				name += "." + source.Name
			}
			work.Metadata = source.metadata
			node := b.node(name, o)
			node.Work, node.Next, node.OnError = &work, []*Node{sink}, sink.OnError
			nodes = append(nodes, node)
		}
		source.Next = append(source.Next, nodes[i])
	}
	if nodes == nil {
		if len(b.sources) > 0 {
			b.warn(o.get("route").pos, "the route of %s matches no source, so it is left out; a pattern has to match the whole name", sink.Name)
		}
		return nil
	}
	return slices.DeleteFunc(append(nodes, sink, sink.OnRetry, sink.OnError), func(n *Node) bool { return n == nil })
}

func sameMetadata(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(x, y Field) bool { return x.Name == y.Name && x.Type == y.Type && x.Seconds == y.Seconds })
}

// tagged returns the argument of a tag, which may be written as !tag value or !tag { key: value }.
func (e entry) tagged(key string) entry {
	plain := *e.value
	plain.Tag = ""
	if plain.Kind != hocon.Object {
		return e.entry(key, &plain)
	}
	o := e.entry(e.key, &plain).object()
	defer o.close()
	return o.need(key)
}

// matcher reads the route of a sink. One that is absent or has been reported matches everything.
func (e entry) matcher() func(route string) bool {
	if e.isSet() && (e.value.Tag == "!regex" || e.is(hocon.Object) && e.value.Tag == "") {
		pattern := e.tagged("pattern")
		if x := pattern.expand(); x.known {
			if compiled, err := regexp.Compile(x.text); err == nil {
				compiled.Longest()
				return func(route string) bool { return slices.Equal(compiled.FindStringIndex(route), []int{0, len(route)}) }
			}
			pattern.must("be a regular expression, without look-around or back-references; %s is not", pattern.shown())
		}
	} else if x := e.expand(); x.known {
		return func(route string) bool { return route == x.text }
	}
	return func(string) bool { return true }
}

// writer returns the node of on_retry or on_failure, or nil.
func (b *broker) writer(sink *Node, e entry) *Node {
	if e.isBlank() {
		return nil
	}
	o := e.object()
	defer o.close()
	node, work := b.node(sink.Name+"."+e.key, o), &Sink{}
	switch kind := b.connector(o, "kafka", "log", "file", "file-stream"); kind {
	case "", "log":
		o.allow("config")
	case "kafka":
		work.Config = b.kafkaSink(o.need("config").object())
	default:
		work.Config = fileSink(o.need("config").object(), kind)
	}
	node.Work = work
	return node
}
