package steps

import (
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/format"
	"github.com/etl-run/etl/jobs/flow/value"
)

// bodies carves the bodies of outgoing events from large buffers, which saves an allocation for each.
type bodies struct{ free []byte }

const (
	bodyBuffer = 128 << 10
	usualBody  = 2 << 10
)

// encode sets the body of e, which was made from input.
func (b *bodies) encode(codec format.Codec, body *value.Value, e, input *event.Event) error {
	if cap(b.free) < usualBody {
		b.free = make([]byte, 0, bodyBuffer)
	}
	encoded, err := codec.Encode(b.free, body, e, input)
	if err == nil {
		e.Body, b.free = encoded[:len(encoded):len(encoded)], encoded[len(encoded):]
	}
	return err
}
