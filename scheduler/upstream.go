package scheduler

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
)

// planUpstream plans a run for each finished run of the upstream job that has not been consumed.
func (p *planner) planUpstream(ctx context.Context) error {
	from, to, err := p.timeRange(p.job.Zone)
	if err != nil {
		return err
	}
	consumer, pass := p.base.Series, ""
	if p.Refresh {
		// A series that never runs has consumed nothing.
		consumer.Job, pass = "", newPass(jobs.RefreshPass)
	}
	runs, err := p.log.Unconsumed(ctx, consumer, p.job.Upstream)
	if err != nil {
		return logFailure(err)
	}
	for _, run := range runs {
		if p.shares(run.Series) && (from.IsZero() || run.Start.Before(to) && run.End.After(from)) {
			window := inZone(run, p.job.Zone)
			window.Periodic = run.Period != "" && !window.IsZero()
			p.Slots = append(p.Slots, jobs.Slot{Key: runlog.UpstreamSlot + run.ID, Window: window, Pass: pass, Upstream: run.ID})
		}
	}
	if p.narrow(); len(p.Slots) > 0 {
		return nil
	}
	latest, err := p.log.Latest(ctx, p.base.Series)
	if err != nil || latest == nil || !latest.Finished {
		return logFailure(err)
	}
	return p.requireOrigin("the last run of "+p.job.Upstream, latest.Origin)
}

func inZone(run *runlog.Run, zone *time.Location) datasource.Window {
	if run.End.IsZero() {
		return datasource.Window{}
	}
	return datasource.Window{Start: run.Start.In(zone), End: run.End.In(zone)}
}

// shares reports whether another job's series is in this environment, and agrees with every --var that it is keyed by.
func (p *planner) shares(other runlog.Series) bool {
	keyVars, _ := url.ParseQuery(other.Vars) // We encoded it.
	return other.Env == p.Env && !slices.ContainsFunc(p.Vars, func(v jobs.Var) bool {
		return keyVars.Has(v.Name) && keyVars.Get(v.Name) != v.Value
	})
}

// awaitDependencies cuts the plan short at the first slot that a job in dependsOn is not ready for.
func (p *planner) awaitDependencies(ctx context.Context) error {
	for _, name := range p.job.DependsOn {
		if len(p.Slots) == 0 {
			return nil
		}
		lacks, err := p.readiness(ctx, name)
		if err != nil {
			return logFailure(err)
		}
		if i := slices.IndexFunc(p.Slots, func(slot jobs.Slot) bool { return lacks(slot.Window) != "" }); i >= 0 {
			p.Waiting = fmt.Errorf("the job depends on %s, which %s; %w", name, lacks(p.Slots[i].Window), ErrNotReady)
			p.Slots = p.Slots[:i]
		}
	}
	return nil
}

// readiness returns what job still lacks for a window of ours: its own windows
// over that time if both have windows, and else a last run that succeeded.
func (p *planner) readiness(ctx context.Context, job string) (func(datasource.Window) string, error) {
	latest, err := p.log.Latest(ctx, runlog.Series{Job: job, Env: p.Env})
	if err != nil {
		return nil, err
	}
	all, err := p.log.Ledgers(ctx, job)
	if err != nil {
		return nil, err
	}
	var ledgers []ledger
	for _, series := range slices.DeleteFunc(all, func(series runlog.Series) bool { return !p.shares(series) }) {
		spans, err := p.log.Ledger(ctx, series, runlog.TimeAxis)
		if err != nil {
			return nil, err
		}
		if len(spans) > 0 {
			ledgers = append(ledgers, ledger(spans).finished())
		}
	}
	return func(window datasource.Window) string {
		unfinished := func(l ledger) bool { return len(l.gaps(stretch{window.Start.UnixMicro(), window.End.UnixMicro()})) > 0 }
		switch {
		case latest == nil:
			return "has no run in this run log"
		case !window.IsZero() && (len(ledgers) > 0 || strings.HasPrefix(latest.Slot, jobs.WindowSlot)):
			if len(ledgers) == 0 || slices.ContainsFunc(ledgers, unfinished) {
				return "has not finished " + window.String()
			}
		case latest.Status != runlog.Success:
			return fmt.Sprintf("has a last run that is %s", latest.Status)
		}
		return ""
	}, nil
}
