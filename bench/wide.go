package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// wideCases are too many to run by default. The name of each ends in its size.
func (b *bench) wideCases() []benchCase {
	if !strings.Contains(b.only.String(), "wide") {
		return nil
	}
	return slices.Concat(wideDatabaseCases(b.rows, b.only), wideFileCases(b.rows, b.only), wideFlowCases(b.rows, b.only))
}

var proportionate = []target{
	{"time in proportion", func(large, usual usage) bool { return large.wall <= 10*usual.wall }},
	{"memory in proportion", func(large, usual usage) bool { return large.peakBytes <= 10*usual.peakBytes }},
}

// widen reports etl beside its peers, and each tenfold case beside its usual one.
func (b *bench) widen(ctx context.Context, cases []benchCase) error {
	measured := map[string]usage{}
	// The cases make their own data.
	return b.measureAll(ctx, cases, 1, b.repeats, func(c benchCase, r result) {
		b.report.comparison(c, r)
		measured[c.name] = r.etl
		name, tenfold := strings.CutSuffix(c.name, "-tenfold")
		if usual, ran := measured[name+"-usual"]; tenfold && ran {
			ratio := fmt.Sprintf("%.1fx the time", r.etl.wall.Seconds()/usual.wall.Seconds())
			b.report.row("", "etl, usual", usual, ratio, b.report.judge(proportionate, r.etl, usual))
		}
	})
}
