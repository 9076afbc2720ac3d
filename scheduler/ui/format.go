package ui

import (
	"fmt"
	"html/template"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/etl-run/etl/jobs/runlog"
)

var statusStates = map[runlog.Status]state{runlog.Success: done, runlog.Failure: failed, runlog.Running: running}

func formats(now func() time.Time) template.FuncMap {
	return template.FuncMap{
		"count": count, "written": written, "window": window, "base": filepath.Base, "lower": func(s runlog.Status) string { return strings.ToLower(string(s)) },
		"state":     func(s runlog.Status) state { return statusStates[s] },
		"firstLine": func(text string) string { line, _, _ := strings.Cut(text, "\n"); return line },
		"moment":    func(t time.Time, zone *time.Location) string { return t.In(zone).Format("2006-01-02 15:04:05 MST") },
		"ago":       func(t time.Time) string { return ago(now().Sub(t)) },
		"took": func(status runlog.Status, start, end time.Time) string {
			if status == runlog.Running {
				end = now()
			}
			if start.IsZero() || end.IsZero() {
				return ""
			}
			return length(end.Sub(start))
		},
	}
}

func count(n int64) string { return message.NewPrinter(language.English).Sprint(n) }

func length(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
}

func ago(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h ago", d/time.Hour)
	}
	return fmt.Sprintf("%d days ago", d/(24*time.Hour))
}

// window writes what a run covers, as briefly as is clear.
func window(run *runlog.Run, zone *time.Location) string {
	const minutes = "2006-01-02 15:04"
	switch start, end := run.Start.In(zone), run.End.In(zone); {
	case run.End.IsZero() && run.From == "":
		return ""
	case run.End.IsZero():
		return run.From + " → " + run.To
	case start.Equal(midnight(start)) && end.Equal(start.AddDate(0, 0, 1)):
		return start.Format(time.DateOnly)
	case start.Equal(midnight(start)) && end.Equal(midnight(end)):
		return start.Format(time.DateOnly) + " → " + end.Format(time.DateOnly)
	case end.Sub(start) < 24*time.Hour:
		return start.Format(minutes) + " → " + end.Format("15:04")
	default:
		return start.Format(minutes) + " → " + end.Format(minutes)
	}
}
