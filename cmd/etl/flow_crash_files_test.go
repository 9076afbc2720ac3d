package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const fileFlow = `flow:
  steps:
    - { name: read, type: source, config: { type: file-stream, path: in.jsonl }, destination: unique }
    - { name: unique, type: dsl, dsl: unique.tr, key: IN.id, deduplicator: { duration: 1d }, destination: gather }
    - { name: gather, type: aggregation, dsl: gather.tr, key: IN.group, trigger: { type: count, count: 10 }, destination: write }
    - { name: write, type: destination, config: { type: file-stream, path: out, rollingPolicy: { type: onCheckpoint } } }
`

// filePath is a flow that drops duplicates, rejects bad events, and lists the IDs
// of the others in tens. Its output is right only if all of its state is.
type filePath struct {
	*faultSeries
	input *os.File
	// open holds the IDs of each group that wait for the tenth.
	open           [7][]string
	lines, letters []string
}

func newFilePath(s *faultSeries) flowPath {
	s.writeFlow("flow.yaml", fileFlow)
	s.write("unique.tr", "OUT.id = IN.id * IN.one\nOUT.group = IN.group\n")
	s.write("gather.tr", "for ($event : IN) OUT.ids[] = $event.id\n")
	input, err := os.Create(filepath.Join(s.dir, "in.jsonl"))
	must(s.t, err)
	s.t.Cleanup(func() { _ = input.Close() })
	return &filePath{faultSeries: s, input: input}
}

func (p *filePath) feed(first, end int) {
	const good = `{"id":%d,"group":%d,"one":1}` + "\n"
	isBad := func(id int) bool { return id%101 == 100 }
	var text []byte
	for id := first; id < end; id++ {
		if isBad(id) {
			text = append(text, p.badEvent(id)...)
			continue
		}
		group := id % len(p.open)
		text = fmt.Appendf(text, good, id, group)
		if p.open[group] = append(p.open[group], fmt.Sprint(id)); len(p.open[group]) == 10 {
			p.lines, p.open[group] = append(p.lines, `{"ids":[`+strings.Join(p.open[group], ",")+"]}"), nil
		}
		// The original of this duplicate is many faults back.
		if id%10 == 0 && !isBad(id/2) {
			text = fmt.Appendf(text, good, id/2, group)
		}
	}
	_, err := p.input.Write(text)
	must(p.t, err)
}

func (p *filePath) badEvent(id int) string {
	p.letters = append(p.letters, fmt.Sprintf(`{"id":%d,"one":"no number"}`, id))
	return p.letters[len(p.letters)-1] + "\n"
}

func (p *filePath) find(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(p.dir, pattern))
	must(p.t, err)
	return paths
}

func (p *filePath) read(pattern string) (text []byte) {
	for _, path := range p.find(pattern) {
		content, err := os.ReadFile(path)
		must(p.t, err)
		text = append(text, content...)
	}
	return text
}

const (
	publishedParts = "out/[^.]*"
	stagedParts    = "out/.*"
	letterFile     = "home/flows/*/*/flow/dead-letters.jsonl"
)

func (p *filePath) progress() int64 { return int64(len(p.find(publishedParts))) }

func (p *filePath) pending() bool { return len(p.find(stagedParts)) > 0 }

// The kill waits for a file to be staged, as a flow at the end of its input rests between looks.
func (p *filePath) faults() []flowFault {
	return []flowFault{{"kill", func() bool {
		p.feedUntil("a staged file", p.pending)
		return p.kill()
	}}}
}

// finish waits for the letter of a last event.
func (p *filePath) finish() {
	_, err := p.input.WriteString(p.badEvent(-1))
	must(p.t, err)
	p.waitFor("the last dead letter", func() bool { return bytes.Contains(p.read(letterFile), []byte(":-1,")) })
}

func (p *filePath) verify() string {
	var letters []string
	for line := range bytes.Lines(p.read(letterFile)) {
		var letter struct{ Body string }
		must(p.t, json.Unmarshal(line, &letter))
		letters = append(letters, letter.Body)
	}
	p.compare("dead letters", letters, p.letters)
	p.compare("lines", strings.Fields(string(p.read(publishedParts))), p.lines)
	if p.pending() {
		p.t.Errorf("left behind: %v", p.find(stagedParts))
	}
	return fmt.Sprintf("%d aggregates and %d dead letters", len(p.lines), len(letters))
}

func (p *filePath) compare(what string, got, want []string) {
	slices.Sort(got)
	slices.Sort(want)
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same < max(len(got), len(want)) {
		p.t.Errorf("got %d %s, want %d; they part at %v and %v", len(got), what, len(want), got[same:min(same+1, len(got))], want[same:min(same+1, len(want))])
	}
}
