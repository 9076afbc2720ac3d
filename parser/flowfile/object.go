package flowfile

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/hocon"
)

// An entry is a value that may be absent, with the key that messages call it by.
type entry struct {
	*loader
	key string
	// pos is the value's or, if there is none, that of the object that lacks it.
	pos   parser.Pos
	value *hocon.Value
}

func (l *loader) entry(key string, v *hocon.Value) entry {
	e := entry{l, key, v.Pos, v}
	if v.Kind == hocon.Null {
		e.value = nil
	}
	return e
}

func (e entry) isSet() bool { return e.value != nil }

func (e entry) is(kind hocon.Kind) bool { return e.isSet() && e.value.Kind == kind }

// isBlank reports whether the value is absent or {}.
func (e entry) isBlank() bool { return !e.isSet() || e.is(hocon.Object) && len(e.value.Fields) == 0 }

// must reports that the value has to be something else, unless it has been reported already.
func (e entry) must(format string, args ...any) {
	if !e.is(hocon.Invalid) {
		e.fail(e.pos, "%s must "+format, append([]any{e.key}, args...)...)
	}
}

// list returns the items of a list. Any other value is a list of one.
func (e entry) list() []entry {
	if !e.is(hocon.List) {
		if e.isSet() {
			return []entry{e}
		}
		return nil
	}
	var items []entry
	for _, v := range e.value.Items {
		if item := e.entry(e.key, v); item.isSet() && e.spend(entrySize, e.pos) {
			items = append(items, item)
		}
	}
	return items
}

// entrySize is roughly what reading a value costs, in bytes.
const entrySize = 128

// An object hands out its keys, and remembers which were asked for so that it can warn of the rest.
type object struct {
	*loader
	// what names the object in messages.
	what   string
	pos    parser.Pos
	fields []hocon.Field
	known  []string
	// quiet says that the object itself is missing or wrong, which is all that needs saying.
	quiet bool
}

func (e entry) object() *object {
	o := &object{loader: e.loader, what: e.key, pos: e.pos, quiet: true}
	if e.is(hocon.Object) && e.value.Tag == "" {
		if e.spend(len(e.value.Fields)*entrySize, e.pos) {
			o.fields, o.quiet = e.value.Fields, false
		}
	} else if e.isSet() {
		e.must("hold keys with values")
	}
	return o
}

// objectOr is object where the value of one key may stand for the whole.
func (e entry) objectOr(key string) *object {
	if e.is(hocon.Scalar) {
		return &object{loader: e.loader, what: e.key, pos: e.pos, fields: []hocon.Field{{Key: key, Pos: e.pos, Value: e.value}}}
	}
	return e.object()
}

// get returns the value of key, which may also be spelt as one of the aliases.
func (o *object) get(key string, aliases ...string) entry {
	o.known = append(o.known, key)
	found := entry{loader: o.loader, key: key, pos: o.pos}
	var dotted []hocon.Field
	for _, f := range o.fields {
		if f.Key == key {
			found = o.entry(key, f.Value)
		} else if strings.HasPrefix(f.Key, key+".") {
			dotted = append(dotted, hocon.Field{Key: f.Key[len(key)+1:], Pos: f.Pos, Value: f.Value})
		}
	}
	// YAML and quoted HOCON keys keep their dots, and mean the same as nesting.
	if len(dotted) > 0 && (!found.isSet() || found.is(hocon.Object)) {
		for _, f := range dotted {
			o.known = append(o.known, key+"."+f.Key)
		}
		if found.isSet() {
			dotted = slices.Concat(found.value.Fields, dotted)
		}
		found = o.entry(key, &hocon.Value{Kind: hocon.Object, Pos: dotted[0].Pos, Fields: dotted})
	}
	for _, f := range o.fields {
		if !slices.Contains(aliases, f.Key) {
			continue
		}
		o.known = append(o.known, f.Key)
		if found.isSet() {
			o.warn(f.Pos, "%+q is ignored beside %q, which means the same", f.Key, key)
		} else {
			o.warn(f.Pos, "%+q is read as %q; write that", f.Key, key)
			found = o.entry(key, f.Value)
		}
	}
	return found
}

// need is get for a key that has to be there.
func (o *object) need(key string, aliases ...string) entry {
	e := o.get(key, aliases...)
	if !e.isSet() && !o.quiet {
		var unread []string
		for _, f := range o.rest() {
			unread = append(unread, f.Key)
		}
		o.fail(o.pos, "%s needs %q%s", o.what, key, misspelt(key, unread))
	}
	return e
}

// allow names keys that are accepted and have no effect.
func (o *object) allow(keys ...string) { o.known = append(o.known, keys...) }

// rest returns the fields that have not been asked for.
func (o *object) rest() []hocon.Field {
	known := make(map[string]bool, len(o.known))
	for _, key := range o.known {
		known[key] = true
	}
	return slices.DeleteFunc(slices.Clone(o.fields), func(f hocon.Field) bool { return known[f.Key] })
}

// close warns of the keys that have not been asked for.
func (o *object) close() {
	for _, f := range o.rest() {
		switch {
		case len(o.warnings) > maxDiagnostics:
			return
		case f.Value.Kind == hocon.Null: // It may be the tail of a password with a comma.
			o.warn(f.Pos, "this key of %s is unknown and has no value; if it is part of the value before it, put that in quotes", o.what)
		default:
			o.warn(f.Pos, "%s has no key %q, so it is ignored%s", o.what, f.Key, suggest.Hint(f.Key, o.known))
		}
	}
}
