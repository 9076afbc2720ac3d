package files_test

import (
	"encoding/json"
	"os"
	"slices"
	"testing"
)

func TestRetryReadsTheFirstAttemptsFiles(t *testing.T) {
	p := newProject(t, tree{"in/j=1/k=a/1.bar": "n\n1\n", `"q.bar`: "n\n2\n"})
	stored := map[string][]byte{}
	p.Env.PinFiles = func(selector string, choose func() ([]string, error)) (paths []string, err error) {
		if stored[selector] == nil {
			if paths, err = choose(); err == nil {
				stored[selector], err = json.Marshal(paths)
			}
			return paths, err
		}
		return paths, json.Unmarshal(stored[selector], &paths)
	}
	var reported []string
	p.Env.FilesRead = func(paths []string) { reported = paths }
	attempt := func() {
		p.expectRead("n\n2\n", "filePath=*.bar")
		p.expectRead("\n", "filePath=later/*", "allowNoFiles=true")
		p.expectRead("n|k\n1|a\n", "filePath=in/j=1")
		p.expectRead("n|j|k\n1|1|a\n", "filePath="+p.path("in/**/*.bar"))
	}
	attempt()
	p.move(p.content())
	for _, name := range []string{"in/j=1/k=b/2.bar", "later/a.bar", "b.bar"} {
		p.put(name, "n\nlate\n")
	}
	attempt()
	if !slices.Equal(reported, []string{p.path("in/j=1/k=a/1.bar")}) {
		t.Errorf("reported %q", reported)
	}
	if got := string(stored[`.bar "in/**/*.bar"`]); got != `["in/./j=1/k=a/1.bar"]` {
		t.Errorf("stored %q", stored)
	}
	p.must(os.Remove(p.path("in/j=1/k=a/1.bar")))
	_, err := p.read("filePath=in/j=1")
	p.fails(err, "in/j=1/k=a/1.bar was part of the first attempt")
}
