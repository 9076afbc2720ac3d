package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/jobtest"
)

// tester is one invocation of etl test.
type tester struct {
	out            *console
	jobLog         *slog.Logger
	pattern, junit string
	update         bool
	chosen         *regexp.Regexp
	outcomes       []jobtest.Outcome
}

func testCommand(out *console) *cobra.Command {
	t := tester{out: out, jobLog: slog.New(slog.DiscardHandler)}
	command := &cobra.Command{
		Use:   "test [FILE|DIR...]",
		Short: "Run jobs offline on the rows in their test files",
		Long: `Run jobs offline on the rows in their test files.

The test of NAME.sql is NAME.test.yaml. Without arguments, all tests below the working directory run.
A test reaches no connection, changes no file of the project and sends no mail.
With --log-level, the jobs' logs are shown.

In this test, --update fills in the rows that the job writes:

  cases:
    - window: 2024-03-01
      given:
        tables:               # or files, steps, http, kafka
          shop.orders: |      # CONNECTION.TABLE
            id, paid_at,          total
            1,  2024-03-01 09:30, 10.50
      expect:
        files:                # or tables, steps
          output/orders:`,
		Example: `  etl test
  etl test jobs/revenue.sql --run 'late|refund'
  etl test jobs/ --junit report.xml
  etl test jobs/revenue.sql --update`,
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("log-level") {
				t.jobLog = out.log
			}
			if len(args) == 0 {
				args = []string{"."}
			}
			return t.run(command.Context(), args)
		},
	}
	set := command.Flags()
	set.StringVar(&t.pattern, "run", "", "run only the cases whose names match this `regexp`")
	set.BoolVar(&t.update, "update", false, "write what the jobs give into the expectations that fail")
	set.StringVar(&t.junit, "junit", "", "also write the outcomes to this `file`, as JUnit XML")
	return command
}

func (t *tester) run(ctx context.Context, paths []string) (err error) {
	if t.chosen, err = regexp.Compile(t.pattern); err != nil {
		return fmt.Errorf("--run: %w", err)
	}
	files, err := jobtest.Find(paths)
	if err != nil {
		return err
	}
	for _, path := range files {
		if err := t.runFile(ctx, path); err != nil {
			return failure{err}
		}
	}
	if len(t.outcomes) == 0 {
		return fmt.Errorf("--run: no case has a name that matches %q", t.pattern)
	}
	if t.junit != "" {
		var report bytes.Buffer
		if err := errors.Join(jobtest.WriteJUnit(&report, t.outcomes), os.MkdirAll(filepath.Dir(t.junit), 0o777), os.WriteFile(t.junit, report.Bytes(), 0o666)); err != nil {
			return fmt.Errorf("--junit: %w", err)
		}
	}
	return t.conclude()
}

func (t *tester) runFile(ctx context.Context, path string) error {
	file, err := jobtest.Load(path)
	if err != nil {
		t.note(jobtest.Outcome{File: path, Name: "the file", Mistake: err})
		return nil //nolint:nilerr // It is among the outcomes.
	}
	var held []jobtest.Outcome
	for _, c := range file.Cases {
		if !t.chosen.MatchString(c.Name) {
			continue
		}
		if t.update && !c.Expects() {
			t.out.log.Warn("--update has nothing to fill in; name a table, file or step under expect, and leave its rows empty", "file", path, "case", c.Name)
		}
		if outcome := file.Run(ctx, c, t.jobLog); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if t.update {
			held = append(held, outcome)
		} else {
			t.note(outcome)
		}
	}
	updated, err := file.Update(held)
	if err != nil {
		return err
	}
	for _, outcome := range held {
		t.note(outcome)
	}
	if updated > 0 {
		fmt.Fprintf(t.out.stdout(), "updated %d of the expectations in %s\n", updated, path)
	}
	return nil
}

func (t *tester) note(o jobtest.Outcome) {
	t.outcomes = append(t.outcomes, o)
	status := "ok"
	if o.Mistake != nil {
		status = "ERROR"
	} else if !o.Passed() {
		status = "FAIL"
	}
	fmt.Fprintf(t.out.stdout(), "%-5s %s (%d ms)\n", status, table.Printable(o.File+": "+o.Name), o.Took.Milliseconds())
	for line := range strings.Lines(o.Details()) {
		fmt.Fprintln(t.out.stdout(), "     ", table.Printable(strings.TrimSuffix(line, "\n")))
	}
}

func (t *tester) conclude() error {
	var passed, failed, invalid int
	for _, o := range t.outcomes {
		switch {
		case o.Mistake != nil:
			invalid++
		case o.Passed():
			passed++
		default:
			failed++
		}
	}
	switch {
	case invalid > 0:
		return fmt.Errorf("%d passed, %d failed, %d could not run", passed, failed, invalid)
	case failed > 0:
		return failure{fmt.Errorf("%d passed, %d failed", passed, failed)}
	}
	_, err := fmt.Fprintf(t.out.stdout(), "%d passed\n", passed)
	return err
}
