package main

import (
	"fmt"
	"io"
	"strings"
)

// target is something that etl should achieve against another run.
type target struct {
	text string
	met  func(etl, other usage) bool
}

func faster(factor float64) target {
	return target{fmt.Sprintf("%gx faster", factor), func(etl, peer usage) bool {
		return peer.wall.Seconds() >= factor*etl.wall.Seconds()
	}}
}

func within(factor float64) target {
	return target{fmt.Sprintf("within %gx", factor), func(etl, peer usage) bool {
		return etl.wall.Seconds() <= factor*peer.wall.Seconds()
	}}
}

var halfTheMemory = target{"half the memory", func(etl, peer usage) bool { return 2*etl.peakBytes <= peer.peakBytes }}

// boundedMemory compares a run with one on a tenth of the rows.
var boundedMemory = []target{
	{"at most 1.5x", func(large, small usage) bool { return 2*large.peakBytes <= 3*small.peakBytes }},
	{"under 400 MB", func(large, _ usage) bool { return large.peakBytes < 400e6 }},
}

// report prints a table, one case at a time since a whole run takes minutes.
type report struct {
	out                     io.Writer
	met, missed, unmeasured int
}

func (r *report) line(name, tool, wall, cpu, peak, ratio, verdicts string) {
	text := fmt.Sprintf("%-28s %-13s %7s %7s %8s  %-17s %s", name, tool, wall, cpu, peak, ratio, verdicts)
	fmt.Fprintln(r.out, strings.TrimRight(text, " "))
}

func (r *report) header() { r.line("case", "tool", "wall s", "CPU s", "peak MB", "etl is", "target") }

func (r *report) row(name, tool string, u usage, ratio, verdicts string) {
	r.line(name, tool, fmt.Sprintf("%.3f", u.wall.Seconds()), fmt.Sprintf("%.3f", u.cpu.Seconds()),
		fmt.Sprintf("%.0f", float64(u.peakBytes)/1e6), ratio, verdicts)
}

func (r *report) comparison(c benchCase, measured result) {
	var own []target
	if c.limit > 0 {
		own = append(own, target{"under " + c.limit.String(), func(etl, _ usage) bool { return etl.wall < c.limit }})
	}
	r.row(c.name, "etl", measured.etl, "", r.judge(own, measured.etl, usage{}))
	for _, peer := range c.peers {
		cost, ran := measured.peers[peer.program]
		if !ran {
			for _, t := range peer.targets {
				r.unmeasured++
				r.line("", peer.program, "-", "-", "-", "", t.text+": not measured, not on PATH")
			}
			continue
		}
		speedup := cost.wall.Seconds() / measured.etl.wall.Seconds()
		ratio := fmt.Sprintf("%.2fx faster", speedup)
		if speedup < 1 {
			ratio = fmt.Sprintf("%.2fx slower", 1/speedup)
		}
		r.row("", peer.program, cost, ratio, r.judge(peer.targets, measured.etl, cost))
	}
}

func (r *report) growth(name string, small, large usage) {
	r.row(name, "etl", small, "", "")
	ratio := fmt.Sprintf("%.2fx the memory", float64(large.peakBytes)/float64(small.peakBytes))
	r.row("", "etl, 10x rows", large, ratio, r.judge(boundedMemory, large, small))
}

func (r *report) judge(targets []target, etl, other usage) string {
	verdicts := make([]string, len(targets))
	for i, t := range targets {
		if t.met(etl, other) {
			r.met++
			verdicts[i] = t.text + ": met"
		} else {
			r.missed++
			verdicts[i] = t.text + ": MISSED"
		}
	}
	return strings.Join(verdicts, "; ")
}

func (r *report) summary() {
	fmt.Fprintf(r.out, "\nEvery output matched its checksum. Targets: %d met, %d missed, %d not measured.\n", r.met, r.missed, r.unmeasured)
}
