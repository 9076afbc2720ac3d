package parser

import (
	"cmp"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/suggest"
)

// tempType is the source of a step that names none.
const tempType = "temp"

// role is the directive that names a connector.
type role string

const (
	asSource role = "source"
	asTarget role = "target"
)

// newConfig returns the struct that declares the connector's keys in this role, or nil.
func (r role) newConfig(connector *datasource.Connector) any {
	switch {
	case r == asSource && connector.NewSource != nil:
		return connector.NewSource()
	case r == asTarget && connector.NewTarget != nil:
		return connector.NewTarget()
	}
	return nil
}

// admits reports whether the connector may stand in this role. For a family, its member decides.
func (r role) admits(connector *datasource.Connector) bool {
	return connector.Family != nil || r.newConfig(connector) != nil
}

// side is a step's source or target while its keys are gathered.
type side struct {
	role   role
	at     int
	stated bool
	// connector is nil if the type has been reported.
	connector *datasource.Connector
	keys      keySet
	// family holds the keys that chose the connector, if any did.
	family   keySet
	options  map[string]directive
	settings []KeySetting
	// faulty says that a key has been reported, and variable that one is known
	// only when the step runs. The rules that span keys are then not checked.
	faulty, variable bool
}

func (e *side) String() string {
	if e.family.config != nil {
		return e.connector.Name
	}
	return string(e.role) + "=" + e.connector.Name
}

func (e *side) declares(d directive) bool { return isKey(e.keys.declared, d.name) }

func (e *side) sets(d directive) bool {
	key, _ := keys.Find(e.keys.declared, d.name)
	return e.keys.has(key.Name)
}

// keyNames returns the keys that are worth suggesting.
func (e *side) keyNames() []string {
	return keyNames(slices.DeleteFunc(slices.Concat(e.keys.declared, e.family.declared), func(key keys.Key) bool { return key.Inert }))
}

// newSide finds the directive of role among those of the step at stepAt.
func (p *parser) newSide(r role, directives []directive, stepAt int) *side {
	e := &side{role: r, at: stepAt, options: map[string]directive{}}
	named := directive{value: tempType, valueAt: stepAt}
	var below []directive
	for i, d := range directives {
		switch {
		case !d.is(string(r)):
		case e.stated:
			p.fail(d.nameAt, `the step already has a %s, on line %d; to start another step, put a "-- step=" line before this one`, r, p.pos(e.at).Line)
		default:
			e.stated, e.at, named, below = true, d.nameAt, d, directives[i+1:]
		}
	}
	if !e.stated && r == asTarget {
		p.fail(stepAt, `the step has no target; add a line such as "-- target=console", or "-- target=do_nothing" to discard the rows`)
		return e
	}
	e.connector = p.findConnector(r, named)
	for e.connector != nil && e.connector.Family != nil {
		e.connector = p.chooseMember(e, below)
	}
	if e.connector != nil {
		e.keys = newKeySet(r.newConfig(e.connector))
	}
	return e
}

// chooseMember resolves e's family by the directives that follow e. It returns nil if it has reported them.
func (p *parser) chooseMember(e *side, below []directive) *datasource.Connector {
	if end := slices.IndexFunc(below, func(d directive) bool { return d.is(string(asSource), string(asTarget)) }); end >= 0 {
		below = below[:end]
	}
	family, failures := e.connector.Family, p.failures
	if family.Keys != nil {
		shared := newKeySet(family.Keys())
		for _, d := range below {
			p.set(shared, d)
		}
		if p.checkRequired(shared, e.String(), e.at); p.failures > failures {
			return nil
		}
		e.family = shared
	}
	at := e.at
	member, err := family.Choose(func(name string) (value string) {
		for _, d := range below {
			if d.is(name) {
				value, at = d.value, d.valueAt
			}
		}
		return value
	})
	switch {
	case err != nil:
		p.fail(at, "%v", err)
	case !e.role.admits(member):
		p.fail(at, "%s cannot be a %s", member.Name, e.role)
	default:
		return member
	}
	return nil
}

// otherNames are what people call our types elsewhere.
var otherNames = map[string]string{
	"postgresql": "postgres", "pg": "postgres", "mariadb": "mysql", "xlsx": "excel", "tsv": "csv",
	"jsonl": "json", "ndjson": "json", "stdout": "console", "elasticsearch": "es", "kafka": "batch_kafka",
}

