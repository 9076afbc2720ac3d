package json

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// step is a part of a path: a field's name, or else an index.
type step struct {
	name  string
	index int
}

const everyIndex = -1

var stepSyntax = lazy.Regexp(`^(?:\.\s*([^.\[\s][^.\[]*)|\s*\['\s*([^'?\s][^'?]*)'\]|\[(\*|\s*\d+)\])`)

// parsePath returns nil for a path that can match nothing, which in Spark 3.3 includes one with .* in it.
func parsePath(text string) []step {
	rest, ok := strings.CutPrefix(text, "$")
	if !ok {
		return nil
	}
	steps := []step{}
	for strings.TrimSpace(rest) != "" {
		match := stepSyntax().FindStringSubmatch(rest)
		if match == nil || strings.HasPrefix(rest, ".*") || match[0] == "['*']" {
			return nil
		}
		next := step{name: match[1] + match[2]}
		if match[3] == "*" {
			next.index = everyIndex
		} else {
			next.index, _ = strconv.Atoi(strings.TrimSpace(match[3]))
		}
		steps, rest = append(steps, next), rest[len(match[0]):]
	}
	return steps
}

// style is how a path's matches are written.
type style uint8

const (
	bare      style = iota // a string has no quotes
	listed                 // inside an array of matches
	flattened              // the same, with arrays dissolved
)

type pathReader struct {
	scanner
	writer
}

func getJSONObject(call *expr.Call) (expr.Value, error) {
	if err := requireStrings(call); err != nil {
		return expr.Value{}, err
	}
	return rowwise.Function{Name: call.Name, Result: stringType, Start: startPath}.Call(call, call.Args...), nil
}

func startPath([]arrow.Array) rowwise.Func {
	r := pathReader{scanner: scanner{leniency: pathLeniency}}
	paths := rowwise.Memo[[]step]{Make: func(text string) ([]step, error) { return parsePath(text), nil }}
	return func(out *rows.Builder, row *rowwise.Row) error {
		path, err := paths.Of(row.Bytes(1))
		// Only half a surrogate pair makes the result invalid, and Spark's NULL.
		if r.out = r.out[:0]; path != nil && r.start(row.Bytes(0)) > empty && r.follow(path, bare) && r.token != broken && utf8.Valid(r.out) {
			out.Bytes(r.out)
		} else {
			out.Null()
		}
		return err
	}
}

func startsWithEvery(path []step) bool { return len(path) > 0 && path[0].index == everyIndex }

// follow writes what path leads to in the value that has just started, and moves to that value's end.
func (r *pathReader) follow(path []step, how style) (found bool) {
	switch {
	case len(path) == 0:
		return r.write(how)
	case r.token == startObject && path[0].name != "":
		for r.more() {
			wanted := !found && string(r.text()) == path[0].name
			if r.next() != nullValue && wanted {
				found = r.follow(path[1:], how)
			} else {
				r.skip()
			}
		}
	case r.token != startArray || path[0].name != "":
		r.skip()
	case startsWithEvery(path):
		return r.followEvery(path[1:], how)
	default:
		if startsWithEvery(path[1:]) {
			how = listed
		}
		for i := 0; r.more(); i++ {
			if i == path[0].index {
				found = r.follow(path[1:], how)
			} else {
				r.skip()
			}
		}
	}
	return found
}

func (r *pathReader) write(how style) (found bool) {
	switch {
	case r.token == stringValue && how == bare:
		r.out = append(r.out, r.exact()...)
	case r.token == startArray && how == flattened:
		for depth := len(r.outer); len(r.outer) >= depth && r.next() != broken; {
			if r.token != startArray && r.token != endArray {
				r.copyValue(&r.scanner)
				found = true
			}
		}
		return found
	default:
		r.copyValue(&r.scanner)
	}
	return true
}

// followEvery follows the rest of a path in each element of an array.
func (r *pathReader) followEvery(path []step, how style) bool {
	keepsBrackets, keptAstral := how == listed, r.keepsAstral
	if startsWithEvery(path) {
		path, how, keepsBrackets = path[1:], flattened, true
	}
	r.keepsAstral = keptAstral || !keepsBrackets
	start, matches := len(r.out), 0
	r.open('[')
	first := len(r.out)
	for r.more() {
		if r.follow(path, max(how, listed)) {
			matches++
		}
	}
	switch r.keepsAstral = keptAstral; {
	case keepsBrackets || matches > 1:
		r.put(']')
	case matches == 1:
		r.out = append(r.out[:first-1], r.out[first:]...)
	default:
		r.out = r.out[:start]
	}
	return matches > 0
}
