package rules

import (
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/tr"
)

var cacheName = []byte("cache")

// key is one step of a path: a name, an index, or with neither the end of an array.
type key struct {
	name    []byte
	compute evaluator
	index   *value.Value // what compute has returned
}

func (c *compiler) keys(steps []tr.Step) []key {
	keys := make([]key, len(steps))
	for i, step := range steps {
		if step.Index != nil {
			index := c.expression(step.Index)
			keys[i].compute, keys[i].index = index.evaluate, index.constant
		} else if !step.Appends {
			keys[i].name = []byte(step.Name)
		}
	}
	return keys
}

// inCache reports whether a path leads into Environment.cache, and notes the use.
func (c *compiler) inCache(p *tr.Path, keys []key) bool {
	found := p.Root == tr.Environment && len(keys) > 0 && string(keys[0].name) == string(cacheName)
	c.uses.Cache = c.uses.Cache || found
	return found
}

// eventIndex compiles the index of INPUT or OUTPUT.
func (c *compiler) eventIndex(p *tr.Path) func(*Machine) int {
	if p.Event == nil {
		return func(*Machine) int { return 0 }
	}
	if p.Event.Appends {
		return func(m *Machine) int { return len(m.outputs) }
	}
	at, index := position(p), c.expression(p.Event.Index).evaluate
	return func(m *Machine) int { return m.integer(at, "the index", index(m)) }
}

func (c *compiler) root(p *tr.Path, keys []key) evaluator {
	switch at, part, slot := position(p), p.Part, p.Slot; {
	case p.Root == tr.In:
		return func(m *Machine) *value.Value { return m.whole(at) }
	case p.Root == tr.Input:
		index := c.eventIndex(p)
		return func(m *Machine) *value.Value { return m.input(at, index(m), part) }
	case p.Root == tr.Output:
		index := c.eventIndex(p)
		return func(m *Machine) *value.Value { return m.output(at, index(m), part) }
	case p.Root == tr.Variable:
		return func(m *Machine) *value.Value { return m.slots[slot] }
	case p.Root == tr.Result:
		return c.expression(p.Call).evaluate
	case c.inCache(p, keys):
		return func(m *Machine) *value.Value { return m.cache.Root() }
	}
	return func(m *Machine) *value.Value { return m.environment }
}

func (c *compiler) read(p *tr.Path) evaluator {
	at, keys := position(p), c.keys(p.Steps)
	if p.Root == tr.In && len(keys) == 1 && keys[0].name != nil {
		name := keys[0].name
		return func(m *Machine) *value.Value { return m.in.Get(name) }
	}
	root := c.root(p, keys)
	if len(keys) == 0 {
		return root
	}
	// XML has no arrays of one, so a written [0] of anything else is that value. Environment holds tables, whose keys may be numbers.
	isTable := p.Root == tr.Environment
	picksInput := p.Root == tr.In && keys[0].compute != nil
	return func(m *Machine) (v *value.Value) {
		keys := keys
		if picksInput && m.group != nil {
			if index := keys[0].compute(m); !index.IsEmpty() {
				v = m.offeredBody(at, m.integer(at, "the index of an array", index))
			}
			keys = keys[1:]
		} else {
			v = root(m)
		}
		for i := range keys {
			if k := &keys[i]; k.name != nil {
				v = v.Get(k.name)
			} else if item := m.item(at, v, k.compute(m)); item != nil || v.Kind() == value.Array || isTable || !isZero(k.index) {
				v = item
			}
		}
		return v
	}
}

func isZero(v *value.Value) bool {
	n, _, ok := v.Small()
	return ok && n == 0
}

// item returns what a computed index leads to: an array's item, or the field that its text names.
func (m *Machine) item(at *parser.Pos, v, index *value.Value) *value.Value {
	switch {
	case index.IsEmpty():
	case v.Kind() == value.Array:
		return v.Index(m.integer(at, "the index of an array", index))
	case v.Kind() == value.Object:
		return v.Get(m.text(at, index))
	}
	return nil
}

// target is a compiled path that can be changed.
type target struct {
	at       *parser.Pos
	keys     []key
	computed bool
	// place returns where its root is kept, and is nil for the cache.
	place func(*Machine) **value.Value
}

func (c *compiler) target(p *tr.Path) *target {
	t := &target{at: position(p), keys: c.keys(p.Steps)}
	for _, k := range t.keys {
		t.computed = t.computed || k.compute != nil
	}
	switch part, slot := p.Part, p.Slot; {
	case p.Root == tr.Variable:
		t.place = func(m *Machine) **value.Value { return &m.slots[slot] }
	case p.Root == tr.Output:
		index := c.eventIndex(p)
		t.place = func(m *Machine) **value.Value { return m.outputPlace(t.at, index(m), part) }
	case !c.inCache(p, t.keys):
		t.place = func(m *Machine) **value.Value { return &m.environment }
	}
	return t
}

// resolve computes the indexes, before anything that they may read has changed.
func (t *target) resolve(m *Machine) []key {
	if !t.computed {
		return t.keys
	}
	m.keys = append(m.keys[:0], t.keys...)
	for i := range m.keys {
		if k := &m.keys[i]; k.compute != nil {
			k.index = k.compute(m)
		}
	}
	return m.keys
}

