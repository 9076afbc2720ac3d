// Package cells reads tables as people and spreadsheets write them. It finds
// the header, infers each column's type without losing a digit, and reads local
// spellings of numbers and dates. What the values leave open is an error.
//
// A reader makes a Style from its keys, passes FindTable the first rows, shows
// a Survey every value, and asks the Style for each column's parser.
package cells

import (
	"bytes"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Keys settle the spellings that a file leaves open.
type Keys struct {
	DateFormat       string `key:"dateFormat" help:"How dates are written, as a Java pattern such as dd/MM/yyyy. Needed only when the values leave it open."`
	TimestampFormat  string `key:"timestampFormat" help:"How timestamps are written, as a Java pattern such as dd/MM/yyyy HH:mm:ss. Needed only when the values leave it open."`
	DecimalSeparator string `key:"decimalSeparator" help:"A point or a comma. Needed only when every number reads both ways, as 1,234 does."`
}

// Style is what is known about a file's spellings before its values are seen.
// It is safe for concurrent use.
type Style struct {
	zone        *time.Location
	patterns    []pattern
	order       order // from the patterns
	decimal     mark  // from the key
	trustPoints bool
	asSpark     bool
}

// Style checks the keys. Zone is the job's. TrustPoints says that a plain 1.234
// is a decimal without further evidence, as it is in a comma-separated file.
func (k Keys) Style(zone *time.Location, trustPoints bool) (*Style, error) {
	s := &Style{zone: zone, trustPoints: trustPoints}
	switch k.DecimalSeparator {
	case "":
	case ".":
		s.decimal = point
	case ",":
		s.decimal = comma
	default:
		return nil, fmt.Errorf(`decimalSeparator is %q, but must be "." or ","`, k.DecimalSeparator)
	}
	for _, key := range [...]struct{ name, java string }{{"dateFormat", k.DateFormat}, {"timestampFormat", k.TimestampFormat}} {
		if key.java == "" {
			continue
		}
		p, err := newPattern(key.java)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key.name, err)
		}
		s.patterns = append(s.patterns, p)
		s.order |= p.order
	}
	return s, nil
}

// Error is a problem with a table at a known line. The reader adds the file
// and, where there is one, the column.
type Error struct {
	Line int64
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *Error) Unwrap() error { return e.Err }

// trim removes a cell's padding, no-break spaces included, and narrows a
// value that is typed in full-width characters, as １２．５ is.
func trim(text []byte) []byte {
	if n := len(text); n > 0 && text[0] > ' ' && text[0] < utf8.RuneSelf && text[n-1] > ' ' && text[n-1] < utf8.RuneSelf {
		return text
	}
	const fullWidth = 0xef // their first byte
	if text = bytes.TrimFunc(text, unicode.IsSpace); len(text) > 0 && text[0] == fullWidth {
		return width.Fold.Bytes(text)
	}
	return text
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isWord(text []byte, word string) bool {
	return len(text) == len(word) && bytes.EqualFold(text, []byte(word))
}
