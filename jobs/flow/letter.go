package flow

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/event"
)

const letterVersion = 1

// letter is a line of the dead-letter file.
type letter struct {
	Version int    `json:"version"`
	Node    string `json:"node"`
	// Entry is the mapping before Node, if the event is as it was before that.
	Entry     string         `json:"entry,omitempty"`
	Error     string         `json:"error"`
	Time      time.Time      `json:"time"`
	Topic     string         `json:"topic"`
	Partition int32          `json:"partition"`
	Offset    int64          `json:"offset"`
	Target    string         `json:"target,omitempty"`
	Key       exact          `json:"key"`
	Headers   []letterHeader `json:"headers,omitempty"`
	Body      exact          `json:"body"`
}

type letterHeader struct {
	Name  exact `json:"name"`
	Value exact `json:"value"`
}

func newLetter(node string, e event.Event, cause error) letter {
	l := letter{
		Version: letterVersion, Node: node, Error: cause.Error(), Time: time.Now().UTC(),
		Topic: e.Topic, Partition: e.Partition, Offset: e.Offset, Target: e.Target, Key: e.Key, Body: e.Body,
	}
	for _, header := range e.Headers {
		l.Headers = append(l.Headers, letterHeader{exact(header.Name), header.Value})
	}
	return l
}

func parseLetter(line []byte) (l letter, err error) {
	switch err = json.Unmarshal(line, &l); {
	case l.Version > letterVersion:
		return l, fmt.Errorf("the letter has version %d, and this etl knows version %d; upgrade etl", l.Version, letterVersion)
	case err != nil || l.Version == 0:
		return l, errors.New("the line is not a dead letter; correct or remove it")
	}
	return l, nil
}

func (l letter) event() event.Event {
	e := event.Event{Topic: l.Topic, Partition: l.Partition, Offset: l.Offset, Target: l.Target, Key: l.Key, Body: l.Body}
	for _, header := range l.Headers {
		e.Headers = append(e.Headers, event.Header{Name: string(header.Name), Value: header.Value})
	}
	return e
}

// exact is bytes in JSON: null, a string if they are UTF-8, and else {"base64": "…"}.
type exact []byte

type binary struct {
	Base64 []byte `json:"base64"`
}

func (e exact) MarshalJSON() ([]byte, error) {
	switch {
	case e == nil:
		return []byte("null"), nil
	case utf8.Valid(e):
		return json.Marshal(string(e))
	}
	return json.Marshal(binary{e})
}

func (e *exact) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		var s string
		err := json.Unmarshal(text, &s)
		*e = append(exact{}, s...)
		return err
	}
	var b binary
	err := json.Unmarshal(text, &b)
	if *e = b.Base64; err == nil && b.Base64 == nil && text[0] == '{' {
		return errors.New("an object without base64")
	}
	return err
}
