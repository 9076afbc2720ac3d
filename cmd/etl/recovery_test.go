package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// onServers runs a test on each kind of server, with a project folder.
func onServers(t *testing.T, test func(t *testing.T, p *project)) {
	for _, server := range []string{"postgres", "mysql"} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			test(t, &project{t: t, dir: t.TempDir(), db: newProxy(t, server)})
		})
	}
}

// project has one job, whose connection db leads through a proxy.
type project struct {
	t   *testing.T
	dir string
	db  *proxy
}

// write takes a job in which @DB@ stands for the server's type and the connection.
func (p *project) write(job string) {
	must(p.t, os.WriteFile(filepath.Join(p.dir, "job.sql"), []byte(strings.ReplaceAll(job, "@DB@", p.db.system+"\n--  connectionName=db")), 0o666))
}

// start starts etl run. Wait checks the exit code, which is -1 after a kill, and returns what it printed.
func (p *project) start(args ...string) (process *os.Process, wait func(code int) string) {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	command := exec.CommandContext(ctx, "etl", append([]string{"run", "job.sql"}, args...)...)
	var out bytes.Buffer
	command.Dir, command.Env, command.Stderr = p.dir, append(os.Environ(), "ETL_HOME=", "ETL_CONN_DB="+p.db.url), &out
	must(p.t, command.Start())
	return command.Process, func(code int) string {
		p.t.Helper()
		defer cancel()
		if err := command.Wait(); command.ProcessState.ExitCode() != code || ctx.Err() != nil {
			p.t.Fatalf("%v, want exit code %d:\n%s", err, code, &out)
		}
		return out.String()
	}
}

func (p *project) run(code int, args ...string) string {
	p.t.Helper()
	_, wait := p.start(args...)
	return wait(code)
}

func (p *project) expect(query string, want ...string) {
	p.t.Helper()
	if got := queryLines(p.t, p.db.direct, query); !slices.Equal(got, want) {
		p.t.Errorf("%s: got %v, want %v", query, got, want)
	}
}

func (p *project) await(query, want string) {
	p.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); queryLines(p.t, p.db.direct, query)[0] != want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("%s did not become %s", query, want)
		}
	}
}

const dailyAppend = `-- job=daily
--  period=1d
--  defaultStart=2024-03-01
--  retries=3
-- step=1
-- target=@DB@
--  tableName=days
-- writeMode=append
select ${DAY}::int as n;
`

func TestRetryAfterLostCommit(t *testing.T) {
	onServers(t, func(t *testing.T, p *project) {
		p.write(dailyAppend)
		// The first window creates the table. In the last, the server also stays away for a retry.
		outage := func() {
			p.db.down.Store(true)
			time.AfterFunc(1500*time.Millisecond, func() { p.db.down.Store(false) })
		}
		for i, c := range []*cue{{commitStatement, answered, nil}, {commitStatement, unsent, nil}, {commitStatement, sent, outage}} {
			p.db.cue.Store(c)
			if log := p.run(0, "--now", fmt.Sprintf("2024-03-%02d", i+2)); !strings.Contains(log, "will be retried") {
				t.Errorf("no retry:\n%s", log)
			}
		}
		p.expect("select n from days order by n", "1", "2", "3")
	})
}

func TestStoppingEndsTheRemoteQuery(t *testing.T) {
	onServers(t, func(_ *testing.T, p *project) {
		sleep, sleepers := "pg_sleep(300)::text", "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
		if p.db.system == "mysql" {
			sleep, sleepers = "sleep(300)", "select count(*) from information_schema.processlist where db = database() and state = 'User sleep'"
		}
		for _, endpoints := range []string{"source=@DB@\n-- target=csv\n--  filePath=out.csv", "target=@DB@\n-- writeMode=execute"} {
			job := "-- step=1\n-- " + endpoints + "\nselect " + sleep + " as slept;"
			p.write(job)
			process, wait := p.start()
			p.await(sleepers, "1")
			must(p.t, process.Signal(syscall.SIGTERM))
			wait(1)
			p.await(sleepers, "0")

			p.write("-- job=slow\n--  timeout=1s\n" + job)
			if log := p.run(1); !strings.Contains(log, "longer than its timeout") {
				p.t.Error(log)
			}
			p.await(sleepers, "0")
		}
	})
}

