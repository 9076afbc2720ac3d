// Command bench times etl beside other tools on generated data, and checks every output.
//
// Run it with `make bench`. A wrong output fails the run; a missed target is only reported.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"syscall"
)

// bench holds the settings of one run.
type bench struct {
	etl     string
	rows    int
	repeats int
	only    *regexp.Regexp
	dir     string
	report  report
}

func main() {
	b := &bench{only: regexp.MustCompile(""), report: report{out: os.Stdout}}
	flag.StringVar(&b.etl, "etl", "bin/etl", "the `program` to measure")
	flag.IntVar(&b.rows, "rows", 2_000_000, "rows to generate; the memory cases also use ten times as many")
	flag.IntVar(&b.repeats, "repeats", 3, "runs of each tool in each case")
	flag.TextVar(b.only, "case", b.only, "run only the cases whose names match this `regexp`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.rows < 1 || b.repeats < 1 || flag.NArg() > 0 {
		return errors.New("-rows and -repeats must be at least 1, and cases are chosen with -case")
	}
	unselected := func(c benchCase) bool { return !b.only.MatchString(c.name) }
	speed, small, memory := slices.DeleteFunc(slices.Concat(speedCases(), checkCases(), scriptCases(b.rows), mergeCases()), unselected),
		slices.DeleteFunc(append(smallCases(), httpCases()...), unselected), slices.DeleteFunc(append(memoryCases(), checkMemoryCases()...), unselected)
	speed = append(speed, slices.DeleteFunc(slices.Concat(windowCases(), pageCases(), sparkCases(), []benchCase{checkCase()}), unselected)...)
	wide := slices.DeleteFunc(b.wideCases(), unselected)
	if len(speed)+len(small)+len(memory)+len(wide) == 0 {
		return fmt.Errorf("no case matches %q; docs/development.md lists them", b.only)
	}
	if b.etl, err = filepath.Abs(b.etl); err != nil {
		return err
	}
	for _, program := range []string{b.etl, "duckdb"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w; `make bench` provides it", err)
		}
	}
	if b.dir, err = os.MkdirTemp("", "etl-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()

	fmt.Fprintf(b.report.out, "%d rows, %d cores, medians of %d runs. CPU and memory leave out the database server.\n\n",
		b.rows, runtime.NumCPU(), b.repeats)
	b.report.header()
	if err := b.compare(ctx, speed, b.rows, b.repeats); err != nil {
		return err
	}
	// Runs of a few milliseconds are noisy and cheap.
	if err := b.compare(ctx, small, 10, 7*b.repeats); err != nil {
		return err
	}
	if err := b.scale(ctx, memory); err != nil {
		return err
	}
	if err := b.widen(ctx, wide); err != nil {
		return err
	}
	b.report.summary()
	return nil
}

// compare reports etl beside its peers.
func (b *bench) compare(ctx context.Context, cases []benchCase, rows, repeats int) error {
	return b.measureAll(ctx, cases, rows, repeats, b.report.comparison)
}

// scale reports how etl's memory grows with ten times the rows.
func (b *bench) scale(ctx context.Context, cases []benchCase) error {
	base := map[string]usage{}
	err := b.measureAll(ctx, cases, b.rows, b.repeats, func(c benchCase, r result) { base[c.name] = r.etl })
	if err != nil {
		return err
	}
	return b.measureAll(ctx, cases, 10*b.rows, 1, func(c benchCase, r result) {
		b.report.growth(c.name, base[c.name], r.etl)
	})
}

// measureAll runs the cases on one new dataset and passes on each result as it comes.
func (b *bench) measureAll(ctx context.Context, cases []benchCase, rows, repeats int, done func(benchCase, result)) (err error) {
	if len(cases) == 0 {
		return nil
	}
	d, err := newDataset(b.dir, rows)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	d.etl = b.etl
	for _, c := range cases {
		r, err := measure(ctx, d, c, b.etl, repeats)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		done(c, r)
	}
	return nil
}
