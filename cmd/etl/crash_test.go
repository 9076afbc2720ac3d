package main

import (
	"bufio"
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	crashPoints = flag.Int("crash.points", 24, "kills inside a step that TestCrash makes at least")
	crashSeed   = flag.Uint64("crash.seed", 1, "seed of TestCrash's kills")
)

const killsPerRound = 3

// TestCrash kills a job again and again, lets it finish, and compares every
// target with what it has to hold. The run logs show where the kills landed.
func TestCrash(t *testing.T) {
	var all []*crashSeries
	for _, target := range []string{"postgres", "mysql", "files"} {
		for _, home := range []string{"one-home", "fresh-homes"} {
			for _, parallel := range []string{"1", "3"} {
				all = append(all, &crashSeries{target: target, home: home, parallel: parallel, random: rand.New(rand.NewPCG(*crashSeed, uint64(len(all))))})
			}
		}
	}
	for _, s := range all {
		t.Run(s.target+"/"+s.home+"/parallel-"+s.parallel, func(t *testing.T) {
			t.Parallel()
			points := (*crashPoints + len(all) - 1) / len(all)
			for rounds := 0; s.inStep < points || s.unrecorded == 0; rounds++ {
				if rounds > 20+points {
					t.Fatalf("the kills miss the work: %s", s)
				}
				s.round(t)
			}
			t.Log(s)
		})
	}
}

// crashSeries is one way to run the job, and a count of its kills.
type crashSeries struct {
	target, home, parallel string
	random                 *rand.Rand
	// Of the kills, inStep hit a running step, and unrecorded one whose target had committed.
	kills, inStep, unrecorded int
}

func (s *crashSeries) String() string {
	return fmt.Sprintf("%d kills, %d inside a step, %d between a target's commit and its record", s.kills, s.inStep, s.unrecorded)
}

// attempt is one process.
type attempt struct {
	home           string
	started, ended time.Time
	log            string
}

// round takes new targets from empty to complete.
func (s *crashSeries) round(t *testing.T) {
	job := newCrashJob(t, s.target)
	var attempts []attempt
	var logs string
	run := func(after int) {
		home := filepath.Join(job.dir, "home")
		if s.home == "fresh-homes" {
			home += strconv.Itoa(len(attempts))
		}
		attempts = append(attempts, s.attempt(t, job, home, after))
		logs += "\n" + attempts[len(attempts)-1].log
	}
	// A kill that is aimed at the very last step would come too late.
	points := s.random.Perm(crashWindows*len(job.steps) - 1)[:killsPerRound]
	slices.Sort(points)
	for _, point := range points {
		run(point)
	}
	run(never)
	if job.check(t); t.Failed() {
		t.Fatalf("after kills at %v:%s", points, logs)
	}

	for _, a := range attempts {
		open := a.openSteps(t)
		if len(open) > 0 {
			s.inStep++
		}
		if slices.ContainsFunc(open, func(found *regexp.Regexp) bool { return found.MatchString(logs) }) {
			s.unrecorded++
		}
	}
}

const never = 1 << 30

var stepLine = regexp.MustCompile(`window="?2024-03-(\d\d).* step=(\d+)`)

// attempt runs the job, and kills it soon after the step with the number after, counted from 0 over all windows.
func (s *crashSeries) attempt(t *testing.T, job *crashJob, home string, after int) attempt {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	process := exec.CommandContext(ctx, "etl", "run", "job.sql", "--parallel", s.parallel, "--now", fmt.Sprintf("2024-03-%02d", crashWindows+1))
	process.Dir, process.Env = job.dir, append(os.Environ(), "ETL_HOME="+home)
	if job.db != nil {
		process.Env = append(process.Env, "ETL_CONN_DB="+job.db.url)
		defer job.db.cue.Store(nil)
	}
	stderr, err := process.StderrPipe()
	must(t, err)
	a := attempt{home: home, started: time.Now()}
	must(t, process.Start())

	aim := s.chooseAim(job)
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		a.log += lines.Text() + "\n"
		if match := stepLine.FindStringSubmatch(lines.Text()); match != nil && aim != nil {
			day, _ := strconv.Atoi(match[1])
			step, _ := strconv.Atoi(match[2])
			if (day-1)*len(job.steps)+step-1 >= after {
				aim(ctx, func() { _ = process.Process.Kill() })
				aim = nil
			}
		}
	}
	err = process.Wait()
	a.ended = time.Now()
	if killed := !process.ProcessState.Exited(); killed && aim == nil && ctx.Err() == nil {
		s.kills++
	} else if err != nil {
		t.Fatalf("%v\n%s", err, a.log)
	}
	return a
}

// chooseAim returns what times a kill: a delay, or the next commit.
func (s *crashSeries) chooseAim(job *crashJob) func(ctx context.Context, kill func()) {
	delay := time.Duration(s.random.Int64N(int64(8 * time.Millisecond)))
	at := []stage{unsent, sent, answered, answered}[s.random.IntN(4)]
	switch {
	case s.random.IntN(3) == 0:
		return func(_ context.Context, kill func()) { time.AfterFunc(delay, kill) }
	case job.db != nil:
		return func(_ context.Context, kill func()) { job.db.cue.Store(&cue{commitStatement, at, kill}) }
	default:
		return func(ctx context.Context, kill func()) {
			go func() {
				for before := job.publishedBytes(); ctx.Err() == nil && job.publishedBytes() == before; {
					time.Sleep(100 * time.Microsecond)
				}
				kill()
			}()
		}
	}
}

// openSteps finds the steps that the attempt's run log saw start and not end.
// For each, it returns the line by which a later attempt would report its receipt.
func (a attempt) openSteps(t *testing.T) (receipts []*regexp.Regexp) {
	const layout = "2006-01-02T15:04:05.000000Z"
	log, err := sql.Open("sqlite3", filepath.Join(a.home, "runlog.db"))
	must(t, err)
	defer log.Close()
	for _, row := range queryLines(t, log, fmt.Sprintf("select step_id, job_id from step_log where end_time is null and start_time between '%s' and '%s'",
		a.started.UTC().Format(layout), a.ended.UTC().Format(layout))) {
		step, run, _ := strings.Cut(row, "|")
		receipts = append(receipts, regexp.MustCompile("holds its receipt.* step="+step+" writtenByRun="+run))
	}
	return receipts
}

func queryLines(t *testing.T, db *sql.DB, query string) []string {
	t.Helper()
	var out strings.Builder
	must(t, printRows(&out, db, query))
	return strings.Fields(out.String())
}
