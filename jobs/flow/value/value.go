// Package value is the tree that a flow's rules and formats share, and its JSON.
//
// Values come from an Arena and last until it is reset. They refer to the bytes
// that they were made from, which must not change meanwhile. Reading a decoded
// value builds its parts, so a tree belongs to one goroutine.
package value

import (
	"bytes"
	"math"
	"strconv"
)

// Kind is what a value is.
type Kind uint8

// The kinds. A Number is exact: an integer or a decimal of any size.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	Double
	Float
	String
	Array
	Object
)

var kindNames = [...]string{"absent", "null", "a boolean", "a number", "a double", "a float", "a string", "an array", "an object"}

// String names the kind for a message: "a string", "null".
func (k Kind) String() string { return kindNames[k] }

// IsNumeric reports whether k is Number, Double or Float.
func (k Kind) IsNumeric() bool { return k >= Number && k <= Float }

// Value is one node of a tree. Nil is the absent value, and can be read like any other.
type Value struct {
	kind  Kind
	flags flags
	scale int32  // of a small Number, which is n / 10^scale
	n     int64  // also a Bool's truth, and the bits of a Double or Float
	text  []byte // a String's content; a Number, or a decoded Array or Object, as written
	box   *box
}

type flags uint8

const (
	small        flags = 1 << iota // a Number has n and scale
	plain                          // a String is its own JSON, but for the quotes
	roomy                          // a String may be extended into the capacity of its text
	escaped                        // a decoded String has its JSON in box.body
	spaced                         // the text of a decoded Array or Object may have white space
	escapedNames                   // its field names may have escapes
	shared                         // an Array or Object is no longer changed, but copied
)

// Values that need no arena.
var (
	Nil   = &Value{kind: Null}
	True  = &Value{kind: Bool, n: 1}
	False = &Value{kind: Bool}
)

// Boolean returns True or False.
func Boolean(b bool) *Value {
	if b {
		return True
	}
	return False
}

// Kind returns what v is.
func (v *Value) Kind() Kind {
	if v == nil {
		return Absent
	}
	return v.kind
}

// IsEmpty reports whether v is absent or null.
func (v *Value) IsEmpty() bool { return v == nil || v.kind == Null }

// Bool reports whether v is the boolean true.
func (v *Value) Bool() bool { return v == True }

// Bytes returns the content of a String, and nil for any other kind.
func (v *Value) Bytes() []byte {
	if v.Kind() != String {
		return nil
	}
	return v.text[:len(v.text):len(v.text)]
}

// AppendText appends a string's content, a number as written, true or false,
// the JSON of an array or object, and nothing for absent or null. It fails only as AppendJSON does.
func (v *Value) AppendText(dst []byte) ([]byte, error) {
	switch v.Kind() {
	case Absent, Null:
		return dst, nil
	case String:
		return append(dst, v.text...), nil
	case Bool:
		return strconv.AppendBool(dst, v.Bool()), nil
	case Number:
		return v.appendNumber(dst), nil
	case Double, Float:
		return v.appendFloat(dst), nil
	}
	return v.AppendJSON(dst)
}

func (v *Value) float() float64 { return math.Float64frombits(uint64(v.n)) }

// appendFloat writes the fewest digits that read back as the same value, and never an integer's form.
func (v *Value) appendFloat(dst []byte) []byte {
	f, bits, format := v.float(), 64, byte('f')
	if v.kind == Float {
		bits = 32
	}
	if size := math.Abs(f); size != 0 && !(size >= 1e-6 && size < 1e21) {
		format = 'e'
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, format, -1, bits)
	if format == 'f' && bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}
