package jobs

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// Progress is how far another job has come, for one that depends on it.
type Progress struct {
	latest *runlog.Run
	// windowed says that the job runs by windows.
	windowed bool
	// finished is the time that all of its series have finished, in order.
	finished []datasource.Window
}

// Shares reports whether another job's series is in this environment, and agrees with every --var that it is keyed by.
func (r Request) Shares(other runlog.Series) bool {
	keyVars, _ := url.ParseQuery(other.Vars) // We encoded it.
	return other.Env == r.Series.Env && !slices.ContainsFunc(r.Vars, func(v Var) bool {
		return keyVars.Has(v.Name) && keyVars.Get(v.Name) != v.Value
	})
}

// Awaited returns the jobs whose progress job asks for, by dependsOn or in a step.
func Awaited(job *parser.Job) []string {
	names := slices.Clone(job.DependsOn)
	for _, step := range job.Steps {
		for name := range strings.FieldsFuncSeq(step.Source.Value("dependencies"), func(r rune) bool { return r == ',' }) {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// ProgressOf reads the progress of job in the series that the request shares.
func (r Request) ProgressOf(ctx context.Context, log *runlog.Log, job string) (p Progress, err error) {
	if p.latest, err = log.Latest(ctx, runlog.Series{Job: job, Env: r.Series.Env}); err != nil {
		return p, err
	}
	all, err := log.Ledgers(ctx, job)
	if err != nil {
		return p, err
	}
	for _, series := range slices.DeleteFunc(all, func(series runlog.Series) bool { return !r.Shares(series) }) {
		switch spans, err := log.Ledger(ctx, series, runlog.TimeAxis); {
		case err != nil:
			return p, err
		case len(spans) == 0:
		case p.windowed:
			p.finished = common(p.finished, finishedTime(spans, r.Job.Zone))
		default:
			p.windowed, p.finished = true, finishedTime(spans, r.Job.Zone)
		}
	}
	p.windowed = p.windowed || p.latest != nil && strings.HasPrefix(p.latest.Slot, WindowSlot)
	return p, nil
}

// Lacks returns what the job still lacks for a window of ours: its own windows
// over that time if both have windows, and else a last run that succeeded.
func (p Progress) Lacks(window datasource.Window) string {
	switch {
	case p.latest == nil:
		return "has no run in this run log"
	case !window.IsZero() && p.windowed:
		i := sort.Search(len(p.finished), func(i int) bool { return !p.finished[i].End.Before(window.End) })
		if i == len(p.finished) || p.finished[i].Start.After(window.Start) {
			return "has not finished " + window.String()
		}
	case p.latest.Status != runlog.Success:
		return fmt.Sprintf("has a last run that is %s", p.latest.Status)
	}
	return ""
}

// finishedTime leaves out the spans that are due again, and joins those that touch.
func finishedTime(spans []runlog.Span, zone *time.Location) (joined []datasource.Window) {
	for _, span := range spans {
		window := datasource.Window{Start: time.UnixMicro(span.Start).In(zone), End: time.UnixMicro(span.End).In(zone)}
		switch last := len(joined) - 1; {
		case span.Pass != "":
		case last >= 0 && joined[last].End.Equal(window.Start):
			joined[last].End = window.End
		default:
			joined = append(joined, window)
		}
	}
	return joined
}

// common returns the time that both lists cover.
func common(a, b []datasource.Window) (both []datasource.Window) {
	for len(a) > 0 && len(b) > 0 {
		if a[0].End.After(b[0].End) {
			a, b = b, a
		}
		window := a[0]
		if b[0].Start.After(window.Start) {
			window.Start = b[0].Start
		}
		if window.Start.Before(window.End) {
			both = append(both, window)
		}
		a = a[1:]
	}
	return both
}
