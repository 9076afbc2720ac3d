package ui

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
)

const shownFiles = 100

type runPage struct {
	frame
	Run   *runlog.Run
	Zone  *time.Location
	Steps []timedStep
	// Files are the first of the run's.
	Files []string
}

// timedStep has its place on the run's timeline, in percent.
type timedStep struct {
	*runlog.Step
	X, Width float64
}

func newRunPage(ctx context.Context, r *request) (page, error) {
	runs, err := r.log.Find(ctx, runlog.Filter{ID: r.query.Get("id"), Limit: 1})
	if err := errors.Join(err, r.log.AddChecks(ctx, runs), r.log.AddStreams(ctx, runs)); err != nil {
		return nil, err
	} else if len(runs) == 0 || r.query.Get("id") == "" {
		return nil, errNotFound
	}
	run := runs[0]
	job, _ := r.job(run.Job)
	p := &runPage{frame{Title: run.Job, Section: "jobs", Live: run.Status == runlog.Running}, run, job.Zone, nil, run.Files[:min(len(run.Files), shownFiles)]}
	end := cmp.Or(run.EndedAt, r.now)
	share := func(t time.Time) float64 {
		return 100 * float64(t.Sub(run.StartedAt)) / float64(max(end.Sub(run.StartedAt), 1))
	}
	for _, step := range run.Steps {
		timed := timedStep{Step: step}
		if !step.StartedAt.IsZero() {
			timed.X = min(share(step.StartedAt), 99)
			timed.Width = max(share(cmp.Or(step.EndedAt, end))-timed.X, 1)
		}
		p.Steps = append(p.Steps, timed)
	}
	return p, nil
}
