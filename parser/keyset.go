package parser

import (
	"strings"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/suggest"
)

// keySet fills a struct that declares keys, and remembers the directive of each.
type keySet struct {
	config   any
	declared []keys.Key
	given    map[string]directive // by declared name
}

func newKeySet(config any) keySet {
	keys.SetDefaults(config)
	return keySet{config: config, declared: keys.Of(config), given: map[string]directive{}}
}

func isKey(declared []keys.Key, name string) bool {
	_, ok := keys.Find(declared, name)
	return ok
}

func (s keySet) has(name string) bool {
	_, ok := s.given[name]
	return ok
}

// note records that d gives name, and reports a repetition.
func (p *parser) note(given map[string]directive, name string, d directive) {
	if earlier, ok := given[name]; ok {
		p.lenient(d.nameAt, "%s is already set on line %d; remove one of the two", d.name, p.pos(earlier.nameAt).Line)
	}
	given[name] = d
}

// set parses d into the set, and reports whether the set declares it.
func (p *parser) set(s keySet, d directive) bool {
	key, ok := keys.Find(s.declared, d.name)
	if ok && !key.Inert {
		p.note(s.given, key.Name, d)
		p.checkValue(s, key, d)
	}
	return ok
}

func (p *parser) checkValue(s keySet, key keys.Key, d directive) {
	if d.separator == "" { // reported as malformed
		return
	}
	if err := key.Set(s.config, d.value); err != nil {
		p.fail(d.valueAt, "%s: %v%s", key.Name, err, suggest.Hint(d.value, key.OneOf))
	}
}

// checkRequired reports the required keys that owner, at offset, lacks.
func (p *parser) checkRequired(s keySet, owner string, offset int) {
	for _, key := range s.declared {
		if key.Required && !s.has(key.Name) {
			p.fail(offset, `%s needs %s; add the line "--  %[2]s=…" below it`, owner, key.Name)
		}
	}
}

// block follows which directives belong to the latest options, conf or notify.
type block struct {
	name   string
	indent int
	// indented says that its entries stand deeper than it, so that a line that
	// does not has left it. Otherwise it takes what nothing else declares.
	indented bool
}

func openBlock(d directive) block { return block{name: strings.ToLower(d.name), indent: d.indent} }

// advance moves on to d, and closes the block if d has left it.
func (b *block) advance(d directive) {
	switch {
	case b.name != "" && d.indent > b.indent:
		b.indented = true
	case b.indented || d.indent < b.indent:
		*b = block{}
	}
}
