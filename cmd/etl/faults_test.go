package main

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/testserver"
)

// site is a project folder, and the environment that etl gets in it.
type site struct {
	t   *testing.T
	dir string
	env []string
}

func newSite(t *testing.T, env ...string) *site { return &site{t, t.TempDir(), env} }

func (s *site) with(env ...string) *site { return &site{s.t, s.dir, append(env, s.env...)} }

func (s *site) put(name, text string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o666))
}

// shell runs a command line, and returns its exit code and all that it printed. The first of two equal variables wins.
func (s *site) shell(line string) (code int, printed string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, "bash", "-c", line)
	command.Dir, command.Env, command.WaitDelay = s.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir}, time.Second
	for i := range s.env {
		command.Env = append(command.Env, s.env[len(s.env)-1-i])
	}
	out, _ := command.CombinedOutput() // A command that did not start has the code -1.
	return command.ProcessState.ExitCode(), string(out)
}

// expect fails unless the command line ends with code and prints part.
func (s *site) expect(code int, part, line string) string {
	s.t.Helper()
	got, printed := s.shell(line)
	if got != code || !strings.Contains(printed, part) {
		s.t.Fatalf("%s: exit code %d, want %d and %q:\n%s", line, got, code, part, printed)
	}
	return printed
}

// faultyLink passes budget bytes between clients and a server. After that it
// drops or freezes every connection, or with once only the one that used it up.
func faultyLink(t *testing.T, server string, budget int64, freeze, once bool) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var passed atomic.Int64
	pipe := func(from, to net.Conn, struck *atomic.Bool) {
		eachPacket(from, func(packet []byte) bool {
			if after := passed.Add(int64(len(packet))); after > budget && (!once || after-int64(len(packet)) <= budget) {
				struck.Store(true)
			}
			if struck.Load() {
				return false
			}
			_, err := to.Write(packet)
			return err == nil
		})
		if freeze && struck.Load() {
			<-t.Context().Done()
		}
		_, _ = from.Close(), to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if behind, err := new(net.Dialer).DialContext(t.Context(), "tcp", server); err == nil {
				var struck atomic.Bool
				go pipe(client, behind, &struck)
				go pipe(behind, client, &struck)
			}
		}
	}()
	return listener.Addr().String()
}

// Jobs that store n rows of 33 bytes in a place, and count what it holds.
const (
	storeJob = "-- step=1\n-- target=%s\n-- writeMode=overwrite\nselect md5(range::text) as h from range(${n});"
	countJob = "-- step=1\n-- source=%s\n-- target=temp\n--  tableName=t\n%s\n-- step=2\n-- target=csv\n--  filePath=count.csv\nselect 'rows=' || count(*) || '/' || count(distinct h) as c from t;"
	count    = "etl run count.sql && cat count.csv"
)

func (s *site) putJobs(keys, query string) {
	keys = strings.ReplaceAll(keys, " ", "\n--  ")
	s.put("store.sql", fmt.Sprintf(storeJob, keys))
	s.put("count.sql", fmt.Sprintf(countJob, keys, query))
}

func TestBrokenConnections(t *testing.T) {
	t.Parallel()
	type place struct {
		keys, url string
	}
	database := func(name string) func(*testing.T) place {
		return func(t *testing.T) place {
			return place{servers[name].system + " connectionName=far tableName=t", servers[name].open(t)}
		}
	}
	for name, open := range map[string]func(*testing.T) place{
		"postgres": database("postgres"), "mysql": database("mysql"), "mariadb": database("mariadb"),
		"s3": func(t *testing.T) place {
			bucket := testserver.S3(t)
			return place{"csv connectionName=far filePath=s3://" + bucket.Name + "/t.csv", bucket.URL.String()}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := open(t)
			s := newSite(t, "ETL_CONN_FAR="+p.url)
			s.putJobs(p.keys, "")
			s.expect(0, "", "etl run store.sql --var n=20000")
			var faults sync.WaitGroup
			for _, fault := range []struct {
				name         string
				freeze, once bool
			}{{"dropped", false, false}, {"frozen server", true, false}, {"frozen connection", true, true}} {
				for _, job := range []string{"count.sql", "store.sql --var n=30000"} {
					// An S3 client tries another connection by itself.
					if name == "s3" && fault.once {
						continue
					}
					faults.Go(func() {
						t.Run(fault.name+" "+job[:5], func(t *testing.T) {
							address, _ := url.Parse(p.url)
							address.Host = faultyLink(t, address.Host, 200_000, fault.freeze, fault.once)
							faulty := newSite(t, "ETL_CONN_FAR="+address.String(), "ETL_STALL_LIMIT=1s")
							// A frozen write keeps its locks, so each has a table of its own.
							keys := p.keys
							if job != "count.sql" {
								keys = strings.Replace(keys, "tableName=t", "tableName="+strings.ReplaceAll(fault.name, " ", "_"), 1)
							}
							faulty.putJobs(keys, "")
							faulty.expect(1, "step 1", "etl run "+job)
							faulty.expect(0, "", "test ! -e count.csv")
						})
					})
				}
			}
			faults.Wait()
			s.expect(0, "rows=20000/20000", count)
		})
	}
}

