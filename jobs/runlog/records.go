package runlog

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"strings"
	"time"
)

const (
	insertRun = `insert into job_log (job_id, workflow_name, period, job_name, data_range_start, data_range_end,
		job_start_time, status, create_time, last_update_time, load_type, file, project_name, runtime_args, error,
		env, key_vars, series, slot, pass, origin, pins, finished, pending, clock_epoch)
		values (:job_id, :workflow_name, :period, :job_name, :data_range_start, :data_range_end,
		:job_start_time, :status, :last_update_time, :last_update_time, :load_type, :file, :project_name, :runtime_args, :error,
		:env, :key_vars, :series, :slot, :pass, :origin, :pins, :finished, :pending, :clock_epoch)`
	setOutcome = `update job_log set status = :status, job_end_time = :job_end_time, last_update_time = :last_update_time,
		data_range_start = :data_range_start, data_range_end = :data_range_end, file = :file, error = :error, pins = :pins,
		slot = :slot, finished = :finished, pending = :pending`
	whereAlive = " where job_id = :job_id and error <> '" + diedError + "'"
	updateRun  = setOutcome + whereAlive
	finishRun  = setOutcome + ", finish_number = (select span_end from window_ledger where series = :series and axis = '" + string(finishesAxis) + "')" + whereAlive
	selectRuns = `select job_id, workflow_name, period, data_range_start, data_range_end, job_start_time, job_end_time,
		status, load_type, file, project_name, runtime_args, error, env, key_vars, slot, pass, origin, pins, finished from job_log`

	insertStep = `insert into step_log (job_id, step_id, step_position, status, start_time, end_time, duration, output,
		source_count, target_count, success_count, failure_count, error, source_type, target_type, write_mode, fingerprint, place)
		values (:job_id, :step_id, :step_position, :status, :start_time, :end_time, :duration, :output,
		:source_count, :target_count, :success_count, :failure_count, :error, :source_type, :target_type, :write_mode, :fingerprint, :place)`
	updateStep = `update step_log set status = :status, end_time = :end_time, duration = :duration, output = :output,
		source_count = :source_count, target_count = :target_count, success_count = :success_count,
		failure_count = :failure_count, error = :error, fingerprint = :fingerprint, place = :place
		where job_id = :job_id and step_id = :step_id`
	selectSteps = `select job_id, step_id, step_position, status, start_time, end_time, output, target_count, error, source_type, target_type,
		write_mode, fingerprint, place from step_log where job_id in (?)`
)

type runRow struct {
	ID        string   `db:"job_id"`
	Job       string   `db:"workflow_name"`
	Period    string   `db:"period"`
	Name      string   `db:"job_name"`
	Start     bound    `db:"data_range_start"`
	End       bound    `db:"data_range_end"`
	StartedAt moment   `db:"job_start_time"`
	EndedAt   moment   `db:"job_end_time"`
	Status    Status   `db:"status"`
	UpdatedAt moment   `db:"last_update_time"`
	LoadType  string   `db:"load_type"`
	Files     fileList `db:"file"`
	Project   prose    `db:"project_name"`
	Args      prose    `db:"runtime_args"`
	Error     prose    `db:"error"`
	Env       string   `db:"env"`
	KeyVars   string   `db:"key_vars"`
	Series    string   `db:"series"`
	Slot      string   `db:"slot"`
	Pass      string   `db:"pass"`
	Origin    string   `db:"origin"`
	Pins      string   `db:"pins"`
	Finished  int      `db:"finished"`
	Pending   int      `db:"pending"`
	Epoch     int      `db:"clock_epoch"`
}

func rowOfRun(r *Run) runRow {
	name := r.Job
	if !r.Start.IsZero() {
		name += "-" + r.Start.UTC().Format("20060102150405")
	}
	var finished, pending int
	if r.Finished {
		finished = 1
	} else if r.Slot != "" && r.Slot != IdleSlot {
		pending = 1
	}
	return runRow{
		ID: r.ID, Job: r.Job, Period: r.Period, Name: name, Start: bound{moment(r.Start), r.From}, End: bound{moment(r.End), r.To},
		StartedAt: moment(r.StartedAt), EndedAt: moment(r.EndedAt), Status: r.Status, UpdatedAt: moment(time.Now()),
		LoadType: r.LoadType, Files: r.Files, Project: prose(r.Project), Args: prose(r.Args), Error: prose(r.Error),
		Env: r.Series.Env, KeyVars: r.Series.Vars, Series: r.Series.ID(), Slot: r.Slot, Pass: r.Pass, Origin: r.Origin, Pins: r.Pins, Finished: finished, Pending: pending,
		Epoch: r.epoch,
	}
}

