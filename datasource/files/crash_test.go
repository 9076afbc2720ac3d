package files_test

import (
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource/files"
)

// crashes runs act, and returns each state in which a kill could have left the project.
func (p *project) crashes(act func()) (states []tree) {
	files.AtCrashPoints(p.t, func() {
		if now := p.content(); !slices.ContainsFunc(states, func(state tree) bool { return maps.Equal(state, now) }) {
			states = append(states, now)
		}
	})
	act()
	files.AtCrashPoints(p.t, func() {})
	return states
}

// move puts a state into a new project folder, as another machine would mount it.
func (p *project) move(state tree) {
	p.Env.Dir = p.t.TempDir()
	for name, text := range state {
		if strings.HasSuffix(name, "/") {
			p.must(os.MkdirAll(p.path(name), 0o777))
		} else {
			p.put(name, text)
		}
	}
}

func (p *project) sortedRows(filePath string) string {
	p.t.Helper()
	text, err := p.read("filePath="+filePath, "allowNoFiles=true")
	p.must(err)
	lines := strings.Fields(text)
	lines = lines[min(len(lines), 1):]
	slices.Sort(lines)
	return strings.Join(append(lines, ""), " ")
}

// takeData removes the data files as a consumer would.
func (p *project) takeData() {
	for name := range p.content() {
		if path.Ext(name) == ".bar" {
			p.must(os.Remove(p.path(name)))
		}
	}
}

func (p *project) expectHidden(want ...string) {
	p.t.Helper()
	got := slices.DeleteFunc(slices.Collect(maps.Keys(p.content())), func(name string) bool { return !strings.Contains(name, "/.") })
	if !slices.Equal(got, want) {
		p.t.Fatalf("the hidden files are %q, want %q", got, want)
	}
}

func (p *project) expectRows(filePath string, either ...string) {
	p.t.Helper()
	if got := p.sortedRows(filePath); !slices.Contains(either, got) {
		p.t.Fatalf("%s has %q, want one of %q, in\n%q", filePath, got, either, p.content())
	}
}

func TestKilledAppendIsMadeOnce(t *testing.T) {
	for manifest, settings := range map[string][]string{oneManifest: oneFile, "out/.etl-partitions.receipts": partitioned} {
		p := newProject(t, nil)
		retry := func() { p.appendOnce(1, "n|k\n1|a\n2|b", settings) }
		finish := func(state tree) {
			p.move(state)
			p.expectRows("out", "", "1|a 2|b ")
			retry()
			p.appendOnce(2, "n|k\n3|a", settings)
			retry()
			p.expectRows("out", "1|a 2|b 3|a ")
			p.expectHidden(manifest)
		}
		states := p.crashes(retry)
		if len(states) < 10 {
			t.Fatalf("only %d states", len(states))
		}
		for _, state := range states {
			finish(state)
			// The recovery is killed too.
			p.move(state)
			for _, again := range p.crashes(func() { p.receipts(receiptOf(1), settings) }) {
				finish(again)
			}
		}
	}
}

func TestOthersComeBetweenKillAndRetry(t *testing.T) {
	p := newProject(t, nil)
	p.appendOnce(0, "n\nold", oneFile)
	retry := func() { p.appendOnce(1, "n\nnew", oneFile) }
	for _, state := range p.crashes(retry) {
		// Rows that had arrived share the file's fate, and the others come with the retry.
		late := "new "
		if strings.Contains(state["out/t.bar"], "new") {
			late = ""
		}
		for want, intervene := range map[string]func(){
			"new old other ": func() { p.appendOnce(2, "n\nother", oneFile) },
			late + "other ":  func() { p.must(p.write(overwrite, "n\nother", oneFile...)) },
			late:             func() { p.takeData() },
			"new old shell ": func() { p.put("out/t.bar", state["out/t.bar"]+"shell\n") },
		} {
			p.move(state)
			intervene()
			retry()
			retry()
			p.expectRows("out", want)
		}
	}
}

func killedOverwrites(p *project) []tree {
	p.move(tree{"out/k=a/data.bar": "n\nold\n", "out/k=b/part-1.bar": "n\nold\n"})
	return p.crashes(func() { p.must(p.write(overwrite, "n|k\nnew|a\nnew|b\nnew|c", partitioned...)) })
}

func TestKilledOverwriteIsNeverReadMixed(t *testing.T) {
	p := newProject(t, nil)
	for _, state := range killedOverwrites(p) {
		whole, b, c := "old|a old|b ", "old ", ""
		if state["out/k=a/data.bar"] == "n\nnew\n" {
			whole, b, c = "new|a new|b new|c ", "new ", "new "
		}
		for filePath, want := range map[string]string{"out": whole, "**/*.bar": whole, "out/*/*.bar": whole, "out/k=b": b, "out/k=c/data.bar": c} {
			p.move(state)
			p.expectRows(filePath, want)
		}
		p.move(state)
		p.must(p.write(overwrite, "n\n1", "filePath=out/neighbour.txt"))
		p.expectHidden()
		p.expectRows("out", whole)
	}
}

// recorded returns the state in which the record is in place and nothing has moved.
func recorded(p *project) tree {
	states := killedOverwrites(p)
	return states[slices.IndexFunc(states, func(state tree) bool { return state["out/.etl-partitions.commit/record"] != "" })]
}

func TestPowerCutKeepsOnlyALaterRename(t *testing.T) {
	p := newProject(t, nil)
	p.move(recorded(p))
	p.must(os.Rename(p.path("out/.etl-partitions.commit/1"), p.path("out/k=b/data.bar")))
	p.expectRows("out", "new|a new|b new|c ")
}

func TestHalfWriteThatCannotBeCompletedIsRefused(t *testing.T) {
	p := newProject(t, nil)
	p.move(recorded(p))
	p.must(os.Rename(p.path("out/.etl-partitions.commit/0"), p.path("out/k=a/data.bar")))
	p.put("out/k=c", "in the way")
	_, err := p.read("filePath=out")
	p.fails(err, "interrupted halfway")
	p.must(os.Remove(p.path("out/k=c")))
	p.expectRows("out", "new|a new|b new|c ")
}

func TestErrorWhilePublishing(t *testing.T) {
	for obstacle, want := range map[string]string{"out/k=a": "", "out/k=b": "1|a 2|b "} {
		p := newProject(t, nil)
		files.AtCrashPoints(t, func() {
			if _, err := os.Stat(p.path("out/.etl-partitions.commit")); err == nil {
				p.put(obstacle, "in the way")
			}
		})
		err := p.writeWith(receiptOf(1), "n|k\n1|a\n2|b", partitioned)
		files.AtCrashPoints(t, func() {})
		if err == nil || strings.Contains(err.Error(), "is committed") != (want != "") {
			t.Fatalf("with %s: %v", obstacle, err)
		}
		p.must(os.Remove(p.path(obstacle)))
		p.expectRows("out", want)
		p.appendOnce(1, "n|k\n1|a\n2|b", partitioned)
		p.expectRows("out", "1|a 2|b ")
	}
}
