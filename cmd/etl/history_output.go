package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/jobs/runlog"
)

// errorWidth is how much of an error fits in the table of runs.
const errorWidth = 100

func (h *history) writeText(to io.Writer, withSteps bool) error {
	out := bufio.NewWriter(to) // Flush reports any error.
	switch {
	case len(h.runs) == 0:
		fmt.Fprintln(out, "No runs.")
	case withSteps:
		for i, run := range h.runs {
			if i > 0 {
				fmt.Fprintln(out)
			}
			h.writeSteps(out, run)
		}
	default:
		runs := [][]string{{"run", "job", "env", "keyVars", "from", "to", "status", "started", "took", "rows", "error"}}
		for _, run := range h.runs {
			firstLine, _, _ := strings.Cut(run.Error, "\n")
			runs = append(runs, []string{
				run.ID, run.Job, run.Series.Env, run.Series.Vars, cmp.Or(h.clock(run.Start), run.From), cmp.Or(h.clock(run.End), run.To), string(run.Status),
				h.clock(run.StartedAt), elapsed(run.StartedAt, run.EndedAt), grouped(rowsWritten(run)), runewidth.Truncate(firstLine, errorWidth, "…"),
			})
		}
		writeFilledColumns(out, runs)
		writeStreams(out, h.runs...)
	}
	if h.more {
		fmt.Fprintln(out, "There are older runs; raise --limit to see them.")
	}
	if len(h.gaps) > 0 {
		gaps := [][]string{{"gap", "job", "env", "keyVars", "from", "to"}}
		for _, gap := range h.gaps {
			gaps = append(gaps, []string{gap.Kind, gap.Job, gap.Env, gap.KeyVars, h.clock(gap.Start), h.clock(gap.End)})
		}
		fmt.Fprintln(out)
		writeFilledColumns(out, gaps)
	}
	return out.Flush()
}

func (h *history) writeSteps(out *bufio.Writer, run *runlog.Run) {
	for _, field := range [][2]string{
		{"run", run.ID}, {"job", run.Job}, {"env", run.Series.Env}, {"keyVars", run.Series.Vars},
		{"from", cmp.Or(h.clock(run.Start), run.From)}, {"to", cmp.Or(h.clock(run.End), run.To)}, {"status", string(run.Status)},
		{"started", h.clock(run.StartedAt)}, {"took", elapsed(run.StartedAt, run.EndedAt)}, {"command", run.Args}, {"error", run.Error},
	} {
		writeField(out, field[0], field[1])
	}
	steps := [][]string{{"step", "status", "source", "target", "writeMode", "took", "rows"}}
	for _, step := range run.Steps {
		if !strings.Contains(run.Error, step.Error) {
			writeField(out, "error", "step "+step.ID+": "+step.Error)
		}
		steps = append(steps, []string{step.ID, string(step.Status), step.Source, step.Target, step.Mode, elapsed(step.StartedAt, step.EndedAt), grouped(step.Rows)})
	}
	if len(run.Steps) > 0 {
		fmt.Fprintln(out)
		writeFilledColumns(out, steps)
	}
	writeStreams(out, run)
	checks := [][]string{{"step", "name", "check", "onFail", "status", "rows"}}
	for _, step := range run.Steps {
		for _, c := range step.Checks {
			checks = append(checks, []string{step.ID, c.Name, c.Rule, c.OnFail, string(c.Status), grouped(c.Count)})
		}
	}
	if len(checks) > 1 {
		fmt.Fprintln(out)
		writeFilledColumns(out, checks)
	}
}

func writeField(out *bufio.Writer, name, value string) {
	for line := range strings.Lines(value) {
		fmt.Fprintf(out, "%-8s %s\n", name, table.Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", " ")))
		name = ""
	}
}

// writeFilledColumns prints a header and its rows, without the columns that are empty in all of them.
func writeFilledColumns(out *bufio.Writer, rows [][]string) {
	var right []bool
	for column := len(rows[0]) - 1; column >= 0; column-- {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			right = slices.Insert(right, 0, rows[0][column] == "took" || rows[0][column] == "rows")
			continue
		}
		for i := range rows {
			rows[i] = slices.Delete(rows[i], column, column+1)
		}
	}
	_ = table.Table{Header: rows[:1], Body: rows[1:], Right: right}.Write(out) // Its caller's Flush reports the error.
}

// clock writes a time as --from and --to take it.
func (h *history) clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(h.zone).Format(time.RFC3339)
}

func elapsed(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return ""
	}
	if took := end.Sub(start); took >= time.Minute {
		return took.Round(time.Second).String()
	}
	return end.Sub(start).Round(time.Millisecond).String()
}

// rowsWritten leaves out temp tables and other targets that end with the run.
func rowsWritten(run *runlog.Run) (rows int64) {
	for _, step := range run.Steps {
		if step.Status == runlog.Success && step.Mode != "" {
			rows += step.Rows
		} else if step.Stream != nil {
			rows += step.Stream.Written
		}
	}
	return rows
}

type pastRunJSON struct {
	ID      string     `json:"id"`
	Job     string     `json:"job"`
	Env     string     `json:"env"`
	KeyVars string     `json:"keyVars,omitempty"`
	Start   *time.Time `json:"start"`
	End     *time.Time `json:"end"`
	From    string     `json:"from,omitempty"`
	To      string     `json:"to,omitempty"`
	outcomeJSON
	Steps []pastStepJSON `json:"steps"`
}

type pastStepJSON struct {
	ID     string `json:"id"`
	Source string `json:"source"`
	Target string `json:"target"`
	Rows   int64  `json:"rows"`
	outcomeJSON
	Events *runlog.Stream `json:"events,omitempty"`
}

type outcomeJSON struct {
	Status    runlog.Status `json:"status"`
	StartedAt *time.Time    `json:"startedAt"`
	EndedAt   *time.Time    `json:"endedAt"`
	Error     string        `json:"error,omitempty"`
}

func (h *history) writeJSON(to io.Writer) error {
	at := func(t time.Time) *time.Time {
		if t.IsZero() {
			return nil
		}
		return new(t.In(h.zone))
	}
	summary := struct {
		Runs []pastRunJSON `json:"runs"`
		More bool          `json:"more"`
		Gaps []gap         `json:"gaps"`
	}{[]pastRunJSON{}, h.more, append([]gap{}, h.gaps...)}
	for _, run := range h.runs {
		entry := pastRunJSON{
			ID: run.ID, Job: run.Job, Env: run.Series.Env, KeyVars: run.Series.Vars, Start: at(run.Start), End: at(run.End), From: run.From, To: run.To,
			outcomeJSON: outcomeJSON{run.Status, at(run.StartedAt), at(run.EndedAt), run.Error}, Steps: []pastStepJSON{},
		}
		for _, step := range run.Steps {
			entry.Steps = append(entry.Steps, pastStepJSON{step.ID, step.Source, step.Target, step.Rows, outcomeJSON{step.Status, at(step.StartedAt), at(step.EndedAt), step.Error}, step.Stream})
		}
		summary.Runs = append(summary.Runs, entry)
	}
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(summary)
}
