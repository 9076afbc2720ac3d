package runlog

import (
	"context"

	"github.com/jmoiron/sqlx"

	"github.com/etl-run/etl/internal/digest"
)

// Series is the runs that count as doing the same work, window after window.
type Series struct {
	Job, Env string
	// Vars are the values of the job's keyVars, encoded as a URL's query.
	Vars string
}

// ID is the series as a key of 32 hex digits.
func (s Series) ID() string { return digest.Of(s.Job, s.Env, s.Vars) }

// Axis is what the positions of a ledger count.
type Axis string

// The axes.
const (
	TimeAxis  Axis = "time"  // windows, in microseconds since 1970
	IDAxis    Axis = "id"    // a watermark that is a whole number
	StampAxis Axis = "stamp" // a watermark that is a timestamp, in microseconds since 1970
)

// Span is a stretch of an axis that runs have finished. Like neighbours are
// merged, so a ledger is as long as its gaps, however many windows it covers.
type Span struct {
	Axis  Axis  `db:"axis"`
	Start int64 `db:"span_start"`
	End   int64 `db:"span_end"`
	// Mark is End as the job wrote it, on the axis of a watermark.
	Mark string `db:"end_mark"`
	// Pass is set while the stretch is due to be done again.
	Pass string `db:"pass"`
	// Origin is that of the runs that finished it.
	Origin string `db:"origin"`
}

const selectSpans = "select axis, span_start, span_end, end_mark, pass, origin from window_ledger where series = ? and axis = ?"

// Ledger returns the spans of a series in order. They do not overlap.
func (l *Log) Ledger(ctx context.Context, series Series, axis Axis) (spans []Span, err error) {
	err = l.db.SelectContext(ctx, &spans, l.db.Rebind(selectSpans+" order by span_start"), series.ID(), axis)
	return spans, l.wrap(err)
}

// Ledgers lists the series of job, or of every job if that is empty, that have finished windows.
func (l *Log) Ledgers(ctx context.Context, job string) ([]Series, error) {
	var found []struct {
		Job  string `db:"workflow_name"`
		Env  string `db:"env"`
		Vars string `db:"key_vars"`
	}
	var where conditions
	where.equal("workflow_name", job)
	query := "select distinct workflow_name, env, key_vars from (select * from window_ledger where axis in (?, ?, ?)) spans" + where.sql + " order by 1, 2, 3"
	err := l.db.SelectContext(ctx, &found, l.db.Rebind(query), append([]any{TimeAxis, IDAxis, StampAxis}, where.arguments...)...)
	series := make([]Series, len(found))
	for i, row := range found {
		series[i] = Series(row)
	}
	return series, l.wrap(err)
}

// Assign puts spans into the ledger in the place of what they overlap. The caller holds the job's lock.
func (l *Log) Assign(ctx context.Context, series Series, spans ...Span) error {
	return l.wrap(l.durably(ctx, func(tx *sqlx.Tx) error { return assign(ctx, tx, series, spans) }))
}

func assign(ctx context.Context, tx *sqlx.Tx, series Series, spans []Span) error {
	for _, span := range spans {
		if err := rewrite(ctx, tx, series, span, true); err != nil {
			return err
		}
	}
	return nil
}

// rewrite cuts the stretch of span out of the ledger, and with keep puts span there.
func rewrite(ctx context.Context, tx *sqlx.Tx, series Series, span Span, keep bool) error {
	var touched []Span
	const touches = " and span_start <= ? and span_end >= ?"
	arguments := []any{series.ID(), span.Axis, span.End, span.Start}
	if err := tx.SelectContext(ctx, &touched, tx.Rebind(selectSpans+touches), arguments...); err != nil {
		return err
	}
	parts := overlay(touched, span, keep)
	if len(touched) == 1 && len(parts) == 1 && parts[0].Start == touched[0].Start {
		// The usual case, the next window, takes one statement.
		_, err := tx.ExecContext(ctx, tx.Rebind("update window_ledger set span_end = ?, end_mark = ?, pass = ?, origin = ? where series = ? and axis = ? and span_start = ?"),
			parts[0].End, parts[0].Mark, parts[0].Pass, parts[0].Origin, series.ID(), span.Axis, parts[0].Start)
		return err
	}
	if _, err := tx.ExecContext(ctx, tx.Rebind("delete from window_ledger where series = ? and axis = ?"+touches), arguments...); err != nil {
		return err
	}
	for _, part := range parts {
		_, err := tx.ExecContext(ctx, tx.Rebind(`insert into window_ledger (series, axis, span_start, span_end, end_mark, pass, origin, workflow_name, env, key_vars)
			values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`),
			series.ID(), part.Axis, part.Start, part.End, part.Mark, part.Pass, part.Origin, series.Job, series.Env, series.Vars)
		if err != nil {
			return err
		}
	}
	return nil
}

// overlay returns what is left of touched around span, and with keep span itself, grown by its like neighbours.
func overlay(touched []Span, span Span, keep bool) (parts []Span) {
	grown := span
	for _, old := range touched {
		joins := keep && old.Pass == span.Pass && old.Origin == span.Origin
		if before := old; old.Start < span.Start && joins {
			grown.Start = old.Start
		} else if old.Start < span.Start {
			if before.End = span.Start; before.End != old.End {
				before.Mark = ""
			}
			parts = append(parts, before)
		}
		if after := old; old.End > span.End && joins {
			grown.End, grown.Mark = old.End, old.Mark
		} else if old.End > span.End {
			after.Start = span.End
			parts = append(parts, after)
		}
	}
	if keep {
		parts = append(parts, grown)
	}
	return parts
}

// Forget makes a series unfinished between the positions of span, and its past
// runs there no attempts at anything; they stay in the log. The zero Span is everything.
func (l *Log) Forget(ctx context.Context, series Series, span Span) error {
	return l.wrap(l.durably(ctx, func(tx *sqlx.Tx) error {
		where, arguments := " where series = ?", []any{series.ID()}
		var err error
		if span == (Span{}) {
			_, err = tx.ExecContext(ctx, tx.Rebind("delete from window_ledger where series = ? and axis <> ?"), series.ID(), finishesAxis)
		} else {
			where, arguments = where+overlapsWindow, append(arguments, microsecond(span.End), microsecond(span.Start))
			if err = rewrite(ctx, tx, series, span, false); err == nil {
				err = unconsume(ctx, tx, series, where, arguments)
			}
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, tx.Rebind("update job_log set slot = '', finished = 0, pending = 0"+where), arguments...)
		}
		return err
	}))
}
