package rows

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Parser adds one non-NULL value to b exactly, or adds nothing and returns an
// error that quotes text. It is safe for concurrent use.
type Parser func(b *Builder, text []byte) error

// Why a value does not fit. Misfit words them for a value and a type.
var (
	errSyntax  = errors.New("bad syntax")
	errRange   = errors.New("out of range")
	errTooFine = errors.New("too many digits")
)

// MisfitError is text that does not spell a value of the type exactly.
type MisfitError struct {
	text  string
	t     Type
	cause error
}

func misfit(text []byte, t Type, cause error) error {
	return &MisfitError{text: Quote(text), t: t, cause: cause}
}

// Malformed reports whether the text is no spelling of such a value at all,
// rather than a value that is out of range or too precise.
func (e *MisfitError) Malformed() bool { return errors.Is(e.cause, errSyntax) }

var examples = map[Kind]string{
	Bool:        "true or false",
	UUID:        "32 hexadecimal digits",
	Date:        "a date such as 2024-03-01",
	Time:        "a time such as 14:20:00",
	Timestamp:   "a timestamp such as 2024-03-01 14:20:00",
	TimestampNS: "a timestamp such as 2024-03-01 14:20:00",
	TimestampTZ: "a timestamp such as 2024-03-01 14:20:00+01:00",
	Interval:    "an interval such as 3 days 04:00:00 or P3DT4H",
	List:        "a JSON array",
	Struct:      "a JSON object",
	Map:         "a JSON object",
}

func (e *MisfitError) Error() string {
	const advice = "round or cast it in SQL, or use a type that holds it"
	switch {
	case e.Malformed() && e.t.Kind == Text:
		return e.text + " is not valid UTF-8"
	case e.Malformed() && e.t.Kind == JSON:
		return e.text + " is not valid JSON"
	case e.Malformed() && e.t.Kind.IsNumber():
		return fmt.Sprintf("%s is not a number, which %s needs", e.text, e.t)
	case e.Malformed():
		return fmt.Sprintf("%s is not a valid %s; expected %s", e.text, e.t, examples[e.t.Kind])
	case errors.Is(e.cause, errRange):
		return fmt.Sprintf("%s is out of range for %s", e.text, e.t)
	case errors.Is(e.cause, errTooFine) && e.t.Kind.IsInteger():
		return fmt.Sprintf("%s is not a whole number, which %s needs; %s", e.text, e.t, advice)
	case errors.Is(e.cause, errTooFine) && e.t.Tick > 1:
		return fmt.Sprintf("%s is finer than the %s that this %s column keeps; %s", e.text, time.Duration(e.t.Tick)*time.Microsecond, e.t, advice)
	case errors.Is(e.cause, errTooFine):
		return fmt.Sprintf("%s has more digits than %s keeps; %s", e.text, e.t, advice)
	default:
		return e.text + " " + e.cause.Error()
	}
}

// NewParser reads the canonical and ISO spellings of t. Zone gives the offset
// of a TimestampTZ without one, and the wall clock for a Timestamp with one.
func NewParser(t Type, zone *time.Location) Parser {
	switch {
	case t.Kind.IsInteger():
		return integerParser(t)
	case t.Kind.isMoment():
		return momentParser(t, clockOf(zone))
	case t.Kind.IsNested():
		return nestedParser(t, zone)
	}
	switch t.Kind {
	case Bool:
		return trimming(t, parseBool)
	case Float32, Float64:
		return floatParser(t)
	case Decimal:
		return decimalParser(t)
	case Numeric:
		return trimming(t, parseNumeric)
	case Binary:
		return parseBinary
	case JSON:
		return parseJSON
	case UUID:
		return trimming(t, parseUUID)
	case Time:
		return trimming(t, func(b *Builder, text []byte) error { return parseTime(b, text, t.Tick) })
	case Interval:
		return trimming(t, func(b *Builder, text []byte) error { return parseInterval(b, text, t.Tick) })
	default:
		return parseText
	}
}

// trimming makes a Parser of parse, which gets no surrounding spaces and returns a bare cause.
func trimming(t Type, parse func(*Builder, []byte) error) Parser {
	return func(b *Builder, text []byte) error {
		if cause := parse(b, bytes.TrimSpace(text)); cause != nil {
			return misfit(text, t, cause)
		}
		return nil
	}
}

func parseText(b *Builder, text []byte) error {
	if !utf8.Valid(text) {
		return misfit(text, Of(Text), errSyntax)
	}
	b.Bytes(text)
	return nil
}

// validJSON admits what the grammar does: a key twice, and the escape of half a surrogate pair.
func validJSON(text []byte) bool {
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) && utf8.Valid(text)
}

func parseJSON(b *Builder, text []byte) error {
	if !validJSON(text) {
		return misfit(text, Of(JSON), errSyntax)
	}
	b.Bytes(text)
	return nil
}

// isWord compares text with words in lower case, ignoring ASCII case.
func isWord(text []byte, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

func parseBool(b *Builder, text []byte) error {
	switch {
	case isWord(text, "true", "t", "1", "yes"):
		b.Bool(true)
	case isWord(text, "false", "f", "0", "no"):
		b.Bool(false)
	default:
		return errSyntax
	}
	return nil
}

func parseBinary(b *Builder, text []byte) error {
	if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok {
		if values, err := hex.AppendDecode(b.values, digits); err == nil {
			b.values, text = values, nil
		}
	}
	b.Bytes(text)
	return nil
}

func parseUUID(b *Builder, text []byte) error {
	var digits [32]byte
	if len(text) == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-' {
		joined := append(append(digits[:0], text[:8]...), text[9:13]...)
		text = append(append(append(joined, text[14:18]...), text[19:23]...), text[24:]...)
	}
	var id [16]byte
	if len(text) != len(digits) {
		return errSyntax
	}
	if _, err := hex.Decode(id[:], text); err != nil {
		return errSyntax
	}
	b.Fixed(id[:])
	return nil
}
