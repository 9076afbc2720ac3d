package parser

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// Pos is a place in a job file. Line and Column count characters from 1.
type Pos struct {
	File         string
	Line, Column int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// After returns the place just past text, which starts at p.
func (p Pos) After(text string) Pos {
	if last := strings.LastIndexByte(text, '\n'); last >= 0 {
		p.Line += strings.Count(text, "\n")
		p.Column, text = 1, text[last+1:]
	}
	p.Column += utf8.RuneCountInString(text)
	return p
}

// Diagnose returns message about an offset in text, which starts at p.
func (p Pos) Diagnose(text string, offset int, message string) Diagnostic {
	d := Diagnostic{Pos: p.After(text[:offset]), Message: message}
	start := strings.LastIndexByte(text[:offset], '\n') + 1
	line, _, _ := strings.Cut(text[start:], "\n")
	if start == 0 {
		line = strings.Repeat(" ", max(0, p.Column-1)) + line
	}
	if len(line) <= longestLine {
		d.Line = redactLine(line)
	}
	return d
}

// Diagnostic is an error or a warning about a place in a job file.
type Diagnostic struct {
	Pos     Pos
	Message string
	// Line is the line at Pos. It may be empty, and what looks like a secret is cut out.
	Line string
}

// String returns "file:line:column: message".
func (d Diagnostic) String() string { return d.Pos.String() + ": " + d.Message }

// Error adds the line, with a caret under the place.
func (d Diagnostic) Error() string {
	if d.Line == "" {
		return d.String()
	}
	const context = 100 // characters shown on each side of the place
	line := []rune(strings.ReplaceAll(d.Line, "\t", " "))
	at := min(d.Pos.Column-1, len(line))
	before, after := string(line[max(0, at-context):at]), string(line[at:min(len(line), at+context)])
	return fmt.Sprintf("%s\n    %s%s\n    %*s^", d.String(), before, after, runewidth.StringWidth(before), "")
}

// Errors are the problems of an invalid job file, in the order of its lines.
type Errors []Diagnostic

func (e Errors) Error() string {
	texts := make([]string, len(e))
	for i, d := range e {
		texts[i] = d.Error()
	}
	return strings.Join(texts, "\n")
}
