package value

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/jsonscan"
)

// DecodeJSON checks all of body, and returns its value. Parts are built when
// they are read, and refer to body. Errors quote none of it.
func (a *Arena) DecodeJSON(body []byte) (*Value, error) {
	if len(body) > MaxBytes {
		return nil, ErrTooLarge
	}
	s := scanner{body: body, tape: a.tape, first: len(a.tape)}
	start := 0
	if bytes.HasPrefix(body, []byte("\ufeff")) {
		start = len("\ufeff")
	}
	end := s.content(start, 0, 0)
	if end < 0 {
		return nil, s.err
	}
	f := s.flags
	if end, _ = s.skip(end); end < len(body) {
		s.fail(end, "nothing after the value")
		return nil, s.err
	}
	a.tape = s.tape
	return a.fromToken(body, s.tape[s.first:], f), nil
}

// fromToken makes the value of the tape's last token.
func (a *Arena) fromToken(body []byte, tape []token, f flags) *Value {
	t := &tape[len(tape)-1]
	text := body[t.start:t.end]
	switch text[0] {
	case '"':
		if t.size > 0 {
			return a.value(String, plain, text[1:len(text)-1])
		}
		v := a.value(String, escaped, a.unescape(text[1:len(text)-1]))
		v.box = a.box()
		v.box.body = text
		return v
	case '{', '[':
		v := a.value(Object, shared|f, text)
		if text[0] == '[' {
			v.kind = Array
		}
		v.box = a.box()
		v.box.body, v.box.tape, v.box.flags = body, tape[len(tape)-int(t.size):len(tape)-1], f
		return v
	case 't':
		return True
	case 'f':
		return False
	case 'n':
		return Nil
	}
	return a.value(Number, 0, text)
}

func (b *box) build(i int) *Value {
	t := &b.tape[i]
	if t.built == nil {
		t.built = b.arena.fromToken(b.body, b.tape[:i+1], b.flags)
	}
	return t.built
}

// expand turns the tokens of a decoded container into members.
func (v *Value) expand() {
	b, n := v.box, 0
	for i := len(b.tape) - 1; i >= 0; i -= b.tape[i].span() {
		n++
	}
	found := b.arena.list(n)
	for i := len(b.tape) - 1; i >= 0; i -= b.tape[i].span() {
		m := member{value: b.build(i)}
		if t := &b.tape[i]; v.kind == Object {
			if m.name = b.body[t.name : t.name+t.nameLen]; b.flags&escapedNames != 0 {
				m.name = b.arena.unescape(m.name)
			}
		}
		found = append(found, m)
	}
	slices.Reverse(found)
	b.members, b.tape = found, nil
	if v.kind == Object { // in place, to merge repeated names
		b.members = found[:0]
		for _, m := range found {
			v.Set(m.name, m.value)
		}
	}
}

// unescape decodes the checked content of a JSON string. Half of a surrogate pair becomes U+FFFD.
func (a *Arena) unescape(text []byte) []byte {
	out := a.Buffer(len(text))
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(out, text...)
		}
		out, text = append(out, text[:i]...), text[i:]
		r := jsonscan.UnicodeEscape(text)
		if r < 0 {
			out, text = append(out, jsonscan.Unescaped[text[1]]), text[2:]
			continue
		}
		text = text[6:]
		if pair := utf16.DecodeRune(r, jsonscan.UnicodeEscape(text)); pair != utf8.RuneError {
			r, text = pair, text[6:]
		}
		out = utf8.AppendRune(out, r)
	}
}

// Picker extracts a fixed set of top-level fields from JSON bodies. One goroutine uses it.
type Picker struct {
	arena  Arena
	names  [][]byte
	fields []*Value
}

// NewPicker returns a Picker of the named fields. A name may be given twice.
func NewPicker(names []string) *Picker {
	p := &Picker{fields: make([]*Value, len(names))}
	for _, name := range names {
		p.names = append(p.names, []byte(name))
	}
	return p
}

// Pick checks that body is a JSON object, and returns its fields in the order
// of the names, nil for those that it lacks. They last until the next Pick.
func (p *Picker) Pick(body []byte) ([]*Value, error) {
	p.arena.Reset()
	root, err := p.arena.DecodeJSON(body)
	if err != nil {
		return nil, err
	}
	if root.kind != Object {
		return nil, errors.New("the JSON is " + root.kind.String() + ", not an object")
	}
	for i, name := range p.names {
		p.fields[i] = root.Get(name)
	}
	return p.fields, nil
}
