package flowfile

import (
	"fmt"
	"maps"
	"slices"

	"github.com/etl-run/etl/parser/hocon"
)

const decline = "decline"

// graph links the steps of an event-process-flow.
type graph struct {
	*loader
	// listed are the entries of flow.steps, which links may name.
	listed map[string]entry
	steps  map[string]*step
	// seen has each step object that has been read, with a nil step if that failed.
	seen map[*hocon.Value]*step
	// finished has each node after all that it links to.
	finished []*Node
}

type step struct {
	*Node
	value *hocon.Value
	open  bool
}

func (l *loader) eventProcessFlow(flow *Flow) {
	g := &graph{loader: l, listed: map[string]entry{}, steps: map[string]*step{}, seen: map[*hocon.Value]*step{}}
	o := l.entry("flow", l.root.Get("flow")).object()
	if name := o.get("name"); name.isSet() {
		flow.Name = name.name()
	}
	listed, sources := o.get("steps").list(), o.get("source").list()
	o.close()
	for _, e := range listed {
		if name := e.object().get("name").text(); !g.listed[name].isSet() {
			g.listed[name] = e
		}
	}
	for _, e := range sources {
		if node := g.follow(e); node != nil && node.Work != nil && !isSource(node) {
			l.fail(node.Pos, "the flow's source is the step %q, whose type must be source", node.Name)
		}
	}
	for _, e := range listed {
		g.step(e)
	}
	reached := map[*Node]bool{}
	for _, node := range slices.Backward(g.finished) {
		switch {
		case isSource(node) || reached[node]:
			flow.Nodes = append(flow.Nodes, node)
			for _, next := range append(slices.Clone(node.Next), node.OnError) {
				reached[next] = true
			}
		case len(l.errors) == 0:
			l.warn(node.Pos, "no source leads to the step %q, so it is left out; name it as a destination", node.Name)
		}
	}
	if len(flow.Nodes) == 0 && len(l.errors) == 0 {
		l.fail(o.pos, `the flow has no source: give it "source", or a step of type source among its "steps"`)
	}
}

func isSource(node *Node) bool {
	_, is := node.Work.(*Source)
	return is
}

// follow returns the step that a link holds or names, or nil.
func (g *graph) follow(link entry) *Node {
	target := link
	if link.is(hocon.Scalar) {
		x := link.expand()
		if target = g.listed[x.text]; !x.known {
			return nil
		}
		if !target.isSet() && g.root.Get(x.text) != nil && !x.private {
			g.fail(link.pos, "%s names no step of flow.steps; for the one defined at the top level, write ${%s} without quotes", link.key, x.text)
			return nil
		}
		if !target.isSet() {
			g.fail(link.pos, "%s names the step %s, which does not exist%s", link.key, link.shown(), link.hint(slices.Sorted(maps.Keys(g.listed))))
			return nil
		}
	}
	s := g.step(target)
	if s == nil {
		return nil
	}
	if s.open {
		g.fail(link.pos, "this leads back to the step %q, and a flow can have no cycle; to process events again, send them to a topic that a source reads", s.Name)
		return nil
	}
	return s.Node
}

// link is follow for where events are sent. It returns nil for {} too.
func (g *graph) link(e entry) *Node {
	if e.isBlank() {
		return nil
	}
	node := g.follow(e)
	if node != nil && isSource(node) {
		g.fail(e.pos, "%s is the source %q, which takes no events; name another step", e.key, node.Name)
	}
	return node
}

// addNext links node to the step in e, and returns its index in Next, or Decline if there is none.
func (g *graph) addNext(node *Node, e entry) int {
	if e.isBlank() {
		note(&g.deadEnds, e.pos, "the output of the step %q goes nowhere, so the flow cannot run; set its destination", node.Name)
	}
	next := g.link(e)
	if next == nil {
		return Decline
	}
	if !slices.Contains(node.Next, next) {
		node.Next = append(node.Next, next)
	}
	return slices.Index(node.Next, next)
}

func (g *graph) addDestinations(node *Node, o *object) {
	destination := o.get("destination")
	links := destination.list()
	if len(links) == 0 {
		destination.value = nil
		links = []entry{destination}
	}
	for _, e := range links {
		g.addNext(node, e)
	}
}

func (g *graph) step(e entry) *step {
	if s, ok := g.seen[e.value]; ok {
		return s
	}
	g.seen[e.value] = nil
	o := e.object()
	o.what = "a step"
	nameEntry := o.need("name")
	name := nameEntry.name()
	if name == "" {
		return nil
	}
	if same := g.steps[name]; same != nil {
		if !same.value.Equal(e.value) {
			g.fail(nameEntry.pos, "the step at %s has the name %s too; give each step its own", same.Pos, nameEntry.shown())
			return nil
		}
		g.seen[e.value] = same
		return same
	}
	if name == decline {
		g.fail(nameEntry.pos, "a step cannot be named decline, which as a destination drops the event; rename it")
	}
	if len(g.steps) >= maxNodes {
		g.fail(g.root.Pos, "a flow can have at most %d steps; split it", maxNodes)
		return nil
	}
	s := &step{&Node{Name: name, Pos: nameEntry.pos}, e.value, true}
	g.steps[name], g.seen[e.value] = s, s
	o.what = fmt.Sprintf("the step %q", name)
	g.read(s.Node, o)
	s.open = false
	g.finished = append(g.finished, s.Node)
	return s
}

func (g *graph) read(node *Node, o *object) {
	switch kind := o.need("type").choice("", "source", "dsl", "filter", "aggregation", "destination"); kind {
	case "":
		return
	case "source":
		node.Work = &Source{g.stepSource(o)}
		g.addDestinations(node, o)
	case "destination":
		node.Work = &Sink{g.stepSink(o)}
	default:
		// Linked first, so that the error branch comes last in the flow's order.
		node.OnError = g.link(o.get("error"))
		switch kind {
		case "filter":
			node.Work = g.filter(node, o)
		case "dsl":
			node.Work = g.transform(o)
			g.addDestinations(node, o)
		default:
			node.Work = g.aggregation(o)
			g.addDestinations(node, o)
		}
	}
	o.close()
}
