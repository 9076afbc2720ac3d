package jsonscan

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is that of package jsontext, which can then say what a Cursor has refused.
const MaxDepth = 10_000

// ErrInvalid is a Cursor's only error.
var ErrInvalid = errors.New("not valid JSON")

// Cursor reads values in turn, and accepts what a jsontext.Decoder does that allows duplicate names.
type Cursor struct {
	text      []byte
	at, depth int
	// entered says that no member of the innermost object or array has been read.
	entered bool
	// keyFrom and keyWasFirst are at and entered before the last key.
	keyFrom     int
	keyWasFirst bool
	// escapes is about the last string, and reworded and doubled about the last Value.
	escapes, reworded, doubled bool
	unquoted                   []byte
	// hashes are those of the keys of the open objects in a Value. Distinct is a list that is known to have none twice.
	hashes, distinct []uint64
}

// Reset starts at text. With inArray, that follows an element of an array.
func (c *Cursor) Reset(text []byte, inArray bool) {
	c.text, c.at, c.depth, c.entered = text, 0, 0, false
	if inArray {
		c.depth = 1
	}
}

// Offset returns how much has been read.
func (c *Cursor) Offset() int { return c.at }

// Peek passes white space and returns the next byte, or 0 at the end.
func (c *Cursor) Peek() byte {
	for ; c.at < len(c.text); c.at++ {
		if next := c.text[c.at]; next > ' ' || !IsSpace(next) {
			return next
		}
		c.reworded = true
	}
	return 0
}

// Ended reports whether only white space is left.
func (c *Cursor) Ended() bool { return c.Peek() == 0 && c.at == len(c.text) }

// Enter passes the bracket or brace that Peek has returned.
func (c *Cursor) Enter() error {
	if c.at, c.depth, c.entered = c.at+1, c.depth+1, true; c.depth > MaxDepth {
		return ErrInvalid
	}
	return nil
}

// More goes to the next element of an array, or else past its end.
func (c *Cursor) More() (bool, error) { return c.more(']') }

func (c *Cursor) more(closer byte) (bool, error) {
	first := c.entered
	c.entered = false
	switch next := c.Peek(); {
	case next == closer:
		c.at, c.depth = c.at+1, c.depth-1
		return false, nil
	case first:
		return true, nil
	case next == ',':
		c.at++
		return true, nil
	}
	return false, ErrInvalid
}

// Key reads the next key of an object and its colon, or else the object's end. Start is the key's offset.
// The name lasts until the next call of Key or Unquote.
func (c *Cursor) Key() (name []byte, start int, more bool, err error) {
	c.keyFrom, c.keyWasFirst = c.at, c.entered
	if more, err := c.more('}'); !more {
		return nil, 0, false, err
	} else if c.Peek() != '"' {
		return nil, 0, false, ErrInvalid
	}
	start = c.at
	end := c.stringEnd()
	if end < 0 {
		return nil, 0, false, ErrInvalid
	}
	if c.at = end; c.Peek() != ':' {
		return nil, 0, false, ErrInvalid
	}
	c.at++
	return c.Unquote(c.text[start:end]), start, true, nil
}

// Spelling is how a key was written, with the comma and the space before it.
type Spelling struct {
	text  string
	first bool
}

// Spelling returns that of the key that was just read.
func (c *Cursor) Spelling() Spelling {
	return Spelling{string(c.text[c.keyFrom:c.at]), c.keyWasFirst}
}

// Repeats reads the next key if it has this spelling, which is much faster than Key.
func (c *Cursor) Repeats(key *Spelling) bool {
	end := c.at + len(key.text)
	if end > len(c.text) || key.first != c.entered || string(c.text[c.at:end]) != key.text {
		return false
	}
	c.at, c.entered = end, false
	return true
}

// stringEnd returns the position after the string that comes next, or -1.
func (c *Cursor) stringEnd() int {
	end := PlainEnd(c.text, c.at+1)
	if c.escapes = false; At(c.text, end) == '"' {
		return end + 1
	}
	end, c.escapes = StringEnd(c.text, end)
	if c.reworded = c.reworded || c.escapes; At(c.text, end) != '"' || c.escapes && hasHalfPair(c.text[c.at:end]) {
		return -1
	}
	return end + 1
}

