package runlog

import (
	"context"
	"math"
	"strings"

	"github.com/jmoiron/sqlx"

	"github.com/etl-run/etl/internal/digest"
)

// UpstreamSlot starts the slot of a run that consumes another job's; that run's ID follows.
const UpstreamSlot = "upstream:"

// upstreamAxis counts the finished runs of a job by their finish_number. What a
// consumer has yet to do is then the gaps in its ledger, however long the past is.
func upstreamAxis(job string) Axis { return Axis(UpstreamSlot + digest.Of(job)) }

// Unconsumed returns the finished runs of the job upstream, in the environment
// of series, that series has not finished a run for. They are in the order in
// which they ended, and without their steps.
func (l *Log) Unconsumed(ctx context.Context, series Series, upstream string) ([]*Run, error) {
	consumed, err := l.Ledger(ctx, series, upstreamAxis(upstream))
	if err != nil {
		return nil, err
	}
	var (
		runs []*Run
		done int64
	)
	for _, next := range append(consumed, Span{Start: math.MaxInt64}) {
		if done < next.Start {
			gap, err := l.selectBareRuns(ctx, selectRuns+` where workflow_name = ? and env = ? and finish_number > ? and finish_number <= ?
				and finished = 1 order by finish_number`, upstream, series.Env, done, next.Start)
			if err != nil {
				return nil, err
			}
			runs = append(runs, gap...)
		}
		done = next.End
	}
	return runs, nil
}

// markConsumed puts the run that slot consumes, if any, into the ledger of series, or takes it out.
func markConsumed(ctx context.Context, tx *sqlx.Tx, series Series, slot string, consumed bool) error {
	id, ok := strings.CutPrefix(slot, UpstreamSlot)
	if !ok {
		return nil
	}
	var found []struct {
		Job    string `db:"workflow_name"`
		Number int64  `db:"finish_number"`
	}
	err := tx.SelectContext(ctx, &found, tx.Rebind("select workflow_name, finish_number from job_log where job_id = ? and finish_number > 0"), id)
	if err != nil || len(found) == 0 {
		return err
	}
	return rewrite(ctx, tx, series, Span{Axis: upstreamAxis(found[0].Job), Start: found[0].Number - 1, End: found[0].Number}, consumed)
}

// unconsume makes due again what the runs that where chooses have consumed.
func unconsume(ctx context.Context, tx *sqlx.Tx, series Series, where string, arguments []any) error {
	var slots []string
	err := tx.SelectContext(ctx, &slots, tx.Rebind("select slot from job_log"+where+" and slot like '"+UpstreamSlot+"%' order by job_start_time"), arguments...)
	if err != nil {
		return err
	}
	for _, slot := range slots {
		if err := markConsumed(ctx, tx, series, slot, false); err != nil {
			return err
		}
	}
	return nil
}
