package flow

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/lines"
)

func readLetters(t *testing.T, b *bench) (letters []letter) {
	text, _ := os.ReadFile(filepath.Join(b.Dir, lettersFile))
	for line := range bytes.Lines(text) {
		l, err := parseLetter(line)
		must(t, err)
		letters = append(letters, l)
	}
	return letters
}

func TestUnfitStateIsNotDropped(t *testing.T) {
	b, log := newBench(t), &bytes.Buffer{}
	b.env.Log = slog.New(slog.NewTextHandler(log, nil))
	out := b.sink("out", &bucket{})
	b.source("a", &counter{total: 3, batch: 3}, out)
	second := b.source("b", &counter{total: 3, batch: 3}, out)
	run := func() error { _, err := b.run(); return err }
	must(t, run())

	second.Name = "c"
	wantError(t, run(), `the source "b"`, `the new "c"`)
	all := b.Nodes
	b.Nodes = all[1:]
	must(t, run())
	if !strings.Contains(log.String(), "no longer has") {
		t.Errorf("the log is %s", log)
	}
	b.Nodes = all
	must(t, run())

	path := filepath.Join(b.Dir, checkpointFile)
	good, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Replace(good, []byte("checkpoint 1"), []byte("checkpoint 2"), 1), 0o600))
	wantError(t, run(), "version 2", "upgrade")
	must(t, os.WriteFile(path, bytes.Replace(good, []byte(`"a"`), []byte(`"x"`), 1), 0o600))
	wantError(t, run(), "damaged")
	must(t, Forget(b.env, b.Dir))
	counts, err := b.run()
	must(t, err)
	same(t, "read again", []int64{counts.Read}, []int64{6})
}

func TestReplayIsExactAndKeepsWhatFailsAgain(t *testing.T) {
	b, failsAgain := newBench(t), errors.New("still bad")
	odd := event.Event{Key: []byte{}, Body: []byte("\xff\x00\n"), Headers: []event.Header{{Name: "h", Value: []byte("é<\n")}, {Name: "n"}}, Topic: "t", Partition: 2, Target: "x"}
	sink := &bucket{answer: func(context.Context, []event.Event) ([]event.Failure, error) {
		return []event.Failure{{Index: 0, Err: errBad}, {Index: 1, Err: errBad}}, nil
	}}
	b.source("in", &counter{total: 2, batch: 2}, b.stage("make", each(func(e *event.Event) (int, error) {
		if e.Offset == 0 {
			*e = odd
		}
		return 0, nil
	}), b.sink("out", sink)))
	_, err := b.run()
	must(t, err)
	if info, err := os.Stat(filepath.Join(b.Dir, lettersFile)); err != nil || info.Mode() != 0o600 {
		t.Fatal(info, err)
	}

	sink.answer = func(context.Context, []event.Event) ([]event.Failure, error) {
		return []event.Failure{{Index: 1, Err: failsAgain}}, nil
	}
	b.Replay = true
	_, err = b.run()
	must(t, err)
	if !reflect.DeepEqual(sink.events, []event.Event{odd}) {
		t.Errorf("replayed %+v", sink.events)
	}
	if left := readLetters(t, b); len(left) != 1 || string(left[0].Body) != "1" || left[0].Error != "still bad" || left[0].Node != "out" {
		t.Errorf("left %+v", left)
	}
}

func TestLettersThatWereHalfPublished(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{lettersFile: "old\nne", "pending-1": "new\n", "pending-2": "uncommitted\n"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for range 2 {
		_, err := openDeadLetters(dir, staged{"pending-1", 4})
		must(t, err)
		text, _ := os.ReadFile(filepath.Join(dir, lettersFile))
		if entries, _ := os.ReadDir(dir); string(text) != "old\nnew\n" || len(entries) != 1 {
			t.Fatalf("%q in %v", text, entries)
		}
	}
}

func TestFilesAndLettersAreWrittenOnceDespiteFailures(t *testing.T) {
	const total = 4000
	b, random := newBench(t), rand.New(rand.NewPCG(1, 2))
	b.Interval = time.Millisecond
	var crashAt int64
	crash := &bucket{answer: func(_ context.Context, events []event.Event) ([]event.Failure, error) {
		if events[len(events)-1].Offset >= crashAt {
			return nil, errBad
		}
		return nil, nil
	}}
	files := b.sink("files", &lines.SinkConfig{Path: "out", Prefix: "p", Rolling: &lines.Rolling{MaxSize: 3000}})
	b.source("in", &counter{total: total, batch: 1}, b.sink("crash", crash), b.stage("even", each(func(e *event.Event) (int, error) {
		if e.Offset%2 == 1 {
			return 0, errBad
		}
		return 0, nil
	}), files))
	for err := errBad; err != nil; {
		crashAt += random.Int64N(total / 5)
		if _, err = b.run(); !errors.Is(err, errBad) {
			must(t, err)
		}
	}
	var written, rejected []string
	entries, _ := os.ReadDir(filepath.Join(b.env.Dir, "out"))
	for i := range entries {
		text, err := os.ReadFile(filepath.Join(b.env.Dir, "out", "p-part-0-"+string(count(i).State())+"-"))
		must(t, err)
		written = append(written, strings.Fields(string(text))...)
	}
	for _, l := range readLetters(t, b) {
		rejected = append(rejected, string(l.Body))
	}
	same(t, "written", written, numbers(0, total, 2))
	same(t, "rejected", rejected, numbers(1, total, 2))
}