func hasHalfPair(text []byte) bool {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return false
		}
		switch r := UnicodeEscape(text[i:]); {
		case !utf16.IsSurrogate(r):
			text = text[i+2:]
		case utf16.DecodeRune(r, UnicodeEscape(text[i+6:])) == utf8.RuneError:
			return true
		default:
			text = text[i+12:]
		}
	}
}

// Unquote returns what the string that was just read holds, until the next call of Key or Unquote.
func (c *Cursor) Unquote(quoted []byte) []byte {
	if !c.escapes {
		return quoted[1 : len(quoted)-1]
	}
	c.unquoted, _ = jsontext.AppendUnquote(c.unquoted[:0], quoted) // It has been checked.
	return c.unquoted
}

// Value reads the next value, as it is written.
func (c *Cursor) Value() ([]byte, error) {
	first, end := c.Peek(), 0
	start := c.at
	switch {
	case first == '"':
		end = c.stringEnd()
	case first-'0' <= 9 || first == '-':
		end = NumberEnd(c.text, start)
	case first == '{' || first == '[':
		c.reworded, c.doubled, c.hashes = false, false, c.hashes[:0]
		err := c.pass()
		return c.text[start:c.at], err
	default:
		end = WordEnd(c.text, start)
	}
	if end < 0 {
		return nil, ErrInvalid
	}
	c.at = end
	return c.text[start:end], nil
}

// Skip is a faster Value for text that is known to be valid. The result has no room to append to.
func (c *Cursor) Skip() []byte {
	if opener := c.Peek(); opener != '{' && opener != '[' {
		value, _ := c.Value()
		return slices.Clip(value)
	}
	start := c.at
	c.at = NestedEnd(c.text, start)
	return c.text[start:c.at:c.at]
}

// IsCompact reports that the object or array of the last Value has no white space and no escapes.
func (c *Cursor) IsCompact() bool { return !c.reworded }

// MayRepeatKey is false if no object in the object or array of the last Value has a key twice.
func (c *Cursor) MayRepeatKey() bool { return c.doubled }

var seed = maphash.MakeSeed()

// pass reads a value inside a Value.
func (c *Cursor) pass() error {
	opener := c.Peek()
	if opener != '{' && opener != '[' {
		_, err := c.Value()
		return err
	}
	own, more, err := len(c.hashes), true, c.Enter()
	for more && err == nil {
		var name []byte
		if opener == '[' {
			more, err = c.More()
		} else if name, _, more, err = c.Key(); more {
			c.hashes = append(c.hashes, maphash.Bytes(seed, name))
		}
		if more {
			err = c.pass()
		}
	}
	c.doubled, c.hashes = c.doubled || c.hasTwice(c.hashes[own:]), c.hashes[:own]
	return err
}

// hasTwice may reorder hashes.
func (c *Cursor) hasTwice(hashes []uint64) bool {
	const few = 8
	if len(hashes) <= few {
		for i, hash := range hashes {
			if slices.Contains(hashes[:i], hash) {
				return true
			}
		}
		return false
	}
	// Objects mostly have the keys of the one before.
	if slices.Equal(hashes, c.distinct) {
		return false
	}
	c.distinct = append(c.distinct[:0], hashes...)
	if slices.Sort(hashes); len(slices.Compact(hashes)) == len(c.distinct) {
		return false
	}
	c.distinct = c.distinct[:0]
	return true
}

// Explain returns the *jsontext.SyntacticError for text that a Cursor has refused, or that
// may repeat a key if distinctKeys is set. It is nil if there is none.
func Explain(text []byte, inArray, distinctKeys bool) *jsontext.SyntacticError {
	var context string
	if inArray {
		context = "[{}"
	}
	decoder := jsontext.NewDecoder(io.MultiReader(strings.NewReader(context), bytes.NewReader(text)), jsontext.AllowDuplicateNames(!distinctKeys))
	for {
		if _, err := decoder.ReadToken(); err != nil {
			syntax, _ := errors.AsType[*jsontext.SyntacticError](err)
			if syntax != nil {
				syntax.ByteOffset -= int64(len(context))
			}
			return syntax
		}
	}
}
