package variables

import (
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
)

// dollar is the name in ${$}, which stands for itself.
const dollar = "$"

// A "${" that starts no name matches as well, to be reported.
const variablePattern = `\$\{(?: *(raw:)?(\$|[\pL\pN_][\pL\pN_.:/ -]*?) *\})?`

var (
	inSQL = lazy.Regexp(variablePattern)
	inKey = lazy.Regexp(variablePattern + `|(#\{[\pL_][\pL\pN_.]*\})`)
)

// reference is one use of a variable, at text[start:end].
type reference struct {
	name       string
	raw        bool
	start, end int
	text       string
	at         parser.Pos // of text
}

func (r reference) written() string { return r.text[r.start:r.end] }

func (r reference) fault(message string) error {
	return parser.Diagnostic{Pos: r.at.After(r.text[:r.start]), Message: r.written() + " " + message}
}

func references(pattern *regexp.Regexp, text string, at parser.Pos) []reference {
	if !strings.Contains(text, "{") {
		return nil
	}
	var refs []reference
	for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
		ref := reference{raw: m[2] >= 0, start: m[0], end: m[1], text: text, at: at}
		for group := 4; group < len(m); group += 2 {
			if m[group] >= 0 {
				ref.name = text[m[group]:m[group+1]]
			}
		}
		refs = append(refs, ref)
	}
	return refs
}

// Names returns the variables that text uses, once each. It takes no notice of SQL comments.
func Names(text string) []string {
	var names []string
	for _, ref := range references(inKey(), text, parser.Pos{}) {
		if ref.name != "" && ref.name != dollar && !slices.Contains(names, ref.name) {
			names = append(names, ref.name)
		}
	}
	return names
}

// substitute returns text[start:end] with each of refs replaced.
func substitute(text string, start, end int, refs []reference, replace func(reference) (string, error)) (string, error) {
	var out strings.Builder
	for _, ref := range refs {
		value, err := replace(ref)
		if err != nil {
			return "", err
		}
		out.WriteString(text[start:ref.start])
		out.WriteString(value)
		start = ref.end
	}
	out.WriteString(text[start:end])
	return out.String(), nil
}

// Text expands the value of a key, which starts at at. Values are written as they are.
func (s *Set) Text(text string, at parser.Pos) (string, error) {
	return substitute(text, 0, len(text), references(inKey(), text, at), func(ref reference) (string, error) {
		v, err := s.resolve(ref)
		return v.value, err
	})
}

// Outline returns text with the values of s written in as they are, and with unknown for each secret or other variable.
func (s *Set) Outline(text, unknown string) string {
	var outline strings.Builder
	done := 0
	for _, ref := range references(inKey(), text, parser.Pos{}) {
		value, ok := s.Lookup(ref.name)
		if !ok || s.defined[ref.name].secret {
			value = unknown
		}
		outline.WriteString(text[done:ref.start] + value)
		done = ref.end
	}
	return outline.String() + text[done:]
}
