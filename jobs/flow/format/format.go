// Package format reads and writes the bodies of events.
package format

import (
	"fmt"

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
