package hocon

import (
	"maps"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
)

// A slot is one assignment to a key, or an item of a list. It is worked out
// when first needed, so what is overridden never is, and any order resolves.
type slot struct {
	pos   parser.Pos
	terms []term
	// alias, in place of terms, is the slot of another object that is merged in here.
	alias *slot
	// under is the assignment that this one overrides.
	under *slot
	// owner is the object that the slot was made for.
	owner *shape

	busy, done bool
	shape      *shape // nil for a value that is undefined
}

// A shape is a value whose own kind is known, while its children may not be.
type shape struct {
	Value
	items []*slot
	keys  []string
	slots map[string]*slot

	busy, done bool
}

// set puts s on top of the assignments to key.
func (object *shape) set(key string, s *slot) {
	if s.under, s.owner = object.slots[key], object; s.under == nil {
		object.keys = append(object.keys, key)
	}
	object.slots[key] = s
}

type resolver struct {
	root     *slot
	environ  []string
	problems parser.Errors
	// work counts the bytes copied, and chain the slots that are waiting for others.
	work, chain int
	stopped     bool
}

// Resolve merges the document over defaults, which may be nil, and makes its
// substitutions, with environ (NAME=value) as their last resort. Each problem
// leaves an Invalid value; past a limit, that is the root. It uses up both documents.
func (d *Document) Resolve(defaults *Document, environ []string) (*Value, parser.Errors) {
	r := &resolver{root: &slot{pos: d.root.position(), terms: []term{d.root}}, environ: environ}
	if defaults != nil {
		r.root.under = &slot{pos: defaults.root.position(), terms: []term{defaults.root}}
	}
	root := r.complete(r.root, 0)
	if r.stopped {
		root = &Value{Kind: Invalid}
	}
	return root, r.problems
}

func invalid(at parser.Pos) *shape { return &shape{Value: Value{Kind: Invalid, Pos: at}} }

func (r *resolver) fail(d parser.Diagnostic) *shape {
	if !r.stopped {
		r.problems = append(r.problems, d)
	}
	r.stopped = r.stopped || len(r.problems) >= maxProblems
	return invalid(d.Pos)
}

func (r *resolver) stop(d parser.Diagnostic) *shape {
	defer func() { r.stopped = true }()
	return r.fail(d)
}

func tooLarge(at parser.Pos) parser.Diagnostic {
	return problem(at, "with its references filled in, the file grows past %d MiB; look for values that repeat one another many times", maxExpansion>>20)
}

// slotSize is roughly what a key or an item costs, in bytes.
const slotSize = 16

// spend reports whether so many more bytes may be copied.
func (r *resolver) spend(bytes int, at parser.Pos) bool {
	if r.work += bytes; r.work > maxExpansion {
		r.stop(tooLarge(at))
	}
	return !r.stopped
}

// force returns the shape of a slot. A key that refers to itself sees its earlier value.
func (r *resolver) force(s *slot) *shape {
	for s != nil && s.busy {
		s = s.under
	}
	switch {
	case s == nil:
		return nil
	case s.done:
		return s.shape
	case r.stopped:
		return invalid(s.pos)
	case r.chain >= maxChain:
		return r.stop(problem(s.pos, "more than %d values depend on one another in a row", maxChain))
	}
	s.busy = true
	r.chain++
	s.shape = r.evaluate(s)
	r.chain--
	s.busy, s.done = false, true
	return s.shape
}

func (r *resolver) evaluate(s *slot) *shape {
	var parts []term // each an *objectTerm, a *shape or a gap
	add := func(found *shape) {
		if found != nil {
			parts = append(parts, found)
		}
	}
	add(r.force(s.alias))
	for _, t := range s.terms {
		switch t := t.(type) {
		case *substitution:
			add(r.substitute(t))
		case previous:
			add(r.force(s.under))
		default:
			parts = append(parts, t)
		}
	}
	solid := slices.DeleteFunc(slices.Clone(parts), func(t term) bool { _, isGap := t.(gap); return isGap })
	if len(solid) == 0 {
		return r.force(s.under)
	}
	kind := kindOf(solid[0])
	if slices.ContainsFunc(solid, func(t term) bool { return kindOf(t) == Invalid }) {
		return invalid(s.pos)
	}
	if slices.ContainsFunc(solid, func(t term) bool { return kindOf(t) != kind }) {
		return r.fail(problem(s.pos, "this value joins text, lists or objects of different kinds; a comma or a value may be missing"))
	}
	if kind == Object {
		if under := r.force(s.under); under != nil && under.Kind == Object {
			solid = slices.Insert(solid, 0, term(under))
		}
	}
	if only, isShape := solid[0].(*shape); isShape && len(solid) == 1 && (kind != Scalar || len(parts) == 1) {
		return only
	}
	switch kind {
	case Object:
		return r.merge(solid)
	case List:
		list := &shape{Value: Value{Kind: List, Pos: s.pos}}
		for _, part := range solid {
			if items := part.(*shape).items; r.spend(len(items)*slotSize, s.pos) {
				list.items = append(list.items, items...)
			}
		}
		return list
	default:
		return r.join(parts, s.terms[0])
	}
}

