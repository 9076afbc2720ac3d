package ui

import (
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
)

// state is how a stretch of time stands. Where a day has several, the last of these shows.
type state int

const (
	outside state = iota
	done
	missing
	running
	failed
)

func (s state) String() string { return [...]string{"none", "done", "missing", "running", "failed"}[s] }

// stretches holds the time that is in each state.
type stretches [failed + 1][]datasource.Window

// add takes in one series of job.
func (s *stretches) add(job *parser.Job, progress *runlog.Progress, now time.Time) {
	for _, span := range progress.Spans {
		window, in := datasource.Window{Start: time.UnixMicro(span.Start), End: time.UnixMicro(span.End)}, done
		if span.Pass != "" {
			in = missing
		}
		s[in] = append(s[in], window)
	}
	s[missing] = append(s[missing], scheduler.Missing(job, progress.Spans, now)...)
	for _, run := range progress.Open {
		in := map[runlog.Status]state{runlog.Failure: failed, runlog.Running: running}[run.Status]
		s[in] = append(s[in], datasource.Window{Start: run.Start, End: run.End})
	}
}

// stretchesOf joins the series of each job. A job that has none is missing all of its windows.
func (r *request) stretchesOf(progress map[runlog.Series]*runlog.Progress) func(*parser.Job) *stretches {
	byJob := map[string][]*runlog.Progress{}
	for series, p := range progress {
		byJob[series.Job] = append(byJob[series.Job], p)
	}
	return func(job *parser.Job) *stretches {
		s := &stretches{}
		if len(byJob[job.Name]) == 0 {
			s.add(job, &runlog.Progress{}, r.now)
		}
		for _, p := range byJob[job.Name] {
			s.add(job, p, r.now)
		}
		return s
	}
}

func (s *stretches) isEmpty() bool {
	return !slices.ContainsFunc(s[:], func(windows []datasource.Window) bool { return len(windows) > 0 })
}

// day is one cell of a calendar.
type day struct {
	Date  time.Time
	State state
}

// days returns count days from first, which is a midnight.
func (s *stretches) days(first time.Time, count int) []day {
	days := make([]day, count+1)
	for i := range days {
		days[i].Date = first.AddDate(0, 0, i)
	}
	for in, windows := range s {
		for _, window := range windows {
			i, starts := slices.BinarySearchFunc(days, window.Start, func(d day, t time.Time) int { return d.Date.Compare(t) })
			if !starts && i <= count {
				i = max(i-1, 0)
			}
			for ; i < count && days[i].Date.Before(window.End); i++ {
				days[i].State = state(in)
			}
		}
	}
	return days[:count]
}

// month is a page of a calendar whose weeks start on Monday.
type month struct {
	First  time.Time
	Blanks int
	Days   []day
}

func (s *stretches) month(first time.Time) month {
	return month{first, int(first.Weekday()+6) % 7, s.days(first, first.AddDate(0, 1, -1).Day())}
}

func midnight(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
}
