package javatime

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
)

// The fields that a text can set, each under the letter that reads it back from a moment.
const fieldLetters = "yMdDwuaHKmsYSX"

const (
	year = iota
	month
	day
	dayOfYear
	week
	dayOfWeek
	half
	hour
	hourOfHalf
	minute
	second
	weekYear // This and those below are not read back.
	fraction
	offset
	fieldCount
)

// fields are what a text says.
type fields struct {
	values [fieldCount]int64
	set    [fieldCount]bool
	// shortYear is the field that holds a year of two digits, or -1.
	shortYear int
}

// CanParse returns an error if Parse does not support the pattern.
func (p *Pattern) CanParse() error {
	if p.has("GWF") || p.has("d") && p.has("Dw") && !p.has("ML") {
		return p.fault(errors.New("reading G, W, F, or d beside D or w without a month, is not supported"))
	}
	return nil
}

// Parse returns the microseconds from 1970 to the time at the start of text, or
// false if there is none. A year of two digits lies in the 80 years before now
// or the 20 after. The error is for text whose meaning to Spark is not known.
func (p *Pattern) Parse(text []byte, now time.Time) (micros int64, ok bool, err error) {
	if p.isPlain(text) {
		// Nothing is special about most times: those after 1970 that the zone does not skip.
		if wall, ok := rows.PlainMoment(text); ok && wall > secondsPerDay {
			if instant := p.zone.instant(wall); instant+p.zone.at(instant).offset == wall {
				return instant * 1e6, true, nil
			}
		}
	}
	f := fields{values: [fieldCount]int64{year: 1970, month: 1, day: 1, week: 1, dayOfWeek: 7, half: 1}, shortYear: -1}
	if ok, err = p.scan(text, &f); ok && f.shortYear < 0 {
		micros, ok, err = p.resolve(&f)
	} else if ok {
		start := now.In(p.zone.location).AddDate(-80, 0, 0)
		first := int64(start.Year())
		f.values[f.shortYear] = first + (f.values[f.shortYear]-first%100+100)%100
		if micros, ok, err = p.resolve(&f); ok && f.values[f.shortYear] == first && micros < start.UnixMicro() {
			f.values[f.shortYear] += 100
			micros, ok, err = p.resolve(&f)
		}
	}
	if err != nil {
		return 0, false, p.fault(fmt.Errorf("%s: %w", rows.Quote(text), err))
	}
	return micros, ok, nil
}

func (p *Pattern) isPlain(text []byte) bool {
	return len(text) == len(p.text) && (p.text == "yyyy-MM-dd" || p.text == "yyyy-MM-dd HH:mm:ss" && text[10] == ' ')
}

func (p *Pattern) scan(text []byte, f *fields) (bool, error) {
	for i, part := range p.Parts {
		if part.Letter == 0 {
			if len(text) < len(part.Text) || string(text[:len(part.Text)]) != part.Text {
				return false, nil
			}
			text = text[len(part.Text):]
			continue
		}
		start, end := 0, len(text)
		if i+1 < len(p.Parts) && p.Parts[i+1].Letter != 0 && p.Parts[i+1].isNumber() && part.isNumber() {
			end = 0 // Only its width tells a number from the next.
			for range part.Count {
				_, size := utf8.DecodeRune(text[end:])
				if end += size; size == 0 {
					return false, nil
				}
			}
		}
		skipsBlanks := !p.lenient && (part.isNumber() || part.Letter == 'X' || part.Letter|0x20 == 'z')
		for start < end && skipsBlanks && (text[start] == ' ' || text[start] == '\t') {
			start++
		}
		if start == end {
			return false, nil
		}
		used, err := p.scanField(text[start:end], part, f)
		if used == 0 {
			return false, err
		}
		text = text[start+used:]
	}
	return len(p.Parts) > 0, nil
}

