package rules

import (
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/tr"
)

// message is an input or an output. An input's parts are built when they are read;
// an output's are absent as long as they are inherited.
type message struct {
	parts    [tr.Routing + 1]*value.Value
	envelope *event.Event
}

// Output is an event that a program has made. Key, headers and topics are
// those of the first input unless the rules set them. Body lasts until Reset, the rest for good.
type Output struct {
	Body                     *value.Value
	Key                      []byte
	Headers                  []event.Header
	SourceTopic, TargetTopic string
	// Branch is empty unless the rules set it.
	Branch string
}

// AddInput adds the next INPUT[i]; the first one's body is IN. Of envelope,
// which must not change until Reset, the rules see Key, Headers, Topic and Target.
func (m *Machine) AddInput(body *value.Value, envelope *event.Event) {
	body.Share()
	if len(m.inputs) == 0 {
		m.in = body
	}
	m.inputs = append(m.inputs, message{})
	input := &m.inputs[len(m.inputs)-1]
	input.parts[tr.Body], input.envelope = body, envelope
}

// Gather makes IN the array of the bodies of all inputs, as in an aggregation. It follows the last AddInput.
func (m *Machine) Gather() {
	m.in = m.arena.Array()
	for i := range m.inputs {
		body := m.inputs[i].parts[tr.Body]
		if body == nil {
			body = value.Nil
		}
		m.in.Append(body)
	}
	m.in.Share()
}

// Outputs returns the events of the last Run: those OUTPUT[i] that have a body, in order. The next Run reuses the slice.
func (m *Machine) Outputs() []Output { return m.results }

// Out returns OUT as the last Run left it, for rules that compute a key or a trigger.
func (m *Machine) Out() *value.Value { return m.output(nil, 0, tr.Body) }

func (m *Machine) input(at *parser.Pos, i int, part tr.Part) *value.Value {
	var input *message
	if i >= 0 && i < len(m.inputs) {
		input = &m.inputs[i]
	} else if m.group != nil {
		input = m.offered(at, i)
	}
	if input == nil {
		return nil
	}
	if input.parts[part] == nil {
		input.parts[part] = m.envelopePart(input.envelope, part)
	}
	return input.parts[part]
}

func (m *Machine) envelopePart(e *event.Event, part tr.Part) *value.Value {
	switch {
	case part == tr.Key && e.Key != nil:
		return m.arena.String(e.Key)
	case part == tr.SourceTopic && e.Topic != "":
		return m.arena.String(m.arena.CopyString(e.Topic))
	case part == tr.TargetTopic && e.Target != "":
		return m.arena.String(m.arena.CopyString(e.Target))
	case part == tr.Headers:
		headers := m.arena.Object()
		for _, h := range e.Headers {
			v := value.Nil
			if h.Value != nil {
				v = m.arena.String(h.Value)
			}
			headers.Set(m.arena.CopyString(h.Name), v)
		}
		headers.Share()
		return headers
	}
	return nil
}

func (m *Machine) output(at *parser.Pos, i int, part tr.Part) *value.Value {
	if i >= 0 && i < len(m.outputs) && m.outputs[i].parts[part] != nil {
		return m.outputs[i].parts[part]
	}
	if part == tr.Body {
		return nil
	}
	return m.input(at, 0, part)
}

const maxOutputs = 1_000_000

// outputPlace returns where a part of an output is kept, adding outputs up to it.
func (m *Machine) outputPlace(at *parser.Pos, i int, part tr.Part) **value.Value {
	if i < 0 || i >= maxOutputs {
		failf(at, "the index of OUTPUT must be from 0 to %d", maxOutputs-1)
	}
	for i >= len(m.outputs) {
		m.outputs = append(m.outputs, message{})
	}
	place := &m.outputs[i].parts[part]
	if part == tr.Headers && *place == nil {
		*place = m.input(at, 0, part)
	}
	return place
}

// measureOutputs protects the encoders from trees that are small only because they repeat their parts.
func (m *Machine) measureOutputs(at *parser.Pos) {
	var meter value.Meter
	for i := range m.outputs {
		for _, v := range m.outputs[i].parts {
			check(at, meter.Add(v))
		}
	}
}

var noEnvelope event.Event

func (m *Machine) collectOutputs(at *parser.Pos) {
	from := &noEnvelope
	if len(m.inputs) > 0 {
		from = m.inputs[0].envelope
	}
	m.results = m.results[:0]
	for i := range m.outputs {
		parts := &m.outputs[i].parts
		if parts[tr.Body] == nil {
			continue
		}
		m.results = append(m.results, Output{})
		out := &m.results[len(m.results)-1]
		out.Body, out.Key, out.Headers, out.SourceTopic, out.TargetTopic = parts[tr.Body], from.Key, from.Headers, from.Topic, from.Target
		if v := parts[tr.Key]; v != nil {
			out.Key = m.keep(at, v)
		}
		if v := parts[tr.Headers]; v != nil {
			out.Headers = m.headers(at, v, from.Headers)
		}
		if v := parts[tr.SourceTopic]; v != nil {
			out.SourceTopic = m.name(at, tr.SourceTopic, v)
		}
		if v := parts[tr.TargetTopic]; v != nil {
			out.TargetTopic = m.name(at, tr.TargetTopic, v)
		}
		if v := parts[tr.Routing]; v != nil {
			out.Branch = m.name(at, tr.Routing, v)
		}
	}
}

// keep returns the text of v outside the arena, or nil for null.
func (m *Machine) keep(at *parser.Pos, v *value.Value) []byte {
	if v.IsEmpty() {
		return nil
	}
	text := m.text(at, v)
	if len(text) >= cap(m.kept)-len(m.kept) {
		m.kept = make([]byte, 0, max(len(text), 16<<10))
	}
	start := len(m.kept)
	m.kept = append(m.kept, text...)
	return m.kept[start:len(m.kept):len(m.kept)]
}

// name returns the text of v as a string, of which most events use the same few.
func (m *Machine) name(at *parser.Pos, part tr.Part, v *value.Value) string {
	if v.Kind() >= value.Array {
		failf(at, "OUTPUT.%s is %s; it must be a text", part, v.Kind())
	}
	return m.intern(m.text(at, v))
}

func (m *Machine) intern(text []byte) string {
	name, ok := m.names[string(text)]
	if !ok {
		if name = string(text); len(m.names) < 1024 && len(name) < 1024 {
			m.names[name] = name
		}
	}
	return name
}

// headers turns an object into headers. Those that the rules left alone keep their repeats.
func (m *Machine) headers(at *parser.Pos, object *value.Value, inherited []event.Header) []event.Header {
	if object.Kind() != value.Object && !object.IsEmpty() {
		failf(at, "OUTPUT.headers is %s; it must be an object", object.Kind())
	}
	before := m.input(at, 0, tr.Headers)
	headers := make([]event.Header, 0, object.Len())
	for name, v := range object.All() {
		if v != before.Get(name) {
			headers = append(headers, event.Header{Name: m.intern(name), Value: m.keep(at, v)})
			continue
		}
		for _, h := range inherited {
			if h.Name == string(name) {
				headers = append(headers, h)
			}
		}
	}
	return headers
}
