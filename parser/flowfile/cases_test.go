package flowfile

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var update = flag.Bool("update", false, "rewrite the .want files in testdata")

// TestCases loads each file of an archive that has a NAME.want beside it, over
// NAME.defaults.conf if there is one. CANARY marks what no diagnostic may show.
func TestCases(t *testing.T) {
	testdata, _ := filepath.Abs("testdata")
	archives, _ := filepath.Glob(filepath.Join(testdata, "*.txtar"))
	for _, path := range archives {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		// The flow is not in the working directory, so a path that starts there is not found.
		t.Chdir(t.TempDir())
		dir, _ := filepath.Abs("flows")
		for _, file := range archive.Files {
			write(t, filepath.Join(dir, file.Name), string(file.Data))
		}
		for i, file := range archive.Files {
			name, ok := strings.CutSuffix(file.Name, ".want")
			if !ok {
				continue
			}
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				options, flowPath := testOptions, filepath.Join("flows", name)
				if _, err := os.Stat(flowPath + ".defaults.conf"); err == nil {
					options.DefaultsFile = flowPath + ".defaults.conf"
				}
				flow, warnings, err := Load(flowPath, options)
				got := strings.NewReplacer(dir, "DIR", "flows/", "").Replace(outcome(flow, warnings, err))
				if *update {
					archive.Files[i].Data = []byte(got)
				} else if got != string(file.Data) {
					t.Errorf("got:\n%s\nwant:\n%s", got, file.Data)
				}
				if shown := fmt.Sprint(warnings, err); strings.Contains(shown, "CANARY") {
					t.Errorf("a secret is shown:\n%s", shown)
				}
			})
		}
		if *update {
			write(t, path, string(txtar.Format(archive)))
		}
	}
}

func TestExamplesInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../../docs/flow-files.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	write(t, "label.tr", "OUT = IN")
	examples := regexp.MustCompile("(?s)```(hocon|yaml)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) != 3 {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		write(t, "f."+example[1], example[2])
		if flow, warnings, err := Load("f."+example[1], testOptions); err != nil || warnings != nil || len(flow.Nodes) < 3 {
			t.Errorf("%s\n%s", example[2], outcome(flow, warnings, err))
		}
	}
}

func TestDurationUnits(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "r.tr", "OUT = IN")
	for want, texts := range map[string]string{
		"2ns":     "2 ns,2 nano,2 nanos,2 nanosecond,2 nanoseconds",
		"2µs":     "2 us,2 micro,2 micros,2 microsecond,2 microseconds",
		"2ms":     `2,"2",2ms,2 milli,2 millis,2 millisecond,2 milliseconds`,
		"2s":      "2 s,2 second,2 seconds,2000",
		"1m30s":   "1.5 m,1.5 minute,1.5 minutes",
		"2h0m0s":  "2 h,2 hour,2 hours",
		"48h0m0s": "2 d,2 day,2 days",
	} {
		for text := range strings.SplitSeq(texts, ",") {
			write(t, "f.conf", "flow.source { name: a, type: source, config { type: file, path: in }, destination { name: b, type: dsl, dsl: r.tr, deduplicator.duration: "+text+" } }")
			if got := outcome(Load("f.conf", Options{})); !strings.Contains(got, "Deduplicate:"+want+"}") {
				t.Errorf("%s: want %s in\n%s", text, want, got)
			}
		}
	}
}
