package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/mattn/go-sqlite3" // for the run log
)

const (
	backfillDays = 365
	perWindow    = 15 * time.Millisecond
	loggedRuns   = 100_000
)

// windowCases time what etl spends on each window, and on a long past.
func windowCases() []benchCase {
	year := []string{"--from", "2023-01-01", "--to", "2024-01-01"}
	return []benchCase{
		{name: "backfill-append", flags: year, output: backfilled{}, limit: backfillDays * perWindow},
		{name: "backfill-replace", flags: year, output: backfilled{stale: true}, limit: backfillDays * perWindow},
		{name: "plan", verb: "plan", flags: []string{"--now", minute(loggedRuns + 2)}, output: &planned{}, limit: 50 * time.Millisecond},
	}
}

// minute returns the start of a window of plan.sql.
func minute(n int) string { return time.Date(2023, 1, 1, 0, n, 0, 0, time.UTC).Format(time.DateTime) }

// resetEvents gives the source a year of events, 96 a day, and the target their empty table. It empties the run log.
func resetEvents(ctx context.Context, d *dataset, stale bool) error {
	const (
		columns = " (id bigint primary key, at timestamp not null, note text)"
		events  = " select id, timestamp '2023-01-01' + id * interval '15 minutes', %s from generate_series(0, 365 * 96 - 1) id"
	)
	if err := errors.Join(d.connect(ctx, pgSource), d.connect(ctx, pgTarget), os.RemoveAll(filepath.Join(d.dir, "state"))); err != nil {
		return err
	}
	_, _, err := d.run(ctx, d.client(pgSource, "drop table if exists events", "create table events"+columns,
		"insert into events"+fmt.Sprintf(events, "md5(id::text)"), "create index on events (at)", "analyze events"))
	statements := []string{"drop table if exists daily, etl_receipts", "create table daily" + columns, "create index on daily (at)"}
	if stale {
		statements = append(statements, "insert into daily"+fmt.Sprintf(events, "'stale'"), "analyze daily")
	}
	if err == nil {
		_, _, err = d.run(ctx, d.client(pgTarget, statements...))
	}
	return err
}

// backfilled is the table daily, which has to equal the source's events.
type backfilled struct {
	// stale starts every window with rows to replace.
	stale bool
}

func (b backfilled) reset(ctx context.Context, d *dataset) error { return resetEvents(ctx, d, b.stale) }

func (backfilled) check(ctx context.Context, d *dataset) error {
	const checksum = "select count(*), md5(string_agg(t::text, ',' order by id)) from %s t"
	want, _, sourceErr := d.run(ctx, d.client(pgSource, fmt.Sprintf(checksum, "events")))
	got, _, err := d.run(ctx, d.client(pgTarget, fmt.Sprintf(checksum, "daily")))
	if err = errors.Join(sourceErr, err); err == nil && got != want {
		err = fmt.Errorf("wrong output: count and checksum are %s, want %s", got, want)
	}
	return err
}

// planned is what etl plan prints after loggedRuns windows.
type planned struct{ filled bool }

// reset runs the first window, and copies its records for the others.
func (p *planned) reset(ctx context.Context, d *dataset) error {
	if p.filled {
		return nil
	}
	p.filled = true
	if err := resetEvents(ctx, d, false); err != nil {
		return err
	}
	if _, _, err := d.run(ctx, command{d.etl, "run", "plan.sql", "--now", minute(1)}); err != nil {
		return err
	}
	log, err := sql.Open("sqlite3", filepath.Join(d.dir, "state", "runlog.db"))
	if err != nil {
		return err
	}
	_, err = log.ExecContext(ctx, fmt.Sprintf(copyRuns, loggedRuns))
	return errors.Join(err, log.Close())
}

const copyRuns = `
create temp table minutes as
  with recursive counted (n) as (select 1 union all select n + 1 from counted where n + 1 < %[1]d)
  select n, strftime('%%FT%%T', '2023-01-01', n || ' minutes') as start, strftime('%%FT%%T', '2023-01-01', (n + 1) || ' minutes') as stop from counted;
create temp table runs as select job_log.* from job_log, minutes;
create temp table steps as select step_log.* from step_log, minutes;
update runs set job_id = printf('%%032x', n), finish_number = n + 1, slot = 'window:' || start || 'Z/' || stop || 'Z',
  data_range_start = start || '.000000Z', data_range_end = stop || '.000000Z', job_start_time = stop || '.000000Z'
  from minutes where n = runs.rowid;
update steps set job_id = printf('%%032x', rowid);
insert into job_log select * from runs;
insert into step_log select * from steps;
update window_ledger set span_end = span_start + (span_end - span_start) * %[1]d;`

func (*planned) check(_ context.Context, d *dataset) error {
	if !strings.HasSuffix(d.printed, "2 runs are due") || !strings.Contains(d.printed, "at >= '"+minute(loggedRuns)+"'") {
		return fmt.Errorf("wrong output:\n%.1000s", d.printed)
	}
	return nil
}
