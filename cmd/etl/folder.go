package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/scheduler/folder"
	"github.com/etl-run/etl/transformers"
)

var exitCodes = map[folder.Outcome]int{folder.Failed: exitFailed, folder.Invalid: exitUsage, folder.TryLater: exitTryLater}

// folderFlags registers the flags of a command that takes several jobs.
func folderFlags(set *pflag.FlagSet) {
	set.Int("jobs", runtime.GOMAXPROCS(0), "run at most `N` jobs at once")
}

func jobLimit(set *pflag.FlagSet) (int, error) {
	limit, err := set.GetInt("jobs")
	if err == nil && limit < 1 {
		err = fmt.Errorf("--jobs is %d, and has to be 1 or more", limit)
	}
	return limit, err
}

// runFolder gives each job below paths to the same command in a process of its own.
func runFolder(ctx context.Context, out *console, command *cobra.Command, paths []string) error {
	flags := command.Flags()
	asJSON := flags.Lookup("output").Value.String() == string(jsonOutput)
	planning := command.Name() == "plan"
	set, limit, err := loadFolder(out, flags, paths, planning)
	if err != nil {
		if asJSON {
			err = errors.Join(err, writeSummary(out.stdout(), nil))
		}
		return err
	}
	args := append([]string{command.Name()}, forwarded(flags, "jobs", "output")...)
	if asJSON || !planning {
		args = append(args, "--output=json")
	}
	results := set.Run(ctx, limit, func(ctx context.Context, job *folder.Job) folder.Result {
		return runChild(ctx, out, args, job)
	})

	var runs []runJSON
	overview := table.Table{Header: [][]string{{"job", "status", "runs", "time", "why"}}, Right: []bool{false, false, true, true, false}}
	for i, result := range results {
		job, own, why := set.Jobs[i], runsOf(result), ""
		if result.Err != nil {
			why = result.Err.Error()
		}
		overview.Body = append(overview.Body, []string{
			job.Name, result.Outcome.String(), fmt.Sprint(len(own)), result.Took.Round(time.Millisecond).String(), shortened(why),
		})
		runs = append(runs, withUnrecorded(own, job, result.Outcome, why)...)
	}
	switch {
	case asJSON:
		err = writeSummary(out.stdout(), runs)
	case !planning:
		err = overview.Write(guarded{out, out.err})
	}
	if err != nil {
		return exitError{exitFailed, err}
	}
	return verdict(ctx, set, results)
}

// loadFolder also returns how many of the jobs may run at once.
func loadFolder(out *console, flags *pflag.FlagSet, paths []string, planning bool) (set *folder.Set, limit int, err error) {
	for _, name := range []string{"from-step", "exclude-steps", "resume", "instance"} {
		if flags.Changed(name) {
			return nil, 0, fmt.Errorf("--%s is about one job; give it that job's file alone", name)
		}
	}
	limit = 1 // Plans are read from top to bottom.
	if !planning {
		limit, err = jobLimit(flags)
	}
	files, findErr := folder.Find(paths)
	if err := errors.Join(err, findErr); err != nil {
		return nil, 0, err
	}
	set = folder.Load(files, transformers.Connectors)
	for _, path := range set.NoSteps {
		out.log.Info("skipped a file without steps", "file", path)
	}
	for _, job := range set.Endless {
		out.log.Info("skipped a job that never ends; run it alone, or with etl schedule", "job", job.Name, "file", job.Path)
	}
	for _, job := range set.Jobs {
		if job.Err != nil && !errors.Is(errors.Join(set.Conflicts...), job.Err) {
			out.printError(job.Err)
		}
	}
	if len(set.Jobs)+len(set.Endless) == 0 {
		return nil, 0, fmt.Errorf("there are no jobs in %s; a job is a *.sql file with steps", strings.Join(paths, ", "))
	}
	return set, limit, errors.Join(set.Conflicts...)
}

// forwarded writes the flags that were given as arguments again.
func forwarded(flags *pflag.FlagSet, except ...string) (args []string) {
	flags.Visit(func(flag *pflag.Flag) {
		if slices.Contains(except, flag.Name) {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}

// runChild gives every result but a success an Err, which has been printed.
func runChild(ctx context.Context, out *console, args []string, job *folder.Job) folder.Result {
	stderr := &errorWatch{Writer: guarded{out, out.err}}
	result := folder.Child(ctx, slices.Concat(args, []string{"--", job.Path}), out.stdout(), stderr)
	if result.Outcome == folder.Invalid && stderr.message == "" {
		// Go's runtime exits with the same code.
		result.Outcome, result.Err = folder.Failed, errors.New("the job's process crashed")
	}
	if result.Err != nil {
		out.printError(fmt.Errorf("%s: %w", job.Path, result.Err))
	} else if result.Outcome != folder.Done {
		result.Err = errors.New(stderr.message)
	}
	return result
}

// errorWatch keeps the first line of the error that a child prints, out of the whole lines that it passes on.
type errorWatch struct {
	io.Writer
	message string
}

func (w *errorWatch) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		if message, ok := bytes.CutPrefix(line, []byte("etl: ")); ok {
			w.message = string(bytes.TrimSpace(message))
		}
	}
	return w.Writer.Write(lines)
}

// runsOf reads a child's summary. One that was killed has none, or half of one.
func runsOf(result folder.Result) []runJSON {
	var summary summaryJSON
	if json.Unmarshal(result.Summary, &summary) != nil {
		return nil
	}
	return summary.Runs
}

// withUnrecorded adds an entry for a job that fell short without a run that shows it.
func withUnrecorded(runs []runJSON, job *folder.Job, outcome folder.Outcome, why string) []runJSON {
	status := runlog.Skipped
	if outcome == folder.Failed || outcome == folder.Invalid {
		status = runlog.Failure
	}
	if outcome == folder.Done || slices.ContainsFunc(runs, func(run runJSON) bool { return run.Status == status }) {
		return runs
	}
	return append(runs, runJSON{Job: job.Name, Status: status, Error: why, Steps: []stepJSON{}})
}

func shortened(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return runewidth.Truncate(line, 100, "…")
}

// verdict turns the worst outcome into the exit code.
func verdict(ctx context.Context, set *folder.Set, results []folder.Result) error {
	worst, short := folder.Done, []string{}
	for i, result := range results {
		if worst = max(worst, result.Outcome); result.Outcome != folder.Done {
			short = append(short, fmt.Sprintf("%s (%s)", set.Jobs[i].Name, result.Outcome))
		}
	}
	if worst == folder.Done {
		return nil
	}
	if ctx.Err() != nil {
		worst = folder.Failed
	}
	return exitError{exitCodes[worst], fmt.Errorf("%d of %d jobs did not finish: %s", len(short), len(results), strings.Join(short, ", "))}
}
