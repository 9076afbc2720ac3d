package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var sqlBlock = regexp.MustCompile("(?s)```sql\n(.*?)```")

// TestDocs runs the examples of the manual.
func TestDocs(t *testing.T) { runScripts(t, "docs", nil) }

func TestEveryJobInTheDocsIsRun(t *testing.T) {
	scripts, _ := filepath.Glob(filepath.Join(repository, "testdata/docs/*.txtar"))
	var all strings.Builder
	for _, script := range scripts {
		text, err := os.ReadFile(script)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(text)
	}
	pages, _ := filepath.Glob(filepath.Join(repository, "docs/*.md"))
	for _, page := range append(pages, filepath.Join(repository, "README.md")) {
		jobs, err := jobsOf(page)
		if err != nil {
			t.Fatal(err)
		}
		name, _ := filepath.Rel(repository, page)
		for i := range jobs {
			if command := fmt.Sprintf("example %s %d ", name, i+1); !strings.Contains(all.String(), command) {
				t.Errorf("no script in testdata/docs has %q", command)
			}
		}
	}
}

// jobsOf returns the code blocks of a page that are job files.
func jobsOf(page string) (jobs []string, err error) {
	text, err := os.ReadFile(page)
	for _, block := range sqlBlock.FindAllStringSubmatch(string(text), -1) {
		if strings.Contains(block[1], "-- step=") {
			jobs = append(jobs, block[1])
		}
	}
	return jobs, err
}

// example PAGE N FILE saves the Nth job of a page as FILE.
func example(ts *testscript.TestScript, _ bool, args []string) {
	jobs, err := jobsOf(filepath.Join(repository, args[0]))
	ts.Check(err)
	n, err := strconv.Atoi(args[1])
	if err != nil || n < 1 || n > len(jobs) {
		ts.Fatalf("%s has %d jobs", args[0], len(jobs))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), []byte(jobs[n-1]), 0o666))
}
