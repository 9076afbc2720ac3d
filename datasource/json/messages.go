package json

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/rows"
)

// Messages reads texts that are one object each. Keys that its columns do not name are passed over.
type Messages struct {
	row   *record
	text  bytes.Buffer
	piece *piece
}

// NewMessages adds the values of schema's columns to builders.
func NewMessages(schema rows.Schema, builders []*rows.Builder, zone *time.Location) *Messages {
	m := &Messages{row: newRecord(schema, "")}
	m.piece, m.row.open = newPiece(&m.text, 0), true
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
	m.text = *bytes.NewBuffer(text)
	p := m.piece
	p.Reset(&m.text, jsontext.AllowDuplicateNames(true))
	if p.PeekKind() == '{' {
		if err := m.row.read(p); err != nil {
			return p.explain(err)
		}
		if len(bytes.TrimSpace(text[p.InputOffset():])) == 0 {
			return nil
		}
	}
	return fmt.Errorf(`a message has to be one JSON object such as {"id": 1}, not %s`, rows.Quote(text))
}
