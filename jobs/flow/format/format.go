// Package format reads and writes the bodies of events.
package format

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// Codec is one format. One goroutine uses it. The event that it is given is
// the caller's copy, whose Headers it may replace, but not change in place.
type Codec interface {
	// Decode returns the body of e as a tree made with arena. Errors quote none of it.
	Decode(arena *value.Arena, e *event.Event) (*value.Value, error)
	// Encode appends body to dst, for the outgoing event e. Input is the event that it was made from, as it came in.
	Encode(dst []byte, body *value.Value, e, input *event.Event) ([]byte, error)
}

// New returns the codec of a format.
func New(format flowfile.Format) (Codec, error) {
	switch format.Type {
	case "json":
		return jsonCodec{}, nil
	case "xml":
		return xmlCodec{}, nil
	case "csv":
		return newCSV(format), nil
	case "avro":
		return newAvro(format.Schemas)
	case "cloudEvent":
		return &cloudEventCodec{}, nil
	default:
		return nil, fmt.Errorf("unknown format %q", format.Type)
	}
}

type jsonCodec struct{}

func (jsonCodec) Decode(arena *value.Arena, e *event.Event) (*value.Value, error) {
	return arena.DecodeJSON(e.Body)
}

func (jsonCodec) Encode(dst []byte, body *value.Value, _, _ *event.Event) ([]byte, error) {
	return body.AppendJSON(dst)
}

// fieldError is an error about a part of a body.
type fieldError struct {
	path []string // innermost first
	err  error
}

// shownSteps is how much of the end of a path an error shows.
const shownSteps = 12

func (e *fieldError) Error() string {
	path := slices.Clone(e.path)
	slices.Reverse(path)
	return fmt.Sprintf("field %q: %v", strings.TrimPrefix(strings.Join(path, ""), "."), e.err)
}

func (e *fieldError) Unwrap() error { return e.err }

func inField(name []byte, err error) error { return within(fmt.Sprintf(".%.60s", name), err) }
func inItem(i int, err error) error        { return within(fmt.Sprintf("[%d]", i), err) }

func within(step string, err error) error {
	inner, ok := errors.AsType[*fieldError](err)
	if !ok {
		inner = &fieldError{err: err}
	}
	if len(inner.path) < shownSteps {
		inner.path = append(inner.path, step)
	}
	return inner
}

// header returns the last header of that name, as Kafka's clients do.
func header(e *event.Event, name string) (text []byte, found bool) {
	for _, h := range slices.Backward(e.Headers) {
		if h.Name == name {
			return h.Value, true
		}
	}
	return nil, false
}

// without returns a copy of headers that lacks the named ones.
func without(headers []event.Header, names ...string) []event.Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h event.Header) bool { return slices.Contains(names, h.Name) })
}

// strayField returns the first field of object that is not known.
func strayField(object *value.Value, known func(name string) bool) []byte {
	for name := range object.All() {
		if !known(string(name)) {
			return name
		}
	}
	return nil
}
