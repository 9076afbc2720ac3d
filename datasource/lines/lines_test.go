package lines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/keys"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got %.300q, want %.300q", got, want)
	}
}

// newEnv also makes its folder the working directory.
func newEnv(t *testing.T) (*datasource.Env, *bytes.Buffer) {
	out, dir := &bytes.Buffer{}, t.TempDir()
	t.Chdir(dir)
	return &datasource.Env{Dir: dir, Log: slog.New(slog.NewTextHandler(out, nil)), Stdout: out}, out
}

// change makes changes such as "a=text", "a+more", "a>renamed" and "a-".
func change(t *testing.T, changes ...string) {
	for _, c := range changes {
		i := strings.IndexAny(c, "=+>-")
		name, rest := c[:i], c[i+1:]
		switch c[i] {
		case '=':
			must(t, os.WriteFile(name, []byte(rest), 0o666))
		case '+':
			old, _ := os.ReadFile(name)
			must(t, os.WriteFile(name, append(old, rest...), 0o666))
		case '>':
			must(t, os.Rename(name, rest))
		default:
			must(t, os.Remove(name))
		}
		if c[i] == '=' { // The file system's clock is coarse.
			stamp = stamp.Add(time.Second)
			must(t, os.Chtimes(name, stamp, stamp))
		}
	}
}

var stamp = time.Unix(1e9, 0)

// drain returns the events at hand as name:line:body, and the state after them.
func drain(t *testing.T, s event.Source, state []byte) (string, []byte) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*longestPoll)
	defer cancel()
	var got []string
	for {
		events, position, err := s.Read(ctx)
		if errors.Is(err, io.EOF) || ctx.Err() != nil {
			return strings.Join(got, " "), state
		}
		must(t, err)
		for _, e := range events {
			got = append(got, fmt.Sprintf("%s:%d:%s", e.Topic, e.Offset, e.Body))
		}
		state = position.State()
	}
}

func TestFilesThatChange(t *testing.T) {
	long := strings.Repeat("x", 3*chunkSize)
	for _, c := range []struct {
		name, path    string
		first, second []string
		want1, want2  string
		log           string
	}{
		{"as saved", ".", []string{"b=\uFEFF1\r\n\r\n  \n2\n", "a=0\n", ".hidden=9\n"}, nil, "a:1:0 b:1:1 b:4:2", "", ""},
		{"long line", "a", []string{"a=" + long + "\n1\n"}, []string{"a+2\n"}, "a:1:" + long + " a:2:1", "a:3:2", ""},
		{"odd name", ".", []string{"\xff \"=1\n"}, []string{"\xff \"+2\n"}, "\xff \":1:1", "\xff \":2:2", ""},
		{"earlier name", ".", []string{"b=1\n"}, []string{"a=1\n", "b+2\n"}, "b:1:1", "a:1:1 b:2:2", ""},
		{"saved anew", "a", []string{"a=1\n"}, []string{"b=1\n2\n", "b>a"}, "a:1:1", "a:2:2", ""},
		{"truncated", "a", []string{"a=1\n2\n"}, []string{"a=3\n"}, "a:1:1 a:2:2", "a:1:3", "read from its start"},
		{"grown back", "a", []string{"a=1\n"}, []string{"a=2\n3\n"}, "a:1:1", "a:1:2 a:2:3", "read from its start"},
		{"same size", "a", []string{"a=1\n" + long + "\n"}, []string{"a=2\n" + long + "\n"}, "a:1:1 a:2:" + long, "a:1:2 a:2:" + long, "read from its start"},
		{"rotated", "a", []string{"a=1\n", "a.0=9\n"}, []string{"a+2\n", "a>a.1", "a=3\n"}, "a:1:1", "a.1:2:2 a:1:3", "another name"},
		{"rotated in a folder", ".", []string{"a=1\n"}, []string{"a+2\n", "a>a.1", "a=1\n"}, "a:1:1", "a.1:2:2 a:1:1", "another name"},
		{"copied and truncated", ".", []string{"a=1\n"}, []string{"a.1=1\n2\n", "a=3\n"}, "a:1:1", "a.1:2:2 a:1:3", "another name"},
		{"removed", ".", []string{"a=1\n"}, []string{"b=1\n", "a-"}, "a:1:1", "b:1:1", ""},
	} {
		for _, follow := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, " follow=", follow), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					env, log := newEnv(t)
					config := &SourceConfig{Path: keys.Path(c.path), Follow: follow}
					change(t, c.first...)
					s, err := config.OpenSource(t.Context(), env, event.Start{})
					must(t, err)
					got, state := drain(t, s, nil)
					equal(t, got, c.want1)
					if change(t, c.second...); !follow {
						s, err = config.OpenSource(t.Context(), env, event.Start{State: state})
						must(t, err)
					}
					got, state = drain(t, s, state)
					equal(t, got, c.want2)
					if !strings.Contains(log.String(), c.log) || s.Lag() != 0 {
						t.Errorf("lag %d, log %s", s.Lag(), log)
					}
					s, err = config.OpenSource(t.Context(), env, event.Start{State: state})
					must(t, err)
					got, _ = drain(t, s, nil)
					equal(t, got, "")
				})
			})
		}
	}
}