func TestFileServerOutageIsRetried(t *testing.T) {
	t.Parallel()
	for _, system := range []string{"sftp", "ftp"} {
		for _, freeze := range []bool{false, true} {
			t.Run(fmt.Sprint(system, " freeze=", freeze), func(t *testing.T) {
				t.Parallel()
				folder := testserver.Files(t)
				// FTP's data has a connection of its own, so there the fault comes after the login.
				address, budget := folder.FTP, int64(150)
				if system == "sftp" {
					key, err := os.ReadFile(filepath.Join(folder.Keys, "sshd_host_ed25519.pub"))
					must(t, err)
					address, budget = folder.SFTP, 200_000
					address.User = url.User(address.User.Username())
					address.RawQuery = url.Values{"hostKey": {string(key)}, "keyFile": {filepath.Join(folder.Keys, "sshd_client")}}.Encode()
				}
				address.Host = faultyLink(t, address.Host, budget, freeze, true)
				s := newSite(t, "ETL_CONN_FAR="+address.String(), "ETL_STALL_LIMIT=1s")
				s.put("job.sql", "-- job=upload\n--  retries=5\n-- step=1\n-- target="+system+"\n--  connectionName=far\n--  filePath=t.txt\n--  separator=,\nfrom range(1, 100001);")
				s.expect(0, "will be retried", "etl run job.sql && seq 100000 | cmp - "+folder.Path+"/t.txt")
			})
		}
	}
}

func TestSilentRunLog(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"postgres", "mysql"} {
		for _, budget := range []int64{0, 8000} {
			t.Run(fmt.Sprint(name, budget), func(t *testing.T) {
				t.Parallel()
				address, _ := url.Parse(servers[name].open(t))
				address.Host = faultyLink(t, address.Host, budget, true, false)
				s := newSite(t, "ETL_RUNLOG_URL="+address.String(), "ETL_STALL_LIMIT=1s")
				s.putJobs("csv filePath=t.csv", "")
				s.expect(1, "run log", "etl run store.sql --var n=1")
				s.expect(0, "", "test ! -e t.csv")
			})
		}
	}
}

func TestHTTPAnswerEndsEarly(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// What is sent is whole lines, so only the length shows that more was to come.
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, `[{"h":"a"}]`+"\n")
		if _ = http.NewResponseController(w).Flush(); r.URL.Path == "/frozen" {
			<-r.Context().Done()
		}
	}))
	defer server.Close()
	for _, path := range []string{"/dropped", "/frozen"} {
		s := newSite(t)
		s.putJobs("http url="+server.URL+path+" timeout=200ms retries=0", "")
		s.expect(1, "GET "+server.URL+path, count)
		s.expect(0, "", "test ! -e count.csv")
	}
}

// A limit on the size of files fails a write as a full disk does, and needs no root.
func TestFullDisk(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{
		"csv": "csv filePath=out/t.csv", "gzip": "csv filePath=out/t.csv.gz", "json": "json filePath=out/t.jsonl",
		"parquet": "parquet filePath=out/t.parquet", "excel": "excel filePath=out/t.xlsx",
		"sqlite": "sqlite filePath=out/t.db tableName=t", "duckdb": "duckdb filePath=out/t.duckdb tableName=t", "warehouse": "hive tableName=kept",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.putJobs(keys, map[string]string{"warehouse": "from kept;"}[name])
			s.expect(0, "", "etl run store.sql --var n=3")
			if printed := s.expect(1, "step 1", "ulimit -f 1024; etl run store.sql --var n=100000"); !strings.Contains(strings.ToLower(printed), "file too large") {
				t.Errorf("the cause is missing:\n%s", printed)
			}
			s.expect(0, "rows=3/3", count)
			s.expect(0, "", `! find . -size +900k | grep .`)
		})
	}
	t.Run("flow", func(t *testing.T) {
		t.Parallel()
		s := newSite(t)
		s.put("copy.yaml", "flow:\n  steps:\n    - {name: in, type: source, config: {type: file, path: in.jsonl}, destination: out}\n"+
			"    - {name: out, type: destination, config: {type: file, path: out}}\n")
		s.expect(1, "file too large", "seq 300000 >in.jsonl; ulimit -f 1024; etl run copy.yaml")
		s.expect(0, "", "etl run copy.yaml && cat out/* | cmp - in.jsonl")
	})
}

func TestFullSpillFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t, "ETL_MEMORY_LIMIT=64MB")
	s.put("job.sql", "-- step=1\n-- target=csv\n--  filePath=t.csv\nselect md5(range::text) as h from range(5000000) order by h;")
	s.expect(1, "File too large", "ulimit -f 1024; etl run job.sql")
	s.expect(0, "", `test ! -e t.csv && ! find .etl/tmp -type f | grep .`)
}

func TestFlowThatEndsGivesUpOnSink(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	s := newSite(t, "ETL_STALL_LIMIT=1s")
	s.put("flow.yaml", "namespace: load\nsource: [{type: file, config: {path: in.jsonl}}]\nsink: [{type: postgresql, mapping: [{name: a, type: string}], "+
		"config: {properties: {host: 'jdbc:postgresql://"+listener.Addr().String()+"/db?connectTimeout=1', sql: 'insert into t values (%{a})'}}}]")
	s.expect(1, "gave up after 5s", "echo {} >in.jsonl; etl run flow.yaml")
}

func TestReadOnlyState(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.putJobs("csv filePath=t.csv", "")
	// Without its capabilities, root is bound by a file's mode like anybody else.
	bound := ""
	if os.Geteuid() == 0 {
		bound = "setpriv --bounding-set=-all --inh-caps=-all "
		if code, printed := s.shell(bound + "true"); code != 0 {
			t.Skip(printed)
		}
	}
	s.expect(0, "", "etl run store.sql --var n=3 && chmod -R a-w .etl")
	defer s.shell("chmod -R u+w .etl")
	s.expect(1, "ETL_HOME", bound+"etl run store.sql --var n=5")
	s.expect(0, "SUCCESS", bound+"etl history")
	s.expect(0, "rows=3/3", "ETL_HOME=other "+bound+count)
}

func TestJobsStartTogetherOnNewRunLog(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sqlite", "postgres", "mysql"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			if name != "sqlite" {
				s = s.with("ETL_RUNLOG_URL=" + servers[name].open(t))
			}
			for i := range 20 {
				s.put(fmt.Sprintf("j%d.sql", i), fmt.Sprintf("-- job=j%d\n--  period=1d\n--  defaultStart=2024-03-01\n-- step=1\n-- target=do_nothing\nselect 1;", i))
			}
			s.expect(0, "", "ls j*.sql | xargs -P 20 -n 1 etl run --now 2024-03-03 --parallel 2")
			if history := s.expect(0, "", "etl history --limit 0"); strings.Count(history, "SUCCESS") != 40 {
				t.Error(history)
			}
		})
	}
}

// Moving the recorded runs into the future is what setting the clock back looks like.
func TestClockSetBack(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"postgres", "mysql"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			log := newProxy(t, name)
			s := newSite(t, "ETL_RUNLOG_URL="+log.url)
			year := 2900
			setBack := func() {
				year--
				_, err := log.direct.Exec(fmt.Sprintf("update job_log set job_start_time = concat('%d', substr(job_start_time, 5)) where job_start_time < '2800'", year))
				must(t, err)
			}
			s.put("job.sql", "-- step=1\n-- target=csv\n--  filePath=t.csv\n-- writeMode=append\nselect 'row' as h;\n"+
				"-- step=2\n-- source=csv\n--  filePath=late.csv\n-- target=do_nothing")
			s.expect(0, "", "echo h >late.csv; etl run job.sql")
			setBack()
			s.expect(1, "late.csv", "rm late.csv; etl run job.sql")
			s.expect(2, "--resume", "etl run job.sql")
			setBack()
			s.expect(0, "write skipped", "echo h >late.csv; etl run job.sql --resume")
			s.expect(0, "rows=3\n", "etl run job.sql && echo rows=$(grep -c row t.csv)")
		})
	}
}

func TestStateIsPrivate(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.putJobs("csv filePath=t.csv", "")
	s.put("bad.tr", "OUT = IN\n")
	s.put("flow.yaml", "flow:\n  steps:\n    - {name: in, type: source, config: {type: file, path: in.jsonl}, destination: map}\n"+
		"    - {name: map, type: dsl, dsl: bad.tr, destination: out}\n    - {name: out, type: destination, config: {type: file, path: out}}\n")
	// The folder is there already, and open to all.
	s.expect(0, "", "umask 0; mkdir .etl; echo '{' >in.jsonl; etl run store.sql --var n=1 && etl run flow.yaml && etl replay flow.yaml; echo x | etl encrypt && mv etl.key .etl")
	var seen bytes.Buffer
	must(t, fs.WalkDir(os.DirFS(filepath.Join(s.dir, ".etl")), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		info, err := entry.Info()
		if seen.WriteString(path + " "); err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		return err
	}))
	for _, name := range []string{"runlog.db", "locks/", "checkpoint", "dead-letters.jsonl"} {
		if !strings.Contains(seen.String(), name) {
			t.Errorf("%s is not among %s", name, &seen)
		}
	}
}
