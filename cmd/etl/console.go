package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/etl-run/etl/internal/table"
)

const eraseLine = "\r\x1b[K"

// console owns standard output and error, so that nothing is printed into the line of progress.
type console struct {
	out, err *os.File
	terminal bool
	log      *slog.Logger
	level    logLevel
	progress *progress

	mu      sync.Mutex
	drawn   bool // the line of progress is on the screen
	midLine bool // the last output did not end its line
}

func newConsole(out, err *os.File) *console {
	c := &console{out: out, err: err, terminal: term.IsTerminal(int(err.Fd())) && os.Getenv("TERM") != "dumb"}
	c.log = slog.New(slog.NewTextHandler(guarded{c, err}, &slog.HandlerOptions{Level: &c.level, ReplaceAttr: c.display}))
	c.progress = &progress{console: c}
	return c
}

// display names the level, and drops what someone who is watching can see for themselves.
func (c *console) display(_ []string, attr slog.Attr) slog.Attr {
	if c.terminal && (attr.Key == slog.TimeKey || attr.Key == slog.LevelKey && attr.Value.String() == slog.LevelInfo.String()) {
		return slog.Attr{}
	}
	if level, ok := attr.Value.Any().(slog.Level); ok {
		return slog.String(attr.Key, levelName(level))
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