func (p *Pattern) scanField(text []byte, part Part, f *fields) (used int, err error) {
	var value int64
	letter := part.Letter
	switch letter {
	case 'X', 'Z', 'z':
		value, used, err = p.zone.scanZone(text, part)
		letter = 'X'
	case 'E':
		value, used = scanName(text, weekdays)
		letter = 'u'
	case 'a', 'M', 'L':
		if letter == 'L' {
			letter = 'M'
		}
		if letter == 'a' || part.Count > 2 {
			value, used = scanName(text, names(letter))
			break
		}
		fallthrough
	default:
		if value, used = scanNumber(text); p.lenient && text[0] == '-' {
			return 0, nil
		}
	}
	switch letter {
	case 'k', 'h':
		hours := int64(24)
		if letter == 'h' {
			hours, letter = 12, 'K'
		} else {
			letter = 'H'
		}
		if value == hours {
			value = 0
		} else if value == 0 && !p.lenient {
			return 0, nil
		}
	case 'y', 'Y':
		if f.set[weekYear], f.shortYear = false, -1; part.Count <= 2 && (p.lenient && value < 100 || utf8.RuneCount(text[:used]) == 2 && text[0] != '-') {
			f.shortYear = strings.IndexByte(fieldLetters, letter)
		}
	}
	if field := strings.IndexByte(fieldLetters, letter); field >= 0 {
		f.values[field], f.set[field] = value, true
		return used, err
	}
	return 0, p.CanParse()
}

// days returns the day that the fields name. A week year overrides the year, month and day.
func (f *fields) days() int64 {
	v := &f.values
	inWeeks := (v[week]-1)*7 + v[dayOfWeek]%7
	switch {
	case f.set[weekYear]:
		f.set[year], f.set[month], f.set[day] = false, false, false
		return weekStart(v[weekYear]) + inWeeks
	case f.set[day]:
	case f.set[dayOfYear]:
		return daysOf(v[year], 1, 1) + v[dayOfYear] - 1
	case f.set[week]:
		return weekStart(v[year]) + inWeeks
	case f.set[dayOfWeek]:
		first := daysOf(v[year], v[month], 1)
		return first + (v[dayOfWeek]-weekday(first)+7)%7
	}
	return daysOf(v[year], v[month], v[day])
}

// resolve finds the instant. Like Java, it is strict by reading each field back from the result.
func (p *Pattern) resolve(f *fields) (micros int64, ok bool, err error) {
	const lastYear, latest = 292_278_994, math.MaxInt64/1_000_000 - 2*secondsPerDay
	v := &f.values
	if f.set[weekYear] {
		if v[year], v[month] = v[weekYear], 1; v[year] < 1 {
			return 0, false, errRange
		}
	}
	if v[year] > lastYear || v[year] < 1 || v[month] > 1e6 || v[month] < 0 ||
		!p.lenient && (v[fraction] < 0 || v[fraction] > 999 || v[offset] < -13*3600 || v[offset] > 14*3600) {
		return 0, false, nil
	}
	hours := v[hour]
	if !f.set[hour] {
		hours = v[hourOfHalf] + (v[half]-1)*12
	}
	days, seconds := FloorDiv(f.days()*secondsPerDay+hours*3600+v[minute]*60+v[second], secondsPerDay)
	m := moment{dateOf(days), seconds}
	wall := m.gregorian()*secondsPerDay + seconds
	instant := wall - v[offset]
	if !f.set[offset] {
		instant = p.zone.instant(wall)
		if skipped := instant + p.zone.at(instant).offset - wall; skipped != 0 {
			days, seconds = FloorDiv(days*secondsPerDay+seconds+skipped, secondsPerDay)
			m = moment{dateOf(days), seconds}
		}
	}
	for field := range weekYear {
		if f.set[field] && !p.lenient && m.field(fieldLetters[field]) != v[field] {
			return 0, false, nil
		}
	}
	if m.year < 1 && !p.lenient {
		return 0, false, nil
	}
	if instant > latest || instant < -latest {
		return 0, false, errors.New("the year is too large for a timestamp")
	}
	if instant < 0 {
		err = p.zone.check(instant, p.zone.at(instant).offset, f.set[offset])
	}
	return instant*1e6 + v[fraction]*1e6/p.fraction, true, err
}