func TestLastLineWithoutItsEnd(t *testing.T) {
	for follow, wants := range map[bool][]string{true: {"a:1:1", "a:2:2", "a:3:34"}, false: {"a:1:1 a:2:2", "a:3:3", "a:3:34"}} {
		synctest.Test(t, func(t *testing.T) {
			env, _ := newEnv(t)
			var state []byte
			for i, c := range []string{"a=1\n2", "a+\r\n3", "a+4\n"} {
				change(t, c)
				s, err := (&SourceConfig{Path: "a", Follow: follow}).OpenSource(t.Context(), env, event.Start{State: state})
				must(t, err)
				var got string
				got, state = drain(t, s, state)
				equal(t, got, wants[i])
			}
		})
	}
}

func TestLimits(t *testing.T) {
	env, _ := newEnv(t)
	change(t, "a="+strings.Repeat("\n", 2*maxEvents)+strings.Repeat("x", 2<<20))
	config := &SourceConfig{Path: "a", MaxLine: 1 << 20}
	s, err := config.OpenSource(t.Context(), env, event.Start{})
	must(t, err)
	defer s.Close()
	_, _, err = s.Read(t.Context())
	equal(t, fmt.Sprint(err), env.Dir+"/a:8193: the line is longer than 1 MiB; an event is one line, so split or remove it")
	_, err = config.OpenSource(t.Context(), env, event.Start{State: []byte(`{"version":2}`)})
	equal(t, fmt.Sprint(err), "its state has version 2, and this etl knows version 1; upgrade etl")
}

func write(t *testing.T, s event.Sink, bodies ...string) []event.Failure {
	events := make([]event.Event, len(bodies))
	for i, body := range bodies {
		events[i].Body = []byte(body)
	}
	failures, err := s.Write(t.Context(), events)
	must(t, err)
	return failures
}

// listing returns the files of the folder out with their lines, and a dot for each hidden one.
func listing() (all string) {
	entries, _ := os.ReadDir("out")
	for _, entry := range entries {
		if text, _ := os.ReadFile("out/" + entry.Name()); entry.Name()[0] == '.' {
			all += ". "
		} else {
			all += fmt.Sprint(entry.Name(), strings.Fields(string(text)), " ")
		}
	}
	return strings.TrimSpace(all)
}

func openSink(t *testing.T, env *datasource.Env, rolling *Rolling, state []byte) *sink {
	s, err := (&SinkConfig{Path: "out", Prefix: "p", Suffix: ".csv", Rolling: rolling}).OpenSink(t.Context(), env, state)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s.(*sink)
}

func checkpoint(t *testing.T, s *sink, final bool) []byte {
	state, err := s.Prepare(t.Context(), final)
	must(t, errors.Join(err, s.Publish(t.Context())))
	return state
}

func TestRolling(t *testing.T) {
	for _, c := range []struct {
		rolling *Rolling
		want    string
	}{
		{nil, "p-part-0-0-.csv[1 2 3] p-part-0-1-.csv[4] p-part-0-2-.csv[5]"},
		{&Rolling{MaxSize: 4}, ". p-part-0-0-.csv[1 2] p-part-0-1-.csv[3 4]"},
		{&Rolling{Interval: 90 * time.Second}, ". p-part-0-0-.csv[1 2 3 4]"},
		{&Rolling{Inactivity: 90 * time.Second}, "."},
		{&Rolling{Inactivity: time.Minute}, "p-part-0-0-.csv[1 2 3] p-part-0-1-.csv[4] p-part-0-2-.csv[5]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			env, _ := newEnv(t)
			s := openSink(t, env, c.rolling, nil)
			for _, bodies := range []string{"1 2 3", "4", "5"} {
				write(t, s, strings.Fields(bodies)...)
				time.Sleep(time.Minute)
				checkpoint(t, s, false)
			}
			equal(t, listing(), c.want)
			if checkpoint(t, s, true); strings.HasPrefix(listing(), ".") {
				t.Errorf("at the end: %s", listing())
			}
		})
	}
}

func TestSinkRecoversItsCheckpointAndNoMore(t *testing.T) {
	env, _ := newEnv(t)
	s, other := openSink(t, env, &Rolling{MaxSize: 4}, nil), openSink(t, env, nil, nil)
	write(t, other, "9")
	write(t, s, "1", "2", "3")
	state, err := s.Prepare(t.Context(), false)
	must(t, err)
	write(t, s, "4", "5")
	for range 2 {
		s = openSink(t, env, nil, state)
		equal(t, listing(), ". p-part-0-0-.csv[1 2] p-part-0-1-.csv[3]")
		write(t, s, "4")
	}
	checkpoint(t, other, true)
	checkpoint(t, s, true)
	equal(t, listing(), "p-part-0-0-.csv[1 2] p-part-0-1-.csv[3] p-part-0-2-.csv[9] p-part-0-3-.csv[4]")
}

func TestAnEventIsOneLine(t *testing.T) {
	env, out := newEnv(t)
	s, err := (&SinkConfig{Stdout: true, Prefix: "> "}).OpenSink(t.Context(), env, nil)
	must(t, err)
	for _, s := range []event.Sink{s, openSink(t, env, nil, nil)} {
		failures := write(t, s, "{\n \"a\": 1.10\n}", "a\nb", "c\n")
		if len(failures) != 1 || failures[0].Index != 1 || !errors.Is(failures[0].Err, errLineBreak) {
			t.Errorf("failures: %v", failures)
		}
	}
	equal(t, out.String(), "> {\"a\":1.10}\n> c\n")
}
