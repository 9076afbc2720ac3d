package cells

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/javatime"
)

var layoutParts = map[string]string{
	"y": "2006", "yy": "06", "yyy": "2006", "yyyy": "2006",
	"M": "1", "MM": "01", "MMM": "Jan", "MMMM": "January",
	"d": "2", "dd": "02", "DDD": "002",
	"E": "Mon", "EE": "Mon", "EEE": "Mon", "EEEE": "Monday",
	"H": "15", "HH": "15", "h": "3", "hh": "03", "a": "PM",
	"m": "4", "mm": "04", "s": "5", "ss": "05",
	"X": "Z07", "XX": "Z0700", "XXX": "Z07:00",
	"x": "-07", "xx": "-0700", "xxx": "-07:00",
	"Z": "Z0700", "ZZ": "Z0700", "ZZZ": "Z0700", "ZZZZZ": "Z07:00",
}

// Layout translates a Java date pattern, such as dd/MM/yyyy HH:mm, for package time.
func Layout(javaPattern string) (goLayout string, err error) {
	p, err := newPattern(javaPattern)
	return p.layout, err
}

type pattern struct {
	layout  string
	letters string // one for each field, in order
	order   order
}

func (p pattern) has(letters string) bool { return strings.ContainsAny(p.letters, letters) }

func newPattern(java string) (pattern, error) {
	p, err := translate(java)
	switch {
	case err != nil:
	case p.has("m") && !p.has("Hh"):
		err = errors.New("mm is the minute; the month is MM")
	case p.has("h") && !p.has("a"):
		err = errors.New("hh needs an a for AM or PM; the 24-hour clock is HH")
	}
	if err != nil {
		return pattern{}, fmt.Errorf("date pattern %q: %w", java, err)
	}
	switch fields := strings.ReplaceAll(p.letters, "E", ""); {
	case strings.HasPrefix(fields, "dM"):
		p.order = dayFirst
	case strings.HasPrefix(fields, "Md"):
		p.order = monthFirst
	}
	return p, nil
}

func translate(java string) (pattern, error) {
	// Go's layouts cannot quote text. A time that prints the same piece by
	// piece as it does whole shows that no text is taken for a field.
	probe := time.Date(1987, 11, 28, 9, 47, 36, 0, time.FixedZone("", 3600))
	var p pattern
	var printed string
	parts, err := javatime.Split(java)
	if err != nil {
		return p, err
	}
	for _, piece := range parts {
		c := piece.Letter
		if c == 0 {
			if !piece.Quoted && strings.ContainsAny(piece.Text, "[]") {
				return p, errors.New("optional parts in brackets are not supported")
			}
			p.layout, printed = p.layout+piece.Text, printed+piece.Text
			continue
		}
		field := strings.Repeat(strings.NewReplacer("u", "y", "Y", "y", "L", "M").Replace(string(c)), piece.Count)
		part, known := layoutParts[field]
		switch {
		case c == 'S' && !strings.HasSuffix(p.layout, ".") && !strings.HasSuffix(p.layout, ","):
			return p, errors.New("a fraction of a second must follow a point or a comma")
		case c == 'S':
			part = strings.Repeat("0", len(field))
			printed += part
		case !known:
			return p, fmt.Errorf("%s is not supported; use yyyy, MM, dd, HH, mm, ss, SSS, a and XXX, and put other letters in single quotes", field)
		default:
			printed += probe.Format(part)
		}
		p.layout, p.letters = p.layout+part, p.letters+field[:1]
	}
	if probe.Format(p.layout) != printed {
		return p, errors.New("its fixed text cannot be told from a part of the date")
	}
	return p, nil
}

// respell appends the canonical spelling of text, if it matches.
func (p pattern) respell(dst, text []byte) ([]byte, bool) {
	t, err := time.Parse(p.layout, string(text))
	switch {
	case err != nil:
		return dst, false
	case !p.has("yMdD"):
		return t.AppendFormat(dst, "15:04:05.999999999"), true
	case !p.has("Hh"):
		return t.AppendFormat(dst, time.DateOnly), true
	case !p.has("XxZ"):
		return t.AppendFormat(dst, "2006-01-02 15:04:05.999999999"), true
	default:
		return t.AppendFormat(dst, "2006-01-02 15:04:05.999999999-07:00"), true
	}
}
