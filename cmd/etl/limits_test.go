package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestInputPastALimitIsRefused(t *testing.T) {
	const toConsole, mib = "-- step=1\n-- target=console\n", 1 << 20
	type files map[string]string
	read := func(source, path, more string) string {
		return toConsole + "-- source=" + source + "\n--  filePath=" + path + "\n" + more
	}
	many := strings.Repeat
	aliases := "a0: &a0 [x, x]\n"
	for i := range 40 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct {
		want, command string
		files         files
	}{
		{"at most 16 MiB", "run j.sql", files{"j.sql": toConsole + many(" ", 16*mib)}},
		{"nested more than 10000 deep", "run j.sql", files{"j.sql": toConsole + "select " + many("(", 10_001)}},
		{"at most 1000000 words", "run j.sql", files{"j.sql": toConsole + "select 1" + many(",1", 500_000)}},
		{"more than 100 levels", "run j.sql", files{"j.sql": read("csv", "a.csv", "--  columns=a int"+many("[]", 101))}},
		{"more than 100 levels", "run j.sql", files{"j.sql": read("csv", "a.csv", "--  columns=a "+many("struct(a ", 101))}},
		{"limit of 100000 paths", "run j.sql", files{"j.sql": read("csv", many("{a,{b,c}}", 40), "")}},
		{"the limit is 20000", "run j.sql", files{"j.sql": read("csv", "a.csv", ""), "a.csv": many("a,", 20_000) + "a\n"}},
		{"limit of 512 MiB", "run j.sql", files{"j.sql": read("csv", "a.csv.zst", ""), "a.csv.zst": "\x28\xb5\x2f\xfd\x00\xa8\x21\x00\x00a\n1\n"}},
		{"more than 10,000 deep", "run j.sql", files{"j.sql": read("json", "a.json", ""), "a.json": `{"a":` + many("[", 10_001)}},
		{"the limit is 1100000", "run j.sql --now 2024-01-01", files{"j.sql": "-- job=j\n--  period=1m\n--  defaultStart=2000-01-01\n" + toConsole + "select 1"}},
		{"past 64 MiB", "run f.yaml", files{"f.yaml": aliases + "flow: {steps: *a40}"}},
		{"limit of 64 MiB", "test j.test.yaml", files{"j.sql": toConsole + "select 1", "j.test.yaml": aliases}},
		{"quality-check.yaml is larger than the limit of 4 MiB", "run j.sql", files{
			"j.sql": read("csv", "a.csv", "--  options\n--   column.id.qualityCheckRules=null check"), "quality-check.yaml": many(" ", 4*mib+1),
		}},
		{"etl.key is larger than the limit of 4 MiB", "run j.sql", files{
			"j.sql":   toConsole + "-- source=sqlite\n--  connectionName=a\nselect 1",
			"etl.key": many(" ", 4*mib+1), "application.properties": "a.sqlite.url=ENC(AAAAAAAAAAAAAAAAAAAAAA==)",
		}},
	} {
		t.Run(c.want, func(t *testing.T) {
			command := exec.CommandContext(t.Context(), "etl", strings.Fields(c.command)...)
			command.Dir, command.Env = t.TempDir(), []string{}
			for name, content := range c.files {
				if err := os.WriteFile(filepath.Join(command.Dir, name), []byte(content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), c.want) {
				t.Errorf("got %v: %.1000s", err, output)
			}
		})
	}
}
