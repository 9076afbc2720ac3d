package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var servedAt = regexp.MustCompile(`url=(http://\S+)/`)

// page start ARG… runs etl, and sets PAGE to the address at which it serves the page.
// page get PATH [HOST] prints the status and the body of an answer.
// page browse PATH prints the document as Chromium has built it.
func page(ts *testscript.TestScript, _ bool, args []string) {
	switch args[0] {
	case "start":
		startPage(ts, args[1:])
	case "get":
		request, err := http.NewRequestWithContext(ts.Value(testKey{}).(testing.TB).Context(), http.MethodGet, ts.Getenv("PAGE")+args[1], nil)
		ts.Check(err)
		request.Host = strings.Join(args[2:], "")
		response, err := http.DefaultClient.Do(request)
		ts.Check(err)
		defer response.Body.Close()
		fmt.Fprintln(ts.Stdout(), response.Status)
		_, err = io.Copy(ts.Stdout(), response.Body)
		ts.Check(err)
	case "browse":
		browse(ts, ts.Getenv("PAGE")+args[1])
	}
}

func startPage(ts *testscript.TestScript, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	server := exec.CommandContext(t.Context(), "etl", args...)
	server.Dir = ts.MkAbs(".")
	log, err := server.StderrPipe()
	ts.Check(err)
	ts.Check(server.Start())
	ts.Defer(func() {
		_ = server.Process.Signal(os.Interrupt)
		_ = server.Wait()
	})
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := servedAt.FindStringSubmatch(lines.Text()); match != nil {
			ts.Setenv("PAGE", match[1])
			go io.Copy(io.Discard, log) //nolint:errcheck // It ends with the server.
			return
		}
		ts.Logf("%s", lines.Text())
	}
	ts.Fatalf("etl ended without serving the page")
}

func browse(ts *testscript.TestScript, address string) {
	if _, err := exec.LookPath("chromium"); err != nil && os.Getenv("ETL_TEST_SERVERS") != "required" {
		ts.Value(testKey{}).(testing.TB).Skip("chromium is not installed")
	}
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + ts.MkAbs(".chromium"), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // It does not start as root without.
	}
	// Its socket's path has to be short, which the script's own temporary folder is not.
	chromium := exec.CommandContext(ts.Value(testKey{}).(testing.TB).Context(), "chromium", append(flags, address)...)
	chromium.Stdout, chromium.Stderr = ts.Stdout(), ts.Stderr()
	ts.Check(chromium.Run())
}
