package ui

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

const (
	runsPerPage = 25
	trendRuns   = 60
	shownMonths = 4
	// neighbours bounds the graph around a job.
	neighbours = 40
)

type jobPage struct {
	frame
	Job     *parser.Job
	Problem error
	Months  []month
	// Earlier and Later are the last months of other calendars, and Day is the one whose runs are listed.
	Earlier, Later, Day time.Time
	Trends              []trend
	Checks              []failedCheck
	Runs                []*runlog.Run
	// More, if set, is the time before which the next runs started.
	More  time.Time
	Graph *drawing
}

func newJobPage(ctx context.Context, r *request) (page, error) {
	name := r.query.Get("name")
	if name == "" {
		return nil, errNotFound
	}
	p := &jobPage{frame: frame{Title: name, Section: "jobs"}}
	p.Job, p.Problem = r.job(name)
	filter := runlog.Filter{Job: name, Env: r.env, Limit: trendRuns}
	recent, err := r.log.Find(ctx, filter)
	progress, progressErr := r.log.Progress(ctx, r.env, name)
	if err := errors.Join(err, progressErr, r.log.AddChecks(ctx, recent)); err != nil {
		return nil, err
	} else if len(recent) == 0 && r.byName[name] == nil {
		return nil, errNotFound
	}
	p.Live = slices.ContainsFunc(recent, func(run *runlog.Run) bool { return run.Status == runlog.Running })
	p.Trends, p.Checks, p.Runs = trendsOf(recent), failedChecks(recent), recent
	if around := r.graph.Around(name, neighbours); len(around.Edges) > 0 {
		p.Graph = draw(around, name, nil)
	}
	p.calendar(r, r.stretchesOf(progress)(p.Job))

	// A parameter that does not parse is one that is absent.
	if p.Day, _ = time.ParseInLocation(time.DateOnly, r.query.Get("day"), p.Job.Zone); !p.Day.IsZero() {
		filter.WindowFrom, filter.WindowBefore = p.Day, p.Day.AddDate(0, 0, 1)
	}
	if filter.StartedBefore, _ = time.Parse(time.RFC3339Nano, r.query.Get("before")); !filter.StartedBefore.IsZero() {
		filter.StartedFrom = time.Unix(0, 0)
	}
	if filter.Limit = runsPerPage + 1; !p.Day.IsZero() || !filter.StartedBefore.IsZero() {
		p.Runs, err = r.log.Find(ctx, filter)
	}
	if len(p.Runs) > runsPerPage {
		p.Runs, p.More = p.Runs[:runsPerPage], p.Runs[runsPerPage-1].StartedAt
	}
	return p, err
}

func (p *jobPage) calendar(r *request, windows *stretches) {
	if windows.isEmpty() {
		return
	}
	today := midnight(r.now.In(p.Job.Zone))
	present := today.AddDate(0, 0, 1-today.Day())
	last, err := time.ParseInLocation("2006-01", r.query.Get("until"), p.Job.Zone)
	if err != nil || !last.Before(present) {
		last = present
	} else {
		p.Later = last.AddDate(0, shownMonths, 0)
	}
	p.Earlier = last.AddDate(0, -shownMonths, 0)
	for i := range shownMonths {
		p.Months = append(p.Months, windows.month(p.Earlier.AddDate(0, i+1, 0)))
	}
}

// Until is the last month that is shown.
func (p *jobPage) Until() string { return p.Earlier.AddDate(0, shownMonths, 0).Format("2006-01") }

// trend is a bar chart of runs, oldest first, on a square of 100.
type trend struct {
	Title, Highest string
	Bars           []bar
}

type bar struct {
	Run                 *runlog.Run
	Value               string
	X, Y, Width, Height float64
}

func trendsOf(runs []*runlog.Run) []trend {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run *runlog.Run) bool { return run.EndedAt.IsZero() })
	if slices.Reverse(runs); len(runs) < 2 {
		return nil
	}
	return []trend{
		newTrend("Duration", runs, func(run *runlog.Run) time.Duration { return run.EndedAt.Sub(run.StartedAt) }, length),
		newTrend("Rows written", runs, written, count),
	}
}

func newTrend[T ~int64](title string, runs []*runlog.Run, measure func(*runlog.Run) T, show func(T) string) trend {
	var highest T
	for _, run := range runs {
		highest = max(highest, measure(run))
	}
	t, slot := trend{Title: title, Highest: show(highest)}, 100/float64(max(len(runs), trendRuns/3))
	for i, run := range runs {
		height := max(100*float64(measure(run))/float64(max(highest, 1)), 1.5)
		t.Bars = append(t.Bars, bar{run, show(measure(run)), float64(i) * slot, 100 - height, slot * 0.8, height})
	}
	return t
}

// written counts the rows that have outlasted a run.
func written(run *runlog.Run) (rows int64) {
	for _, step := range run.Steps {
		if step.Status == runlog.Success && (step.Mode != "" || step.Source == "flow") {
			rows += step.Rows
		}
	}
	return rows
}
