package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/csv"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/scheduler/folder"
)

// The tests run on the clock of synctest, which starts at this time.
var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a daemon with a folder, and jobs that only take time.
type world struct {
	*testing.T
	daemon *Daemon
	dir    string
	reload chan os.Signal
	stop   func()
	mode   string // of the jobs that it writes

	mu       sync.Mutex
	takes    map[string]time.Duration
	outcomes map[string][]folder.Outcome // of a job's first invocations; the later ones succeed
	idle     map[string]bool             // has nothing due
	latest   map[string]*runlog.Run
	logErr   error
	events   []string
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, dir: t.TempDir(), reload: make(chan os.Signal)}
		w.daemon = &Daemon{
			Paths: []string{w.dir}, Connectors: []*datasource.Connector{csv.Connector, local.Temp}, Runner: w,
			Limit: 8, Grace: 10 * time.Minute, Rescan: 7 * time.Minute, Reload: w.reload, Log: slog.New(slog.DiscardHandler), Monitor: NewMonitor(),
		}
		test(w)
		w.stop()
	})
}

func (w *world) Run(ctx context.Context, job *folder.Job, resume bool) (folder.Result, []*runlog.Run) {
	if resume {
		w.note("resumed:" + job.Name)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.latest[job.Name] = &runlog.Run{Status: runlog.Success, StartedAt: time.Now(), Steps: []*runlog.Step{{ID: "1", Status: runlog.Skipped}}}
		return folder.Result{}, []*runlog.Run{w.latest[job.Name]}
	}
	w.note(job.Name)
	result := folder.Result{Took: w.takes[job.Name]}
	select {
	case <-time.After(result.Took):
	case <-ctx.Done():
		w.note("cancelled:" + job.Name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if planned := w.outcomes[job.Name]; len(planned) > 0 {
		result.Outcome, w.outcomes[job.Name] = planned[0], planned[1:]
	}
	switch {
	case result.Outcome == folder.Failed:
		return result, []*runlog.Run{{Status: runlog.Failure}}
	case result.Outcome != folder.Done || w.idle[job.Name]:
		return result, nil
	}
	return result, []*runlog.Run{{Status: runlog.Success, Steps: []*runlog.Step{{ID: "1", Status: runlog.Success, Rows: 7}}}}
}

func (w *world) Latest(_ context.Context, job *folder.Job) (*runlog.Run, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest[job.Name], w.logErr
}

func (w *world) note(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, time.Now().UTC().Format("15:04=")+what)
}

func (w *world) write(name string, header ...string) {
	text := "-- job=" + name + "\n--  " + strings.Join(header, "\n--  ") + "\n-- step=1\n-- target=csv\n--  filePath=out\n-- writeMode=" + cmp.Or(w.mode, "overwrite") + "\nselect 1;\n"
	if err := os.WriteFile(filepath.Join(w.dir, name+".sql"), []byte(text), 0o600); err != nil {
		w.Fatal(err)
	}
}

func (w *world) start() {
	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.daemon.Run(ctx); err != nil {
			w.Error(err)
		}
	})
	w.stop = func() { cancel(); running.Wait() }
	synctest.Wait()
}

// expect lets time pass until a while after the epoch, and checks what has started since the last call.
func (w *world) expect(until, want string) {
	w.Helper()
	elapsed, _ := time.ParseDuration(until)
	time.Sleep(time.Until(epoch.Add(elapsed)))
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	slices.Sort(w.events)
	if got := strings.Join(w.events, " "); got != want {
		w.Errorf("by %s\n got %s\nwant %s", until, got, want)
	}
	w.events = nil
}

func (w *world) serves(path string, wants ...string) {
	w.Helper()
	response := httptest.NewRecorder()
	w.daemon.Monitor.Handler().ServeHTTP(response, httptest.NewRequest("GET", path, nil))
	got := response.Result().Status + "\n" + strings.ReplaceAll(response.Body.String(), `,project="`+w.dir+`"`, "")
	for _, want := range wants {
		if !strings.Contains(got, want+"\n") {
			w.Errorf("%s lacks %q:\n%s", path, want, got)
		}
	}
}

func ranAt(offset time.Duration, status runlog.Status) *runlog.Run {
	return &runlog.Run{Status: status, StartedAt: epoch.Add(offset), EndedAt: epoch.Add(offset + time.Second)}
}

func TestEachJobFiresInItsZone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("utc", "schedule=30 9 * * *")
		w.write("tokyo", "schedule=30 9 * * *", "timezone=Asia/Tokyo")
		w.write("manual", "retries=0")
		w.write("after_manual", "dependsOn=manual")
		w.start()
		w.expect("24h", "00:30=tokyo 09:30=utc")
		w.expect("48h", "00:30=tokyo 09:30=utc")
	})
}

