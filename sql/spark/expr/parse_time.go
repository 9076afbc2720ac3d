package expr

import (
	"bytes"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// trim drops the spaces and control characters that Spark allows around a value.
func trim(text []byte) []byte {
	for len(text) > 0 && text[0] <= ' ' {
		text = text[1:]
	}
	for len(text) > 0 && text[len(text)-1] <= ' ' {
		text = text[:len(text)-1]
	}
	return text
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// cursor is the text that is left to read.
type cursor []byte

func (c *cursor) skip(b byte) bool {
	found := len(*c) > 0 && (*c)[0] == b
	if found {
		*c = (*c)[1:]
	}
	return found
}

func (c *cursor) sign() (negative bool) { return !c.skip('+') && c.skip('-') }

func (c *cursor) digits() []byte {
	text, n := *c, 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	*c = text[n:]
	return text[:n]
}

// number reads between least and most digits.
func (c *cursor) number(least, most int) (n int, ok bool) {
	digits := c.digits()
	for _, digit := range digits {
		n = n*10 + int(digit-'0')
	}
	return n, least <= len(digits) && len(digits) <= most
}

// micros reads the digits after a decimal point, of which six count.
func (c *cursor) micros() (n int64) {
	digits := c.digits()
	for i := range 6 {
		if n *= 10; i < len(digits) {
			n += int64(digits[i] - '0')
		}
	}
	return n
}

// date reads a year and, unless the text ends first, a month and a day.
func (c *cursor) date(yearDigits int) (days int64, ok bool) {
	negative := c.sign()
	year, ok := c.number(4, yearDigits)
	if negative {
		year = -year
	}
	parts := [2]int{1, 1}
	for i := 0; ok && i < len(parts) && len(*c) > 0; i++ {
		if ok = c.skip('-'); ok {
			parts[i], ok = c.number(1, 2)
		}
	}
	if !ok || !rows.ValidDate(year, parts[0], parts[1]) {
		return 0, false
	}
	return rows.DaysOf(year, parts[0], parts[1]), true
}

// clock reads all that is left as a time of day, after whose seconds a zone may follow.
func (c *cursor) clock(zone *time.Location) (micros int64, _ *time.Location, ok bool) {
	for i, part := range [...]struct{ limit, unit int64 }{{24, hour}, {60, minute}, {60, second}} {
		if i > 0 && !c.skip(':') {
			return micros, zone, len(*c) == 0
		}
		n, ok := c.number(1, 2)
		if !ok || int64(n) >= part.limit {
			return 0, nil, false
		}
		micros += int64(n) * part.unit
	}
	if c.skip('.') {
		micros += c.micros()
	}
	if len(*c) == 0 {
		return micros, zone, true
	}
	zone, ok = ParseZone(string(trim(*c)))
	return micros, zone, ok
}

// ParseDate reads text as a cast does, and returns days since 1970.
func ParseDate(text []byte) (days int32, ok bool) {
	if len(text) == len(time.DateOnly) {
		if seconds, ok := rows.PlainMoment(text); ok {
			return int32(seconds / 86400), true
		}
	}
	c := cursor(trim(text))
	n, ok := c.date(7)
	return int32(n), ok && int64(int32(n)) == n && (len(c) == 0 || c[0] == ' ' || c[0] == 'T')
}

// maxDays keeps a timestamp's microseconds within 64 bits.
const maxDays = 106_751_990

// ParseTimestamp reads text as a cast does, and returns microseconds since 1970.
// A time without a date is today's.
func ParseTimestamp(text []byte, zone *time.Location) (micros int64, ok bool) {
	c := cursor(trim(text))
	var days int64
	today := c.skip('T') || bytes.IndexByte(c[:min(len(c), 3)], ':') >= 0
	if !today {
		if days, ok = c.date(6); !ok || max(days, -days) > maxDays {
			return 0, false
		}
	}
	if today || c.skip(' ') || c.skip('T') {
		if micros, zone, ok = c.clock(zone); !ok {
			return 0, false
		}
	} else if len(c) > 0 {
		return 0, false
	}
	if today {
		days, _ = splitDay(ToWall(time.Now().UnixMicro(), zone))
	}
	return FromWall(days*day+micros, zone), true
}

// splitDay returns the day in which micros lies, and the time since its start.
func splitDay(micros int64) (days, rest int64) {
	if days, rest = micros/day, micros%day; rest < 0 {
		return days - 1, rest + day
	}
	return days, rest
}
