package vet

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// doubt is how far a variable's value here may be from that in a run.
type doubt uint8

const (
	exact doubt = iota
	// sampled has the right form, as the window's variables do.
	sampled
	guessed
)

// scope is the variables that a step will have.
type scope struct {
	*variables.Set
	doubts map[string]doubt
	// open says that there may be variables of any name.
	open bool
	// anyCase are names whose letter case is not known.
	anyCase []string
}

func (w *walk) firstScope() *scope {
	s := &scope{Set: w.Variables(), doubts: map[string]doubt{"JOB_ID": sampled, "JOB_NAME": sampled}}
	if slot := w.Slot; slot.Marks != nil || slot.Offsets != nil || w.Job.Upstream != "" && w.Job.LogDrivenType == parser.Upstream {
		s.doubts["DATA_RANGE_START"], s.doubts["DATA_RANGE_END"] = guessed, guessed
		s.Define("DATA_RANGE_START", "1", variables.Supplied)
		s.Define("DATA_RANGE_END", "1", variables.Supplied)
	}
	for _, name := range w.Job.KeyVars {
		if _, given := s.Lookup(name); !given {
			s.guess(name)
		}
	}
	return s
}

func (s *scope) clone() *scope {
	return &scope{Set: s.Clone(), doubts: maps.Clone(s.doubts), open: s.open, anyCase: slices.Clone(s.anyCase)}
}

func (s *scope) guess(name string) {
	s.Define(name, "1", variables.Supplied)
	s.doubts[name] = guessed
}

// defineColumns is what target=variables and loopOver do with a row.
func (s *scope) defineColumns(of shape, exactCase bool) {
	s.open = s.open || !of.complete
	for _, column := range of.columns {
		if s.guess(column.Name); !exactCase {
			s.anyCase = append(s.anyCase, column.Name)
		}
	}
}

// doubt returns the greatest doubt about the variables in text.
func (s *scope) doubt(text string) (greatest doubt) {
	for _, name := range variables.Names(text) {
		_, defined := s.Lookup(name)
		switch d := s.doubts[name]; {
		case d != exact:
			greatest = max(greatest, d)
		case !defined || s.open && !variables.IsWindow(name): // A step may have defined it anew.
			return guessed
		case variables.IsWindow(name):
			greatest = max(greatest, sampled)
		}
	}
	return greatest
}

// exactly returns the value of a key, if that is the same in every run.
func (s *scope) exactly(value string) (string, bool) {
	return s.Outline(value, ""), s.doubt(value) == exact
}

// expand calls write, which writes variables into text, until none of them is missing, and reports
// those that no step can have defined. It returns whether the outcome is as it will be in a run.
func (w *walk) expand(s *scope, text string, write func() error) bool {
	for {
		err := write()
		fault, _ := errors.AsType[parser.Diagnostic](err)
		name := s.missingIn(fault.Message)
		if name == "" {
			certain := s.doubt(text) < guessed
			if certain {
				w.Add(parser.Pos{}, err)
			}
			return certain && err == nil
		}
		if !s.open && !slices.ContainsFunc(s.anyCase, func(other string) bool { return strings.EqualFold(other, name) }) {
			if w.Ahead && strings.HasSuffix(fault.Message, "?") {
				fault.Message += " If not, pass --var " + name + "=VALUE"
			}
			w.Add(parser.Pos{}, fault)
		}
		s.guess(name)
	}
}

// missingIn returns the undefined variable with which a message starts, if it does.
func (s *scope) missingIn(message string) string {
	written, _, _ := strings.Cut(message, "}")
	if names := variables.Names(written + "}"); len(names) == 1 && strings.IndexByte(written, '{') == 1 {
		if _, defined := s.Lookup(names[0]); !defined {
			return names[0]
		}
	}
	return ""
}

// query is SQL with its variables written in, as far as they are known.
type query struct {
	variables.Expanded
	dialect sql.Dialect
	at      parser.Pos
	// form is the doubt about the variables that may change its grammar or names, and values that about all.
	form, values doubt
}

// place returns where an offset of the text is in the job file.
func (q query) place(offset int) parser.Pos {
	fault, _ := errors.AsType[parser.Diagnostic](q.Locate(&sql.SyntaxError{Offset: offset}, 0))
	return fault.Pos
}

var reference = lazy.Regexp(`\$\{[^}]*\}`)

func (w *walk) expandSQL(s *scope, text string, at parser.Pos, dialect sql.Dialect) query {
	q := query{dialect: dialect, at: at}
	var err error
	w.expand(s, strings.Join(reference().FindAllString(text, -1), ""), func() error {
		q.Expanded, err = s.SQL(text, at, dialect)
		return err
	})
	if err != nil {
		q.form = guessed
		return q
	}
	places := reference().FindAllStringIndex(text, -1)
	if places == nil {
		return q
	}
	tokens := dialect.Code(text)
	for _, place := range places {
		i, _ := slices.BinarySearchFunc(tokens, place[0], func(t sql.Token, offset int) int { return t.End() - 1 - offset })
		if i == len(tokens) || tokens[i].Offset > place[0] {
			continue // It is in a comment.
		}
		written := text[place[0]:place[1]]
		d, quoted := s.doubt(written), tokens[i].Kind == sql.String
		q.values = max(q.values, d)
		switch value := s.Outline(written, ""); {
		case d == sampled && tokens[i].Kind != sql.QuotedName && !quoted && strings.Contains(value, ":") && !strings.Contains(written, "raw:"):
			w.Fail(at.After(text[:place[0]]), "%s is a time such as %s, which SQL takes only in quotes; write '%[1]s'", written, value)
			q.form = guessed
		case quoted && !strings.Contains(written, "raw:"), tokens[i].Offset == place[0] && takesValue(tokens[:i]):
		default:
			q.form = max(q.form, d)
		}
	}
	return q
}

// takesValue reports whether what follows these tokens is a value, in place of which any other will do.
func takesValue(before []sql.Token) bool {
	n := len(before)
	if n < 2 {
		return false
	}
	last := before[n-1]
	return slices.ContainsFunc([]string{"=", "<", ">", "<=", ">=", "<>", "!=", "limit"}, last.Is) || last.Is("(") && before[n-2].Is("in")
}
