package cells

import (
	"bytes"
	"time"
)

// order is a set of ways to read the first two numbers of 03/04/2025.
type order uint8

const (
	dayFirst order = 1 << iota
	monthFirst
	eitherOrder = dayFirst | monthFirst
)

// moment is a date, a time of day or both, as it was written.
type moment struct {
	hasDate, hasClock bool
	year, month, day  int
	// numeric says that month and day hold two leading numbers in written order,
	// and orders which readings of them are on the calendar.
	numeric   bool
	orders    order
	shortYear bool

	hour, minute, second int
	fraction             []byte // digits
	offset               []byte // Z, +01, +0100 or +01:00
	mayBeDuration        bool   // as 3:45 may
}

// read takes apart a date, time or timestamp in any of the usual spellings.
func (m *moment) read(text []byte) bool {
	*m = moment{orders: eitherOrder}
	s := scanner(text)
	if n := countDigits(text); n > 0 && n < len(text) && text[n] == ':' {
		return m.readClock(&s) && len(s) == 0
	}
	if !m.readDate(&s) {
		return false
	}
	if len(s) == 0 {
		return true
	}
	if !s.skip('T') {
		s.skip(',')
		if !s.spaces() {
			return false
		}
	}
	return m.readClock(&s) && m.readOffset(s)
}

func (m *moment) readDate(s *scanner) bool {
	m.hasDate = true
	first, size := s.number()
	yearSize, separator := size, byte(0)
	switch {
	case size == 0: // Apr 3, 2025
		m.month = s.month()
		s.gap()
		m.day, _ = s.number()
		s.gap()
		m.year, yearSize = s.number()
	case size == 4: // 2025/04/03
		m.year, separator = first, s.separator()
		if m.month, size = s.number(); size > 2 || separator == 0 || !s.skip(separator) {
			return false
		}
		if m.day, size = s.number(); size > 2 {
			return false
		}
	case size > 2:
		return false
	case len(*s) > 1 && isDigit((*s)[1]): // 03/04/2025
		m.numeric, m.month, separator = true, first, s.separator()
		if m.day, size = s.number(); size > 2 || separator == 0 || !s.skip(separator) {
			return false
		}
		m.year, yearSize = s.number()
	default: // 3 Apr 2025
		m.day = first
		s.gap()
		m.month = s.month()
		s.gap()
		m.year, yearSize = s.number()
	}
	// 1.2.10 and 12-10-09 are more often versions and codes than dates.
	m.shortYear = yearSize == 2 && (separator == 0 || separator == '/')
	if !m.shortYear && (yearSize != 4 || m.year == 0 || m.numeric && m.year < 1000) {
		return false
	}
	if !m.numeric {
		return onCalendar(m.year, m.month, m.day)
	}
	if !onCalendar(m.year, m.month, m.day) {
		m.orders &^= monthFirst
	}
	if !onCalendar(m.year, m.day, m.month) {
		m.orders &^= dayFirst
	}
	return m.orders != 0
}

func onCalendar(year, month, day int) bool {
	switch {
	case month < 1 || month > 12 || day < 1:
		return false
	case month == 2 && day == 29:
		return year%4 == 0 && (year%100 != 0 || year%400 == 0)
	}
	return day <= int([...]uint8{0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month])
}

func (m *moment) readClock(s *scanner) bool {
	m.hasClock = true
	var size int
	if m.hour, size = s.number(); size == 0 || size > 2 || !s.skip(':') {
		return false
	}
	m.mayBeDuration = size == 1 && !m.hasDate
	if m.minute, size = s.number(); size != 2 {
		return false
	}
	if s.skip(':') {
		m.mayBeDuration = false
		if m.second, size = s.number(); size != 2 {
			return false
		}
		if s.skip('.') || s.skip(',') {
			if size = countDigits(*s); size == 0 {
				return false
			}
			m.fraction, *s = bytes.TrimRight((*s)[:size], "0"), (*s)[size:]
		}
	}
	s.spaces()
	if len(*s) >= 2 && (isWord((*s)[:2], "am") || isWord((*s)[:2], "pm")) {
		if m.hour < 1 || m.hour > 12 {
			return false
		}
		if m.hour %= 12; (*s)[0]|0x20 == 'p' {
			m.hour += 12
		}
		m.mayBeDuration, *s = false, (*s)[2:]
		s.spaces()
	}
	return m.hour < 24 && m.minute < 60 && m.second < 60
}

var utc = []byte("Z")

func (m *moment) readOffset(s scanner) bool {
	if len(s) == 0 {
		return true
	}
	if isWord(s, "z") || isWord(s, "utc") || isWord(s, "gmt") {
		m.offset = utc
		return true
	}
	m.offset = s
	if !s.skip('+') && !s.skip('-') {
		return false
	}
	hours, size := s.number()
	minutes := 0
	if size == 4 {
		hours, minutes, size = hours/100, hours%100, 2
	} else if size == 2 && s.skip(':') {
		minutes, size = s.number()
	}
	return size == 2 && len(s) == 0 && hours < 16 && minutes < 60
}

// append spells the moment canonically.
func (m *moment) append(dst []byte, o order) []byte {
	two := func(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
	if m.hasDate {
		month, day := m.month, m.day
		if m.numeric && o == dayFirst {
			month, day = day, month
		}
		dst = two(two(dst, m.year/100), m.year%100)
		dst = two(append(two(append(dst, '-'), month), '-'), day)
		if !m.hasClock {
			return dst
		}
		dst = append(dst, ' ')
	}
	dst = two(append(two(append(two(dst, m.hour), ':'), m.minute), ':'), m.second)
	if len(m.fraction) > 0 {
		dst = append(append(dst, '.'), m.fraction...)
	}
	return append(dst, m.offset...)
}

// scanner is the text that is left to read.
type scanner []byte

func (s *scanner) skip(c byte) bool {
	if len(*s) == 0 || (*s)[0] != c {
		return false
	}
	*s = (*s)[1:]
	return true
}

// number reads up to five digits, which is one more than any part of a date has.
func (s *scanner) number() (value, size int) {
	text := *s
	for size < len(text) && size < 5 && isDigit(text[size]) {
		value = value*10 + int(text[size]-'0')
		size++
	}
	*s = text[size:]
	return value, size
}

func (s *scanner) separator() byte {
	for _, c := range [...]byte{'-', '/', '.'} {
		if s.skip(c) {
			return c
		}
	}
	return 0
}

func (s *scanner) spaces() bool {
	before := len(*s)
	if before > 0 && ((*s)[0] == ' ' || (*s)[0] >= 0x80) {
		*s = bytes.TrimLeft(*s, " \u00a0\u202f")
	}
	return len(*s) < before
}

// gap skips what stands between the parts of a date with a month's name.
func (s *scanner) gap() {
	s.separator()
	s.skip(',')
	s.spaces()
}

// month reads an English month's name, whole or shortened, or returns 0.
func (s *scanner) month() int {
	text, size := *s, 0
	for size < len(text) && text[size]|0x20-'a' < 26 {
		size++
	}
	*s = text[size:]
	for month := time.January; month <= time.December && size >= 3; month++ {
		if name := month.String(); size <= len(name) && isWord(text[:size], name[:size]) {
			return int(month)
		}
	}
	return 0
}
