package value

import "iter"

// box is the content of an Array or Object.
type box struct {
	arena   *Arena
	members []member
	index   map[string]int // of a large object
	removed int
	// A decoded container has these until its members are needed: the whole
	// body, and the tokens of all that it holds.
	body  []byte
	tape  []token
	flags flags // what the containers in it inherit
}

// member is a field or an item. A removed field stays in its place without a value.
type member struct {
	name  []byte
	value *Value
}

// Larger objects are searched through an index, and decoded ones are built first.
const (
	indexFrom      = 48
	searchedTokens = 512
)

// all returns the members, building them if need be.
func (v *Value) all() []member {
	if v.box.tape != nil {
		v.expand()
	}
	return v.box.members
}

// Len returns the number of an array's items or an object's fields, and 0 for any other kind.
func (v *Value) Len() int {
	if v.Kind() < Array {
		return 0
	}
	return len(v.all()) - v.box.removed
}

// Index returns an array's item, or absent.
func (v *Value) Index(i int) *Value {
	if v.Kind() != Array || i < 0 || i >= len(v.all()) {
		return nil
	}
	return v.box.members[i].value
}

// Get returns an object's field, or absent. Of fields that JSON repeats, the last counts.
func (v *Value) Get(name []byte) *Value {
	if v.Kind() != Object {
		return nil
	}
	b := v.box
	if tape := b.tape; len(tape) > 0 {
		if len(tape) <= searchedTokens && b.flags&escapedNames == 0 {
			tag := tape[len(tape)-1].tag>>depthShift<<depthShift | nameTag(name)
			for i := len(tape) - 1; i >= 0; i-- {
				if t := &tape[i]; t.tag == tag && string(b.body[t.name:t.name+t.nameLen]) == string(name) {
					return b.build(i)
				}
			}
			return nil
		}
		v.expand()
	}
	if i := b.find(name); i >= 0 {
		return b.members[i].value
	}
	return nil
}

// Field is Get for a Go string.
func (v *Value) Field(name string) *Value { return v.Get([]byte(name)) }

// All yields an object's fields in order, or an array's items with nil names.
func (v *Value) All() iter.Seq2[[]byte, *Value] {
	return func(yield func([]byte, *Value) bool) {
		if v.Kind() < Array {
			return
		}
		for _, m := range v.all() {
			if m.value != nil && !yield(m.name, m.value) {
				return
			}
		}
	}
}

func (b *box) find(name []byte) int {
	if len(b.members) > indexFrom {
		return b.findIndexed(name)
	}
	for i := range b.members {
		m := &b.members[i]
		if len(m.name) == len(name) && (len(name) == 0 || m.name[0] == name[0]) && string(m.name) == string(name) && m.value != nil {
			return i
		}
	}
	return -1
}

func (b *box) findIndexed(name []byte) int {
	if b.index == nil {
		b.index = make(map[string]int, len(b.members))
		b.arena.used += len(b.members) * memberSize
		for i, m := range b.members {
			if m.value != nil {
				b.index[string(m.name)] = i
			}
		}
	}
	if i, ok := b.index[string(name)]; ok {
		return i
	}
	return -1
}

// Set gives a field of an object from Arena.Object or Arena.Editable its value.
// A new field goes last and refers to name. An absent value removes the field.
func (v *Value) Set(name []byte, field *Value) {
	if i := v.box.find(name); i >= 0 {
		v.box.replace(i, field)
	} else if field != nil {
		v.box.add(name, field)
	}
}

// Add is a faster Set, of a field that the object is known to lack.
func (v *Value) Add(name []byte, field *Value) { v.box.add(name, field) }

// Append adds an item to an array from Arena.Array or Arena.Editable. An absent item adds nothing.
func (v *Value) Append(item *Value) {
	if item != nil {
		v.box.add(nil, item)
	}
}

// SetIndex replaces an item of such an array with one that is not absent.
func (v *Value) SetIndex(i int, item *Value) { v.box.replace(i, item) }

func (b *box) add(name []byte, v *Value) {
	n := len(b.members)
	if store := b.arena.store; store != nil {
		name = b.arena.Copy(name)
		store.note(b, n, name, nil, v)
	} else if n == cap(b.members) {
		b.members = append(b.arena.list(max(8, 2*n)), b.members...)
	}
	b.members = append(b.members, member{name, v})
	if b.index != nil {
		b.index[string(name)] = n
	}
}

func (b *box) replace(i int, v *Value) {
	m := &b.members[i]
	if store := b.arena.store; store != nil {
		store.note(b, i, m.name, m.value, v)
	}
	if m.value = v; v == nil {
		b.removed++
		delete(b.index, string(m.name))
	}
}

// Share says that v is about to be in more than one place, so that Editable
// copies it from now on. It reports whether v was editable until now.
func (v *Value) Share() bool {
	if v.Kind() < Array || v.flags&shared != 0 {
		return false
	}
	v.flags |= shared
	return true
}

// Editable returns an array or object that may be changed: v, or its copy if it is decoded or shared.
func (a *Arena) Editable(v *Value) *Value {
	if v.flags&shared == 0 {
		return v
	}
	c := a.container(v.kind)
	c.box.members = a.list(v.Len() + 4)
	for name, part := range v.All() {
		part.Share()
		c.box.members = append(c.box.members, member{name, part})
	}
	return c
}

// Clone returns a copy of v that refers to nothing outside a. Check a tree of unknown size with a Meter first.
func (a *Arena) Clone(v *Value) *Value {
	if v.Kind() <= Bool {
		return v
	}
	if v.kind < Array {
		c := a.value(v.kind, v.flags&(small|plain), nil)
		c.n, c.scale = v.n, v.scale
		if v.text != nil {
			c.text = a.Copy(v.text)
		}
		return c
	}
	c := a.container(v.kind)
	c.box.members = a.list(v.Len())
	for name, part := range v.All() {
		if v.kind == Object {
			name = a.Copy(name)
		}
		c.box.members = append(c.box.members, member{name, a.Clone(part)})
	}
	return c
}

// Meter adds up the sizes of trees. A shared part counts each time, so trees that take little memory can be large.
type Meter struct{ bytes, values int }

// Add fails if v is too deep to be written, or takes the sum past the limits of one body.
func (m *Meter) Add(v *Value) error { return m.add(v, 0) }

func (m *Meter) add(v *Value, depth int) error {
	if v == nil {
		return nil
	}
	m.values++
	switch {
	case v.kind < Array:
		m.bytes += len(v.text)
	case v.box.tape != nil:
		m.bytes, m.values = m.bytes+len(v.text), m.values+len(v.box.tape)
	case depth == MaxDepth:
		return ErrTooDeep
	default:
		for _, part := range v.box.members {
			m.bytes += len(part.name)
			if err := m.add(part.value, depth+1); err != nil {
				return err
			}
		}
	}
	if m.bytes > MaxBytes || m.values > MaxValues {
		return ErrTooLarge
	}
	return nil
}