func TestTimeoutOnSilentServer(t *testing.T) {
	onServers(t, func(t *testing.T, p *project) {
		p.write(strings.Replace(dailyAppend, "retries=3", "retries=3\n--  timeout=2s", 1))
		p.run(0, "--now", "2024-03-02")
		p.db.cue.Store(&cue{commitStatement, answered, func() { <-t.Context().Done() }})
		p.run(0, "--now", "2024-03-03")
		p.expect("select n from days order by n", "1", "2")
	})
}

func TestSourceDiesHalfway(t *testing.T) {
	onServers(t, func(_ *testing.T, p *project) {
		// The subquery returns two rows, and so fails, only after 50,000 have been sent.
		p.write("-- step=1\n-- target=@DB@\n--  tableName=source\n-- writeMode=append\nselect range as n from range(100000);\n" +
			"-- step=2\n-- target=@DB@\n--  tableName=target\n-- writeMode=append\nselect -1::bigint as n;\n" +
			"-- step=3\n-- source=@DB@\n-- target=@DB@\n--  tableName=target\n-- writeMode=overwrite\n" +
			"select (select n from (select 1 as k union all select 2) two where k = 1 or n > 50000) as n from source;")
		if log := p.run(1); !strings.Contains(log, "more than") {
			p.t.Error(log)
		}
		p.expect("select n from target", "-1")
	})
}

// A retry of the killed window would skip its upsert, so the backfill has to make it due again.
func TestBackfillBehindKilledWindow(t *testing.T) {
	onServers(t, func(_ *testing.T, p *project) {
		p.write("-- job=daily\n--  period=1d\n--  defaultStart=2024-03-01\n" +
			"-- step=1\n-- target=@DB@\n--  tableName=latest\n--  primaryKeys=id\n-- writeMode=upsert\nselect 1 as id, ${DAY}::int as n;\n" +
			"-- step=2\n-- target=@DB@\n--  tableName=days\n-- writeMode=append\nselect ${DAY}::int as n;")
		p.run(0, "--now", "2024-03-02")
		started := make(chan *os.Process, 1)
		p.db.cue.Store(&cue{commitStatement, answered, func() { _ = (<-started).Kill() }})
		process, wait := p.start("--from", "2024-03-03", "--to", "2024-03-04")
		started <- process
		wait(-1)
		p.expect("select n from latest", "3")
		p.run(0, "--now", "2024-03-04")
		p.expect("select n from latest", "3")
		p.expect("select n from days order by n", "1", "2", "3")
	})
}

func TestRetryAfterLostRunLogRecord(t *testing.T) {
	onServers(t, func(t *testing.T, p *project) {
		p.write(dailyAppend)
		log := newProxy(t, p.db.system)
		for i, statement := range []string{"insert into job_log", "update step_log", "update window_ledger"} {
			log.cue.Store(&cue{regexp.MustCompile(statement), unsent, nil})
			p.run(0, "--now", fmt.Sprintf("2024-03-%02d", i+2), "--set", "etl.runlog.url="+log.url)
			if log.cue.Load() != nil {
				t.Errorf("%s was not seen", statement)
			}
		}
		// A job without a period goes on with the same run.
		p.write("-- job=single\n--  retries=1\n-- step=1\n-- target=@DB@\n--  tableName=days\n-- writeMode=append\nselect 4 as n;")
		log.cue.Store(&cue{commitStatement, answered, nil})
		p.run(0, "--set", "etl.runlog.url="+log.url)
		p.expect("select n from days order by n", "1", "2", "3", "4")
		if open := queryLines(t, log.direct, "select job_id from job_log where status = 'RUNNING'"); len(open) > 0 {
			t.Errorf("runs are left open: %v", open)
		}
	})
}

func TestSharedLockEndsWithItsProcess(t *testing.T) {
	onServers(t, func(_ *testing.T, p *project) {
		shared := "--set=etl.runlog.url=" + p.db.url
		p.write("-- step=1\n-- target=do_nothing\nselect max(hash(range)) from range(${n});")
		p.run(0, shared, "--var=n=1")
		process, wait := p.start(shared, "--var=n=1000000000000")
		p.await("select count(*) from job_log", "2")
		p.run(exitTryLater, shared, "--var=n=1")
		must(p.t, process.Kill())
		wait(-1)
		p.run(0, shared, "--var=n=1")
		p.expect("select status from job_log order by job_start_time", "SUCCESS", "FAILURE", "SUCCESS")
	})
}
