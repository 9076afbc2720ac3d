// Package variables holds a run's variables and writes them into SQL, paths and
// other keys so that a value stays text wherever it stands. Its errors are of
// type parser.Diagnostic and never quote a value.
package variables

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
)

// Origin says where a value came from, and so how far it is trusted.
type Origin uint8

// The origins, from the most trusted to the least.
const (
	Supplied Origin = iota // built in, or from --var
	Queried                // from a database or local SQL
	Fetched                // straight from a file, HTTP or Kafka
)

type variable struct {
	value  string
	origin Origin
	// secret says that the name is one of a password or token.
	secret bool
	// unusable says why the variable has no safe value in this run.
	unusable string
}

// Set is the variables of one run. Names are case-sensitive.
type Set struct {
	defined map[string]variable
	// tokens maps the values that Scrub hides, redefined ones too, to their names.
	tokens map[string]string
}

// New returns an empty Set.
func New() *Set { return &Set{defined: map[string]variable{}, tokens: map[string]string{}} }

// Clone returns a copy that changes independently.
func (s *Set) Clone() *Set { return &Set{defined: maps.Clone(s.defined), tokens: maps.Clone(s.tokens)} }

const (
	shortestToken  = 8
	shortestSecret = 4
)

var secretName = lazy.Regexp(`(?i)passw|passphrase|(^|_)(pass|pw)$|pwd|secret|token|credential|(api|access|private)[-_]?key`)

var dateOrNumber = lazy.Regexp(`^[-+0-9.,:/ TZeE]+$`)

// Define sets a variable, in place of any of that name.
func (s *Set) Define(name, value string, origin Origin) {
	secret := secretName().MatchString(name)
	s.defined[name] = variable{value: value, origin: origin, secret: secret}
	if secret && len(value) >= shortestSecret || origin != Supplied && len(value) >= shortestToken && !dateOrNumber().MatchString(value) {
		s.tokens[value], s.tokens[percentEncode(value)] = name, name
		// A server may echo the statement, with the value as it was escaped.
		s.tokens[strings.ReplaceAll(value, "'", "''")] = name
		s.tokens[strings.NewReplacer("'", "''", `\`, `\\`).Replace(value)] = name
	}
}

// Lookup returns a variable's value.
func (s *Set) Lookup(name string) (string, bool) {
	v, ok := s.defined[name]
	return v.value, ok && v.unusable == ""
}

// Tokens returns the values that Scrub hides.
func (s *Set) Tokens() []string { return slices.Collect(maps.Keys(s.tokens)) }

// Scrub puts ${name} back wherever message echoes a Queried or Fetched value
// that might be a token, or the value of a variable that is named like a secret.
func (s *Set) Scrub(message string) string {
	longestFirst := slices.SortedFunc(maps.Keys(s.tokens), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, value := range longestFirst {
		pairs = append(pairs, value, "${"+s.tokens[value]+"}")
	}
	pieces := strings.Split(strings.NewReplacer(pairs...).Replace(message), ellipsis)
	// A server shortens the statement that it quotes, maybe in the middle of a value.
	for i := 1; i < len(pieces); i++ {
		for _, value := range longestFirst {
			pieces[i-1], pieces[i] = hideCut(pieces[i-1], pieces[i], value, "${"+s.tokens[value]+"}")
		}
	}
	return strings.Join(pieces, ellipsis)
}

const ellipsis = "..."

// hideCut replaces the start of value at the end of before, and its end at the start of after.
func hideCut(before, after, value, name string) (string, string) {
	for n := min(len(value), max(len(before), len(after))); n >= shortestToken; n-- {
		if rest, ok := strings.CutSuffix(before, value[:n]); ok {
			before = rest + name
		}
		if rest, ok := strings.CutPrefix(after, value[len(value)-n:]); ok {
			after = name + rest
		}
	}
	return before, after
}

// Run is what the built-in variables describe.
type Run struct {
	Job, ID string
	Window  datasource.Window
}

const zoneless = "2006-01-02 15:04:05.999999999"

// windowVariables are the built-in variables that only a run for a window has.
var windowVariables = map[string]struct {
	layout string
	ofEnd  bool
	// instead is set where the value cannot tell the two passes of a repeated hour apart.
	instead string
}{
	"DATA_RANGE_START":     {layout: zoneless, instead: "DATA_RANGE_START_ISO"},
	"DATA_RANGE_END":       {layout: zoneless, ofEnd: true, instead: "DATA_RANGE_END_ISO"},
	"DATA_RANGE_START_ISO": {layout: time.RFC3339Nano},
	"DATA_RANGE_END_ISO":   {layout: time.RFC3339Nano, ofEnd: true},
	"dt":                   {layout: zoneless, instead: "DATA_RANGE_START_ISO"},
	"YEAR":                 {layout: "2006"},
	"MONTH":                {layout: "01"},
	"DAY":                  {layout: "02"},
	"HOUR":                 {layout: "15", instead: "DATA_RANGE_START_ISO"},
	"MINUTE":               {layout: "04"},
}

// IsWindow reports whether name is a built-in variable that needs a window.
func IsWindow(name string) bool {
	_, ok := windowVariables[name]
	return ok
}

// DefineRun defines the built-in variables.
func (s *Set) DefineRun(run Run) {
	s.Define("JOB_ID", run.ID, Supplied)
	s.Define("WORKFLOW_NAME", run.Job, Supplied)
	if run.Window.IsZero() {
		s.Define("JOB_NAME", run.Job, Supplied)
		return
	}
	stamp := "20060102150405"
	if parser.IsRepeated(run.Window.Start) {
		stamp += "-0700"
	}
	s.Define("JOB_NAME", run.Job+"-"+run.Window.Start.Format(stamp), Supplied)
	for name, form := range windowVariables {
		t := run.Window.Start
		if form.ofEnd {
			t = run.Window.End
		}
		v := variable{value: t.Format(form.layout)}
		if form.instead != "" && parser.IsRepeated(t) {
			v.unusable = fmt.Sprintf("is ambiguous: %s happens twice in %s, as the clocks go back; use ${%s}",
				t.Format(zoneless), t.Location(), form.instead)
		}
		s.defined[name] = v
	}
}

// resolve returns the variable that ref names.
func (s *Set) resolve(ref reference) (variable, error) {
	v, ok := s.defined[ref.name]
	switch {
	case ref.name == "":
		return v, ref.fault("does not start a variable; write ${NAME}, or ${$}{ for the characters themselves")
	case ref.name == dollar:
		return variable{value: dollar}, nil
	case ok && v.unusable != "":
		return v, ref.fault(v.unusable)
	case ok:
		return v, nil
	case IsWindow(ref.name):
		return v, ref.fault("needs a window, and this run has none; pass --from and --to, or set period in the header")
	case strings.HasPrefix(ref.name, "env:"), strings.HasPrefix(ref.name, "file:"), strings.HasPrefix(ref.name, "vault:"):
		return v, ref.fault("is read only in application.properties; in a job file write ${NAME} and pass --var NAME=VALUE")
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(s.defined)), maps.Keys(windowVariables))
	slices.Sort(known)
	hint := cmp.Or(suggest.Hint(ref.name, known),
		"; pass --var "+ref.name+"=VALUE, or define it in an earlier step with target=variables")
	return v, ref.fault("is not defined" + hint)
}