func TestFiringsDuringARunBecomeOneMore(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"slow": 35 * time.Minute}
		w.write("slow", "schedule=10,20,30,40 0 * * *")
		w.start()
		w.expect("3h", "00:10=slow 00:45=slow")
	})
}

func TestTheLimitStarvesNoJob(t *testing.T) {
	inWorld(t, func(w *world) {
		w.daemon.Limit = 1
		w.takes = map[string]time.Duration{"a": 15 * time.Minute, "b": 15 * time.Minute, "c": 15 * time.Minute}
		for name := range w.takes {
			w.write(name, "schedule=@every 10m")
		}
		w.start()
		w.expect("80m", "00:10=a 00:25=b 00:40=c 00:55=a 01:10=b")
	})
}

func TestCatchingUpAtTheStart(t *testing.T) {
	inWorld(t, func(w *world) {
		const daily = "schedule=0 12 * * *"
		w.latest = map[string]*runlog.Run{
			"missed": ranAt(-84*time.Hour, runlog.Success), "current": ranAt(-12*time.Hour, runlog.Success), "cut_short": ranAt(-12*time.Hour, runlog.Failure),
			"left_behind": ranAt(-35*time.Hour, runlog.Success), "followed": ranAt(-11*time.Hour, runlog.Success),
		}
		for _, name := range []string{"missed", "current", "cut_short", "new"} {
			w.write(name, daily)
		}
		w.write("windowed", daily, "period=1d", "defaultStart=1999-12-01")
		w.write("left_behind", "dependsOn=current")
		w.write("followed", "dependsOn=current")
		w.start()
		w.expect("11h", "00:00=cut_short 00:00=left_behind 00:00=missed 00:00=windowed")
	})
}

func TestAFailedRunThatAppendedIsResumed(t *testing.T) {
	inWorld(t, func(w *world) {
		w.mode = "append"
		w.latest = map[string]*runlog.Run{"recent": ranAt(-12*time.Hour, runlog.Failure), "stale": ranAt(-36*time.Hour, runlog.Failure)}
		w.write("recent", "schedule=0 12 * * *")
		w.write("stale", "schedule=0 12 * * *")
		w.start()
		w.expect("13h", "00:00=resumed:recent 00:00=resumed:stale 00:00=stale 12:00=recent 12:00=stale")
	})
}

func TestCatchingUpWaitsForTheRunLog(t *testing.T) {
	inWorld(t, func(w *world) {
		w.latest, w.logErr = map[string]*runlog.Run{"missed": ranAt(-84*time.Hour, runlog.Success)}, errors.New("down")
		w.write("missed", "schedule=0 12 * * *")
		w.start()
		w.expect("5m30s", "")
		w.mu.Lock()
		w.logErr = nil
		w.mu.Unlock()
		w.expect("1h", "00:06=missed")
	})
}

func TestADelayedWindowIsRunWhenItCloses(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("early", "schedule=5 0 * * *", "period=1d", "defaultStart=1999-12-01", "delay=2h")
		w.write("late", "schedule=0 3 * * *", "period=1d", "defaultStart=1999-12-01", "delay=2h")
		w.start()
		w.expect("23h", "00:00=early 00:00=late 00:05=early 02:00=early 02:00=late 03:00=late")
		w.expect("47h", "00:05=early 02:00=early 03:00=late")
	})
	inWorld(t, func(w *world) {
		w.write("long", "schedule=@hourly", "period=1h", "defaultStart=2000-01-01", "delay=90m")
		w.start()
		w.expect("3h45m", "00:00=long 01:00=long 02:00=long 02:30=long 03:00=long 03:30=long")
	})
}

func TestDependentsFollowOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"a": 10 * time.Minute, "b": 10 * time.Minute, "c": 10 * time.Minute}
		w.outcomes = map[string][]folder.Outcome{"a": {folder.Done, folder.Failed}}
		w.write("a", "schedule=0 1,2 * * *")
		w.write("b", "dependsOn=a")
		w.write("c", "dependsOn=b")
		w.write("join", "dependsOn=a,c")
		w.write("same_time", "schedule=0 1 * * *", "dependsOn=a")
		w.write("own_time", "schedule=0 5 * * *", "dependsOn=a")
		w.start()
		w.expect("6h", "01:00=a 01:10=b 01:10=same_time 01:20=c 01:30=join 02:00=a 05:00=own_time")
	})
}

func TestADependencyWithNothingDueStartsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		w.idle = map[string]bool{"a": true}
		w.write("a", "schedule=@hourly")
		w.write("b", "dependsOn=a")
		w.start()
		w.expect("90m", "01:00=a")
	})
}

