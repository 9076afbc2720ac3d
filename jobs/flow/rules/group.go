package rules

import (
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/tr"
)

// group is inputs that are decoded only as the rules read them.
type group struct {
	size    int
	decode  func(i int) (*value.Value, *event.Event, error)
	decoded map[int]*message
}

// Offer takes the place of AddInput and Gather for size inputs, of which decode
// returns the body and envelope. Rules that count them, or pick some by index,
// then take no longer in a large group than in a small one.
func (m *Machine) Offer(size int, decode func(i int) (*value.Value, *event.Event, error)) {
	m.group = &group{size: size, decode: decode}
}

// offered returns nil for an index outside the group.
func (m *Machine) offered(at *parser.Pos, i int) *message {
	g := m.group
	if i < 0 || i >= g.size {
		return nil
	}
	if g.decoded[i] == nil {
		before := m.arena.Size()
		body, envelope, err := g.decode(i)
		check(at, err)
		m.maxSize += m.arena.Size() - before // Inputs are not the rules' own memory.
		body.Share()
		if g.decoded == nil {
			g.decoded = map[int]*message{}
		}
		g.decoded[i] = &message{envelope: envelope}
		g.decoded[i].parts[tr.Body] = body
	}
	return g.decoded[i]
}

// offeredBody returns IN[i].
func (m *Machine) offeredBody(at *parser.Pos, i int) *value.Value {
	switch input := m.offered(at, i); {
	case input == nil:
		return nil
	case input.parts[tr.Body] == nil:
		return value.Nil
	default:
		return input.parts[tr.Body]
	}
}

// whole returns IN.
func (m *Machine) whole(at *parser.Pos) *value.Value {
	if m.in == nil && m.group != nil {
		m.in = m.arena.Array()
		for i := range m.group.size {
			m.in.Append(m.offeredBody(at, i))
		}
		m.in.Share()
	}
	return m.in
}

// countingGroup has length(IN) leave a group undecoded. It returns any other call of length as it is.
func countingGroup(argument tr.Expr, length evaluator) evaluator {
	if p, ok := argument.(*tr.Path); !ok || p.Root != tr.In || len(p.Steps) > 0 {
		return length
	}
	return func(m *Machine) *value.Value {
		if m.group != nil {
			return m.arena.Int(int64(m.group.size))
		}
		return length(m)
	}
}
