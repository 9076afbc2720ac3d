package ui

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/mattn/go-runewidth"

	"github.com/etl-run/etl/jobs/lineage"
	"github.com/etl-run/etl/jobs/runlog"
)

// maxNodes is as many as anybody can take in.
const maxNodes = 300

// The measures of a drawing, in pixels.
const (
	nodeWidth, nodeHeight = 184, 44
	columnStep, rowStep   = 232, 60
	margin                = 12
	labelColumns          = 24
)

type lineagePage struct {
	frame
	Graph *drawing
	// Around is the job in the middle, if not all of the graph is shown.
	Around string
}

func newLineagePage(ctx context.Context, r *request) (page, error) {
	newest, err := r.log.Newest(ctx, r.env)
	statuses := map[string]runlog.Status{}
	for _, run := range newest {
		statuses[run.Job] = run.Status
	}
	p, graph := &lineagePage{frame: frame{Title: "Lineage", Section: "lineage"}, Around: r.query.Get("job")}, r.graph
	if p.Around == "" && len(graph.Nodes) > maxNodes {
		p.Around = graph.Nodes[0].Label
	}
	if p.Around != "" {
		graph = graph.Around(p.Around, maxNodes)
	}
	p.Graph = draw(graph, p.Around, statuses)
	return p, err
}

// drawing is a graph in columns, with rows going from left to right.
type drawing struct {
	Width, Height int
	Boxes         []box
	Curves        []curve
}

type box struct {
	lineage.Node
	Short  string
	Status runlog.Status
	Chosen bool
	X, Y   int
}

type curve struct {
	Path  string
	Order bool
}

func draw(g *lineage.Graph, chosen string, statuses map[string]runlog.Status) *drawing {
	d := &drawing{Boxes: make([]box, len(g.Nodes))}
	before := make([][]int, len(g.Nodes))
	for _, edge := range g.Edges {
		before[edge.To] = append(before[edge.To], edge.From)
	}
	for i, column := range columnsOf(g, before) {
		// A node goes level with those that lead to it, or else below the one above.
		wanted := map[int]int{}
		for _, n := range column {
			for _, from := range before[n] {
				wanted[n] += d.Boxes[from].Y / len(before[n])
			}
		}
		slices.SortStableFunc(column, func(a, b int) int { return cmp.Compare(wanted[a], wanted[b]) })
		y := margin
		for _, n := range column {
			b := box{Node: g.Nodes[n], Short: shorten(g.Nodes[n].Label), X: margin + i*columnStep, Y: max(y, wanted[n])}
			if b.Kind == "" {
				b.Status, b.Chosen = statuses[b.Label], b.Label == chosen
			}
			d.Boxes[n], y = b, b.Y+rowStep
			d.Width, d.Height = b.X+nodeWidth+margin, max(d.Height, b.Y+nodeHeight+margin)
		}
	}
	for _, edge := range g.Edges {
		from, to := d.Boxes[edge.From], d.Boxes[edge.To]
		x1, y1, x2, y2 := from.X+nodeWidth, from.Y+nodeHeight/2, to.X-2, to.Y+nodeHeight/2
		reach, dip := (columnStep-nodeWidth)/2, 0
		if x2 < x1 || x2-x1 > columnStep { // It has to pass other nodes.
			reach, dip = 3*reach, nodeHeight
			d.Height = max(d.Height, max(y1, y2)+dip)
		}
		d.Curves = append(d.Curves, curve{fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1+reach, y1+dip, x2-reach, y2+dip, x2, y2), edge.Order})
	}
	return d
}

// shorten keeps the end of a path, where it differs from others.
func shorten(label string) string {
	if over := runewidth.StringWidth(label) - labelColumns; over > 0 {
		return runewidth.TruncateLeft(label, over+1, "…")
	}
	return label
}

// columnsOf puts each node right of all that lead to it, but for the edges that close a cycle.
func columnsOf(g *lineage.Graph, before [][]int) (columns [][]int) {
	const open = -1
	depths := map[int]int{}
	var depthOf func(n int) int
	depthOf = func(n int) int {
		if _, seen := depths[n]; !seen {
			depth := 0
			depths[n] = open
			for _, from := range before[n] {
				depth = max(depth, depthOf(from)+1)
			}
			depths[n] = depth
		}
		return depths[n]
	}
	// Starting at the datasets leaves a job before the table that it both reads and writes.
	for n := len(g.Nodes) - 1; n >= 0; n-- {
		depthOf(n)
	}
	// What comes from outside stands just before its first reader.
	firstUse := map[int]int{}
	for _, edge := range g.Edges {
		if len(before[edge.From]) == 0 {
			firstUse[edge.From] = min(cmp.Or(firstUse[edge.From], depths[edge.To]), depths[edge.To])
		}
	}
	for n := range g.Nodes {
		depth := max(depths[n], firstUse[n]-1)
		for len(columns) <= depth {
			columns = append(columns, nil)
		}
		columns[depth] = append(columns[depth], n)
	}
	return columns
}
