// Package scheduler decides which windows of a job are to run, and runs them.
package scheduler

import (
	"sort"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/parser"
)

// grid cuts all of time into windows of one period. One of its bounds is anchor, in whose zone the calendar runs.
type grid struct {
	anchor time.Time
	period parser.Period
}

// bound returns the ith bound after the anchor. Bounds never decrease; two are
// equal only where a zone skipped a whole day.
func (g grid) bound(i int) time.Time {
	if i == 0 {
		return g.anchor
	}
	if g.period.Fixed > 0 {
		// In seconds, since a Duration spans only 292 years.
		return time.Unix(g.anchor.Unix()+int64(i)*int64(g.period.Fixed/time.Second), int64(g.anchor.Nanosecond())).In(g.anchor.Location())
	}
	wall := wallClock(g.anchor)
	if startsDay(g.anchor) {
		wall = wall.Truncate(24 * time.Hour) // Its midnight may have been skipped.
	}
	moved := wall.AddDate(0, i*g.period.Months, i*g.period.Days)
	if g.period.Months > 0 && moved.Day() != wall.Day() {
		moved = moved.AddDate(0, 0, -moved.Day()) // The month is too short, so its last day stands in.
	}
	return firstAt(moved, g.anchor.Location())
}

func startsDay(t time.Time) bool { return t.Add(-time.Nanosecond).Day() != t.Day() }

// wallClock returns what the clocks of t's zone show at t, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstAt returns the first moment at which the clocks of zone have reached
// wall. Go's own choice is unspecified for a time that is skipped or repeated.
func firstAt(wall time.Time, zone *time.Location) time.Time {
	for t := wall.Add(-24 * time.Hour).In(zone); ; {
		reached := t.Add(max(wall.Sub(wallClock(t)), 0))
		_, change := t.ZoneBounds()
		if change.IsZero() || reached.Before(change) {
			return reached
		}
		// Past the zone's table, Go can report the start of a year as the end of its span.
		t = maxTime(change, t.Add(time.Second))
	}
}

func maxTime(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// index returns the number of the window that holds t.
func (g grid) index(t time.Time) int {
	const day = int64(24 * time.Hour / time.Second)
	shortest := int64(g.period.Fixed/time.Second) + int64(g.period.Days)*day/2 + int64(g.period.Months)*day*27
	distance := t.Unix() - g.anchor.Unix()
	reach := int(max(distance, -distance)/shortest) + 3
	return sort.Search(2*reach, func(i int) bool { return g.bound(i - reach).After(t) }) - reach - 1
}

func (g grid) window(i int) datasource.Window {
	return datasource.Window{Start: g.bound(i), End: g.bound(i + 1), Periodic: true}
}
