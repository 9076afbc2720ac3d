package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/vet"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/scheduler/folder"
	"github.com/etl-run/etl/transformers"
)

// check makes the checks that come before a run.
func (v *invocation) check(ctx context.Context, project *jobs.Project, job *parser.Job) error {
	checker := &vet.Checker{}
	defer checker.Close()
	return scheduler.Check(ctx, checker, project, job, v.Options).Err()
}

// checking is one use of the command check.
type checking struct {
	invocation
	connect, strict bool

	mu sync.Mutex
	// projects are by the folder of a job. One that cannot be opened is nil.
	projects map[string]*jobs.Project
}

func checkCommand(out *console) *cobra.Command {
	c := &checking{projects: map[string]*jobs.Project{}}
	command := &cobra.Command{
		Use:   "check [FILE|DIR...]",
		Short: "Find the mistakes in jobs without running them",
		Long: `Find the mistakes in jobs, flows, scripts and settings without running them.

Without arguments, it checks all jobs below the working directory.
It reads no data, needs no secret and, without --connect, reaches no server.
It exits with 2 if there is an error, or with --strict a warning.`,
		Example: `  etl check jobs/
  etl check job.sql --var region=north --connect
  etl check . --strict --output json`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"."}
			}
			files, err := folder.Find(args)
			if err = errors.Join(err, c.complete(command, &parser.Job{Zone: time.UTC})); err != nil {
				return err
			}
			found, count := folder.Check(files, transformers.Connectors, c.connect, func(checker *vet.Checker, job *parser.Job) (vet.Findings, *jobs.Project) {
				return c.checkJob(command.Context(), checker, job)
			})
			if err := context.Cause(command.Context()); err != nil {
				return failure{err}
			} else if count == 0 {
				return fmt.Errorf(`there are no jobs in %s; a job is a *.sql file with steps, each of which starts with lines such as "-- step=1" and "-- target=console"`, strings.Join(args, ", "))
			}
			return c.report(out, found.Sorted(), count)
		},
	}
	set := command.Flags()
	set.SortFlags = false
	set.BoolVar(&c.connect, "connect", false, "also try the databases, have them prepare the SQL, and compare the results with their tables")
	set.BoolVar(&c.strict, "strict", false, "fail on warnings too")
	set.Var(&c.output, "output", "json prints the problems as one object")
	set.StringArrayVar(&c.vars, "var", nil, "define a variable that runs will be given, as `name=value`")
	set.StringVar(&c.From, "from", "", "check as for a run with a range that starts at this `time`")
	set.StringVar(&c.To, "to", "", "the `time` at which that range ends")
	c.register(set)
	c.engineFlag(set)
	return command
}

func (c *checking) checkJob(ctx context.Context, checker *vet.Checker, job *parser.Job) (vet.Findings, *jobs.Project) {
	project, found := c.projectOf(job.Steps[0].Pos.File)
	if project == nil {
		return found, nil
	}
	found.Add(parser.Pos{}, project.Adapt(job))
	return append(found, scheduler.Check(ctx, checker, project, job, c.Options)...), project
}

// projectOf opens each project once, and then also returns the faults of its settings.
func (c *checking) projectOf(file string) (project *jobs.Project, found vet.Findings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	project, opened := c.projects[filepath.Dir(file)]
	if opened {
		return project, nil
	}
	settings, err := c.settings(file)
	if err == nil {
		for _, fault := range settings.Faults() {
			found.Add(parser.Pos{}, fault)
		}
		for i := range found {
			found[i].Warning = true // It is an error to the jobs that use the setting.
		}
		if !c.connect {
			settings = settings.Sealed()
		}
		project, err = jobs.NewProject(settings)
	}
	found.Add(parser.Pos{}, err)
	c.projects[filepath.Dir(file)] = project
	return project, found
}

type problemJSON struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Column   int    `json:"column"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

type checkJSON struct {
	Jobs     int           `json:"jobs"`
	Errors   int           `json:"errors"`
	Warnings int           `json:"warnings"`
	Problems []problemJSON `json:"problems"`
}

func (c *checking) report(out *console, found vet.Findings, count int) error {
	text, summary := bufio.NewWriter(out.stdout()), checkJSON{Jobs: count, Problems: []problemJSON{}}
	here, _ := os.Getwd() // Without it, paths stay whole.
	nearby := strings.NewReplacer(here+string(filepath.Separator), "")
	if len(here) < 2 {
		nearby = strings.NewReplacer()
	}
	for _, finding := range found {
		severity := "warning"
		if finding.Warning {
			summary.Warnings++
		} else {
			severity = "error"
			summary.Errors++
		}
		finding.Pos.File, finding.Message = nearby.Replace(finding.Pos.File), nearby.Replace(finding.Message)
		summary.Problems = append(summary.Problems, problemJSON{finding.Pos.File, finding.Pos.Line, finding.Pos.Column, severity, finding.Message})
		if finding.Message = severity + ": " + finding.Message; c.output != jsonOutput {
			for line := range strings.SplitSeq(finding.Error(), "\n") {
				fmt.Fprintln(text, table.Printable(line))
			}
		}
	}
	verdict := fmt.Sprintf("checked %s: %s, %s", counted(count, "job"), counted(summary.Errors, "error"), counted(summary.Warnings, "warning"))
	failed := summary.Errors > 0 || c.strict && summary.Warnings > 0
	var err error
	if c.output == jsonOutput {
		encoder := json.NewEncoder(text)
		encoder.SetEscapeHTML(false)
		err = encoder.Encode(summary)
	} else if !failed {
		fmt.Fprintln(text, verdict)
	}
	if err = errors.Join(err, text.Flush()); err != nil {
		return failure{err}
	} else if failed {
		return errors.New(verdict)
	}
	return nil
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