func (p *parser) findConnector(r role, d directive) *datasource.Connector {
	name := strings.ToLower(d.value)
	if name == h2 {
		name = "mysql"
	}
	var usable []string
	for _, connector := range p.connectors {
		if !r.admits(connector) {
			continue
		}
		if connector.Name == name {
			return connector
		}
		usable = append(usable, connector.Name)
	}
	slices.Sort(usable)
	choices := "; choose from " + strings.Join(usable, ", ")
	switch {
	case slices.ContainsFunc(p.connectors, func(c *datasource.Connector) bool { return c.Name == name }):
		p.fail(d.valueAt, "%s cannot be a %s%s", name, r, choices)
	case unsupportedTypes[name] != "":
		p.fail(d.valueAt, "%s=%s is not supported; %s", r, name, unsupportedTypes[name])
	default:
		hint := suggest.Hint(cmp.Or(otherNames[name], name), usable)
		p.fail(d.valueAt, "%q is not a type of %s%s", d.value, r, cmp.Or(hint, choices))
	}
	return nil
}

func hasVariable(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "#{")
}

// assign gives e a key that it declares.
func (p *parser) assign(e *side, d directive) {
	key, _ := keys.Find(e.keys.declared, d.name)
	switch {
	case key.Inert:
		if len(key.OneOf) > 0 { // only these values are without effect
			p.checkValue(e.keys, key, d)
		}
		return
	case key.Name == "deleteSource" && slices.Contains(p.kind.keepsSources, e.connector.Name):
		if !strings.EqualFold(d.value, "false") {
			p.warn(d.nameAt, "deleteSource has no effect on %s in a workflow= file, as in SharpETL; in a job= file it has", e)
		}
		return
	case (key.Name == "sep" || key.Name == "separator") && (d.written == " " || d.written == "\t"): // trimming would leave nothing
		d.value = d.written
	}
	failures := p.failures
	p.note(e.keys.given, key.Name, d)
	switch refusal := keys.CheckPaths(d.value, key.Remote); {
	case key.Path && refusal != nil:
		p.fail(d.valueAt, "%s: %v", key.Name, refusal)
	case hasVariable(d.value):
		e.variable = true
	default:
		p.checkValue(e.keys, key, d)
	}
	e.faulty = e.faulty || p.failures > failures || d.separator == ""
	e.settings = slices.DeleteFunc(e.settings, func(s KeySetting) bool { return s.Key.Name == key.Name && key.Name != "options" })
	e.settings = append(e.settings, KeySetting{Key: key, Value: d.value, Pos: p.pos(d.valueAt)})
}

// assignOption gives e an entry of an options block, if it takes those that it does not declare.
func (p *parser) assignOption(e *side, d directive) bool {
	key, ok := keys.Find(e.keys.declared, "options")
	if !ok {
		return false
	}
	p.note(e.options, d.name, d)
	e.variable = e.variable || hasVariable(d.value)
	d.value = d.name + "=" + d.value
	p.checkValue(e.keys, key, d)
	e.settings = append(e.settings, KeySetting{Key: key, Value: d.value, Pos: p.pos(d.nameAt)})
	return true
}

// finishSide adds the defaults that depend on the file and, if check is set,
// checks that the keys are complete.
func (p *parser) finishSide(s *draft, e *side, check bool) Endpoint {
	if e.connector == nil {
		return Endpoint{}
	}
	defaults := p.kind.keyDefaults
	if s.SkipFollowingWhenEmpty {
		defaults = append(slices.Clip(defaults), keyDefault{asSource, "", "allowNoFiles", "true"})
	}
	for _, def := range defaults {
		d := directive{name: def.key, separator: "=", value: def.value, nameAt: e.at, valueAt: e.at}
		if def.role == e.role && (def.connector == "" || def.connector == e.connector.Name) && e.declares(d) && !e.sets(d) {
			p.assign(e, d)
		}
	}
	if check && !e.faulty {
		failures := p.failures
		p.checkRequired(e.keys, e.String(), e.at)
		if validator, ok := e.keys.config.(datasource.Validator); ok && !e.variable && p.failures == failures {
			if err := validator.Validate(s.Mode); err != nil {
				p.fail(e.at, "%s: %v", e, err)
			}
		}
	}
	return Endpoint{Connector: e.connector, Pos: p.pos(e.at), Settings: e.settings}
}
