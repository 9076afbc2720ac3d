// Package javatime reads Java's date patterns, and formats and parses by them
// as Spark does with java.text.SimpleDateFormat in the US locale.
package javatime

import (
	"errors"
	"fmt"
	"strings"
)

// Part is a run of one letter in a pattern, or fixed text.
type Part struct {
	Letter byte // 0 for text
	Count  int
	Text   string
	// Quoted says that Text stood in quotes.
	Quoted bool
}

// Split cuts a pattern into its parts, whatever its letters mean.
func Split(pattern string) ([]Part, error) {
	var parts []Part
	for quoted := false; pattern != "" || quoted; {
		length := 1
		switch {
		case pattern == "":
			return nil, errors.New("a quote is not closed")
		case strings.HasPrefix(pattern, "''"):
			parts, length = append(parts, Part{Text: "'", Quoted: true}), 2
		case pattern[0] == '\'':
			quoted = !quoted
		case !quoted && isLetter(pattern[0]):
			length = len(pattern) - len(strings.TrimLeft(pattern, pattern[:1]))
			parts = append(parts, Part{Letter: pattern[0], Count: length})
		default:
			for length < len(pattern) && pattern[length] != '\'' && (quoted || !isLetter(pattern[length])) {
				length++
			}
			parts = append(parts, Part{Text: pattern[:length], Quoted: quoted})
		}
		pattern = pattern[length:]
	}
	return parts, nil
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// isNumber reports whether the part is written in digits.
func (p Part) isNumber() bool {
	return strings.IndexByte("yYdDFwWuHkKhmsS", p.Letter) >= 0 || (p.Letter == 'M' || p.Letter == 'L') && p.Count < 3
}

// Pattern is a compiled pattern. It may be used concurrently.
type Pattern struct {
	Parts []Part

	text, letters string
	zone          *Zone
	// fraction is the value of the letter S that makes a second.
	fraction int64
	lenient  bool
}

// Compile reads the pattern of a function such as date_format or to_timestamp.
// S counts milliseconds, and a field out of its range does not parse.
func Compile(pattern string, zone *Zone) (*Pattern, error) {
	parts, err := Split(pattern)
	p := &Pattern{Parts: parts, text: pattern, zone: zone, fraction: 1000}
	for _, part := range parts {
		switch {
		case part.Letter == 0:
			continue
		case !part.isNumber() && strings.IndexByte("GMLEazZX", part.Letter) < 0:
			err = fmt.Errorf("the letter %c has no meaning; put it in single quotes to keep it as text", part.Letter)
		case part.Letter == 'X' && part.Count > 3:
			err = errors.New("an offset is X, XX or XXX")
		}
		p.letters += string(part.Letter)
	}
	if err != nil {
		return nil, p.fault(err)
	}
	return p, nil
}

// CompileOption reads the timestampFormat or dateFormat option of JSON, for
// which Spark has other rules: S is a fraction of a second with as many digits
// as the pattern has, and a field out of its range carries over into the next.
func CompileOption(pattern string, zone *Zone) (*Pattern, error) {
	p, err := Compile(pattern, zone)
	if err != nil {
		return nil, err
	}
	if strings.Count(pattern, "S") > 9 {
		return nil, p.fault(errors.New("a fraction of a second has at most 9 digits"))
	}
	p.lenient, p.fraction = true, 1
	for range strings.Count(pattern, "S") {
		p.fraction *= 10
	}
	return p, nil
}

func (p *Pattern) has(letters string) bool { return strings.ContainsAny(p.letters, letters) }

func (p *Pattern) fault(err error) error { return fmt.Errorf("date pattern %q: %w", p.text, err) }
