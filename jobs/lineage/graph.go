package lineage

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Graph joins jobs by the datasets that they share. It may have cycles.
type Graph struct {
	Nodes []Node
	Edges []Edge
}

// Node is a dataset, or a job if it has no Kind.
type Node struct {
	Kind  Kind
	Label string
}

// Edge leads the way that rows go, between positions in Nodes.
type Edge struct {
	From, To int
	// Order says that one job waits for another, and no rows need pass.
	Order bool
}

// NewGraph has the jobs as its first nodes, in their order.
func NewGraph(jobs []Job) *Graph {
	g, positions := &Graph{}, map[string]int{}
	node := func(id string, n Node) int {
		if _, ok := positions[id]; !ok {
			positions[id], g.Nodes = len(g.Nodes), append(g.Nodes, n)
		}
		return positions[id]
	}
	dataset := func(d Dataset) int { return node("dataset "+d.id(), Node{d.Kind, d.Label}) }
	job := func(name string) int { return node("job "+name, Node{Label: name}) }
	linked := map[Edge]bool{}
	link := func(edge Edge) {
		if !linked[edge] {
			linked[edge], g.Edges = true, append(g.Edges, edge)
		}
	}
	var files []Dataset
	for _, j := range jobs {
		job(j.Name)
	}
	for _, j := range jobs {
		for _, output := range j.Outputs {
			if link(Edge{From: job(j.Name), To: dataset(output)}); output.Kind == File {
				files = append(files, output)
			}
		}
	}
	for _, j := range jobs {
		for _, input := range j.Inputs {
			for _, source := range sourcesOf(input, files) {
				link(Edge{From: dataset(source), To: job(j.Name)})
			}
		}
		for _, name := range j.After {
			link(Edge{From: job(name), To: job(j.Name), Order: true})
		}
	}
	return g
}

// sourcesOf returns the written files that input matches, or else input.
func sourcesOf(input Dataset, written []Dataset) (sources []Dataset) {
	for _, file := range written {
		if file.feeds(input) {
			sources = append(sources, file)
		}
	}
	if sources == nil {
		return []Dataset{input}
	}
	return sources
}

var shapes = map[Kind]string{"": `["%s"]`, Table: `[("%s")]`, File: `[/"%s"/]`, Topic: `[["%s"]]`, API: `(["%s"])`}

// Mermaid writes the graph as a flowchart.
func (g *Graph) Mermaid() string {
	var text strings.Builder
	text.WriteString("flowchart LR\n")
	for i, node := range g.Nodes {
		fmt.Fprintf(&text, "  n%d"+shapes[node.Kind]+"\n", i, escape(node.Label))
	}
	for _, edge := range g.Edges {
		arrow := "-->"
		if edge.Order {
			arrow = "-.->"
		}
		fmt.Fprintf(&text, "  n%d %s n%d\n", edge.From, arrow, edge.To)
	}
	return text.String()
}

// escape keeps a label from being read as HTML, Markdown or a directive.
func escape(label string) string {
	var text strings.Builder
	for _, r := range label {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" _-./:=", r) {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, "#%d;", r)
		}
	}
	return text.String()
}

// Around returns the part of g that leads to a job or follows from it, nearest first, up to limit nodes.
func (g *Graph) Around(job string, limit int) *Graph {
	type walk struct {
		node    int
		forward bool
	}
	next := map[walk][]int{}
	for _, edge := range g.Edges {
		next[walk{edge.From, true}] = append(next[walk{edge.From, true}], edge.To)
		next[walk{edge.To, false}] = append(next[walk{edge.To, false}], edge.From)
	}
	part, positions, seen := &Graph{}, map[int]int{}, map[walk]bool{}
	start := slices.Index(g.Nodes, Node{Label: job})
	for queue := []walk{{start, false}, {start, true}}; start >= 0 && len(queue) > 0 && len(part.Nodes) < limit; queue = queue[1:] {
		at := queue[0]
		if _, ok := positions[at.node]; !ok {
			positions[at.node], part.Nodes = len(part.Nodes), append(part.Nodes, g.Nodes[at.node])
		}
		for _, node := range next[at] {
			if to := (walk{node, at.forward}); !seen[to] {
				seen[to], queue = true, append(queue, to)
			}
		}
	}
	for _, edge := range g.Edges {
		from, hasFrom := positions[edge.From]
		if to, hasTo := positions[edge.To]; hasFrom && hasTo {
			part.Edges = append(part.Edges, Edge{from, to, edge.Order})
		}
	}
	return part
}
