package parser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSchedulesAreChecked(t *testing.T) {
	for schedule, want := range map[string]string{
		"30 2 * * MON-FRI":      "",
		"0 0 29 2 *":            "",
		"@daily":                "",
		"@every 90s":            "",
		"0 0 30 2 *":            "never fires",
		"61 * * * *":            "above maximum (59)",
		"0 0 * * 7":             "Sunday is 0",
		"0 0 2 * * *":           "expected exactly 5 fields",
		"@reboot":               "unrecognized descriptor",
		"@every 1500ms":         "whole seconds",
		"@every 1d":             "units s, m and h",
		"@every -1h":            "whole seconds",
		"TZ=UTC":                "timezone=",
		"CRON_TZ=UTC 0 2 * * *": "timezone=",
	} {
		_, _, err := Parse("j.sql", []byte("-- job=j\n--  schedule="+schedule+"\n"+fromCSV), connectors)
		if (err == nil) != (want == "") || err != nil && (!strings.HasPrefix(err.Error(), "j.sql:2:14: schedule: ") || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, want %q", schedule, err, want)
		}
	}
}

func TestAnInvalidJobHasAName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.sql")
	for text, want := range map[string]string{"-- job=named\n--  period=x\n": "named", "-- step=1\n": "file", "-- job=\n": "file", "\xff\x00": "file"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := NameOf(path, connectors); got != want {
			t.Errorf("%q is named %q, want %q", text, got, want)
		}
	}
}
