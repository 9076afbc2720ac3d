package jobs

import (
	"context"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/mail"
	"github.com/etl-run/etl/jobs/runlog"
)

// offerServices gives env what transformers and scripts know of the run.
func (r *run) offerServices(env *datasource.Env) {
	env.Run = datasource.Run{Job: r.Job.Name, ID: r.record.ID, Env: r.Series.Env}
	env.Variable = r.vars.Lookup
	env.Past = past{log: r.RunLog, request: r.Request}
	env.Mail = func(ctx context.Context, message mail.Message) error {
		if r.Rehearsal != nil {
			env.Log.Info("mail not sent", "subject", message.Subject)
			return nil
		}
		server, err := mail.New(r.Project.Config)
		if err != nil {
			return err
		}
		return server.Send(ctx, message)
	}
}

// past implements datasource.Past for one request.
type past struct {
	log     *runlog.Log
	request Request
}

func (p past) Runs(ctx context.Context, filter datasource.RunFilter) ([]datasource.PastRun, error) {
	found, err := p.log.History(ctx, runlog.Filter{
		Job: filter.Job, Env: p.request.Series.Env, Limit: filter.Limit,
		StartedFrom: filter.StartedIn.Start, StartedBefore: filter.StartedIn.End,
	})
	runs := make([]datasource.PastRun, len(found))
	for i, run := range found {
		runs[i] = datasource.PastRun{
			ID: run.ID, Job: run.Job, Project: run.Project, From: run.From, To: run.To,
			Window:  datasource.Window{Start: p.inZone(run.Start), End: p.inZone(run.End), Periodic: run.Period != "" && !run.End.IsZero()},
			Outcome: p.outcome(run.Status, run.StartedAt, run.EndedAt, run.Error),
		}
		for _, step := range run.Steps {
			runs[i].Steps = append(runs[i].Steps, datasource.PastStep{
				ID: step.ID, Source: step.Source, Target: step.Target, Rows: step.Rows,
				Outcome: p.outcome(step.Status, step.StartedAt, step.EndedAt, step.Error),
			})
		}
	}
	return runs, err
}

func (p past) outcome(status runlog.Status, started, ended time.Time, message string) datasource.Outcome {
	return datasource.Outcome{Status: string(status), StartedAt: p.inZone(started), EndedAt: p.inZone(ended), Error: message}
}

func (p past) inZone(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.In(p.request.Job.Zone)
}

func (p past) Finished(ctx context.Context, job string) ([]datasource.Window, error) {
	progress, err := p.request.ProgressOf(ctx, p.log, job)
	return progress.finished, err
}

func (p past) Lacks(ctx context.Context, job string) (string, error) {
	progress, err := p.request.ProgressOf(ctx, p.log, job)
	return progress.Lacks(p.request.Slot.Window), err
}
