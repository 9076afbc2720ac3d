package runlog

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

func BenchmarkRecording(b *testing.B) {
	for _, system := range slices.Sorted(maps.Keys(systems)) {
		b.Run(system, func(b *testing.B) {
			at := newLocation(b, system)
			mustOpen(b, at)
			b.Run("Invocation", func(b *testing.B) {
				for b.Loop() {
					must(b, invoke(at, 1))
				}
			})
			b.Run("Window", func(b *testing.B) { must(b, invoke(at, b.N)) })
		})
	}
}

// fill gives series 100,000 runs of one step. Every tenth failed, and the next finished its slot.
func fill(b *testing.B, log *Log, series Series) {
	tx := log.db.MustBegin()
	for batch := range 200 {
		var (
			runs  []runRow
			steps []stepRow
		)
		for i := batch * 500; i < (batch+1)*500; i++ {
			run := &Run{ID: fmt.Sprintf("%06d", i), Job: series.Job, Series: series, Slot: fmt.Sprint(i), Status: Success, Finished: true}
			if run.StartedAt = day(1).Add(time.Duration(i) * time.Minute); i%10 == 0 {
				run.Slot, run.Status, run.Finished = fmt.Sprint(i+1), Failure, false
			}
			row := rowOfRun(run)
			row.Pending = 0
			runs, steps = append(runs, row), append(steps, rowOfStep(run, &Step{ID: "1", Status: run.Status}))
		}
		_, err := tx.NamedExec(insertRun, runs)
		must(b, err)
		_, err = tx.NamedExec(insertStep, steps)
		must(b, err)
	}
	tx.MustExec("update job_log set finish_number = cast(job_id as decimal) + 1")
	must(b, tx.Commit())
}

// BenchmarkLongLog times each query of planning and of etl history.
func BenchmarkLongLog(b *testing.B) {
	for _, system := range slices.Sorted(maps.Keys(systems)) {
		b.Run(system, func(b *testing.B) {
			ctx, log := b.Context(), mustOpen(b, newLocation(b, system))
			series, down, fresh := Series{"up", "prod", "r=1"}, Series{Job: "down", Env: "prod"}, Series{"up", "dev", ""}
			fill(b, log, series)
			must(b, log.Assign(ctx, series, days(1, 9), Span{Axis: finishesAxis, End: 100_000}))
			must(b, log.Assign(ctx, down, Span{Axis: upstreamAxis(series.ID()), End: 99_999}))
			queries := map[string]func() (any, error){
				"Ledger":        func() (any, error) { return log.Ledger(ctx, series, TimeAxis) },
				"Ledgers":       func() (any, error) { return log.Ledgers(ctx, "up") },
				"Attempts":      func() (any, error) { return log.Attempts(ctx, series, "50001") },
				"Latest":        func() (any, error) { return log.Latest(ctx, Series{Job: "up", Env: "prod"}) },
				"LatestOfVars":  func() (any, error) { return log.Latest(ctx, series) },
				"LatestOfNone":  func() (any, error) { return log.Latest(ctx, fresh) },
				"Unfinished":    func() (any, error) { return log.Unfinished(ctx, series) },
				"Unconsumed":    func() (any, error) { return log.Unconsumed(ctx, down, "up") },
				"History":       func() (any, error) { return log.History(ctx, Filter{Limit: 20}) },
				"HistoryOfJob":  func() (any, error) { return log.History(ctx, Filter{Job: "up", Limit: 20}) },
				"HistoryFailed": func() (any, error) { return log.History(ctx, Filter{Failed: true, Limit: 20}) },
				"HistoryOfRun":  func() (any, error) { return log.History(ctx, Filter{Job: "up", ID: "000007", Limit: 20}) },
				"Finish": func() (any, error) {
					run := &Run{ID: fmt.Sprint(time.Now().UnixNano()), Job: "up", Series: series, Slot: "new", Finished: true}
					must(b, log.StartRun(ctx, run))
					run.Status = Success
					return run, log.FinishRun(ctx, run, days(9, 10))
				},
				"Lock": func() (any, error) {
					held, release, err := log.Lock(ctx, "up")
					must(b, err)
					release()
					return held, err
				},
			}
			for _, name := range slices.Sorted(maps.Keys(queries)) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						_, err := queries[name]()
						must(b, err)
					}
				})
			}
		})
	}
}
