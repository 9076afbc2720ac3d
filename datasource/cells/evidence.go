package cells

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"
)

// class is a set of sorts of value.
type class uint8

const (
	number class = 1 << iota
	date
	clock
	boolean
	anyClass = number | date | clock | boolean
)

// sample is the first value that showed something.
type sample struct {
	line int64
	text string // empty while there is none
}

func (s *sample) found() bool { return s.text != "" }

func (s *sample) note(text []byte, line int64) {
	if !s.found() {
		const enough = 60
		*s = sample{line, string(text[:min(len(text), enough)])}
	}
}

// The things that a sample can show.
const (
	needsPoint      = iota // 1.5
	needsComma             // 1,5
	openPoint              // 1.234
	openComma              // 1,234
	needsDayFirst          // 13/04/2025
	needsMonthFirst        // 04/13/2025
	openOrder              // 03/04/2025
	openYear               // 03/04/25
	stray                  // n/a, €5
	shortened              // 007, where it is read as 7
	sampleCount
)

// Flags for what a column's values need.
const (
	hasClock = 1 << iota
	hasOffset
	hasNanos
	hasPicos
	hasFarYear // outside the range of a timestamp in nanoseconds
	hasNonFinite
	hasOther // than the short, plain numbers and dates
)

// Evidence is what the values of one column show about its type and spelling.
type Evidence struct {
	style    *Style
	table    *Survey
	possible class // that every value fits
	likely   class // that some value would hardly be written in otherwise
	flags    uint8
	sorts    sparkSorts
	plain    extent            // of the numbers that read only one way
	open     [comma + 1]extent // of the others, by decimal separator
	samples  [sampleCount]sample
	scratch  []byte

	// What the same column allows in all the files that it was united with.
	sharedMarks  mark
	sharedOrders order
}

// IsText reports whether the column is text whatever else it holds, so that a
// reader who wants only its type can stop adding values.
func (e *Evidence) IsText() bool { return e.possible == 0 }

// Add takes in a value that is not NULL. Values come in the order of their lines.
func (e *Evidence) Add(text []byte, line int64) {
	if e.style.asSpark {
		e.addAsSpark(text, line)
		return
	}
	// Short, plain numbers and dates are most of what large files hold.
	if n := len(text); n <= safeDigits && n > 0 && e.style.patterns == nil {
		whole := countDigits(text)
		switch {
		case whole == 0 || text[0] == '0' && whole > 1:
		case whole == n:
			e.plain.whole = max(e.plain.whole, whole)
			e.is(number)
			return
		case text[whole] == '.':
			scale := n - whole - 1
			if scale > 0 && (scale != 3 || whole > 3) && e.samples[needsPoint].found() && countDigits(text[whole+1:]) == scale {
				e.plain.whole, e.plain.scale = max(e.plain.whole, whole), max(e.plain.scale, scale)
				e.is(number)
				return
			}
		case whole == 4 && isPlainDate(text):
			e.is(date)
			return
		}
	}
	e.flags |= hasOther
	e.addAny(trim(text), line)
}

func (e *Evidence) hasValue() bool { return e.likely != 0 || e.flags&hasOther != 0 }

// is notes a value that is of this class and no other.
func (e *Evidence) is(c class) {
	e.possible &= c
	e.likely |= c
}

// isPlainDate reports whether text, which starts with four digits, is an ISO
// date from 1900 to 2099.
func isPlainDate(text []byte) bool {
	if len(text) != 10 || text[4] != '-' || text[7] != '-' {
		return false
	}
	if century := binary.BigEndian.Uint16(text); century != '1'<<8|'9' && century != '2'<<8|'0' {
		return false
	}
	m1, m2, d1, d2 := text[5]-'0', text[6]-'0', text[8]-'0', text[9]-'0'
	// The year 1 leaves February 29 to the general case.
	return max(m1, m2, d1, d2) <= 9 && onCalendar(1, int(m1*10+m2), int(d1*10+d2))
}

func (e *Evidence) addAny(text []byte, line int64) {
	switch {
	case len(text) == 0:
	case isWord(text, "true") || isWord(text, "false"):
		e.is(boolean)
	case isNonFinite(text):
		e.possible &= number | date
		if !bytes.HasSuffix(text, []byte("infinity")) { // as databases spell an open date
			e.possible &= number
		}
		e.flags |= hasNonFinite
	default:
		// A pattern such as yyyyMMdd makes a value both.
		fits := e.addMoment(text, line)
		if fits == 0 || e.style.patterns != nil {
			fits |= e.addNumber(text, line)
		}
		switch {
		case fits != 0 || e.possible == 0:
			e.possible &= fits
		case isStandIn(text):
			e.samples[stray].note(text, line)
		case isDressedNumber(text):
			e.samples[stray].note(text, line)
			e.is(number)
		default:
			e.possible = 0
		}
	}
}