// kindOf counts null as the text that it is in a concatenation.
func kindOf(part term) Kind {
	if s, ok := part.(*shape); ok {
		return max(s.Kind, Scalar)
	}
	return Object
}

func (r *resolver) join(parts []term, first term) *shape {
	joined := &shape{Value: Value{Kind: Scalar, Pos: first.position(), TextPos: first.position()}}
	if s, ok := first.(*shape); ok {
		joined.TextPos = s.TextPos
	}
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case gap:
			text.WriteString(string(part))
		case *shape:
			if r.spend(len(part.Text), joined.Pos) {
				text.WriteString(part.Text)
			}
			joined.Private = joined.Private || part.Private
		}
	}
	joined.Text = text.String()
	return joined
}

// merge lays objects over one another, the last on top.
func (r *resolver) merge(parts []term) *shape {
	merged := &shape{Value: Value{Kind: Object, Pos: parts[len(parts)-1].position()}, slots: map[string]*slot{}}
	for i, part := range parts {
		switch part := part.(type) {
		case *shape:
			if !r.spend(len(part.keys)*4*slotSize, merged.Pos) {
				return merged
			}
			if i == 0 {
				merged.keys, merged.slots = slices.Clone(part.keys), maps.Clone(part.slots)
				continue
			}
			for _, key := range part.keys {
				merged.set(key, &slot{pos: part.slots[key].pos, alias: part.slots[key]})
			}
		case *objectTerm:
			for _, a := range part.fields {
				// Keys such as a.x and a.y share a slot, lest each copy the object so far.
				if top := merged.slots[a.key]; top != nil && top.owner == merged && endsInObject(top.terms) && len(a.terms) == 1 && endsInObject(a.terms) {
					top.terms = append(top.terms, a.terms[0])
				} else {
					merged.set(a.key, &slot{pos: a.pos, terms: a.terms})
				}
			}
		}
	}
	return merged
}

func endsInObject(terms []term) bool {
	if len(terms) == 0 {
		return false
	}
	_, is := terms[len(terms)-1].(*objectTerm)
	return is
}

// find follows a path from the root. Where it ends early, it says why: a
// value that is waiting for this one, or a key that is not among the known.
func (r *resolver) find(path []string) (found *shape, cyclic bool, key string, known []string) {
	found = r.force(r.root)
	for _, key := range path {
		if found.Kind == Invalid {
			break
		}
		s, known := found.slots[key], found.keys
		if found = r.force(s); found == nil {
			return nil, s != nil && s.busy, key, known
		}
	}
	return found, false, "", nil
}

func (r *resolver) substitute(s *substitution) *shape {
	if len(s.prefix) > 0 {
		if found, _, _, _ := r.find(slices.Concat(s.prefix, s.path)); found != nil {
			return found
		}
	}
	found, cyclic, key, known := r.find(s.path)
	if found != nil {
		return found
	}
	name := strings.Join(s.path, ".")
	if text, ok := Getenv(r.environ, name); ok {
		return &shape{Value: Value{Kind: Scalar, Pos: s.pos, TextPos: s.pos, Text: text, Private: true}}
	}
	switch {
	case s.optional:
		return nil
	case cyclic:
		return r.fail(problem(s.pos, "${%s} depends on itself; break the cycle", name))
	}
	return r.fail(problem(s.pos, "${%s} is not defined in this file, a defaults file or the environment%s", name, suggest.Hint(key, known)))
}

// Getenv looks name up in a list of NAME=value, of which the last counts.
func Getenv(environ []string, name string) (string, bool) {
	prefix := name + "="
	for _, entry := range slices.Backward(environ) {
		if value, ok := strings.CutPrefix(entry, prefix); ok {
			return value, true
		}
	}
	return "", false
}

// complete works out a slot with all that it holds. It returns nil if that is undefined.
func (r *resolver) complete(s *slot, depth int) *Value {
	v := r.force(s)
	switch {
	case v == nil:
		return nil
	case v.busy:
		return &r.fail(problem(s.pos, "this refers to the value of line %d, which contains it; break the cycle", v.Pos.Line)).Value
	case depth+v.depth > maxDepth:
		return &r.stop(tooDeep(s.pos)).Value
	case v.done || r.stopped:
		return &v.Value
	}
	v.busy, v.size = true, slotSize+len(v.Text)
	child := func(s *slot, key string) *Value {
		c := r.complete(s, depth+1)
		if c != nil {
			v.depth = max(v.depth, c.depth+1)
			if v.size += len(key) + c.size; v.size > maxExpansion {
				r.stop(tooLarge(s.pos))
			}
		}
		return c
	}
	for _, item := range v.items {
		if c := child(item, ""); c != nil {
			v.Items = append(v.Items, c)
		}
	}
	for _, key := range v.keys {
		if c := child(v.slots[key], key); c != nil {
			v.Fields = append(v.Fields, Field{key, v.slots[key].pos, c})
		}
	}
	v.busy, v.done = false, true
	return &v.Value
}
