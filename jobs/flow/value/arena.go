package value

import "math"

// Arena makes values without allocating, once it has grown to an event's needs. Its zero value is ready.
type Arena struct {
	values  slab[Value]
	boxes   slab[box]
	members slab[member]
	bytes   slab[byte]
	tape    []token
	scratch []byte
	used    int
	store   *Store // set if this arena's values are a Store's
}

// What the parts of a tree take, in bytes.
const (
	valueSize  = 48
	boxSize    = 104
	memberSize = 32
)

const (
	// slabLimit is the most elements in a chunk.
	slabLimit = 1 << 16
	// keptSize is less than a full chunk of values. After more the chunks are
	// dropped, as their stale pointers would keep every earlier chunk alive.
	keptSize = 1 << 20
)

// slab hands out pieces of one chunk. A full chunk is left to the garbage collector.
type slab[T any] struct {
	chunk []T
	next  int
}

func (s *slab[T]) take(n int) []T {
	if s.next+n > len(s.chunk) {
		if n > slabLimit/2 {
			return make([]T, n)
		}
		s.chunk, s.next = make([]T, min(slabLimit, 2*(len(s.chunk)+n))), 0
	}
	s.next += n
	return s.chunk[s.next-n : s.next : s.next]
}

// Reset ends the life of all values made so far.
func (a *Arena) Reset() {
	if a.used > keptSize {
		*a = Arena{}
	}
	a.values.next, a.boxes.next, a.members.next, a.bytes.next, a.used = 0, 0, 0, 0, 0
	a.tape = a.tape[:0]
	if cap(a.tape) > slabLimit {
		a.tape = nil
	}
	if cap(a.scratch) > keptSize {
		a.scratch = nil
	}
}

// Size returns about how many bytes have been taken since Reset.
func (a *Arena) Size() int { return a.used }

func (a *Arena) value(kind Kind, f flags, text []byte) *Value {
	if a.values.next == len(a.values.chunk) {
		if a.store != nil {
			return &Value{kind: kind, flags: f, text: text}
		}
		a.values.take(1)
		a.values.next--
	}
	v := &a.values.chunk[a.values.next]
	a.values.next++
	a.used += valueSize
	v.kind, v.flags, v.text = kind, f, text // the other fields are set by the kinds that read them
	return v
}

func (a *Arena) box() *box {
	if a.store != nil {
		return &box{arena: a}
	}
	a.used += boxSize
	b := &a.boxes.take(1)[0]
	*b = box{arena: a}
	return b
}

// list returns an empty list with room for n members.
func (a *Arena) list(n int) []member {
	if a.store != nil {
		return make([]member, 0, n)
	}
	a.used += n * memberSize
	return a.members.take(n)[:0]
}

// Buffer returns an empty slice with room for n bytes.
func (a *Arena) Buffer(n int) []byte {
	if a.store != nil || n == 0 {
		return make([]byte, 0, n)
	}
	a.used += n
	return a.bytes.take(n)[:0]
}

// Copy returns a copy of text that lasts as the arena's values do.
func (a *Arena) Copy(text []byte) []byte { return append(a.Buffer(len(text)), text...) }

// CopyString is Copy for a Go string.
func (a *Arena) CopyString(text string) []byte { return append(a.Buffer(len(text)), text...) }

// String makes a string that refers to text.
func (a *Arena) String(text []byte) *Value { return a.value(String, 0, text) }

// Int makes a Number.
func (a *Arena) Int(n int64) *Value { return a.Decimal(n, 0) }

// Decimal makes the Number n / 10^scale. The scale is not negative.
func (a *Arena) Decimal(n int64, scale int) *Value {
	v := a.value(Number, small, nil)
	v.n, v.scale = n, int32(scale)
	return v
}

// Double makes a 64-bit floating-point number.
func (a *Arena) Double(f float64) *Value {
	v := a.value(Double, 0, nil)
	v.n = int64(math.Float64bits(f))
	return v
}

// Float makes a 32-bit floating-point number.
func (a *Arena) Float(f float32) *Value {
	v := a.Double(float64(f))
	v.kind = Float
	return v
}

// Object makes an empty object, to be filled with Set.
func (a *Arena) Object() *Value { return a.container(Object) }

// Array makes an empty array, to be filled with Append.
func (a *Arena) Array() *Value { return a.container(Array) }

func (a *Arena) container(kind Kind) *Value {
	v := a.value(kind, 0, nil)
	v.box = a.box()
	return v
}

// Text returns what v.AppendText appends.
func (a *Arena) Text(v *Value) (text []byte, err error) {
	if v.Kind() == String || v.Kind() == Number && v.text != nil {
		return v.text[:len(v.text):len(v.text)], nil
	}
	if a.scratch, err = v.AppendText(a.scratch[:0]); err != nil {
		return nil, err
	}
	return a.Copy(a.scratch), nil
}

// Concat makes a string of the texts of parts.
func (a *Arena) Concat(parts []*Value) (v *Value, err error) {
	var head []byte
	if len(parts) > 0 && parts[0].Kind() == String && parts[0].flags&roomy != 0 {
		head, v, parts = parts[0].text, parts[0], parts[1:]
	}
	tail := a.scratch[:0]
	for _, part := range parts {
		if tail, err = part.AppendText(tail); err != nil {
			return nil, err
		}
		if len(head)+len(tail) > MaxBytes {
			return nil, ErrTooLarge
		}
	}
	a.scratch = tail
	size := len(head) + len(tail)
	if size < 256 {
		return a.String(a.Copy(tail)), nil
	}
	// A long string gets room to grow, so that a loop that builds one takes linear time and memory.
	if size <= cap(head) {
		v.flags &^= roomy
	} else {
		head = append(a.Buffer(size+size/2), head...)
	}
	return a.value(String, roomy, append(head, tail...)), nil
}
