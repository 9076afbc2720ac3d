package main

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/etl-run/etl/internal/testserver"
)

const repository = "../.."

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"etl": main})
}

// TestScripts runs the scripts that need no server.
func TestScripts(t *testing.T) { runScripts(t, "local", nil) }

// TestDatabases runs each script on each server. In its files, @DB@ stands for
// the connector's type, and the connection is named db.
func TestDatabases(t *testing.T) { runOnServers(t, "databases", "postgres", "mysql", "mariadb") }

// TestMySQL is TestDatabases for what Postgres does not have.
func TestMySQL(t *testing.T) { runOnServers(t, "mysql", "mysql", "mariadb") }

func runOnServers(t *testing.T, folder string, names ...string) {
	for _, name := range names {
		server := servers[name]
		t.Run(name, func(t *testing.T) {
			server.open(t) // Skips, or fails, if it is missing.
			runScripts(t, folder, func(env *testscript.Env) error {
				env.Setenv("DB", server.system)
				env.Setenv("ETL_CONN_DB", server.open(env.T().(testing.TB)))
				return replaceInFiles(env.WorkDir, "@DB@", server.system)
			})
		})
	}
}

var servers = map[string]struct {
	system string
	open   func(testing.TB) string
}{
	"postgres": {"postgres", testserver.Postgres},
	"mysql":    {"mysql", testserver.MySQL},
	"mariadb":  {"mysql", testserver.MariaDB},
}

type testKey struct{}

func runScripts(t *testing.T, folder string, setup func(*testscript.Env) error) {
	t.Helper()
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(repository, "testdata", folder),
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			if setup == nil {
				return nil
			}
			return setup(env)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "sql": runSQL, "connect": connect, "await": await, "example": example, "checkout": checkout, "webhook": webhook, "api": api,
			"s3": s3, "servers": fileServers, "tar": makeTar, "search": search, "cassandra": cassandra, "page": page,
			"mailbox": mailbox, "touch": touch, "unzip": unzip, "kafka": kafka, "kafkaconnect": kafkaConnect, "topic": topic,
		},
	})
}

func replaceInFiles(dir, placeholder, value string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, bytes.ReplaceAll(text, []byte(placeholder), []byte(value)), 0o666)
	})
}

// exits CODE COMMAND… runs a command and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// connect NAME SERVER makes NAME a connection to a new database, or skips the script.
func connect(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("ETL_CONN_"+strings.ToUpper(args[0]), servers[args[1]].open(ts.Value(testKey{}).(testing.TB)))
}

// sql WHERE STATEMENT… runs statements through a stock driver, on a connection
// or an SQLite file, and prints their rows with | between the values.
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite3", ts.MkAbs(args[0]))
	if address := ts.Getenv("ETL_CONN_" + strings.ToUpper(args[0])); address != "" {
		parsed, parseErr := url.Parse(address)
		ts.Check(errors.Join(err, db.Close(), parseErr))
		db, err = testserver.Open(parsed)
	}
	ts.Check(err)
	defer db.Close()
	var out strings.Builder
	for _, statement := range args[1:] {
		ts.Check(printRows(&out, db, statement))
	}
	fmt.Fprint(ts.Stdout(), out.String())
}

func printRows(out *strings.Builder, db *sql.DB, statement string) error {
	result, err := db.Query(statement)
	if err != nil {
		return err
	}
	defer result.Close()
	columns, err := result.Columns()
	if err != nil {
		return err
	}
	for result.Next() {
		values, targets, cells := make([]sql.NullString, len(columns)), make([]any, len(columns)), make([]string, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := result.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			if cells[i] = value.String; !value.Valid {
				cells[i] = "NULL"
			}
		}
		out.WriteString(strings.Join(cells, "|") + "\n")
	}
	return result.Err()
}

// await PATTERN waits for a file to appear.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if found, _ := filepath.Glob(ts.MkAbs(args[0])); found != nil {
			return
		}
	}
	ts.Fatalf("%s did not appear", args[0])
}

// checkout PATH copies a file or folder of the repository, without what running it has left there.
func checkout(ts *testscript.TestScript, _ bool, args []string) {
	if text, err := os.ReadFile(filepath.Join(repository, args[0])); err == nil {
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o666))
		return
	}
	ts.Check(os.CopyFS(ts.MkAbs(args[0]), os.DirFS(filepath.Join(repository, args[0]))))
	ts.Check(errors.Join(os.RemoveAll(ts.MkAbs(args[0]+"/.etl")), os.RemoveAll(ts.MkAbs(args[0]+"/out"))))
}