func TestABusyDependencyDoesNotStarve(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"a": 25 * time.Minute}
		w.write("a", "schedule=@every 10m")
		w.write("b", "dependsOn=a")
		w.start()
		w.expect("65m", "00:10=a 00:35=a 00:35=b 01:00=a 01:00=b")
	})
}

func TestTryLater(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"a": 10 * time.Second}
		w.outcomes = map[string][]folder.Outcome{"b": {folder.TryLater, folder.TryLater, folder.TryLater}}
		w.write("a", "schedule=2 1 * * *")
		w.write("b", "schedule=0 1 * * *", "dependsOn=a")
		w.start()
		w.expect("1h2m15s", "01:00=b 01:01=b 01:02=a 01:02=b")
		w.expect("5h", "01:03=b")
	})
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"b": 30 * time.Second}
		w.outcomes = map[string][]folder.Outcome{"b": {folder.TryLater}}
		w.write("a", "schedule=1 1 * * *")
		w.write("b", "schedule=0 1 * * *", "dependsOn=a")
		w.start()
		w.expect("1h1m5s", "01:00=b 01:01=a 01:01=b") // Its own next try would be at 01:01:30.
		w.expect("5h", "")
	})
}

func TestReloading(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("steady", "schedule=@hourly")
		w.write("edited", "schedule=@hourly")
		w.start()
		w.expect("61m", "01:00=edited 01:00=steady")

		w.write("edited", "schedule=every hour")
		w.write("loop", "schedule=@hourly", "dependsOn=loop")
		w.write("added", "schedule=30 * * * *")
		w.expect("121m", "01:30=added 02:00=steady")
		w.serves("/metrics", "etl_invalid_files 2")

		w.write("edited", "schedule=2 * * * *")
		if err := errors.Join(os.Remove(filepath.Join(w.dir, "added.sql")), os.Remove(filepath.Join(w.dir, "loop.sql"))); err != nil {
			w.Fatal(err)
		}
		w.reload <- os.Interrupt
		w.expect("181m", "02:02=edited 03:00=steady")
		w.serves("/metrics", "etl_invalid_files 0")
	})
}

func TestAJobThatIsBrokenAndMendedWhileItRunsDoesNotOverlap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"a": time.Hour}
		w.write("a", "schedule=5 0 * * *")
		w.start()
		w.expect("6m", "00:05=a")
		w.write("a", "schedule=x")
		w.expect("20m", "")
		w.write("a", "schedule=30 0 * * *")
		w.expect("3h", "01:05=a")
	})
}

func TestAMissingFolderIsUnhealthy(t *testing.T) {
	inWorld(t, func(w *world) {
		w.write("a", "schedule=@hourly")
		w.start()
		w.serves("/healthz", "200 OK")
		if err := os.RemoveAll(w.dir); err != nil {
			w.Fatal(err)
		}
		w.expect("10m", "")
		w.serves("/healthz", "503 Service Unavailable")
	})
}

func TestStopping(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"quick": 8 * time.Minute, "slow": time.Hour}
		w.write("quick", "schedule=@every 5m")
		w.write("slow", "schedule=@every 5m")
		w.write("dependent", "dependsOn=quick")
		w.start()
		w.expect("11m", "00:05=quick 00:05=slow")
		w.stop()
		w.expect("1h", "00:21=cancelled:slow")
		w.serves("/healthz", "503 Service Unavailable")
	})
}

func TestMetrics(t *testing.T) {
	inWorld(t, func(w *world) {
		w.takes = map[string]time.Duration{"a": time.Minute}
		w.outcomes = map[string][]folder.Outcome{"a": {folder.Done, folder.Done, folder.Failed}}
		w.latest = map[string]*runlog.Run{"a": ranAt(0, runlog.Success)}
		w.write("a", "schedule=@hourly")
		w.start()
		w.serves("/metrics", `etl_last_success_timestamp_seconds{etl_job="a"} 9.46684801e+08`, `etl_runs_total{etl_job="a",status="FAILURE"} 0`)
		w.expect("4h", "01:00=a 02:00=a 03:00=a 04:00=a")
		w.serves("/metrics",
			`etl_runs_total{etl_job="a",status="SUCCESS"} 2`, `etl_runs_total{etl_job="a",status="FAILURE"} 1`,
			`etl_invocations_total{etl_job="a",status="FAILURE"} 1`, `etl_rows_total{etl_job="a",step="1"} 14`,
			`etl_invocation_duration_seconds_sum{etl_job="a"} 180`, `etl_running{etl_job="a"} 1`,
			`etl_last_success_timestamp_seconds{etl_job="a"} 9.4669206e+08`, `etl_next_firing_timestamp_seconds{etl_job="a"} 9.467028e+08`)
	})
}
