package main

import (
	"os/exec"
	"strings"
	"testing"
)

// TestGoScripts runs the jobs that have scripts written in Go.
func TestGoScripts(t *testing.T) { runScripts(t, "scripts", nil) }

func TestExampleScriptsAreOrdinaryGo(t *testing.T) {
	if output, err := exec.Command("go", "vet", repository+"/examples/scripts/...").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
	output, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.Name}}{{end}}", repository+"/plugins").Output()
	if got := strings.TrimSpace(string(output)); err != nil || got != "plugins" {
		t.Errorf("package plugins needs more than the standard library: %s (error %v)", got, err)
	}
}
