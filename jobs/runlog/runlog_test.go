package runlog

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

// TestMain lets the test binary stand in for another etl. It either records a
// run when its input closes, or holds a lock in mid-step until then.
func TestMain(m *testing.M) {
	at := Location{Dir: os.Getenv("CHILD_DIR"), URL: secret.New(os.Getenv("CHILD_URL"))}
	var err error
	switch os.Getenv("CHILD") {
	case "record":
		_, _ = io.Copy(io.Discard, os.Stdin)
		err = invoke(at, 1)
	case "hold":
		err = hold(at)
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		panic(err)
	}
}

func child(t *testing.T, role string, at Location) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0])
	command.Env, command.Stderr = append(os.Environ(), "CHILD="+role, "CHILD_DIR="+at.Dir, "CHILD_URL="+at.URL.Reveal()), os.Stderr
	return command
}

var systems = map[string]func(testing.TB) string{
	"sqlite": func(testing.TB) string { return "" }, "postgres": testserver.Postgres, "mysql": testserver.MySQL, "mariadb": testserver.MariaDB,
}

func newLocation(t testing.TB, system string) Location {
	return Location{Dir: filepath.Join(t.TempDir(), "odd ?#%41 name"), URL: secret.New(systems[system](t))}
}

// everywhere runs test on each system, at a location that has no log yet.
func everywhere(t *testing.T, test func(*testing.T, Location)) {
	t.Parallel()
	for system := range systems {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			test(t, newLocation(t, system))
		})
	}
}

// invoke records what one etl run of a one-step job does.
func invoke(at Location, windows int) error {
	ctx := context.Background()
	log, err := Open(ctx, at)
	if err != nil {
		return err
	}
	series := Series{Job: "daily", Env: rand.Text()}
	for i := range int64(windows) {
		run, step := &Run{ID: rand.Text(), Job: "daily", Series: series, Slot: fmt.Sprint(i)}, &Step{ID: "1", SQL: "select 1"}
		if err := log.StartRun(ctx, run); err != nil {
			return err
		}
		if err := log.StartStep(ctx, run, step); err != nil {
			return err
		}
		run.Status, run.Finished, step.Status = Success, true, Success
		if err := log.FinishStep(ctx, run, step); err != nil {
			return err
		}
		if err := log.FinishRun(ctx, run, Span{Axis: TimeAxis, Start: i, End: i + 1}); err != nil {
			return err
		}
	}
	return log.Close()
}

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatal(...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, at Location) *Log {
	t.Helper()
	log, err := Open(t.Context(), at)
	must(t, err)
	t.Cleanup(func() { must(t, log.Close()) })
	return log
}

func ids(runs []*Run, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, run := range runs {
		names = append(names, run.ID)
	}
	return strings.Join(names, " ")
}

func equal[T comparable](t tester, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatal(fmt.Sprintf("%s: got %v, want %v", what, got, want))
	}
}

func TestRecordsComeBack(t *testing.T) { everywhere(t, testRecordsComeBack) }

func testRecordsComeBack(t *testing.T, place Location) {
	log := mustOpen(t, place)
	ctx, cancel := context.WithCancel(t.Context())
	at := func(second int) time.Time { return time.Date(2024, 3, 1, 0, 0, second, 250_000_000, time.UTC) }
	run := &Run{ID: "b", Job: "daily", Series: Series{"daily", "prod", "a=é"}, Slot: "w", Pass: "p", Origin: "o", Start: at(0), End: at(1), Period: "1d", LoadType: "full", Project: "shop", Args: "run x.sql", StartedAt: at(2)}
	failed := &Step{ID: "9", Position: 1, Source: "csv", Target: "postgres", StartedAt: at(3)}
	skipped := &Step{ID: "10", Position: 2, Status: Skipped}
	must(t, log.StartRun(ctx, run))
	must(t, log.StartStep(ctx, run, failed))
	expect := func() {
		t.Helper()
		got, err := mustOpen(t, place).Runs(t.Context(), "daily", 0)
		must(t, err)
		if len(got) != 1 || !reflect.DeepEqual(got[0], run) {
			t.Fatalf("got %+v, want %+v", got[0], run)
		}
	}
	run.Steps = []*Step{failed}
	expect()

	cancel()
	failed.Status, failed.EndedAt, failed.Rows, failed.SQL, failed.Error = Failure, at(5), 7, `select ':x', ?, '\'`, "it's broken 😀"
	run.Status, run.EndedAt, run.Files, run.Error = Failure, at(6), []string{"a,b.csv", "c\n.csv"}, "step 9 failed"
	run.Pins, failed.Place, failed.Fingerprint = `{"a":"\u0000"}`, "tableName=t", "f"
	for i := range 20_000 {
		run.Files = append(run.Files, fmt.Sprintf("in/%060d.csv", i))
	}
	must(t, log.FinishStep(ctx, run, failed))
	must(t, log.FinishStep(ctx, run, failed)) // which changes no row
	must(t, log.FinishStep(ctx, run, skipped))
	must(t, log.FinishRun(ctx, run))
	run.Steps = append(run.Steps, skipped)
	expect()

	var stored string
	must(t, log.db.Get(&stored, `select concat_ws(' ', job_name, data_range_start, duration * 1.25, source_count, success_count, failure_count)
		from job_log join step_log using (job_id) where step_id = '9'`))
	if want := "daily-20240301000000 2024-03-01T00:00:00.250000Z 2.5 7 0 7"; stored != want {
		t.Errorf("stored %q, want %q", stored, want)
	}
}

