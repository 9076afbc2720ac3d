package javatime

import (
	"bytes"
	"fmt"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
)

// Each function here reads from the start of text and returns the bytes used, or 0 for no match.

// scanDigits reads decimal digits of any script.
func scanDigits(text []byte) (value float64, used int) {
	for used < len(text) {
		digit, size := rune(text[used]-'0'), 1
		if text[used] >= utf8.RuneSelf {
			var r rune
			if r, size = utf8.DecodeRune(text[used:]); r > math.MaxUint16 || !unicode.IsDigit(r) {
				break
			}
			for digit = 0; unicode.IsDigit(r - digit - 1); {
				digit++
			}
		}
		if digit > 9 {
			break
		}
		value, used = value*10+float64(digit), used+size
	}
	return value, used
}

func scanSigned(text []byte) (value float64, used int) {
	if len(text) == 0 || text[0] != '-' {
		return scanDigits(text)
	}
	if value, used = scanDigits(text[1:]); used == 0 {
		return 0, 0
	}
	return -value, used + 1
}

// scanNumber reads what java.text.DecimalFormat takes for an integer, and narrows it to 32 bits as Java does.
func scanNumber(text []byte) (int64, int) {
	value, used := scanSigned(text)
	if used == 0 && bytes.HasPrefix(text, []byte("NaN")) {
		return 0, 3
	}
	if used > 0 && used < len(text) && text[used] == 'E' {
		if exponent, more := scanSigned(text[used+1:]); more > 0 {
			value, used = math.Trunc(value*math.Pow(10, max(min(exponent, 99), -99))), used+1+more
		}
	}
	if math.Abs(value) > 1<<53 {
		return math.MaxInt32, used
	}
	return int64(int32(int64(value))), used
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}

// scanName reads one of names, whole or by its first three letters, and returns its place from 1.
func scanName(text []byte, names []string) (int64, int) {
	for i, name := range names {
		if short := name[:min(3, len(name))]; hasPrefixFold(text, short) {
			if hasPrefixFold(text, name) {
				return int64(i + 1), len(name)
			}
			return int64(i + 1), len(short)
		}
	}
	return 0, 0
}

// scanOffset reads a sign and then shape, in which h and m are digits of the hours and minutes.
func scanOffset(text []byte, shape string) (seconds int64, used int) {
	if len(text) <= len(shape) || text[0] != '+' && text[0] != '-' {
		return 0, 0
	}
	var hours, minutes int64
	for i, c := range text[1 : 1+len(shape)] {
		switch digit := int64(c - '0'); {
		case shape[i] == 'h' && digit <= 9:
			hours = hours*10 + digit
		case shape[i] == 'm' && digit <= 9:
			minutes = minutes*10 + digit
		case shape[i] != ':' || c != ':':
			return 0, 0
		}
	}
	if hours > 23 || minutes > 59 {
		return 0, 0
	}
	if seconds = hours*3600 + minutes*60; text[0] == '-' {
		seconds = -seconds
	}
	return seconds, 1 + len(shape)
}

// scanZone reads the letters X, Z and z, and returns the offset in seconds.
func (z *Zone) scanZone(text []byte, part Part) (seconds int64, used int, err error) {
	switch {
	case part.Letter == 'X' && text[0] == 'Z':
		return 0, 1, nil
	case part.Letter == 'X':
		seconds, used = scanOffset(text, [...]string{"hh", "hhmm", "hh:mm"}[part.Count-1])
		return seconds, used, nil
	case len(text) > 3 && hasPrefixFold(text, "GMT") && (text[3] == '+' || text[3] == '-'):
		for _, shape := range [...]string{"hh:mm", "h:mm"} {
			if seconds, used = scanOffset(text[3:], shape); used > 0 {
				return seconds, used + 3, nil
			}
		}
		return 0, 0, nil
	case len(text) < 3 || !isLetter(text[0]):
		seconds, used = scanOffset(text, "hhmm")
		return seconds, used, nil
	}
	for _, known := range zoneNames {
		if !hasPrefixFold(text, known.name) {
			continue
		}
		for _, own := range z.today { // In China, CST is not Chicago's.
			if own.name == known.name {
				known = own
			}
		}
		return known.offset, len(known.name), nil
	}
	return 0, 0, fmt.Errorf("the zone name in %s is not supported; replace it with an offset such as +0100", rows.Quote(text))
}
