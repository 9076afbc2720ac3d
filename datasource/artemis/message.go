package artemis

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/etl-run/etl/datasource/event"
)

// Two of a message's own fields are headers, under their names in JMS.
const correlationHeader, groupHeader = "JMSCorrelationID", "JMSXGroupID"

// duplicateID is not passed on: Artemis would keep only one of the events that come of a message.
const duplicateID = "_AMQ_DUPL_ID"

var errHeaderName = errors.New("the name of a header is not UTF-8")

func (c *SinkConfig) message(e *event.Event, now time.Time) (*amqp.Message, error) {
	m := &amqp.Message{
		Header:     &amqp.MessageHeader{Durable: !c.NonPersistent, Priority: uint8(c.Priority)},
		Properties: &amqp.MessageProperties{},
	}
	if !c.NoTimestamp {
		m.Properties.CreationTime = &now
	}
	if c.TimeToLive > 0 {
		m.Properties.AbsoluteExpiryTime = new(now.Add(c.TimeToLive))
		if c.TimeToLive.Milliseconds() <= math.MaxUint32 {
			m.Header.TTL = c.TimeToLive
		}
	}
	if isText(e.Body) {
		m.Value = string(e.Body)
	} else {
		m.Data = [][]byte{e.Body}
	}
	for _, header := range e.Headers {
		var value any
		text := utf8.Valid(header.Value) && header.Value != nil
		if text {
			value = string(header.Value)
		} else if header.Value != nil {
			value = header.Value
		}
		switch {
		case !utf8.ValidString(header.Name):
			return nil, errHeaderName
		case header.Name == correlationHeader:
			m.Properties.CorrelationID = value
		case header.Name == groupHeader && text:
			m.Properties.GroupID = new(string(header.Value))
		case m.ApplicationProperties == nil:
			m.ApplicationProperties = map[string]any{header.Name: value}
		default:
			m.ApplicationProperties[header.Name] = value
		}
	}
	return m, nil
}

// isText rules out control characters, since short binary data is often valid UTF-8.
func isText(body []byte) bool {
	return utf8.Valid(body) && !slices.ContainsFunc(body, func(b byte) bool { return b < ' ' && b != '\t' && b != '\n' && b != '\r' })
}

// take moves the content out of m, of which only what settles it is then kept.
func take(m *amqp.Message) (e event.Event) {
	switch {
	case len(m.Data) == 1:
		e.Body = m.Data[0]
	case m.Data != nil:
		e.Body = bytes.Join(m.Data, nil)
	case m.Sequence != nil:
		e.Body = encode(slices.Concat(m.Sequence...))
	default:
		e.Body = encode(m.Value)
	}
	if len(m.ApplicationProperties) > 0 {
		delete(m.ApplicationProperties, duplicateID)
		for _, name := range slices.Sorted(maps.Keys(m.ApplicationProperties)) {
			e.Headers = append(e.Headers, event.Header{Name: name, Value: encode(m.ApplicationProperties[name])})
		}
	}
	if p := m.Properties; p != nil {
		e.Key = encode(p.MessageID)
		if p.CorrelationID != nil {
			e.Headers = append(e.Headers, event.Header{Name: correlationHeader, Value: encode(p.CorrelationID)})
		}
		if p.GroupID != nil {
			e.Headers = append(e.Headers, event.Header{Name: groupHeader, Value: []byte(*p.GroupID)})
		}
	}
	m.Data, m.Value, m.Sequence, m.ApplicationProperties, m.Properties, m.Header = nil, nil, nil, nil, nil, nil
	m.Annotations, m.DeliveryAnnotations, m.Footer = nil, nil, nil
	return e
}

// encode returns text and bytes as they are, and any other AMQP value as JSON.
func encode(value any) []byte {
	switch v := plain(value).(type) {
	case nil:
		return nil
	case string:
		return []byte(v)
	case []byte:
		return v
	default:
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		if encoder.Encode(v) != nil { // an array with a NaN
			return fmt.Append(nil, v)
		}
		return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
	}
}

// plain replaces what JSON has no form for with text.
func plain(value any) any {
	switch v := value.(type) {
	case amqp.UUID:
		return v.String()
	case amqp.Symbol:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case float32:
		if text, ok := plain(float64(v)).(string); ok {
			return text
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return fmt.Sprint(v)
		}
	case []any:
		for i := range v {
			v[i] = plain(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = plain(v[key])
		}
	case map[any]any:
		object := make(map[string]any, len(v))
		for key := range v {
			object[string(encode(key))] = plain(v[key])
		}
		return object
	}
	return value
}
