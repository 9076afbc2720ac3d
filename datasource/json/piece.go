package json

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/etl-run/etl/internal/jsonscan"
	"github.com/etl-run/etl/internal/rows"
)

// piece is a run of whole rows in a file, and a cursor on it.
type piece struct {
	jsonscan.Cursor
	text  []byte
	start int64 // in the file's text
	// startsInArray and endsInArray say that it is cut after a row that is an element.
	startsInArray, endsInArray bool
	// cutShort is why no more text could be had.
	cutShort *problem
	compact  []byte
}

// eachRow calls row at each object that is a document, or an element of one. Row has to consume it.
func (p *piece) eachRow(row func() error) error {
	p.Reset(p.text, p.startsInArray)
	for inArray := p.startsInArray; !p.Ended() || inArray != p.endsInArray; {
		var err error
		if inArray {
			if inArray, err = p.More(); err == nil && !inArray {
				continue
			}
		}
		switch next := p.Peek(); {
		case err != nil:
		case next == '{':
			err = row()
		case next == '[' && !inArray:
			inArray, err = true, p.Enter()
		default:
			var value []byte
			if value, err = p.Value(); err == nil {
				err = p.fault(value, fmt.Errorf(`a row has to be an object such as {"id": 1}, not %s`, rows.Quote(value)))
			}
		}
		if err != nil {
			return p.explain(err)
		}
	}
	if p.cutShort != nil {
		return p.cutShort
	}
	return nil
}

// elements calls element for each of the array that comes next.
func (p *piece) elements(element func() error) error {
	err := p.Enter()
	for more := true; more && err == nil; {
		if more, err = p.More(); more {
			err = element()
		}
	}
	return err
}

func (p *piece) skipValue() error {
	_, err := p.Value()
	return err
}

// refuseRepeats checks the object or array that was just read whole.
func (p *piece) refuseRepeats(value []byte) error {
	if !p.MayRepeatKey() {
		return nil
	}
	if repeat := jsonscan.Explain(value, false, true); repeat != nil {
		return p.fault(value[repeat.ByteOffset:], twice(repeat.JSONPointer.LastToken()))
	}
	return nil
}

func twice(key string) error {
	return fmt.Errorf("the key %s is twice in one object, so one of its values would be lost", rows.Quote(key))
}

// problem is an error at a byte of a file's text.
type problem struct {
	offset int64
	err    error
}

func (p *problem) Error() string { return p.err.Error() }

func (p *problem) Unwrap() error { return p.err }

// fault places err at the start of what was just read.
func (p *piece) fault(read []byte, err error) error { return p.faultAt(p.Offset()-len(read), err) }

func (p *piece) faultAt(offset int, err error) error { return &problem{p.start + int64(offset), err} }

// explain places and words the cursor's error.
func (p *piece) explain(err error) error {
	if !errors.Is(err, jsonscan.ErrInvalid) {
		return err
	}
	syntax := jsonscan.Explain(p.text, p.startsInArray, false)
	switch {
	case syntax == nil:
		return p.faultAt(p.Offset(), err)
	case p.cutShort != nil && errors.Is(syntax, io.ErrUnexpectedEOF):
		return p.cutShort
	}
	cause := syntax.Err.Error()
	if errors.Is(syntax, io.ErrUnexpectedEOF) {
		cause = "the text ends inside a value; the file may be cut short, or lack a comma or bracket"
	}
	for _, hint := range hints {
		if strings.Contains(cause, hint.cause) {
			cause += "; " + hint.advice
			break
		}
	}
	return p.faultAt(int(syntax.ByteOffset), fmt.Errorf("%w: %s", err, cause))
}

const nonFinite = "JSON has no NaN, Infinity or None, so write null or a string"

// hints add to the decoder's messages, which have no types to tell them apart by.
var hints = []struct{ cause, advice string }{
	{"UTF-8", "set encoding to the one that the file was saved in"},
	{"max depth", "values nest more than 10,000 deep"},
	{"character '/'", "JSON has no comments"},
	{"character '#'", "JSON has no comments"},
	{"character '`'", "remove the Markdown fence around the JSON"},
	{`character '\''`, "JSON takes double quotes only"},
	{"character ','", "a comma may stand only between the items of an array or object, not after the last"},
	{"character 'N' at", nonFinite},
	{"character 'I'", nonFinite},
}
