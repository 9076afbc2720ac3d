package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// inheritedOrigin is that of the span from 1970 up to SharpETL's last window. It agrees with every other.
const inheritedOrigin = " "

// heir copies from SharpETL's run log to ours.
type heir struct {
	old    *runlog.SharpETL
	log    *runlog.Log
	job    *parser.Job
	series runlog.Series
}

// Inherit brings what SharpETL has finished of a job, and of those that it
// waits for, into the run log. It does nothing unless flyway.url is set. The
// caller holds the job's lock.
func Inherit(ctx context.Context, runner *jobs.Runner, job *parser.Job, options Options) error {
	connection, ok, err := runner.Project.Config.SharpETLLog()
	if err != nil || !ok {
		return err
	}
	request, err := options.request(job)
	if err != nil {
		return err
	}
	h := &heir{log: runner.RunLog, job: job, series: request.Series}
	if h.old, err = runlog.OpenSharpETL(connection, runner.Project.Dir); err != nil {
		return err
	}
	defer h.old.Close()
	own, err := h.read(ctx, job.Name)
	if err == nil && !options.IgnoreRunning {
		err = h.requireIdle(ctx, own)
	}
	if err == nil {
		err = h.inheritLast(ctx, h.series, own)
	}
	if err == nil && isDrivenByUpstream(job) {
		err = h.inheritUpstream(ctx, successes(own))
	}
	for _, name := range jobs.Awaited(job) {
		var runs []runlog.SharpETLRun
		if err == nil {
			runs, err = h.read(ctx, name)
		}
		if err == nil {
			err = h.inheritLast(ctx, runlog.Series{Job: name, Env: h.series.Env}, runs)
		}
	}
	return logFailure(err)
}

func (h *heir) read(ctx context.Context, workflow string) ([]runlog.SharpETLRun, error) {
	runs, err := h.old.Runs(ctx, workflow)
	if err != nil {
		err = fmt.Errorf("nothing runs, because SharpETL's run log at flyway.url cannot be read and windows might be repeated: %w; "+
			"once every job has run with etl, or if SharpETL never has, remove flyway.url", err)
	}
	return runs, err
}

func successes(runs []runlog.SharpETLRun) []runlog.SharpETLRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run runlog.SharpETLRun) bool { return run.Status != runlog.Success })
}

// requireIdle fails while SharpETL may be writing the window that is next.
func (h *heir) requireIdle(ctx context.Context, runs []runlog.SharpETLRun) error {
	if len(runs) == 0 || runs[len(runs)-1].Status != runlog.Running {
		return nil
	}
	running := runs[len(runs)-1]
	latest, err := h.log.Latest(ctx, h.series)
	if err != nil || latest != nil && latest.Slot != runlog.InheritedSlot && latest.StartedAt.After(h.time(running.StartedAt)) {
		return err
	}
	return fmt.Errorf("SharpETL's run log has run %s of %s as RUNNING; if it has died, run etl single-job with --skip-running=false once, else %w",
		running.ID, h.job.Name, ErrNotReady)
}

// time returns the zero time for text that is none.
func (h *heir) time(text string) time.Time {
	at, _ := time.ParseInLocation("20060102150405", text, h.job.Zone)
	return at
}

func (h *heir) record(series runlog.Series, old runlog.SharpETLRun) runlog.Run {
	run := runlog.Run{ID: old.ID, Job: series.Job, Series: series, StartedAt: h.time(old.StartedAt), EndedAt: h.time(old.EndedAt)}
	if start, end := h.time(old.From), h.time(old.To); !start.IsZero() && end.After(start) {
		run.Start, run.End, run.Period = start, end, strconv.Itoa(old.Period)+"m"
	} else {
		run.From, run.To = old.From, old.To
	}
	return run
}

