package json

import (
	"fmt"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// Messages reads texts that are one object each. Keys that its columns do not name are passed over.
type Messages struct {
	row   *record
	piece piece
}

// NewMessages adds the values of schema's columns to builders.
func NewMessages(schema rows.Schema, builders []*rows.Builder, zone *time.Location) *Messages {
	m := &Messages{row: newRecord(schema, "")}
	m.row.open = true
	for i, column := range schema {
		m.row.fields[i] = newField(column.Type, builders[i], column.Name, zone)
		m.row.fields[i].passOverOtherKeys()
	}
	return m
}

func (f *field) passOverOtherKeys() {
	if f.element != nil {
		f.element.passOverOtherKeys()
	} else if f.record != nil {
		f.record.open = true
		for _, child := range f.record.fields {
			child.passOverOtherKeys()
		}
	}
}

// Add adds one row. After an error the builders are of no use.
func (m *Messages) Add(text []byte) error {
	p := &m.piece
	p.text = text
	if p.Reset(text, false); p.Peek() == '{' {
		if err := m.row.read(p); err != nil {
			return p.explain(err)
		}
		if p.Ended() {
			return nil
		}
	}
	return fmt.Errorf(`a message has to be one JSON object such as {"id": 1}, not %s`, rows.Quote(text))
}
