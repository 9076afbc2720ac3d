package scheduler

import (
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// Forget makes a job's windows unfinished, all or those of a range, and returns
// how many receipts it removed. The caller holds the job's lock.
func Forget(ctx context.Context, runner *jobs.Runner, job *parser.Job, options Options) (receipts int64, err error) {
	request, err := options.request(job)
	if err != nil {
		return 0, err
	}
	hasWindows := !job.Period.IsZero() && job.LogDrivenType != parser.AutoIncID && !isDrivenByUpstream(job) && !jobs.IsDrivenByOffsets(job)
	if options.From != "" && !hasWindows {
		return 0, errors.New("only a job that runs by a period can forget a range; leave out --from and --to")
	}
	from, to, err := options.timeRange(job.Zone)
	if err != nil {
		return 0, err
	}

	var span runlog.Span
	var windows []datasource.Window
	if hasWindows && (!from.IsZero() || !job.DefaultStart.IsZero()) {
		w := &windowPlanner{planner: &planner{Options: options, Plan: &Plan{}, job: job}, grid: grid{anchor: job.DefaultStart, period: job.Period}, explicit: !from.IsZero()}
		if w.ledger, err = runner.RunLog.Ledger(ctx, request.Series, runlog.TimeAxis); err != nil {
			return 0, logFailure(err)
		}
		if err := w.ask(from, to); err != nil {
			return 0, err
		}
		// The windows only serve to find receipts of which the run log knows nothing.
		if first := w.grid.index(w.time(w.asked.end)) - maxWindows; first > w.grid.index(w.time(w.asked.start)) {
			w.asked.start = w.grid.bound(first).UnixMicro()
		}
		stretches, err := w.cut([]stretch{w.asked}, false)
		if err != nil {
			return 0, err
		}
		for _, s := range stretches {
			windows = append(windows, datasource.Window{Start: w.time(s.start), End: w.time(s.end), Periodic: true})
		}
	}
	if !from.IsZero() {
		span = runlog.Span{Axis: runlog.TimeAxis, Start: from.UnixMicro(), End: to.UnixMicro()}
	}
	// Receipts go first. If that fails, the windows are still finished, and nothing is skipped or repeated.
	if receipts, err = runner.ForgetReceipts(ctx, request, from, to, windows); err == nil {
		err = runner.RunLog.Forget(ctx, request.Series, span)
	}
	if err == nil && from.IsZero() {
		err = runner.ForgetFlows(request)
	}
	return receipts, logFailure(err)
}
