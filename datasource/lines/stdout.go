package lines

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/etl-run/etl/datasource/event"
)

var errLineBreak = errors.New("the event has a line break inside, so as a line it would become several events; have a step before this one remove it")

// appendLine adds body and a line break to text. JSON loses the breaks between its tokens.
func appendLine(text, body []byte) ([]byte, error) {
	if i := bytes.IndexByte(body, '\n'); i >= 0 && i == len(body)-1 {
		return append(text, body...), nil
	} else if i >= 0 {
		var compact bytes.Buffer
		if json.Compact(&compact, body) != nil {
			return text, errLineBreak
		}
		body = compact.Bytes()
	}
	return append(append(text, body...), '\n'), nil
}

// printer writes each batch in one piece, so that the lines of two never mix.
type printer struct {
	out    io.Writer
	prefix string
	text   []byte
}

func (p *printer) Write(_ context.Context, events []event.Event) (failures []event.Failure, err error) {
	p.text = p.text[:0]
	for i := range events {
		if text, err := appendLine(append(p.text, p.prefix...), events[i].Body); err != nil {
			failures = append(failures, event.Failure{Index: i, Err: err})
		} else {
			p.text = text
		}
	}
	_, err = p.out.Write(p.text)
	return failures, err
}

func (p *printer) Close() error { return nil }