// inheritLast records the success that has come furthest, and all before it as finished.
func (h *heir) inheritLast(ctx context.Context, series runlog.Series, runs []runlog.SharpETLRun) error {
	if runs = successes(runs); len(runs) == 0 {
		return nil
	}
	newest := runs[len(runs)-1]
	last := h.record(series, newest)
	switch {
	case newest.Driver == string(parser.KafkaOffset):
		// One run's offsets leave out the partitions that were idle.
		var reached datasource.Offsets
		for _, run := range runs {
			offsets, err := datasource.ParseOffsets(run.To)
			if err != nil && run == newest {
				return fmt.Errorf("SharpETL's run %s has no whole offsets as its end; correct its data_range_end: %w", run.ID, err)
			}
			reached = reached.Advanced(offsets)
		}
		last.Pins = reached.String()
	case newest.Driver == string(parser.AutoIncID):
		id := func(run runlog.SharpETLRun) int64 {
			end, _ := strconv.ParseInt(run.To, 10, 64) // After an empty table it is 00000000null.
			return end
		}
		if furthest := slices.MaxFunc(runs, func(a, b runlog.SharpETLRun) int { return cmp.Compare(id(a), id(b)) }); id(furthest) > 0 {
			return h.log.Inherit(ctx, h.record(series, furthest), runlog.Span{Axis: runlog.IDAxis, End: id(furthest), Mark: strconv.FormatInt(id(furthest), 10)})
		}
	case newest.Driver != string(parser.Upstream) || !last.End.IsZero():
		runs = slices.DeleteFunc(runs, func(run runlog.SharpETLRun) bool { return h.record(series, run).End.IsZero() })
		if len(runs) == 0 && newest.Period > 0 {
			return fmt.Errorf("SharpETL's run %s ends at %q, which is no time of the form yyyyMMddHHmmss; correct its data_range_end", newest.ID, newest.To)
		} else if len(runs) > 0 {
			last = h.record(series, slices.MaxFunc(runs, func(a, b runlog.SharpETLRun) int { return strings.Compare(a.To, b.To) }))
			return h.log.Inherit(ctx, last, runlog.Span{Axis: runlog.TimeAxis, End: last.End.UnixMicro(), Origin: inheritedOrigin})
		}
	}
	return h.log.Inherit(ctx, last)
}

// inheritUpstream leaves due only the upstream runs after the last that SharpETL has consumed.
func (h *heir) inheritUpstream(ctx context.Context, own []runlog.SharpETLRun) error {
	runs, err := h.read(ctx, h.job.Upstream)
	if err != nil {
		return err
	}
	runs = successes(runs)
	consumed, done := map[string]bool{}, 0
	for _, run := range own {
		consumed[run.From] = true
	}
	for i, run := range runs {
		if consumed[run.ID] {
			done = i + 1
		}
	}
	upstream := runlog.Series{Job: h.job.Upstream, Env: h.series.Env}
	if err := h.inheritLast(ctx, upstream, runs[:done]); err != nil {
		return err
	}
	for i := done; i < len(runs); i++ {
		// Each adds what it has finished, which for the last is all that SharpETL has.
		if err := h.inheritLast(ctx, upstream, runs[i:i+1]); err != nil {
			return err
		}
	}
	for _, run := range runs[:done] {
		consumed[run.ID], consumed[digest.Of(run.ID, upstream.ID())] = true, true
	}
	due, err := h.log.Unconsumed(ctx, h.series, h.job.Upstream)
	var passed []string
	for _, run := range due {
		if consumed[run.ID] {
			passed = append(passed, run.ID)
		}
	}
	if len(passed) == 0 {
		return err
	}
	return errors.Join(err, h.log.Consume(ctx, h.series, passed))
}

// inheritedOffsets returns how far SharpETL has read.
func (p *planner) inheritedOffsets(ctx context.Context) (offsets datasource.Offsets, err error) {
	runs, err := p.log.Attempts(ctx, p.base.Series, runlog.InheritedSlot)
	for _, run := range runs {
		reached, _ := datasource.ParseOffsets(run.Pins) // It is empty for other jobs.
		offsets = offsets.Advanced(reached)
	}
	return offsets, logFailure(err)
}
