package javatime

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/etl-run/etl/internal/rows"
)

var errRange = errors.New("a time before the year 1, or an infinite one, is not supported")

// Append formats the instant that is micros after 1970.
func (p *Pattern) Append(dst []byte, micros int64) ([]byte, error) {
	instant, fraction := FloorDiv(micros, 1e6)
	zone := p.zone.at(instant)
	days, second := FloorDiv(instant+zone.offset, secondsPerDay)
	m := moment{fromGregorian(days), second}
	if m.year < 1 || micros == rows.InfiniteTimestamp {
		return dst, p.fault(errRange)
	}
	if instant < 0 {
		if err := p.zone.check(instant, zone.offset, p.has("zZX")); err != nil {
			return dst, p.fault(err)
		}
	}
	for _, part := range p.Parts {
		switch letter := part.Letter; {
		case letter == 0:
			dst = append(dst, part.Text...)
		case letter == 'G':
			dst = append(dst, "AD"...)
		case letter == 'S':
			dst = appendNumber(dst, fraction*p.fraction/1e6, part.Count)
		case letter == 'X' || letter == 'Z':
			dst = appendOffset(dst, zone.offset, part)
		case letter == 'z':
			name, err := p.zone.name(zone, part.Count)
			if err != nil {
				return dst, p.fault(err)
			}
			dst = append(dst, name...)
		case letter|0x20 == 'y' && part.Count == 2:
			dst = appendNumber(dst, m.field(letter)%100, 2)
		case letter == 'E' || letter == 'a' || (letter == 'M' || letter == 'L') && part.Count > 2:
			name := names(letter)[m.field(letter)-1]
			if part.Count < 4 {
				name = name[:min(3, len(name))]
			}
			dst = append(dst, name...)
		default:
			dst = appendNumber(dst, m.field(letter), part.Count)
		}
	}
	return dst, nil
}

func appendNumber(dst []byte, n int64, width int) []byte {
	if width == 2 && n < 100 {
		return append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	for rest := n / 10; rest > 0; rest /= 10 {
		width--
	}
	for ; width > 1; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}

func appendOffset(dst []byte, offset int64, part Part) []byte {
	iso, sign := part.Letter == 'X', byte('+')
	if iso && offset == 0 {
		return append(dst, 'Z')
	}
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendNumber(append(dst, sign), offset/3600, 2)
	switch {
	case iso && part.Count == 1:
		return dst
	case iso && part.Count == 3:
		dst = append(dst, ':')
	}
	return appendNumber(dst, offset/60%60, 2)
}

func (z *Zone) name(at namedOffset, letters int) (string, error) {
	switch {
	case letters > 3 && at.name == "UTC":
		return "Coordinated Universal Time", nil
	case letters <= 3 && slices.Contains(z.today[:], at) && slices.ContainsFunc(zoneNames, func(n namedOffset) bool { return n.name == at.name }):
		return at.name, nil
	}
	return "", fmt.Errorf("the name of the zone %s (the letter z) is not supported; write its offset with XXX", z.location)
}
