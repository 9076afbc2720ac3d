// Package hocon reads HOCON, and YAML too, into one tree whose values know where they were written.
package hocon

import (
	"slices"

	"github.com/etl-run/etl/parser"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds. Strings, numbers and booleans are all Scalar, and keep their text.
const (
	Null Kind = iota
	Scalar
	List
	Object
	// Invalid stands where a problem has been reported.
	Invalid
)

// Value is a part of a resolved document. What is referred to twice is one Value, so none may be changed.
type Value struct {
	Kind Kind
	Pos  parser.Pos
	// Text is a Scalar's, and TextPos is where it starts, inside any quotes.
	Text    string
	TextPos parser.Pos
	// Bare says that a Scalar is unquoted, and so may be a number or a boolean.
	Bare bool
	// Private says that Text has parts from the environment, which no message may show.
	Private bool
	// Anchored says that the value has a YAML anchor, or holds one that has.
	Anchored bool
	// Tag is YAML's !regex or !ref.
	Tag    string
	Items  []*Value
	Fields []Field

	// size and depth are those of the tree with all that is shared written out.
	size, depth int
}

// Field is one key of an Object.
type Field struct {
	Key   string
	Pos   parser.Pos
	Value *Value
}

// Get returns the value of a key, or nil. So it does for a nil Value.
func (v *Value) Get(key string) *Value {
	if v != nil {
		if i := slices.IndexFunc(v.Fields, func(f Field) bool { return f.Key == key }); i >= 0 {
			return v.Fields[i].Value
		}
	}
	return nil
}

// Keys returns the keys of an Object, in the order in which they first appear.
func (v *Value) Keys() []string {
	if v == nil {
		return nil
	}
	keys := make([]string, len(v.Fields))
	for i, f := range v.Fields {
		keys[i] = f.Key
	}
	return keys
}

// Equal compares content, whatever its place and the order of its keys.
func (v *Value) Equal(other *Value) bool {
	if v == other {
		return true
	}
	if other == nil || v.Kind != other.Kind || v.Text != other.Text || v.Tag != other.Tag || len(v.Fields) != len(other.Fields) {
		return false
	}
	values := make(map[string]*Value, len(other.Fields))
	for _, f := range other.Fields {
		values[f.Key] = f.Value
	}
	return slices.EqualFunc(v.Items, other.Items, (*Value).Equal) &&
		!slices.ContainsFunc(v.Fields, func(f Field) bool { return !f.Value.Equal(values[f.Key]) })
}
