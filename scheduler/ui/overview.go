package ui

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

const (
	jobsPerPage = 50
	stripDays   = 28
	// shownFindings bounds the lists above the jobs.
	shownFindings = 20
)

type overview struct {
	frame
	Total, Failing, Behind, Running int
	Streams                         []stepOfRun
	Checks                          []failedCheck
	Jobs                            []jobRow
	Search                          string
	// Previous and Next are pages, or 0.
	Previous, Next int
}

type jobRow struct {
	*parser.Job
	Problem error
	Last    *runlog.Run
	State   state
	// Note explains a State that the last run does not.
	Note  string
	Strip []day

	windows *stretches
}

type stepOfRun struct {
	Run  *runlog.Run
	Step *runlog.Step
}

type failedCheck struct {
	stepOfRun
	runlog.Check
}

func failedChecks(runs []*runlog.Run) (checks []failedCheck) {
	for _, run := range runs {
		for _, step := range run.Steps {
			for _, check := range step.Checks {
				if check.Status == runlog.Failure && len(checks) < shownFindings {
					checks = append(checks, failedCheck{stepOfRun{run, step}, check})
				}
			}
		}
	}
	return checks
}

func newOverview(ctx context.Context, r *request) (page, error) {
	newest, err := r.log.Newest(ctx, r.env)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(newest, func(a, b *runlog.Run) int { return b.StartedAt.Compare(a.StartedAt) })
	live := slices.DeleteFunc(slices.Clone(newest), func(run *runlog.Run) bool { return run.Status != runlog.Running })
	progress, err := r.log.Progress(ctx, r.env, "")
	if err := errors.Join(err, r.log.AddChecks(ctx, newest), r.log.AddStreams(ctx, live)); err != nil {
		return nil, err
	}
	o := &overview{frame: frame{Title: "Jobs", Section: "jobs", Live: len(live) > 0}, Checks: failedChecks(newest), Search: r.query.Get("q")}
	for _, run := range live {
		for _, step := range run.Steps {
			if (step.Stream != nil || step.Source == "flow") && step.Status == runlog.Running {
				o.Streams = append(o.Streams, stepOfRun{run, step})
			}
		}
	}
	o.list(r.rows(newest, progress), r)
	return o, nil
}

// rows returns the jobs of the folder and of the log, those in trouble first.
func (r *request) rows(newest []*runlog.Run, progress map[runlog.Series]*runlog.Progress) (rows []jobRow) {
	last := map[string]*runlog.Run{}
	for name := range maps.Keys(r.byName) {
		last[name] = nil
	}
	for _, run := range newest {
		last[run.Job] = run
	}
	windowsOf := r.stretchesOf(progress)
	for name, run := range last {
		row := jobRow{Last: run}
		row.Job, row.Problem = r.job(name)
		switch row.windows = windowsOf(row.Job); {
		case run != nil && run.Status == runlog.Running:
			row.State = running
		case row.Problem != nil || run != nil && run.Status == runlog.Failure:
			row.State = failed
		case len(row.windows[failed]) > 0:
			row.State, row.Note = failed, "another window has failed"
		case len(row.windows[missing]) > 0:
			row.State, row.Note = missing, "windows are due"
		case row.LogDrivenType == parser.Upstream && finishedSince(last[row.Upstream], run):
			row.State, row.Note = missing, row.Upstream+" has run since"
		case run != nil:
			row.State = done
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b jobRow) int { return cmp.Or(cmp.Compare(b.State, a.State), cmp.Compare(a.Name, b.Name)) })
	return rows
}

func finishedSince(upstream, own *runlog.Run) bool {
	return upstream != nil && upstream.Status == runlog.Success && (own == nil || upstream.EndedAt.After(own.StartedAt))
}

func (o *overview) list(rows []jobRow, r *request) {
	var counts [failed + 1]int
	for _, row := range rows {
		counts[row.State]++
	}
	o.Total, o.Failing, o.Behind, o.Running = len(rows), counts[failed], counts[missing], counts[running]
	rows = slices.DeleteFunc(rows, func(row jobRow) bool { return !strings.Contains(strings.ToLower(row.Name), strings.ToLower(o.Search)) })
	number, _ := strconv.Atoi(r.query.Get("page")) // Anything else is the first.
	number = min(max(number, 1), len(rows)/jobsPerPage+1)
	if o.Previous, rows = number-1, rows[(number-1)*jobsPerPage:]; len(rows) > jobsPerPage {
		o.Next, rows = number+1, rows[:jobsPerPage]
	}
	for _, row := range rows {
		if !row.windows.isEmpty() {
			row.Strip = row.windows.days(midnight(r.now.In(row.Zone)).AddDate(0, 0, 1-stripDays), stripDays)
		}
		o.Jobs = append(o.Jobs, row)
	}
}
