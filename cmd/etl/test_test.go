package main

import "testing"

// TestTesting runs the scripts for test, run --until, init and the help.
func TestTesting(t *testing.T) { runScripts(t, "testing", nil) }