func (c *compiler) assignment(s *tr.Assign) statement {
	evaluate, t, defines := c.expression(s.Value).evaluate, c.target(s.Target), s.Defines
	assign := func(m *Machine, v *value.Value) {
		if v != nil || defines {
			m.repeats = m.repeats || v.Kind() >= value.Array
			v.Share()
			t.put(m, t.resolve(m), v)
		}
	}
	if p := s.Target; p.Root != tr.Output || p.Event != nil || p.Part != tr.Body || len(t.keys) != 1 || t.keys[0].name == nil {
		return func(m *Machine) { assign(m, evaluate(m)) }
	}
	// Most statements put a scalar in a field of OUT.
	name := t.keys[0].name
	return func(m *Machine) {
		v := evaluate(m)
		if v != nil && v.Kind() < value.Array && len(m.outputs) > 0 {
			if out := m.outputs[0].parts[tr.Body]; out.Kind() == value.Object && m.arena.Editable(out) == out {
				out.Set(name, v)
				return
			}
		}
		assign(m, v)
	}
}

// put sets the value at keys. An absent one removes a field.
func (t *target) put(m *Machine, keys []key, v *value.Value) {
	if t.place == nil {
		m.putInCache(t.at, keys, v)
		return
	}
	place := t.place(m)
	if len(keys) == 0 {
		*place = v
		return
	}
	*place = editable(t.at, &m.arena, *place, &keys[0])
	m.putBelow(t.at, &m.arena, *place, keys, v)
	m.checkMemory(t.at)
}

func (m *Machine) putInCache(at *parser.Pos, keys []key, v *value.Value) {
	check(at, new(value.Meter).Add(v))
	arena := m.cache.Arena()
	if v = arena.Clone(v); len(keys) == 1 {
		v = m.cacheRoot(v)
	}
	before := m.cache.Size()
	m.putBelow(at, arena, m.cache.Root(), keys, v)
	if limit := m.options.CacheLimit; m.cache.Size() > max(limit, before) {
		failf(at, "%w: Environment.cache would pass %d MiB; take out what is no longer needed with remove(Environment.cache[key])", ErrCacheFull, limit>>20)
	}
	if m.cache.Pending() > m.options.CacheLimit+memoryLimit {
		check(at, errMemory)
	}
}

// cacheRoot makes an empty cache an object, so that numbers can be its keys.
func (m *Machine) cacheRoot(v *value.Value) *value.Value {
	if v.IsEmpty() {
		return m.cache.Arena().Object()
	}
	return v
}

// editable returns v as a container that k can be set in, making one if there is nothing.
func editable(at *parser.Pos, arena *value.Arena, v *value.Value, k *key) *value.Value {
	if k.compute != nil && (k.index.IsEmpty() || k.index.Kind() >= value.Array) {
		failf(at, "the index is %s; it must be a number or a text", k.index.Kind())
	}
	wantsArray := k.name == nil && k.index.Kind() != value.String
	switch kind := v.Kind(); {
	case v.IsEmpty() && wantsArray:
		return arena.Array()
	case v.IsEmpty():
		return arena.Object()
	case k.name != nil && kind != value.Object:
		failf(at, "the field %q cannot be set in %s", k.name, kind)
	case kind < value.Array || kind == value.Object && wantsArray && k.compute == nil:
		failf(at, "an item cannot be added to %s", kind)
	}
	return arena.Editable(v)
}

// putBelow walks from an editable container, making each one on the way editable in its parent first.
func (m *Machine) putBelow(at *parser.Pos, arena *value.Arena, parent *value.Value, keys []key, v *value.Value) {
	for i := range keys {
		k, next := &keys[i], v
		if i < len(keys)-1 {
			child := m.child(at, parent, k)
			if next = editable(at, arena, child, &keys[i+1]); next == child {
				parent = child
				continue
			}
		}
		m.setChild(at, parent, k, next)
		parent = next
	}
}

func (m *Machine) child(at *parser.Pos, parent *value.Value, k *key) *value.Value {
	if k.name != nil {
		return parent.Get(k.name)
	}
	return m.item(at, parent, k.index)
}

func (m *Machine) setChild(at *parser.Pos, parent *value.Value, k *key, v *value.Value) {
	switch {
	case k.name != nil:
		parent.Set(k.name, v)
	case k.compute == nil:
		parent.Append(v)
	case parent.Kind() == value.Object:
		parent.Set(m.text(at, k.index), v)
	default:
		switch i := m.integer(at, "the index of an array", k.index); {
		case i == parent.Len():
			parent.Append(v)
		case parent.Index(i) != nil:
			parent.SetIndex(i, v)
		default:
			failf(at, "the index is outside the array, which has %d items; append with [], or make a number the name of a field with [toString(n)]", parent.Len())
		}
	}
}

// removal compiles remove(path).
func (c *compiler) removal(p *tr.Path) statement {
	t := c.target(p)
	if len(t.keys) == 0 {
		var nothing *value.Value
		if p.Root == tr.Output && p.Part != tr.Body {
			nothing = value.Nil // absent would be inherited
		}
		return func(m *Machine) { t.put(m, nil, nothing) }
	}
	root := c.root(p, t.keys)
	return func(m *Machine) {
		keys := t.resolve(m)
		var parent *value.Value
		v := root(m)
		for i := range keys {
			parent, v = v, m.child(t.at, v, &keys[i])
		}
		if v == nil {
			return
		}
		if parent.Kind() == value.Object {
			t.put(m, keys, nil)
			return
		}
		last := len(keys) - 1
		rest, removed := m.arena.Array(), m.integer(t.at, "the index of an array", keys[last].index)
		for i := range parent.Len() {
			if item := parent.Index(i); i != removed {
				item.Share()
				rest.Append(item)
			}
		}
		t.put(m, keys[:last], rest)
	}
}
