// Package mapping makes the record of a DataBroker sink from a JSON event:
// it converts fields, fills in defaults, filters, checks and shapes the result.
package mapping

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/statement"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/parser/ruby"
)

// Output is carved out of buffers of these sizes.
const chunkBytes, chunkFields = 128 << 10, 4096

// plan is a compiled mapping, which its stages share.
type plan struct {
	fields []field
	// inputs are the names to pick from an event.
	inputs      []string
	filter      evaluator
	key, target *template
	// around is the text of the body around each copy of the record.
	around [][]byte
	binds  bool
}

type mapper struct {
	*plan
	scope
	picker  *value.Picker
	targets targets
	// free and freeFields are empty, with the room that is left in the current buffers.
	free       []byte
	freeFields []event.Field
	// spans has where each field's value starts and ends in the record's JSON.
	spans [][2]int
}

// New returns the stage for a node whose work is a *flowfile.Mapping.
func New(_ context.Context, _ *datasource.Env, node *flowfile.Node) (stage.Stage, error) {
	p, err := newPlan(node.Work.(*flowfile.Mapping), boundColumns(node))
	if err != nil {
		return nil, err
	}
	return p.Fork(), nil
}

// boundColumns returns the types in which the node's sink takes Fields.
func boundColumns(node *flowfile.Node) rows.Schema {
	for _, next := range node.Next {
		if sink, ok := next.Work.(*flowfile.Sink); ok {
			if config, ok := sink.Config.(*statement.SinkConfig); ok {
				return config.Fields
			}
		}
	}
	return flowfile.Schema(node.Work.(*flowfile.Mapping).Fields, "")
}

func newPlan(m *flowfile.Mapping, columns rows.Schema) (p *plan, err error) {
	p = &plan{binds: m.Binds}
	if err := p.addFields(m, columns); err != nil {
		return nil, err
	}
	if !m.Filter.IsZero() && len(m.Fields) > 0 {
		condition, err := ruby.ParseCondition(m.Filter.Text, m.Filter.Pos)
		if err == nil {
			p.filter, err = p.compile(condition)
		}
		if err != nil {
			return nil, err
		}
	}
	if p.key, err = p.newTemplate(m.Key, false); err != nil {
		return nil, err
	}
	if p.target, err = p.newTemplate(m.Target, m.TargetIsPath); err != nil {
		return nil, err
	}
	if m.Body != "" {
		p.around = bytes.Split([]byte(m.Body), []byte("%{*}"))
	}
	return p, nil
}

// Fork implements stage.Parallel.
func (p *plan) Fork() stage.Stage {
	return &mapper{
		plan: p, picker: value.NewPicker(p.inputs), spans: make([][2]int, len(p.fields)),
		scope: scope{record: make([]*value.Value, len(p.fields))},
	}
}

func (m *mapper) Close() error { return nil }

func (m *mapper) Process(_ context.Context, events []event.Event, out *stage.Output) error {
	mapped := out.Next[0]
	for i := range events {
		in := &events[i]
		m.arena.Reset()
		passes, err := m.read(in.Body)
		if passes {
			mapped = append(mapped, event.Event{Topic: in.Topic, Partition: in.Partition, Offset: in.Offset, Original: in})
			if err = m.shape(&mapped[len(mapped)-1]); err != nil {
				mapped = mapped[:len(mapped)-1]
			}
		}
		if err != nil {
			out.Rejected = append(out.Rejected, stage.Rejection{Event: *in, Err: err})
		}
	}
	out.Next[0] = mapped
	return nil
}

// read makes the record, and reports whether it is to be written.
func (m *mapper) read(body []byte) (bool, error) {
	if len(m.fields) == 0 {
		_, err := m.arena.DecodeJSON(body)
		return err == nil, err
	}
	picked, err := m.picker.Pick(body)
	if err != nil {
		return false, err
	}
	incomplete := false
	for i := range m.fields {
		f := &m.fields[i]
		if m.record[i], err = f.read(&m.scope, picked); err != nil {
			return false, f.fault(err)
		}
		incomplete = incomplete || f.donors != nil && m.record[i].IsEmpty()
	}
	if incomplete {
		if err := m.copyDefaults(); err != nil {
			return false, err
		}
	}
	if m.filter != nil {
		if result, err := m.filter(&m.scope); err != nil {
			return false, fmt.Errorf("filter: %w", err)
		} else if !result.Bool() {
			return false, nil
		}
	}
	for i := range m.fields {
		for _, check := range m.fields[i].checks {
			if err := check(m.record[i]); err != nil {
				return false, m.fields[i].fault(err)
			}
		}
	}
	return true, nil
}

// room returns an empty buffer that is likely to hold size bytes.
func (m *mapper) room(size int) []byte {
	if cap(m.free) < size {
		m.free = make([]byte, 0, max(size, chunkBytes))
	}
	return m.free
}

// keep hands out what was written to a buffer from room.
func (m *mapper) keep(written []byte) []byte {
	m.free = written[len(written):]
	return slices.Clip(written)
}

func (m *mapper) shape(e *event.Event) (err error) {
	const usual = 256
	if e.Body = e.Original.Body; len(m.fields) > 0 {
		if e.Body, err = m.writeRecord(m.room(len(e.Body) + usual)); err != nil {
			return err
		}
	}
	if m.binds {
		if e.Fields, err = m.bind(e.Body); err != nil {
			return err
		}
	}
	if m.around != nil {
		body := append(m.room(len(m.around)*(len(e.Body)+usual)), m.around[0]...)
		for _, text := range m.around[1:] {
			body = append(append(body, e.Body...), text...)
		}
		e.Body = m.keep(body)
	}
	if m.key != nil {
		if e.Key, err = m.key.fill(m.room(usual), &m.scope); err != nil {
			return err
		}
		e.Key = m.keep(e.Key)
	}
	if m.target != nil {
		e.Target, err = m.targets.make(m.target, &m.scope)
	}
	return err
}

func (m *mapper) writeRecord(record []byte) (_ []byte, err error) {
	for i, v := range m.record {
		record = append(record, m.fields[i].opening...)
		start := len(record)
		if record, err = v.AppendJSON(record); err != nil {
			return nil, m.fields[i].fault(err)
		}
		m.spans[i] = [2]int{start, len(record)}
	}
	return m.keep(append(record, '}')), nil
}

// bind returns the canonical texts, most of which are parts of the record's JSON.
func (m *mapper) bind(record []byte) ([]event.Field, error) {
	if len(m.freeFields) < len(m.fields) {
		m.freeFields = make([]event.Field, max(len(m.fields), chunkFields))
	}
	fields := slices.Clip(m.freeFields[:len(m.fields)])
	m.freeFields = m.freeFields[len(m.fields):]
	for i, v := range m.record {
		switch f, text := &m.fields[i], slices.Clip(record[m.spans[i][0]:m.spans[i][1]]); {
		case v.IsEmpty():
		case f.column == rows.Date, f.column == rows.Time, f.column == rows.TimestampTZ:
			text, err := f.appendMoment(m.room(len(longestMoment)), v)
			if err != nil {
				return nil, f.fault(err)
			}
			fields[i] = m.keep(text)
		case f.column != rows.Text:
			fields[i] = text
		case len(v.Bytes()) == len(text)-len(`""`): // An escape is always longer than what it means.
			fields[i] = slices.Clip(text[1 : len(text)-1])
		default:
			fields[i] = m.keep(append(m.room(len(text)), v.Bytes()...))
		}
	}
	return fields, nil
}
