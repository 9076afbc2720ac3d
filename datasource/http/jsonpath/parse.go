// Package jsonpath selects from the text of a JSON document, so that matches
// keep their digits and the order of their keys, and come in the document's order.
package jsonpath

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/lazy"
)

// Path is a parsed JSONPath. It is safe for concurrent use.
type Path struct {
	text  string
	steps []step
}

func (p *Path) String() string { return p.text }

// step selects among the children of a value, or with deep among all its descendants.
// With no names, indexes, slice or filter it takes them all.
type step struct {
	written string
	deep    bool
	names   []string
	indexes []int
	slice   *slice
	filter  *filter
}

type slice struct{ start, end, stride int }

// single reports whether the step leads to at most one value.
func (s step) single() bool { return !s.deep && len(s.names)+len(s.indexes) == 1 }

const quotedPattern = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	dotted    = lazy.Regexp(`^\.?\.(\*|[^\s.\[\]()*,'"=!<>&|]+)`)
	quoted    = lazy.Regexp(quotedPattern)
	nameList  = lazy.Regexp(`^(?:` + quotedPattern + `)(?:\s*,\s*(?:` + quotedPattern + `))*$`)
	indexList = lazy.Regexp(`^-?\d{1,9}(\s*,\s*-?\d{1,9})*$`)
	sliceForm = lazy.Regexp(`^(-?\d{1,9})?\s*:\s*(-?\d{1,9})?(?:\s*:\s*([1-9]\d{0,8})?)?$`)
	// What opens or closes a bracket, or hides one.
	bracketing = lazy.Regexp(quotedPattern + `|=~\s*` + regexPattern + `|[\[\]]`)
)

// Parse reads a path such as $.data[*].id. The dollar sign may be left out.
func Parse(text string) (*Path, error) {
	rest, rooted := strings.CutPrefix(strings.TrimSpace(text), "$")
	if !rooted && rest != "" && rest[0] != '[' && rest[0] != '.' {
		rest = "." + rest
	}
	steps, rest, err := parseSteps(rest)
	if err == nil && rest != "" {
		err = fmt.Errorf("cannot read %q; write a path such as $.data[*].id or $['a name'][0]", rest)
	}
	return &Path{text: text, steps: steps}, err
}

// parseSteps reads as many steps as text starts with.
func parseSteps(text string) (steps []step, rest string, err error) {
	for {
		s, length := step{deep: strings.HasPrefix(text, "..")}, 0
		if match := dotted().FindStringSubmatch(text); match != nil {
			if length = len(match[0]); match[1] != "*" {
				s.names = match[1:]
			}
		} else if open := strings.IndexByte(text, '['); open >= 0 && open <= 2 && strings.Trim(text[:open], ".") == "" {
			if length = closingBracket(text); length == 0 {
				return nil, "", errors.New("a [ is not closed")
			}
			if err := s.parseBracket(strings.TrimSpace(text[open+1 : length-1])); err != nil {
				return nil, "", err
			}
		} else {
			return steps, text, nil
		}
		s.written, text = text[:length], text[length:]
		steps = append(steps, s)
	}
}

// closingBracket returns the offset after the bracket that closes the first, or 0.
func closingBracket(text string) int {
	depth := 0
	for _, at := range bracketing().FindAllStringIndex(text, -1) {
		switch text[at[0]] {
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				return at[1]
			}
		}
	}
	return 0
}

func (s *step) parseBracket(inner string) (err error) {
	number := func(text string, absent int) int {
		if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			return n
		}
		return absent
	}
	switch bounds := sliceForm().FindStringSubmatch(inner); {
	case inner == "*":
	case strings.HasPrefix(inner, "?"):
		s.filter, err = parseFilter(inner[1:])
	case bounds != nil:
		s.slice = &slice{start: number(bounds[1], 0), end: number(bounds[2], 1<<31-1), stride: number(bounds[3], 1)}
	case indexList().MatchString(inner):
		for index := range strings.SplitSeq(inner, ",") {
			s.indexes = append(s.indexes, number(index, 0))
		}
	case nameList().MatchString(inner):
		for _, literal := range quoted().FindAllString(inner, -1) {
			name, err := unquote(literal)
			if err != nil {
				return err
			}
			s.names = append(s.names, name)
		}
	default:
		return fmt.Errorf("cannot read [%s]; brackets hold *, 'names', indexes, a slice such as 1:5 or a filter such as ?(@.id > 7)", inner)
	}
	return err
}

var toJSONString = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// unquote reads a string in either kind of quotes, with JSON's escapes.
func unquote(literal string) (string, error) {
	text, err := jsontext.AppendUnquote(nil, `"`+toJSONString.Replace(literal[1:len(literal)-1])+`"`)
	if err != nil {
		return "", fmt.Errorf(`the string %s has a broken escape; write \\ for a backslash`, literal)
	}
	return string(text), nil
}
