package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
)

// summary is a report, and those of its runs that one block asks for.
type summary struct {
	Report
	matched []*runlog.Run
}

func (s summary) tag() string { return "[" + strings.ToUpper(cmp.Or(s.Env, "local")) + "]" }

// headline counts every run, so that a message about successes does not hide a failure.
func (s summary) headline() string {
	var counts []string
	for _, count := range []struct {
		n    int
		word string
	}{
		{len(withStatus(s.Runs, runlog.Failure)), "failed"}, {len(withStatus(s.Runs, runlog.Success)), "succeeded"},
		{len(withStatus(s.Runs, runlog.Skipped)), "skipped"}, {s.NotRun, "not run"},
	} {
		if count.n > 0 {
			counts = append(counts, fmt.Sprint(count.n, " ", count.word))
		}
	}
	return fmt.Sprintf("%s %s: %s", s.tag(), s.Job.Name, strings.Join(counts, ", "))
}

// listed returns at most limit runs: the failures, then the others.
func (s summary) listed(limit int) []*runlog.Run {
	others := slices.DeleteFunc(slices.Clone(s.matched), func(run *runlog.Run) bool { return run.Status == runlog.Failure })
	return append(withStatus(s.matched, runlog.Failure), others...)[:min(limit, len(s.matched))]
}

func (s summary) text(maxRuns, maxError int) string {
	var out strings.Builder
	out.WriteString(s.headline() + "\n")
	for _, run := range s.listed(maxRuns) {
		out.WriteString("\n")
		for _, field := range [][2]string{
			{"Project", run.Project}, {"Run", run.ID}, {"Range", s.span(run)}, {"Status", string(run.Status)},
			{"Data flow", flow(run)}, {"Failed step", failedStep(run)}, {"Error", cut(run.Error, maxError)},
		} {
			if field[1] != "" {
				fmt.Fprintf(&out, "%s: %s\n", field[0], field[1])
			}
		}
	}
	if more := len(s.matched) - maxRuns; more > 0 {
		fmt.Fprintf(&out, "\n%d more: see etl history %s\n", more, s.Job.Name)
	}
	return out.String()
}

// bounds returns the ends of a run's window in the job's zone, or of its range of IDs.
func (s summary) bounds(run *runlog.Run) (start, end string) {
	if run.End.IsZero() {
		return run.From, run.To
	}
	return run.Start.In(s.Job.Zone).Format(time.RFC3339), run.End.In(s.Job.Zone).Format(time.RFC3339)
}

func (s summary) span(run *runlog.Run) string {
	switch start, end := s.bounds(run); {
	case end != "":
		return start + " to " + end
	case start != "":
		return "after " + start
	}
	return ""
}

// flow lists the steps that succeeded, each as in postgres(10) -> mysql(10).
func flow(run *runlog.Run) string {
	var moves []string
	for _, step := range run.Steps {
		if step.Status == runlog.Success {
			moves = append(moves, fmt.Sprintf("%s(%d) -> %s(%[2]d)", step.Source, step.Rows, step.Target))
		}
	}
	return strings.Join(moves, ", ")
}

func failedStep(run *runlog.Run) string {
	for _, step := range run.Steps {
		if step.Status == runlog.Failure {
			return step.ID
		}
	}
	return ""
}

func cut(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
