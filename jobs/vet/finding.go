package vet

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
)

// Finding is a mistake, or with Warning a risk. Its Pos has no Line if it is about the command line.
type Finding struct {
	parser.Diagnostic
	Warning bool
}

// Findings is what a check has found.
type Findings []Finding

// Warn adds a warning.
func (f *Findings) Warn(at parser.Pos, format string, args ...any) {
	*f = append(*f, Finding{parser.Diagnostic{Pos: at, Message: fmt.Sprintf(format, args...)}, true})
}

// Fail adds an error.
func (f *Findings) Fail(at parser.Pos, format string, args ...any) {
	*f = append(*f, Finding{Diagnostic: parser.Diagnostic{Pos: at, Message: fmt.Sprintf(format, args...)}})
}

// ownPlace starts an error that has its place only as text, as those of settings do.
var ownPlace = lazy.Regexp(`^((?:\w:)?[^:\n]+\.\w+):(\d+)(?::(\d+))?: `)

// Add adds each of the errors in err, which may be nil. Those without a place of their own are put at at.
func (f *Findings) Add(at parser.Pos, err error) {
	switch err := err.(type) { //nolint:errorlint // What wraps an error adds to its message, which has to stay.
	case nil:
	case parser.Diagnostic:
		*f = append(*f, Finding{Diagnostic: err})
	case parser.Errors:
		for _, d := range err {
			f.Add(at, d)
		}
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			f.Add(at, part)
		}
	default:
		if !errors.Is(err, config.ErrSealed) {
			f.addPlaced(parser.Diagnostic{Pos: at, Message: err.Error()})
		}
	}
}

func (f *Findings) addPlaced(d parser.Diagnostic) {
	if m := ownPlace().FindStringSubmatch(d.Message); m != nil {
		line, _ := strconv.Atoi(m[2])
		column, _ := strconv.Atoi(m[3])
		d = parser.Diagnostic{Pos: parser.Pos{File: m[1], Line: line, Column: max(column, 1)}, Message: d.Message[len(m[0]):]}
	}
	*f = append(*f, Finding{Diagnostic: d})
}

// Sorted returns the findings by file and line, each once and with the text of its line.
func (f Findings) Sorted() Findings {
	f = slices.Clone(f)
	order := func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column, cmp.Compare(a.Message, b.Message))
	}
	slices.SortStableFunc(f, order)
	f = slices.CompactFunc(f, func(a, b Finding) bool { return order(a, b) == 0 })
	var lines []string
	for i, found := range f {
		if i == 0 || found.Pos.File != f[i-1].Pos.File {
			lines = linesOf(found.Pos.File)
		}
		if n := found.Pos.Line; found.Line == "" && 0 < n && n <= len(lines) && !strings.Contains(found.Message, "\n") {
			f[i].Line = parser.Pos{}.Diagnose(lines[n-1], 0, "").Line
		}
	}
	return f
}

// linesOf returns the lines of a job file. Those of any other file may hold secrets.
func linesOf(file string) []string {
	if !strings.HasSuffix(strings.ToLower(file), ".sql") {
		return nil
	}
	text, _ := os.ReadFile(file) // The finding then does without its line.
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "").Replace(string(text)), "\n")
}

// KeyPlace returns where the value of one of some keys, which are joined by bars, has a word. Failing that it is the header's place.
func KeyPlace(job *parser.Job, keys, word string) parser.Pos {
	pattern := regexp.MustCompile(`^(\s*--\s*(?i:` + keys + `)\s*=\s*(?:.*?,\s*)??)` + regexp.QuoteMeta(word))
	at := job.Steps[0].Pos
	for i, line := range linesOf(at.File) {
		if m := pattern.FindStringSubmatch(line); m != nil {
			return parser.Pos{File: at.File, Line: i + 1, Column: 1}.After(m[1])
		}
	}
	return cmp.Or(job.Pos, at)
}

// Err returns the errors as one, or nil.
func (f Findings) Err() (err error) {
	for _, found := range f.Sorted() {
		switch {
		case found.Warning:
		case found.Pos.Line == 0:
			err = errors.Join(err, errors.New(found.Message))
		default:
			err = errors.Join(err, found.Diagnostic)
		}
	}
	return err
}
