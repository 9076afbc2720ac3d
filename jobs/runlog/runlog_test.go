package runlog

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const childDir = "RUNLOG_TEST_DIR"

// TestMain lets the test binary stand in for another etl, which starts when its input closes.
func TestMain(m *testing.M) {
	dir := os.Getenv(childDir)
	if dir == "" {
		os.Exit(m.Run())
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	if err := invoke(dir, 1); err != nil {
		panic(err)
	}
}

// invoke records what one etl run of a one-step job does.
func invoke(dir string, windows int) error {
	ctx := context.Background()
	log, err := Open(ctx, Location{Dir: dir})
	if err != nil {
		return err
	}
	for range windows {
		run, step := &Run{ID: rand.Text(), Job: "daily"}, &Step{ID: "1", SQL: "select 1"}
		if err := log.StartRun(ctx, run); err != nil {
			return err
		}
		if err := log.StartStep(ctx, run, step); err != nil {
			return err
		}
		run.Status, step.Status = Success, Success
		if err := log.FinishStep(ctx, run, step); err != nil {
			return err
		}
		if err := log.FinishRun(ctx, run); err != nil {
			return err
		}
	}
	return log.Close()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string) *Log {
	t.Helper()
	log, err := Open(t.Context(), Location{Dir: dir})
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func TestRecordsComeBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#%41 name", ".etl")
	log := mustOpen(t, dir)
	ctx, cancel := context.WithCancel(t.Context())
	at := func(second int) time.Time { return time.Date(2024, 3, 1, 0, 0, second, 250_000_000, time.UTC) }
	run := &Run{ID: "b", Job: "daily", Series: Series{Job: "daily"}, Start: at(0), End: at(1), Period: "1d", LoadType: "full", Project: "shop", Args: "run x.sql", StartedAt: at(2)}
	failed := &Step{ID: "9", Position: 1, Source: "csv", Target: "postgres", StartedAt: at(3)}
	skipped := &Step{ID: "10", Position: 2, Status: Skipped}
	must(t, log.StartRun(ctx, run))
	must(t, log.StartStep(ctx, run, failed))
	expect := func() {
		t.Helper()
		got, err := mustOpen(t, dir).Runs(t.Context(), "daily", 0)
		must(t, err)
		if len(got) != 1 || !reflect.DeepEqual(got[0], run) {
			t.Fatalf("got %+v, want %+v", got[0], run)
		}
	}
	run.Steps = []*Step{failed}
	expect()

	cancel()
	failed.Status, failed.EndedAt, failed.Rows, failed.SQL, failed.Error = Failure, at(5), 7, "select ':x', ?", "it's broken"
	run.Status, run.EndedAt, run.Files, run.Error = Failure, at(6), []string{"a,b.csv", "c\n.csv"}, "step 9 failed"
	must(t, log.FinishStep(ctx, run, failed))
	must(t, log.FinishStep(ctx, run, skipped))
	must(t, log.FinishRun(ctx, run))
	run.Steps = append(run.Steps, skipped)
	expect()

	var stored string
	must(t, log.db.Get(&stored, `select concat_ws(' ', job_name, data_range_start, duration, source_count, success_count, failure_count)
		from job_log join step_log using (job_id) where step_id = '9'`))
	if want := "daily-20240301000000 2024-03-01T00:00:00.250000Z 2.0 7 0 7"; stored != want {
		t.Errorf("stored %q, want %q", stored, want)
	}
	for name, want := range map[string]os.FileMode{".": 0o700, fileName: 0o600, fileName + "-wal": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode().Perm(), want)
		}
	}
}

func TestRunsAreNewestFirstInAnyZone(t *testing.T) {
	log := mustOpen(t, t.TempDir())
	noon := time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, run := range []*Run{
		{ID: "z", Job: "a", StartedAt: noon.In(time.FixedZone("east", 9*3600))},
		{ID: "x", Job: "b", StartedAt: noon.Add(time.Second)},
		{ID: "y", Job: "a", StartedAt: noon.Add(time.Millisecond)},
	} {
		must(t, log.StartRun(t.Context(), run))
	}
	for _, test := range []struct {
		job   string
		limit int
		want  string
	}{{"", 0, "xyz"}, {"a", 0, "yz"}, {"a", 1, "y"}, {"c", 5, ""}} {
		runs, err := log.Runs(t.Context(), test.job, test.limit)
		must(t, err)
		got := ""
		for _, run := range runs {
			got += run.ID
		}
		if got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestProcessesRaceToCreateTheLog(t *testing.T) {
	const processes = 20
	dir := filepath.Join(t.TempDir(), ".etl")
	gate, release, err := os.Pipe()
	must(t, err)
	defer gate.Close()
	var children []*exec.Cmd
	for range processes {
		child := exec.CommandContext(t.Context(), os.Args[0])
		child.Env, child.Stdin, child.Stderr = append(os.Environ(), childDir+"="+dir), gate, os.Stderr
		must(t, child.Start())
		children = append(children, child)
	}
	must(t, release.Close())
	for _, child := range children {
		must(t, child.Wait())
	}
	runs, err := mustOpen(t, dir).Runs(t.Context(), "daily", 0)
	must(t, err)
	if len(runs) != processes {
		t.Errorf("%d runs are recorded, want %d", len(runs), processes)
	}
}

func TestUnusableLog(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(t *testing.T, dir string)
		want  string
	}{
		"newer": {func(t *testing.T, dir string) {
			mustOpen(t, dir).db.MustExec("insert into " + versionTable + " (version_id, is_applied) values (999, 1)")
		}, "upgrade etl"},
		"damaged": {func(t *testing.T, dir string) {
			must(t, os.WriteFile(filepath.Join(dir, fileName), []byte(strings.Repeat("text", 500)), 0o600))
		}, "move it away"},
		"folder is a file": {func(t *testing.T, dir string) {
			must(t, os.Remove(dir))
			must(t, os.WriteFile(dir, nil, 0o600))
		}, "set ETL_HOME"},
		"read-only folder": {makeReadOnly, "set ETL_HOME"},
		"read-only folder with a log": {func(t *testing.T, dir string) {
			must(t, invoke(dir, 1))
			makeReadOnly(t, dir)
		}, "set ETL_HOME"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			test.spoil(t, dir)
			if err := invoke(dir, 1); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), dir) {
				t.Errorf("got %v, want an error with the path and %q", err, test.want)
			}
		})
	}
}

func makeReadOnly(t *testing.T, dir string) {
	if os.Geteuid() == 0 {
		t.Skip("root can write anywhere")
	}
	must(t, os.Chmod(dir, 0o500))
	t.Cleanup(func() { must(t, os.Chmod(dir, 0o700)) })
}

func BenchmarkFirstInvocation(b *testing.B) {
	for b.Loop() {
		must(b, invoke(b.TempDir(), 1))
	}
}

func BenchmarkInvocation(b *testing.B) {
	dir := b.TempDir()
	must(b, invoke(dir, 1))
	for b.Loop() {
		must(b, invoke(dir, 1))
	}
}

func BenchmarkWindow(b *testing.B) { must(b, invoke(b.TempDir(), b.N)) }
