package json

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/rows"
)

// piece is a run of whole documents in a file, and the tokens of it.
type piece struct {
	*jsontext.Decoder
	start    int64     // in the file's text
	stream   *rowLimit // nil if the piece is in memory
	unquoted []byte
}

func newPiece(text io.Reader, start int64) *piece {
	// Duplicates are found while keys are looked up, which is cheaper than the decoder's check.
	return &piece{Decoder: jsontext.NewDecoder(text, jsontext.AllowDuplicateNames(true)), start: start}
}

func streamedPiece(text io.Reader, start int64) *piece {
	limited := &rowLimit{text: text}
	p := newPiece(limited, start)
	p.stream = limited
	return p
}

var errLongRow = fmt.Errorf("this row is longer than the limit of %d MB; if it wraps the real rows, take them out first, as with jq -c '.data[]'", maxRowBytes>>20)

// rowLimit fails once one row has taken too much of the text.
type rowLimit struct {
	text           io.Reader
	read, rowStart int64
	err            error
}

func (r *rowLimit) Read(p []byte) (n int, err error) {
	if r.read-r.rowStart > maxRowBytes {
		r.err = errLongRow
		return 0, r.err
	}
	n, err = r.text.Read(p[:min(len(p), blockSize)])
	if r.read += int64(n); err != nil && !rows.Ended(err) {
		r.err = err
	}
	return n, err
}

// eachRow calls row at each object that is a document, or an element of one. Row has to consume it.
func (p *piece) eachRow(row func() error) error {
	for {
		if p.stream != nil {
			p.stream.rowStart = p.InputOffset()
		}
		var err error
		switch kind := p.PeekKind(); {
		case kind == '{':
			err = row()
		case kind == '[' && p.StackDepth() == 0, kind == ']', kind == 0:
			if _, err = p.ReadToken(); rows.Ended(err) {
				return nil
			}
		default:
			var value []byte
			if value, err = p.ReadValue(); err == nil {
				err = p.fault(value, fmt.Errorf(`a row has to be an object such as {"id": 1}, not %s`, rows.Quote(value)))
			}
		}
		if err != nil {
			return p.explain(err)
		}
	}
}

// text returns what a string that was just read holds, until the next read.
func (p *piece) text(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	p.unquoted, _ = jsontext.AppendUnquote(p.unquoted[:0], quoted) // The decoder has checked it.
	return p.unquoted
}

// key reads the next key of an object, or else its end.
func (p *piece) key() (quoted []byte, more bool, err error) {
	if p.PeekKind() == '}' {
		_, err = p.ReadToken()
		return nil, false, err
	}
	quoted, err = p.ReadValue()
	return quoted, err == nil, err
}

// elements calls element for each of the array that comes next.
func (p *piece) elements(element func() error) error {
	_, err := p.ReadToken()
	for err == nil && p.PeekKind() != ']' {
		err = element()
	}
	if err == nil {
		_, err = p.ReadToken()
	}
	return err
}

// whole reads the next value as it is written.
func (p *piece) whole() ([]byte, error) {
	value, err := p.ReadValue()
	if err != nil || (value[0] != '{' && value[0] != '[') || value.IsValid() {
		return value, err
	}
	// The one check that the decoder leaves out has failed. Repeat it to learn where.
	var duplicate *jsontext.SyntacticError
	if _, err := jsontext.NewDecoder(bytes.NewReader(value)).ReadValue(); !errors.As(err, &duplicate) {
		return nil, err
	}
	return nil, p.fault(value[duplicate.ByteOffset:], twice(duplicate.JSONPointer.LastToken()))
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
func (p *piece) fault(read []byte, err error) error {
	return &problem{p.start + p.InputOffset() - int64(len(read)), err}
}

// explain places and words the decoder's errors.
func (p *piece) explain(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case errors.As(err, new(*problem)):
		return err
	case errors.Is(err, errLongRow):
		return &problem{p.start + p.stream.rowStart, errLongRow}
	case p.stream != nil && p.stream.err != nil:
		return &problem{p.start + p.stream.read, p.stream.err}
	case !errors.As(err, &syntax):
		return err
	}
	cause := syntax.Err.Error()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "the text ends inside a value; the file may be cut short, or lack a comma or bracket"
	}
	for _, hint := range hints {
		if strings.Contains(cause, hint.cause) {
			cause += "; " + hint.advice
			break
		}
	}
	return &problem{p.start + syntax.ByteOffset, errors.New("not valid JSON: " + cause)}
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

// names numbers the keys of the objects at one place in the rows.
type names struct {
	list   []string
	index  map[string]int
	marks  []int64 // the last object that had each key
	object int64
	next   int // Keys mostly come in the order of the last object.
}

func (n *names) add(name string) int {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[name] = len(n.list)
	n.list, n.marks = append(n.list, name), append(n.marks, 0)
	return len(n.list) - 1
}

// begin starts another object.
func (n *names) begin() { n.object, n.next = n.object+1, 0 }

// find returns -1 for a new name.
func (n *names) find(name []byte) int {
	if n.next < len(n.list) && n.list[n.next] == string(name) {
		return n.next
	}
	if i, known := n.index[string(name)]; known {
		return i
	}
	return -1
}

// claim reports whether the current object has key i for the first time.
func (n *names) claim(i int) bool {
	first := !n.has(i)
	n.marks[i], n.next = n.object, i+1
	return first
}

func (n *names) has(i int) bool { return n.marks[i] == n.object }