// isStandIn reports whether text is what people and programs write for a missing value.
func isStandIn(text []byte) bool {
	for _, word := range [...]string{"n/a", "na", "null", "none", "-", `\N`, "#N/A", "#DIV/0!", "#VALUE!", "#REF!"} {
		if isWord(text, word) {
			return true
		}
	}
	return false
}

// isDressedNumber reports whether text is a number but for a unit, a currency
// or percent sign, or for being in another script's digits.
func isDressedNumber(text []byte) bool {
	digits, dressed := false, false
	if end := bytes.LastIndexAny(text, "0123456789") + 1; end > 0 && text[len(text)-1] != '-' && isUnit(string(trim(text[end:]))) {
		text, dressed = text[:end], true
	}
	for _, r := range string(text) {
		switch {
		case unicode.IsDigit(r):
			digits, dressed = true, dressed || r > '9'
		case r == '%' || unicode.Is(unicode.Sc, r):
			dressed = true
		case !strings.ContainsRune(".,-() \u00a0", r):
			return false
		}
	}
	return digits && dressed
}

// Stray returns a value such as n/a or €5 if only the likes of it make the
// column text, which the user hardly expects.
func (e *Evidence) Stray() (text string, line int64, found bool) {
	s := e.samples[stray]
	return s.text, s.line, s.found() && e.possible&e.likely != 0
}

func (e *Evidence) addNumber(text []byte, line int64) class {
	both, asPoint := respellNumber(e.scratch[:0], text, point)
	split := len(both)
	both, asComma := respellNumber(both, text, comma)
	e.scratch = both
	read := both[:split]
	if !asPoint {
		read = both[split:]
	}
	x := &e.plain
	switch {
	case !asPoint && !asComma:
		return 0
	case !asComma:
		e.samples[needsPoint].note(text, line)
	case !asPoint:
		e.samples[needsComma].note(text, line)
	case !bytes.Equal(read, both[split:]):
		if bytes.IndexByte(text, '.') >= 0 {
			e.samples[openPoint].note(text, line)
		} else {
			e.samples[openComma].note(text, line)
		}
		e.open[comma].add(both[split:])
		x = &e.open[point]
	}
	if isIdentifier(read) {
		return 0
	}
	if e.likely&number == 0 && !mayBeCode(text, read) {
		e.likely |= number
	}
	x.add(read)
	return number
}

func (e *Evidence) addMoment(text []byte, line int64) class {
	for _, p := range e.style.patterns {
		var matches bool
		if e.scratch, matches = p.respell(e.scratch[:0], text); matches {
			text = e.scratch
			break
		}
	}
	var m moment
	if !m.read(text) {
		return 0
	}
	switch {
	case m.shortYear:
		e.samples[openYear].note(text, line)
	case m.orders == dayFirst:
		e.samples[needsDayFirst].note(text, line)
	case m.orders == monthFirst:
		e.samples[needsMonthFirst].note(text, line)
	case m.numeric && m.day != m.month:
		e.samples[openOrder].note(text, line)
	}
	e.flag(hasClock, m.hasClock)
	e.flag(hasOffset, m.offset != nil)
	e.flag(hasNanos, len(m.fraction) > 6)
	e.flag(hasPicos, len(m.fraction) > 9)
	e.flag(hasFarYear, m.year < 1678 || m.year > 2261)
	fits := clock
	if m.hasDate {
		fits = date
	}
	if !m.mayBeDuration {
		e.likely |= fits
	}
	return fits
}

func (e *Evidence) flag(flag uint8, set bool) {
	if set {
		e.flags |= flag
	}
}

func (e *Evidence) merge(other *Evidence) {
	e.possible &= other.possible
	e.likely |= other.likely
	e.flags |= other.flags
	e.sorts |= other.sorts
	e.plain = e.plain.union(other.plain)
	for i := range e.open {
		e.open[i] = e.open[i].union(other.open[i])
	}
	for i, s := range other.samples {
		if mine := &e.samples[i]; s.found() && (!mine.found() || s.line < mine.line) {
			*mine = s
		}
	}
}
