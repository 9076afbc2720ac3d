package scheduler

import (
	"flag"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// Among these are zones that skip midnight, repeat it, shift by half an hour and skip a whole day.
var zones = []string{
	"UTC", "Europe/Berlin", "Europe/London", "America/New_York", "America/Sao_Paulo", "America/Havana", "America/Santiago",
	"Australia/Lord_Howe", "Pacific/Apia", "Asia/Kathmandu", "Africa/Casablanca", "Asia/Beirut", "Antarctica/Troll",
}

func mustZone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		panic(err)
	}
	return zone
}

func drawGrid(t *rapid.T) grid {
	zone := mustZone(rapid.SampledFrom(zones).Draw(t, "zone"))
	wall := time.Date(rapid.IntRange(2009, 2041).Draw(t, "year"), 1, rapid.IntRange(1, 365).Draw(t, "day"), 0,
		rapid.SampledFrom([]int{0, 0, 30, 150, 23 * 60}).Draw(t, "minute"), 0, 0, time.UTC)
	period := rapid.SampledFrom([]parser.Period{
		{Fixed: 15 * time.Minute}, {Fixed: time.Hour}, {Fixed: 7 * time.Hour}, {Days: 1}, {Days: 1}, {Days: 7}, {Months: 1}, {Months: 3},
	}).Draw(t, "period")
	return grid{anchor: firstAt(wall, zone), period: period}
}

func TestWindowsTileTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGrid(t)
		first := rapid.IntRange(-800, 400).Draw(t, "first")
		whole := stretch{g.bound(first).UnixMicro(), g.bound(first + 400).UnixMicro()}
		w := &windowPlanner{planner: &planner{job: &parser.Job{Zone: g.anchor.Location()}}, grid: g}
		windows, err := w.cut([]stretch{whole}, false)
		if err != nil {
			t.Fatal(err)
		}
		at := whole.start
		for _, s := range windows {
			start, end := w.time(s.start), w.time(s.end)
			if s.start != at || s.end <= s.start {
				t.Fatalf("%s to %s does not follow %s", start, end, w.time(at))
			}
			if at = s.end; !g.bound(g.index(end.Add(-time.Microsecond))).Equal(start) {
				t.Fatalf("the last moment of the window from %s is found in another", start)
			}
			if g.period.Fixed == 0 && startsDay(g.anchor) && !startsDay(start) {
				t.Fatalf("%s is not the start of a day", start)
			}
		}
		if at != whole.end || len(windows) < 399 {
			t.Fatalf("%d windows end at %s, want 400 up to %s", len(windows), w.time(at), w.time(whole.end))
		}
	})
}

func TestCalendarWindows(t *testing.T) {
	for _, c := range []struct {
		zone, anchor, period string
		i                    int
		want                 string
	}{
		{"Europe/Berlin", "2024-03-30", "1d", 1, "2024-03-31T00:00:00+01:00/2024-04-01T00:00:00+02:00"},
		{"Europe/Berlin", "2024-03-30", "1d", 211, "2024-10-27T00:00:00+02:00/2024-10-28T00:00:00+01:00"},
		{"Europe/Berlin", "2024-03-30 02:30", "1d", 1, "2024-03-31T03:00:00+02:00/2024-04-01T02:30:00+02:00"},
		{"Europe/Berlin", "2024-10-27", "1h", 2, "2024-10-27T02:00:00+02:00/2024-10-27T02:00:00+01:00"},
		{"America/Sao_Paulo", "2017-10-15", "1d", 0, "2017-10-15T01:00:00-02:00/2017-10-16T00:00:00-02:00"},
		{"UTC", "2024-01-31", "1mo", 1, "2024-02-29T00:00:00Z/2024-03-31T00:00:00Z"},
		{"UTC", "2024-01-01", "1w", -1, "2023-12-25T00:00:00Z/2024-01-01T00:00:00Z"},
	} {
		anchor, err := parser.ParseTime(c.anchor, mustZone(c.zone))
		period, periodErr := parser.ParsePeriod(c.period)
		if err != nil || periodErr != nil {
			t.Fatal(err, periodErr)
		}
		if got := (grid{anchor: anchor, period: period}).window(c.i).String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestGapsAreWhatNoSpanFinished(t *testing.T) {
	const size = 40
	rapid.Check(t, func(t *rapid.T) {
		var l ledger
		var finished [size]bool
		for range rapid.IntRange(0, 8).Draw(t, "spans") {
			start := rapid.Int64Range(0, size-1).Draw(t, "start")
			span := runlog.Span{Start: start, End: rapid.Int64Range(start+1, size).Draw(t, "end"), Pass: rapid.SampledFrom([]string{"", "again"}).Draw(t, "pass")}
			l = l.overlaid(span)
			for i := span.Start; i < span.End; i++ {
				finished[i] = span.Pass == ""
			}
		}
		for _, gap := range l.finished().gaps(stretch{0, size}) {
			for i := gap.start; i < gap.end; i++ {
				if finished[i] {
					t.Fatalf("%d is finished, or in two gaps", i)
				}
				finished[i] = true
			}
		}
		for i, covered := range finished {
			if !covered {
				t.Fatalf("%d is neither finished nor in a gap", i)
			}
		}
	})
}
