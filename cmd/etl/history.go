package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/transformers"
)

type historyFlags struct {
	project, now string
	projectFlags
	filter runlog.Filter
	steps  bool
	output outputFormat
}

func historyCommand(out *console) *cobra.Command {
	var flags historyFlags
	command := &cobra.Command{
		Use:   "history [JOB|FILE]",
		Short: "Show past runs, and the windows that are missing",
		Example: `  etl history
  etl history daily.sql
  etl history daily --failed --steps
  etl history --run ID --output json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			past, err := flags.read(command.Context(), strings.Join(args, ""))
			if err != nil {
				return err
			}
			if flags.output == jsonOutput {
				err = past.writeJSON(out.stdout())
			} else {
				err = past.writeText(out.stdout(), flags.steps || flags.filter.ID != "")
			}
			if err != nil {
				return failure{err}
			}
			return nil
		},
	}
	set := command.Flags()
	set.StringVar(&flags.project, "project", "", "the project's `folder`; by default that of FILE, or of the working directory")
	flags.register(set)
	set.Lookup("env").Usage, set.Lookup("env").DefValue, flags.env = "show only the environment of this `name`, with its settings", "", ""
	set.IntVar(&flags.filter.Limit, "limit", 20, "how many runs to show, newest first; 0 is all")
	set.BoolVar(&flags.filter.Failed, "failed", false, "show only runs that failed")
	set.StringVar(&flags.filter.ID, "run", "", "show the run with this `ID`, and its steps")
	set.BoolVar(&flags.steps, "steps", false, "show each run's steps and whole error")
	set.StringVar(&flags.now, "now", "", "take this as the present time")
	set.Var(&flags.output, "output", "json prints runs, steps and gaps as one line")
	return command
}

// history is what etl history shows.
type history struct {
	runs []*runlog.Run
	// more says that --limit has left runs out.
	more bool
	gaps []gap
	zone *time.Location
}

// gap is a stretch of time whose windows are not finished.
type gap struct {
	Job     string    `json:"job"`
	Env     string    `json:"env"`
	KeyVars string    `json:"keyVars,omitempty"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	// Kind is missing between finished windows, due outside them, and redo for those to be run again.
	Kind string `json:"kind"`
}

func (f *historyFlags) read(ctx context.Context, subject string) (*history, error) {
	if f.filter.Limit < 0 {
		return nil, errors.New("--limit has to be 0 or more")
	}
	if info, err := os.Stat(cmp.Or(f.project, ".")); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("--project: there is no folder %s", f.project)
	}
	job, err := parseIfFile(subject)
	if err != nil {
		return nil, err
	}
	past, filter, near, now := &history{zone: time.UTC}, f.filter, ".", time.Now()
	if filter.Job, filter.Env = subject, f.env; job != nil {
		past.zone, filter.Job, near = job.Zone, job.Name, subject
	}
	if f.now != "" {
		if now, err = parser.ParseTime(f.now, past.zone); err != nil {
			return nil, fmt.Errorf("--now: %w", err)
		}
	}
	project, err := f.open(cmp.Or(f.project, near))
	if err != nil {
		return nil, err
	}
	location, err := runlog.Locate(project.Config)
	if err != nil {
		return nil, err
	}
	log, err := runlog.OpenToRead(ctx, location)
	if err != nil {
		return nil, failure{err}
	}
	defer log.Close()

	if err := past.readRuns(ctx, log, filter); err != nil {
		return nil, failure{err}
	}
	if filter.ID != "" && len(past.runs) == 0 {
		return nil, fmt.Errorf("there is no run %s here; etl history lists the IDs", filter.ID)
	} else if filter.ID != "" {
		return past, nil
	}
	if err := past.readGaps(ctx, log, filter, job, now); err != nil {
		return nil, failure{err}
	}
	return past, nil
}

// parseIfFile returns nil for a job's name.
func parseIfFile(subject string) (*parser.Job, error) {
	info, err := os.Stat(subject)
	switch isPath := strings.ContainsRune(subject, os.PathSeparator) || strings.HasSuffix(strings.ToLower(subject), ".sql"); {
	case err == nil && info.IsDir() && (isPath || strings.Trim(subject, ".") == ""):
		return nil, fmt.Errorf("%s is a folder; for the runs of a project, pass --project %[1]s", subject)
	case !isPath && (err != nil || info.IsDir()):
		return nil, nil //nolint:nilerr // There is no such file, so it is a name.
	}
	job, _, err := parser.ParseFile(subject, transformers.Connectors)
	return job, err
}

func (h *history) readRuns(ctx context.Context, log *runlog.Log, filter runlog.Filter) (err error) {
	limit := filter.Limit
	if limit > 0 {
		filter.Limit++
	}
	h.runs, err = log.History(ctx, filter)
	if h.more = limit > 0 && len(h.runs) > limit; h.more {
		h.runs = h.runs[:limit]
	}
	if err != nil {
		return err
	}
	return errors.Join(log.AddChecks(ctx, h.runs), log.AddStreams(ctx, h.runs))
}

// readGaps also finds what is due before and after the finished windows, if job is known.
func (h *history) readGaps(ctx context.Context, log *runlog.Log, filter runlog.Filter, job *parser.Job, now time.Time) error {
	known, err := log.Ledgers(ctx, filter.Job)
	if err != nil {
		return err
	}
	known = slices.DeleteFunc(known, func(series runlog.Series) bool { return filter.Env != "" && series.Env != filter.Env })
	if len(known) == 0 && job != nil {
		known = append(known, runlog.Series{Job: job.Name, Env: cmp.Or(filter.Env, config.DefaultEnv)})
	}
	for _, series := range known {
		spans, err := log.Ledger(ctx, series, runlog.TimeAxis)
		if err != nil {
			return err
		}
		first := len(h.gaps)
		add := func(start, end time.Time, kind string) {
			if last := len(h.gaps) - 1; last >= first && h.gaps[last].Kind == kind && h.gaps[last].End.Equal(start) {
				h.gaps[last].End = end.In(h.zone)
				return
			}
			h.gaps = append(h.gaps, gap{series.Job, series.Env, series.Vars, start.In(h.zone), end.In(h.zone), kind})
		}
		for i, span := range spans {
			if i > 0 && spans[i-1].End < span.Start {
				add(time.UnixMicro(spans[i-1].End), time.UnixMicro(span.Start), "missing")
			}
			if span.Pass != "" {
				add(time.UnixMicro(span.Start), time.UnixMicro(span.End), "redo")
			}
		}
		if job == nil || job.LogDrivenType != parser.TimeWindow && job.LogDrivenType != parser.Diff {
			continue
		}
		if len(spans) > 0 { // What lies among them has been listed.
			spans = []runlog.Span{{Axis: runlog.TimeAxis, Start: spans[0].Start, End: spans[len(spans)-1].End}}
		}
		for _, window := range scheduler.Missing(job, spans, now) {
			add(window.Start, window.End, "due")
		}
		slices.SortFunc(h.gaps[first:], func(a, b gap) int { return a.Start.Compare(b.Start) })
	}
	return nil
}
