package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/table"
)

// How often progress is shown: as a line that is redrawn on a terminal, and as a log line elsewhere.
const (
	redrawEvery = 200 * time.Millisecond
	logEvery    = 30 * time.Second
)

const eraseLine = "\r\x1b[K"

// console owns standard output and error, so that nothing is printed into the line of progress.
type console struct {
	out, err *os.File
	terminal bool
	log      *slog.Logger

	mu      sync.Mutex
	drawn   bool // the line of progress is on the screen
	midLine bool // the last output did not end its line
}

func newConsole(out, err *os.File) *console {
	c := &console{out: out, err: err, terminal: term.IsTerminal(int(err.Fd())) && os.Getenv("TERM") != "dumb"}
	c.log = slog.New(slog.NewTextHandler(guarded{c, err}, &slog.HandlerOptions{ReplaceAttr: c.trimForTerminal}))
	return c
}

// trimForTerminal drops what someone who is watching can see for themselves.
func (c *console) trimForTerminal(_ []string, attr slog.Attr) slog.Attr {
	if c.terminal && (attr.Key == slog.TimeKey || attr.Key == slog.LevelKey && attr.Value.String() == slog.LevelInfo.String()) {
		return slog.Attr{}
	}
	return attr
}

func (c *console) stdout() io.Writer { return guarded{c, c.out} }

// guarded writes to a file after erasing the line of progress.
type guarded struct {
	console *console
	file    *os.File
}

func (g guarded) Write(text []byte) (int, error) {
	g.console.mu.Lock()
	defer g.console.mu.Unlock()
	g.console.erase()
	if len(text) > 0 {
		g.console.midLine = text[len(text)-1] != '\n'
	}
	return g.file.Write(text)
}

func (c *console) erase() {
	if c.drawn {
		fmt.Fprint(c.err, eraseLine)
		c.drawn = false
	}
}

// draw shows line in place of the last one. An empty line only erases.
func (c *console) draw(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if line == "" || c.midLine {
		return
	}
	if width, _, err := term.GetSize(int(c.err.Fd())); err == nil && width > 1 {
		line = runewidth.Truncate(line, width-1, "") // A wrapped line could not be erased.
	}
	fmt.Fprint(c.err, line)
	c.drawn = true
}

func (c *console) printError(err error) {
	lines := strings.Split(err.Error(), "\n")
	for i, line := range lines {
		lines[i] = table.Printable(strings.ReplaceAll(line, "\t", " "))
	}
	fmt.Fprintln(guarded{c, c.err}, "etl:", strings.Join(lines, "\n"))
}

// watch shows a step's progress until stop is called.
func (c *console) watch(label string, meter *rows.Meter) (stop func()) {
	started, every := time.Now(), logEvery
	if c.terminal {
		every = redrawEvery
	}
	done := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-done:
				c.draw("")
				return
			case <-ticks:
				c.showProgress(label, meter.Count(), time.Since(started))
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
	}
}

func (c *console) showProgress(label string, count int64, took time.Duration) {
	rate := int64(float64(count) / took.Seconds())
	if !c.terminal {
		c.log.Info("still running", "what", label, "rows", count, "rowsPerSecond", rate)
		return
	}
	c.draw(fmt.Sprintf("%s: %s rows, %s rows/s, %.1fs", table.Printable(label), grouped(count), grouped(rate), took.Seconds()))
}

func grouped(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