func TestOnlyTheOwnerCanReadTheFile(t *testing.T) {
	at := newLocation(t, "sqlite")
	mustOpen(t, at)
	for name, want := range map[string]os.FileMode{".": 0o700, fileName: 0o600, fileName + "-wal": 0o600} {
		info, err := os.Stat(filepath.Join(at.Dir, name))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode().Perm(), want)
		}
	}
}

func TestAnyErrorCanBeRecorded(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		log, run := mustOpen(t, at), &Run{ID: "1", Job: "j", Args: "\xff"}
		must(t, log.StartRun(t.Context(), run))
		run.Status, run.Error = Failure, "a\x00b\xffc"
		must(t, log.FinishStep(t.Context(), run, &Step{ID: "1", Status: Failure, SQL: "\x00", Error: "x" + strings.Repeat("é", 20<<20)}))
		must(t, log.FinishRun(t.Context(), run))
		runs, err := log.Runs(t.Context(), "j", 0)
		must(t, err)
		equal(t, "error", runs[0].Error, "a\uFFFDb\uFFFDc")
		equal(t, "long error is cut", runs[0].Steps[0].Error == "x"+strings.Repeat("é", maxProse/2-1)+"\uFFFD…", true)
	})
}

func TestKeysAreExact(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		log, names := mustOpen(t, at), []string{"e", "E", "é", "e ", "😀", "😁"}
		for _, name := range names {
			run := &Run{ID: name, Job: name, Slot: name}
			must(t, log.StartRun(t.Context(), run))
			for _, step := range names {
				must(t, log.FinishStep(t.Context(), run, &Step{ID: step}))
			}
		}
		for _, name := range names {
			equal(t, "by slot", ids(log.Attempts(t.Context(), Series{}, name)), name)
			runs, err := log.Runs(t.Context(), name, 0)
			equal(t, "by job", ids(runs, err), name)
			equal(t, "steps", len(runs[0].Steps), len(names))
		}
	})
}

func TestRunsAreNewestFirstInAnyZone(t *testing.T) { everywhere(t, testNewestFirst) }

func testNewestFirst(t *testing.T, at Location) {
	log := mustOpen(t, at)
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

func TestProcessesRaceToCreateTheLog(t *testing.T) { everywhere(t, testRace) }

func testRace(t *testing.T, at Location) {
	const processes = 20
	gate, release, err := os.Pipe()
	must(t, err)
	defer gate.Close()
	var children []*exec.Cmd
	for range processes {
		child := child(t, "record", at)
		child.Stdin = gate
		must(t, child.Start())
		children = append(children, child)
	}
	must(t, release.Close())
	for _, child := range children {
		must(t, child.Wait())
	}
	runs, err := mustOpen(t, at).Runs(t.Context(), "daily", 0)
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
			mustOpen(t, Location{Dir: dir}).db.MustExec("insert into " + versionTable + " (version_id, is_applied) values (999, 1)")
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
			must(t, invoke(Location{Dir: dir}, 1))
			makeReadOnly(t, dir)
		}, "set ETL_HOME"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			test.spoil(t, dir)
			if err := invoke(Location{Dir: dir}, 1); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), dir) {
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