func (r runRow) run() *Run {
	return &Run{
		ID: r.ID, Job: r.Job, Period: r.Period, Start: time.Time(r.Start.at), End: time.Time(r.End.at), From: r.Start.mark, To: r.End.mark,
		StartedAt: time.Time(r.StartedAt), EndedAt: time.Time(r.EndedAt), Status: r.Status,
		LoadType: r.LoadType, Files: r.Files, Project: string(r.Project), Args: string(r.Args), Error: string(r.Error),
		Series: Series{Job: r.Job, Env: r.Env, Vars: r.KeyVars}, Slot: r.Slot, Pass: r.Pass, Origin: r.Origin, Pins: r.Pins, Finished: r.Finished != 0,
	}
}

type stepRow struct {
	RunID       string  `db:"job_id"`
	ID          string  `db:"step_id"`
	Position    int     `db:"step_position"`
	Status      Status  `db:"status"`
	StartedAt   moment  `db:"start_time"`
	EndedAt     moment  `db:"end_time"`
	Seconds     float64 `db:"duration"`
	SQL         prose   `db:"output"`
	Read        int64   `db:"source_count"`
	Rows        int64   `db:"target_count"`
	Succeeded   int64   `db:"success_count"`
	Failed      int64   `db:"failure_count"`
	Error       prose   `db:"error"`
	Source      string  `db:"source_type"`
	Target      string  `db:"target_type"`
	Mode        string  `db:"write_mode"`
	Fingerprint string  `db:"fingerprint"`
	Place       string  `db:"place"`
}

func rowOfStep(run *Run, s *Step) stepRow {
	row := stepRow{
		RunID: run.ID, ID: s.ID, Position: s.Position, Status: s.Status, StartedAt: moment(s.StartedAt), EndedAt: moment(s.EndedAt),
		SQL: prose(s.SQL), Read: max(s.Read, s.Rows), Rows: s.Rows, Failed: s.Rejected, Error: prose(s.Error), Source: s.Source, Target: s.Target,
		Mode: s.Mode, Fingerprint: s.Fingerprint, Place: s.Place,
	}
	if !s.StartedAt.IsZero() && !s.EndedAt.IsZero() {
		row.Seconds = s.EndedAt.Sub(s.StartedAt).Seconds()
	}
	if s.Status == Success {
		row.Succeeded = s.Rows
	} else {
		row.Failed += s.Rows
	}
	return row
}

func (s stepRow) step() *Step {
	return &Step{
		ID: s.ID, Position: s.Position, Status: s.Status, StartedAt: time.Time(s.StartedAt), EndedAt: time.Time(s.EndedAt),
		SQL: string(s.SQL), Rows: s.Rows, Error: string(s.Error), Source: s.Source, Target: s.Target,
		Mode: s.Mode, Fingerprint: s.Fingerprint, Place: s.Place,
	}
}

// prose is text for people to read. It is mended and cut as needed, so that no
// server refuses the record that it is part of.
type prose string

const maxProse = 1 << 20

func (p prose) Value() (driver.Value, error) {
	if len(p) > maxProse {
		p = p[:maxProse] + "…"
	}
	return strings.ReplaceAll(strings.ToValidUTF8(string(p), "\uFFFD"), "\x00", "\uFFFD"), nil
}

// moment is a time stored as text of one width, which sorts in any database. Zero is NULL.
type moment time.Time

const momentLayout = "2006-01-02T15:04:05.000000Z"

func (m moment) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return nil, nil
	}
	return time.Time(m).UTC().Format(momentLayout), nil
}

func (m *moment) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil || !text.Valid {
		return err
	}
	return (*time.Time)(m).UnmarshalText([]byte(text.String))
}

// bound is an end of a run's range: a moment, or else the text of an ID.
type bound struct {
	at   moment
	mark string
}

func (b bound) Value() (driver.Value, error) {
	if b.mark != "" {
		return b.mark, nil
	}
	return b.at.Value()
}

func (b *bound) Scan(value any) error {
	var text sql.NullString
	err := text.Scan(value)
	if at, parseErr := time.Parse(momentLayout, text.String); parseErr == nil {
		b.at = moment(at)
	} else {
		b.mark = text.String
	}
	return err
}

// fileList is stored as a JSON array, because a path may hold any separator.
type fileList []string

func (f fileList) Value() (driver.Value, error) {
	if len(f) == 0 {
		return "[]", nil
	}
	text, err := json.Marshal([]string(f))
	return string(text), err
}

func (f *fileList) Scan(value any) error {
	var text sql.NullString
	if err := text.Scan(value); err != nil || text.String == "[]" {
		return err
	}
	return json.Unmarshal([]byte(text.String), f)
}
