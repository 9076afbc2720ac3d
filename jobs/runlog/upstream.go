package runlog

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
)

// UpstreamSlot starts the slot of a run that consumes another job's; that run's ID follows.
const UpstreamSlot = "upstream:"

// A series numbers its runs as they finish, and its span on finishesAxis ends at
// the last number. A consumer keeps the numbers that it has done on upstreamAxis.
// What it has yet to do is then the gaps in that ledger, however long the past is.
const finishesAxis Axis = "finishes"

func upstreamAxis(seriesID string) Axis { return Axis(UpstreamSlot + seriesID) }

func countFinish(ctx context.Context, tx *sqlx.Tx, series Series) error {
	result, err := tx.ExecContext(ctx, tx.Rebind("update window_ledger set span_end = span_end + 1 where series = ? and axis = ?"), series.ID(), finishesAxis)
	if err != nil {
		return err
	}
	if found, err := result.RowsAffected(); err != nil || found > 0 {
		return err
	}
	return rewrite(ctx, tx, series, Span{Axis: finishesAxis, End: 1}, true)
}

// Unconsumed returns the finished runs of the job upstream, in the environment
// of series, that series has not finished a run for. Runs with another value for
// one of its Vars are left out. They are in the order in which they ended, and
// without their steps.
func (l *Log) Unconsumed(ctx context.Context, series Series, upstream string) (runs []*Run, err error) {
	var producers []struct {
		ID       string `db:"series"`
		Vars     string `db:"key_vars"`
		Finishes int64  `db:"span_end"`
	}
	query := "select series, key_vars, span_end from window_ledger where workflow_name = ? and axis = ? and env = ?"
	if err := l.db.SelectContext(ctx, &producers, l.db.Rebind(query), upstream, finishesAxis, series.Env); err != nil {
		return nil, l.wrap(err)
	}
	for _, producer := range producers {
		if disagree(series.Vars, producer.Vars) {
			continue
		}
		consumed, err := l.Ledger(ctx, series, upstreamAxis(producer.ID))
		if err != nil {
			return nil, err
		}
		var done int64
		for _, next := range append(consumed, Span{Start: producer.Finishes}) {
			if done < next.Start {
				gap, err := l.selectBareRuns(ctx, selectRuns+" where series = ? and finish_number > ? and finish_number <= ? and finished = 1 order by finish_number",
					producer.ID, done, next.Start)
				if err != nil {
					return nil, err
				}
				runs = append(runs, gap...)
			}
			done = next.End
		}
	}
	if len(producers) > 1 { // Else their numbers have ordered them, whatever the clocks said.
		slices.SortStableFunc(runs, func(a, b *Run) int { return a.EndedAt.Compare(b.EndedAt) })
	}
	return runs, nil
}

// disagree reports whether a variable has different values in two Vars.
func disagree(ours, theirs string) bool {
	our, _ := url.ParseQuery(ours) // What does not parse has no values.
	their, _ := url.ParseQuery(theirs)
	for name := range our {
		if their.Has(name) && their.Get(name) != our.Get(name) {
			return true
		}
	}
	return false
}

// markConsumed puts the run that slot consumes, if any, into the ledger of series, or takes it out.
func markConsumed(ctx context.Context, tx *sqlx.Tx, series Series, slot string, consumed bool) error {
	id, ok := strings.CutPrefix(slot, UpstreamSlot)
	if !ok {
		return nil
	}
	var found []struct {
		Series string `db:"series"`
		Number int64  `db:"finish_number"`
	}
	err := tx.SelectContext(ctx, &found, tx.Rebind("select series, finish_number from job_log where job_id = ? and finish_number > 0"), id)
	if err != nil || len(found) == 0 {
		return err
	}
	return rewrite(ctx, tx, series, Span{Axis: upstreamAxis(found[0].Series), Start: found[0].Number - 1, End: found[0].Number}, consumed)
}

// unconsume makes due again what the runs that where chooses have consumed.
func unconsume(ctx context.Context, tx *sqlx.Tx, series Series, where string, arguments []any) error {
	var slots []string
	err := tx.SelectContext(ctx, &slots, tx.Rebind("select slot from job_log"+where+" and slot like '"+UpstreamSlot+"%' order by "+oldestFirst), arguments...)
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
