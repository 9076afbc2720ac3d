package value

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Store is a tree that outlives events, knows its size, and can undo its latest changes.
type Store struct {
	arena   Arena
	root    *Value
	size    int
	changes []change
	pending int
	removed int // fields, since their places were last given back
}

// change is how to undo one edit. Without old, the member was added.
type change struct {
	box    *box
	at     int
	old    *Value
	growth int
}

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{}
	s.arena.store = s
	s.root = s.arena.Object()
	return s
}

// Root returns the object that holds everything. It is good until Commit.
func (s *Store) Root() *Value { return s.root }

// Arena returns what all that is put into the tree must be made or cloned with.
func (s *Store) Arena() *Arena { return &s.arena }

// Size returns about how many bytes of memory the tree takes.
func (s *Store) Size() int { return s.size }

func weight(name []byte, v *Value) int {
	if v == nil {
		return 0
	}
	size := memberSize + len(name) + valueSize + len(v.text)
	if v.kind == Number && v.text == nil { // as much as after Restore, so that a restart does not change what fits
		var buffer [32]byte
		size += len(v.appendNumber(buffer[:0]))
	}
	if v.kind >= Array {
		size += boxSize
		for name, part := range v.All() {
			size += weight(name, part)
		}
	}
	return size
}

func (s *Store) note(b *box, at int, name []byte, old, next *Value) {
	growth := weight(name, next) - weight(name, old)
	s.size += growth
	s.changes = append(s.changes, change{b, at, old, growth})
	s.pending += memberSize + weight(name, next)
	if next == nil {
		s.removed++
	}
}

// Pending returns about how many bytes have been written since Commit.
func (s *Store) Pending() int { return s.pending }

// Commit keeps the changes made so far.
func (s *Store) Commit() {
	if len(s.changes) == 0 {
		return
	}
	clear(s.changes)
	s.changes, s.pending = s.changes[:0], 0
	if s.removed*memberSize > s.size/4+4096 {
		s.root, s.removed = s.arena.Clone(s.root), 0
	}
}

// Rollback undoes the changes since Commit.
func (s *Store) Rollback() {
	for _, c := range slices.Backward(s.changes) {
		s.size -= c.growth
		b, m := c.box, &c.box.members[c.at]
		if c.old == nil {
			delete(b.index, string(m.name))
			*m, b.members = member{}, b.members[:c.at]
			continue
		}
		if m.value == nil {
			b.removed--
		}
		if m.value = c.old; b.index != nil {
			b.index[string(m.name)] = c.at
		}
	}
	s.Commit()
}

const storeVersion = 1

// Snapshot returns the tree in a versioned form that keeps kinds, order and digits.
func (s *Store) Snapshot() []byte { return appendStored([]byte{storeVersion}, s.root) }

func appendSized(dst, text []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

func appendStored(dst []byte, v *Value) []byte {
	dst = binary.AppendUvarint(dst, uint64(v.kind))
	switch v.kind {
	case Bool, Double, Float:
		dst = binary.AppendUvarint(dst, uint64(v.n))
	case Number:
		var buffer [32]byte
		dst = appendSized(dst, v.appendNumber(buffer[:0]))
	case String:
		dst = appendSized(dst, v.text)
	case Array, Object:
		dst = binary.AppendUvarint(dst, uint64(v.Len()))
		for name, part := range v.All() {
			dst = appendStored(appendSized(dst, name), part)
		}
	}
	return dst
}

// Restore replaces the tree with that of a Snapshot.
func (s *Store) Restore(snapshot []byte) error {
	if len(snapshot) == 0 || snapshot[0] != storeVersion {
		return errors.New("the saved cache has a format that this version does not know")
	}
	r := storedReader{arena: &s.arena, rest: snapshot[1:]}
	root := r.value(0)
	if r.damaged || len(r.rest) > 0 || root.Kind() != Object {
		return errors.New("the saved cache is damaged")
	}
	s.root, s.size = root, weight(nil, root)-weight(nil, s.arena.Object())
	s.Commit()
	return nil
}

type storedReader struct {
	arena   *Arena
	rest    []byte
	damaged bool
}

func (r *storedReader) number() uint64 {
	n, size := binary.Uvarint(r.rest)
	r.rest, r.damaged = r.rest[max(size, 0):], r.damaged || size <= 0
	return n
}

func (r *storedReader) text() []byte {
	n := r.number()
	if n > uint64(len(r.rest)) {
		n, r.damaged = 0, true
	}
	text := r.arena.Copy(r.rest[:n])
	r.rest = r.rest[n:]
	return text
}

func (r *storedReader) value(depth int) (v *Value) {
	switch kind := Kind(r.number()); kind {
	case Null:
		v = Nil
	case Bool:
		v = Boolean(r.number() != 0)
	case Double, Float:
		v = &Value{kind: kind, n: int64(r.number())}
	case Number:
		v = r.arena.Number(r.text())
	case String:
		v = r.arena.String(r.text())
	case Array, Object:
		v = r.arena.container(kind)
		r.damaged = r.damaged || depth > 4*MaxDepth
		for n := r.number(); n > 0 && !r.damaged; n-- {
			v.box.members = append(v.box.members, member{r.text(), r.value(depth + 1)})
		}
	}
	r.damaged = r.damaged || v == nil
	return v
}
