package rows

import (
	"bytes"
	"errors"
)

var errNoSuchDay = errors.New("is not a day of the calendar")

// cursor reads text from the left. Once bad is set, what it returns means nothing.
type cursor struct {
	rest []byte
	bad  bool
}

// skip takes c if it comes next.
func (s *cursor) skip(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *cursor) expect(c byte) { s.bad = !s.skip(c) || s.bad }

// skipWord takes the first of words that comes next, in any letter case.
func (s *cursor) skipWord(words ...string) bool {
	for _, word := range words {
		if len(s.rest) >= len(word) && isWord(s.rest[:len(word)], word) {
			s.rest = s.rest[len(word):]
			return true
		}
	}
	return false
}

func (s *cursor) atDigit() bool { return len(s.rest) > 0 && s.rest[0]-'0' <= 9 }

func (s *cursor) done() bool { return !s.bad && len(s.rest) == 0 }

// digits reads a number of between least and most digits.
func (s *cursor) digits(least, most int) int {
	value, i := 0, 0
	for ; i < most && i < len(s.rest) && s.rest[i]-'0' <= 9; i++ {
		value = value*10 + int(s.rest[i]-'0')
	}
	s.rest, s.bad = s.rest[i:], s.bad || i < least
	return value
}

// clock reads H:MM, H:MM:SS or H:MM:SS.F. Finer is set by digits past the nanosecond.
func (s *cursor) clock(hourDigits int) (seconds, nanos int64, finer bool) {
	hour, second := s.digits(1, hourDigits), 0
	s.expect(':')
	minute := s.digits(2, 2)
	if s.skip(':') {
		if second = s.digits(2, 2); s.skip('.') || s.skip(',') {
			before := len(s.rest)
			nanos = int64(s.digits(1, 9))
			nanos *= powersOfTen[9-(before-len(s.rest))]
			for s.atDigit() {
				finer = s.digits(1, 1) != 0 || finer
			}
		}
	}
	s.bad = s.bad || minute > 59 || second > 59
	return int64(hour*3600 + minute*60 + second), nanos, finer
}

// timeOfDay is clock up to 24:00:00.
func (s *cursor) timeOfDay() (seconds, nanos int64, finer bool) {
	seconds, nanos, finer = s.clock(2)
	s.bad = s.bad || seconds*1e9+nanos > nanosPerDay
	return seconds, nanos, finer
}

// offset reads Z, UTC or an offset from UTC in seconds, if one comes next.
func (s *cursor) offset() (seconds int64, found bool) {
	start := s.rest
	s.skip(' ')
	found = s.skip('Z') || s.skipWord("z", "utc", "gmt")
	negative := s.skip('-')
	if !negative && !s.skip('+') {
		if !found {
			s.rest = start
		}
		return 0, found
	}
	total := s.digits(2, 2) * 3600
	for unit := 60; unit > 0 && (s.skip(':') || s.atDigit()); unit /= 60 {
		part := s.digits(2, 2)
		total, s.bad = total+part*unit, s.bad || part > 59
	}
	// UTC+02 is two hours ahead in some systems and two behind in others.
	s.bad = s.bad || total >= secondsPerDay || found && total != 0
	if negative {
		total = -total
	}
	return int64(total), true
}

// scanPlainDate reads the usual YYYY-MM-DD from the first ten bytes of text.
func scanPlainDate(text []byte) (days int64, ok bool) {
	_ = text[9]
	century, year, month, day := pair(text[0], text[1]), pair(text[2], text[3]), pair(text[5], text[6]), pair(text[8], text[9])
	if century|year < 0 || text[4] != '-' || text[7] != '-' || !ValidDate(century*100+year, month, day) {
		return 0, false
	}
	return DaysOf(century*100+year, month, day), true
}

// pair returns a number of two digits, or -1.
func pair(tens, ones byte) int {
	if tens-'0' > 9 || ones-'0' > 9 {
		return -1
	}
	return int(tens-'0')*10 + int(ones-'0')
}

// PlainMoment reads the usual date, or date and time in whole seconds.
func PlainMoment(text []byte) (seconds int64, ok bool) {
	if len(text) == 19 {
		hour, minute, second := pair(text[11], text[12]), pair(text[14], text[15]), pair(text[17], text[18])
		if uint(hour) > 23 || uint(minute) > 59 || uint(second) > 59 || text[10] != ' ' && text[10] != 'T' || text[13] != ':' || text[16] != ':' {
			return 0, false
		}
		seconds = int64(hour*3600 + minute*60 + second)
	} else if len(text) != 10 {
		return 0, false
	}
	days, ok := scanPlainDate(text)
	return days*secondsPerDay + seconds, ok
}

func scanMoment(text []byte) (m moment, err error) {
	s := cursor{rest: text}
	negative := !s.skip('+') && s.skip('-')
	if !s.atDigit() && isWord(s.rest, "infinity") {
		if negative {
			return moment{infinite: -1}, nil
		}
		return moment{infinite: 1}, nil
	}
	year := s.digits(4, 7)
	s.expect('-')
	month := s.digits(1, 2)
	s.expect('-')
	day := s.digits(1, 2)
	bc := len(s.rest) > 1 && s.rest[1] == '(' && s.skipWord(" (bc)") // DuckDB's place for the era
	var finer bool
	if len(s.rest) > 1 && s.rest[1]-'0' <= 9 && (s.skip(' ') || s.skip('T') || s.skip('t')) {
		var nanos, offset int64
		if m.seconds, nanos, finer = s.timeOfDay(); len(s.rest) > 0 {
			offset, m.instant = s.offset()
		}
		m.seconds, m.nanos = m.seconds-offset, int32(nanos)
	}
	bc = bc || len(s.rest) > 0 && s.skipWord(" bc")
	switch {
	case !s.done() || bc && (negative || year == 0):
		return m, errSyntax
	case bc:
		year = 1 - year
	case negative:
		year = -year
	}
	if !ValidDate(year, month, day) {
		return m, errNoSuchDay
	}
	if finer {
		return m, errTooFine
	}
	m.seconds += DaysOf(year, month, day) * secondsPerDay
	return m, nil
}

func momentParser(t Type, c *clock) Parser {
	kind, tick := t.Kind, t.Tick
	return func(b *Builder, text []byte) error {
		if kind == Date && len(text) == 10 {
			if days, ok := scanPlainDate(text); ok {
				b.Int32(int32(days))
				return nil
			}
		}
		var m moment
		var cause error
		if seconds, ok := PlainMoment(text); ok {
			m.seconds = seconds
		} else {
			m, cause = scanMoment(bytes.TrimSpace(text))
		}
		if cause == nil {
			cause = m.addTo(b, kind, tick, c)
		}
		if cause != nil {
			return misfit(text, t, cause)
		}
		return nil
	}
}

func parseTime(b *Builder, text []byte, tick int64) error {
	s := cursor{rest: text}
	seconds, nanos, finer := s.timeOfDay()
	micros := seconds*1e6 + nanos/1000
	switch {
	case !s.done():
		return errSyntax
	case finer || nanos%1000 != 0 || !onTick(micros, tick):
		return errTooFine
	}
	b.Int64(micros)
	return nil
}
