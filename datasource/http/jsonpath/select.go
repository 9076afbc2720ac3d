package jsonpath

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/jsonscan"
)

// Result is what a path finds. Its values are parts of the document.
type Result struct {
	Matches []jsontext.Value
	// Missing, if there is no match, says where the path leaves the document.
	// It is empty if the path leads into an empty list, or a filter keeps nothing.
	Missing string
	// List is the items of the first list that the path goes through, before any filter.
	List []jsontext.Value
}

// Single reports whether the path can have no more than one match.
func (p *Path) Single() bool {
	return !slices.ContainsFunc(p.steps, func(s step) bool { return !s.single() })
}

// EndsInItems reports whether the last step picks among the items of a list, as [*] does.
func (p *Path) EndsInItems() bool {
	return len(p.steps) > 0 && p.steps[len(p.steps)-1].names == nil && !p.Single()
}

// IsRoot reports whether the path is $.
func (p *Path) IsRoot() bool { return len(p.steps) == 0 }

// Select evaluates the path on document, which is valid JSON with no space around it.
func (p *Path) Select(document jsontext.Value) Result {
	root := sync.OnceValue(func() any { return decode(document) })
	result, reached, branched := Result{Matches: []jsontext.Value{document}}, "$", false
	for _, s := range p.steps {
		parents, visit := result.Matches, &visit{step: s, root: root}
		for _, parent := range parents {
			visit.add(parent)
		}
		if !branched && !s.single() {
			if branched, result.List = true, visit.candidates; s.deep {
				result.List = visit.matches
			}
		}
		if result.Matches = visit.matches; len(visit.matches) == 0 {
			if !visit.rightlyEmpty {
				result.Missing = fmt.Sprintf("there is no %s in %s, which %s", strings.TrimLeft(s.written, "."), reached, describe(parents[0]))
			}
			break
		}
		reached += s.written
	}
	return result
}

// visit applies one step to the matches of the last.
type visit struct {
	step
	root                func() any
	matches, candidates []jsontext.Value
	rightlyEmpty        bool
}

func (v *visit) add(parent jsontext.Value) {
	names, children := Children(parent)
	isArray, isObject := parent.Kind() == '[', parent.Kind() == '{'
	if !v.deep && !v.single() {
		v.candidates = append(v.candidates, children...)
	}
	switch {
	case v.names != nil:
		for _, name := range v.names {
			if i := slices.Index(names, name); i >= 0 {
				v.matches = append(v.matches, children[i])
			}
		}
		v.rightlyEmpty = v.rightlyEmpty || v.deep && isArray && len(children) == 0
	case v.indexes != nil:
		for _, index := range v.indexes {
			if i := fromEnd(index, len(children)); isArray && i >= 0 && i < len(children) {
				v.matches = append(v.matches, children[i])
			}
		}
		v.rightlyEmpty = v.rightlyEmpty || isArray && len(children) == 0
	case v.slice != nil:
		end := min(fromEnd(v.slice.end, len(children)), len(children))
		for i := max(0, fromEnd(v.slice.start, len(children))); isArray && i < end; i += v.slice.stride {
			v.matches = append(v.matches, children[i])
		}
		v.rightlyEmpty = v.rightlyEmpty || isArray
	default:
		v.matches = slices.Grow(v.matches, len(children))
		for _, child := range children {
			if v.filter == nil || v.filter.keeps(child, v.root) {
				v.matches = append(v.matches, child)
			}
		}
		// Many servers write an empty list as null.
		v.rightlyEmpty = v.rightlyEmpty || isArray || isObject || parent.Kind() == 'n'
	}
	if v.deep {
		for _, child := range children {
			v.add(child)
		}
	}
}

func fromEnd(index, length int) int {
	if index < 0 {
		return length + index
	}
	return index
}

// Children returns the items of a valid array, or the names and values of a valid object.
func Children(parent jsontext.Value) (names []string, values []jsontext.Value) {
	for name, value := range EachChild(parent) {
		if values = append(values, value); name != nil {
			names = append(names, string(name))
		}
	}
	return names, values
}

// EachChild yields what Children returns. A name is nil in an array, and lasts until the next one.
func EachChild(parent jsontext.Value) iter.Seq2[[]byte, jsontext.Value] {
	return func(yield func([]byte, jsontext.Value) bool) {
		kind := parent.Kind()
		if kind != '{' && kind != '[' {
			return
		}
		var cursor jsonscan.Cursor
		cursor.Reset(parent, false)
		cursor.Peek()
		_ = cursor.Enter() // Nothing fails in valid JSON.
		for more := true; more; {
			var name []byte
			if kind == '{' {
				name, _, more, _ = cursor.Key()
			} else {
				more, _ = cursor.More()
			}
			more = more && yield(name, cursor.Skip())
		}
	}
}

func describe(value jsontext.Value) string {
	const shown = 20
	switch names, items := Children(value); value.Kind() {
	case '{':
		if len(names) == 0 {
			return "has no keys"
		} else if len(names) > shown {
			names = append(names[:shown], "…")
		}
		return fmt.Sprintf("has the keys %.300s", strings.Join(names, ", "))
	case '[':
		return "is a list of " + strconv.Itoa(len(items))
	case 'n':
		return "is null"
	default:
		return "is a plain value"
	}
}
